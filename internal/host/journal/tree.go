package journal

import (
	"crypto/sha256"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

type digest = [sha256.Size]byte

// coverage says how much of a path the journal holds. The values are stored.
type coverage uint8

const (
	absent coverage = iota
	saved
	leftOut
	unreadable
	tooLarge
	special
)

// state is what is at a path. The zero value is nothing. A link's content is its target.
type state struct {
	Content      digest
	Size         int64
	Mode         fs.FileMode
	Owner, Group uint32
	Coverage     coverage
}

func (s state) exists() bool { return s.Coverage != absent }

func (s state) hasContent() bool { return s.Coverage == saved && !s.Mode.IsDir() }

// same leaves out the owner, which only root could put back.
func (s state) same(other state) bool {
	if s.Mode.IsDir() {
		return s.Mode == other.Mode
	}
	return s.Coverage == other.Coverage && s.Mode == other.Mode && s.Size == other.Size && s.Content == other.Content
}

// stamp changes whenever its file does. One that cannot be trusted has changed set to zero, and matches no file.
type stamp struct {
	modified, changed int64
	inode             uint64
}

// settled reports whether any write after the given moment must give another stamp. A file system's clock ticks
// coarsely, so a file written twice in one tick keeps its stamp.
func (s stamp) settled(at time.Time) bool {
	tick := 20 * time.Millisecond
	if s.changed%int64(10*time.Millisecond) == 0 {
		tick = 2 * time.Second
	}
	return s.changed < at.Add(-tick).UnixNano()
}

// node is one path in a tree. Trees share the children that they have in common.
type node struct {
	name     string
	children []node
	state
	stamp
}

var nothing = new(node)

func (n *node) search(name string) (int, bool) {
	return slices.BinarySearchFunc(n.children, name, func(c node, name string) int { return strings.Compare(c.name, name) })
}

func (n *node) child(name string) *node {
	i, found := n.search(name)
	if !found {
		return nothing
	}
	return &n.children[i]
}

// find returns the node at a path under a root node, whose name is its own path.
func (n *node) find(path string) *node {
	for name := range strings.SplitSeq(path[len(n.name):], string(filepath.Separator)) {
		if name != "" {
			n = n.child(name)
		}
	}
	return n
}

func (n *node) each(visit func(*node)) {
	visit(n)
	for i := range n.children {
		n.children[i].each(visit)
	}
}

func sharesChildren(a, b *node) bool {
	return len(a.children) == len(b.children) && (len(a.children) == 0 || &a.children[0] == &b.children[0])
}

// Change is one path that differs between two moments.
type Change struct {
	Path          string
	Before, After state
	// Foreign says that the action was not seen to make the change.
	Foreign bool
}

// Kind is created, modified or deleted.
func (c Change) Kind() string {
	switch {
	case !c.Before.exists():
		return "created"
	case !c.After.exists():
		return "deleted"
	}
	return "modified"
}

// movedFolders pairs, both ways, the paths that a left-out folder has gone from and come to.
func movedFolders(changes []Change) map[string]string {
	gone, pairs := map[digest]string{}, map[string]string{}
	for _, c := range changes {
		if c.Before.Coverage == leftOut && !c.After.exists() && !c.Foreign {
			gone[c.Before.Content] = c.Path
		}
	}
	for _, c := range changes {
		if from, found := gone[c.After.Content]; found && onlyMadeLeftOut(c) {
			pairs[from], pairs[c.Path] = c.Path, from
		}
	}
	return pairs
}

// compare appends the changes from one tree to another, each folder before what it holds.
func compare(changes []Change, path string, before, after *node) []Change {
	if !before.same(after.state) {
		changes = append(changes, Change{Path: path, Before: before.state, After: after.state})
	}
	unseen := func(n *node) bool { return n.Mode.IsDir() && n.Coverage != saved }
	if sharesChildren(before, after) || unseen(before) || unseen(after) {
		return changes
	}
	for old, now := before.children, after.children; len(old)+len(now) > 0; {
		a, b, name := nothing, nothing, ""
		if len(now) == 0 || len(old) > 0 && old[0].name <= now[0].name {
			a, name, old = &old[0], old[0].name, old[1:]
		}
		if len(now) > 0 && (a == nothing || now[0].name == name) {
			b, name, now = &now[0], now[0].name, now[1:]
		}
		if !a.same(b.state) || !sharesChildren(a, b) {
			changes = compare(changes, filepath.Join(path, name), a, b)
		}
	}
	return changes
}
