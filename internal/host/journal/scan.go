package journal

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

// scan brings the tree of one folder up to date, reading only what has a new stamp.
type scan struct {
	*Journal
	root    string
	started time.Time
	bounds
	ignore ignorer

	helpers      chan struct{}
	paths, bytes atomic.Int64

	mu      sync.Mutex
	unsaved []placed
	omitted []placed
}

// bounds override the choice of which folders to look in.
type bounds struct {
	// steady keeps the earlier tree's choice, so that the two can be compared.
	steady bool
	// needed folders are never left out.
	needed map[string]bool
	// only, if set, leaves the folders that it does not touch as the earlier tree has them.
	only *Written
}

type placed struct {
	path string
	*node
}

func (s *scan) note(list *[]placed, path string, n *node) {
	s.mu.Lock()
	defer s.mu.Unlock()
	*list = append(*list, placed{path, n})
}

func (s *scan) run(old *node) (node, error) {
	s.started, s.helpers = time.Now(), make(chan struct{}, runtime.GOMAXPROCS(0))
	tree, err := lstat(s.root)
	if errors.Is(err, fs.ErrNotExist) || err == nil && !tree.Mode.IsDir() {
		return node{name: s.root}, nil
	} else if err != nil {
		return tree, fmt.Errorf("read %s: %w", s.root, err)
	}
	s.folder(s.root, &tree, old)
	if s.paths.Load() > s.Limits.Paths {
		return tree, fmt.Errorf("%s holds more than the %d paths that can be journalled", s.root, s.Limits.Paths)
	}
	if s.bytes.Load() > s.Limits.Bytes {
		return tree, fmt.Errorf("%s holds more than the %d MiB that can be journalled", s.root, s.Limits.Bytes>>20)
	}
	return tree, s.saveContents()
}

// folder completes the node of a folder, which holds what lstat said of it.
func (s *scan) folder(path string, n, old *node) {
	n.Coverage = saved
	if s.leavesOut(path, n.name, old) {
		n.Coverage, n.Content = leftOut, n.stampDigest()
	} else if s.only != nil && old.Coverage == saved && old.stamp == n.stamp && !s.only.touches(path) {
		n.children = old.children
	} else if err := s.list(path, n, old); errors.Is(err, fs.ErrNotExist) {
		*n = node{name: n.name}
	} else if err != nil {
		n.Coverage, n.children = unreadable, nil
	}
	if n.Coverage > saved && path != s.home {
		s.note(&s.omitted, path, &node{state: n.state})
	}
	if !n.settled(s.started) {
		n.changed = 0
	}
}

func (s *scan) leavesOut(path, name string, old *node) bool {
	switch {
	case path == s.home:
		return true
	case !regenerated[name] || s.needed[path]:
		return false
	case s.steady && old.Mode.IsDir():
		return old.Coverage == leftOut
	}
	return s.ignore.ignores(path)
}

func (s *scan) list(path string, n, old *node) error {
	dir, err := openFolder(path)
	if err != nil {
		return err
	}
	// The children are the old ones until one of them differs.
	children, shared := old.children, old.Coverage == saved && n.stamp == old.stamp
	if !shared {
		names, err := dir.names()
		if err != nil {
			dir.close()
			return err
		}
		slices.Sort(names)
		children = make([]node, len(names))
		for i, name := range names {
			children[i] = *old.child(name)
			children[i].name = name
		}
	}
	set := func(i int, child node) *node {
		if shared {
			children, shared = slices.Clone(children), false
		}
		children[i] = child
		return &children[i]
	}
	var subfolders []subfolder
	var bytes int64
	overfull := s.paths.Add(int64(len(children))) > s.Limits.Paths
	for i := 0; i < len(children) && !overfull; i++ {
		was := &children[i]
		now, err := dir.lstat(was.name)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			set(i, node{name: was.name})
		case err != nil:
			dir.close()
			return err
		case now.Mode.IsDir():
			subfolders = append(subfolders, subfolder{i, now})
		case was.Coverage == saved && now.stamp == was.stamp && now.Size == was.Size && now.Mode == was.Mode:
			bytes += now.Size
		default:
			bytes += s.file(filepath.Join(path, now.name), set(i, now))
		}
	}
	dir.close()
	s.bytes.Add(bytes)
	s.descend(path, subfolders, children)
	for _, sub := range subfolders {
		if was := &children[sub.index]; was.state != sub.state || was.stamp != sub.stamp || !sharesChildren(was, &sub.node) {
			set(sub.index, sub.node)
		}
	}
	n.children = children
	return nil
}

type subfolder struct {
	index int
	node
}

func (s *scan) descend(path string, subfolders []subfolder, old []node) {
	var group sync.WaitGroup
	var next atomic.Int64
	work := func() {
		for i := int(next.Add(1)) - 1; i < len(subfolders); i = int(next.Add(1)) - 1 {
			sub := &subfolders[i]
			s.folder(filepath.Join(path, sub.name), &sub.node, &old[sub.index])
		}
	}
	for range min(len(subfolders)-1, cap(s.helpers)) {
		select {
		case s.helpers <- struct{}{}:
			group.Go(func() { work(); <-s.helpers })
		default:
		}
	}
	work()
	group.Wait()
}

// file sorts out a path that is new or has changed, and returns how much of it is to be saved.
func (s *scan) file(path string, n *node) int64 {
	switch {
	case n.Mode&fs.ModeIrregular != 0:
		n.Coverage = special
	case n.Size > s.Limits.File:
		n.Coverage, n.Content = tooLarge, n.stampDigest()
		s.note(&s.omitted, path, n)
	default:
		n.Coverage = saved
		s.note(&s.unsaved, path, n)
		return n.Size
	}
	return 0
}

// fewFiles is as many as are flushed one by one.
const fewFiles = 32

// saveContents returns once the contents are on the disk, as the action may then destroy the originals.
func (s *scan) saveContents() error {
	if len(s.unsaved) == 0 {
		return nil
	}
	var size uint64
	for _, file := range s.unsaved {
		size += uint64(file.Size)
	}
	if size > freeSpace(s.path())/2 {
		return fmt.Errorf("saving %d MiB from %s would take more than half of the room on the disk", size>>20, s.root)
	}
	root, err := os.OpenRoot(s.root)
	if err != nil {
		return err
	}
	defer root.Close()
	together := canFlushAll && len(s.unsaved) > fewFiles
	var added atomic.Int64
	var group errgroup.Group
	var full atomic.Bool
	group.SetLimit(2 * runtime.GOMAXPROCS(0))
	for _, file := range s.unsaved {
		if full.Load() {
			break
		}
		group.Go(func() error {
			size, err := s.save(root, relative(s.root, file.path), file.node, !together)
			if err != nil {
				full.Store(true)
				return fmt.Errorf("save %s: %w", file.path, err)
			}
			if added.Add(size); file.Coverage == unreadable {
				s.note(&s.omitted, file.path, file.node)
			}
			if !file.settled(s.started) {
				file.changed = 0
			}
			return nil
		})
	}
	err = group.Wait()
	s.grew(added.Load())
	if err == nil && together && added.Load() > 0 {
		err = flushAll(s.path())
	}
	return err
}

// worthKeeping reports whether reading the changed files again would take longer than writing the index.
func (s *scan) worthKeeping() bool {
	const costOfOpening, costOfIndexing = 16 << 10, 64
	var cost int64
	for _, file := range s.unsaved {
		cost += costOfOpening + file.Size
	}
	return cost > costOfIndexing*s.paths.Load()
}

func relative(root, path string) string {
	name, _ := filepath.Rel(root, path)
	return name
}
