package journal

import (
	"path/filepath"
	"slices"
	"strings"
)

// Written is the paths that an action was seen to write.
type Written struct{ paths []string }

// NewWritten takes absolute paths with no links in them. A folder that was moved stands for all that is under it.
func NewWritten(paths []string) *Written {
	w := new(Written)
	w.Add(paths)
	return w
}

// Add takes more paths, and returns how many there are in all.
func (w *Written) Add(paths []string) int {
	w.paths = append(w.paths, paths...)
	slices.Sort(w.paths)
	w.paths = slices.Compact(w.paths)
	return len(w.paths)
}

func (w *Written) has(path string) bool {
	_, found := slices.BinarySearch(w.paths, path)
	return found
}

func (w *Written) under(folder string) bool {
	i, _ := slices.BinarySearch(w.paths, folder+separator)
	return i < len(w.paths) && strings.HasPrefix(w.paths[i], folder+separator)
}

// touches reports whether anything in a folder may have been written, under this name or an earlier one.
func (w *Written) touches(folder string) bool {
	for path := folder; path != filepath.Dir(path); path = filepath.Dir(path) {
		if w.has(path) {
			return true
		}
	}
	return w.under(folder)
}

// reachesOtherNames reports whether a written file has a hard link that was not written.
func (w *Written) reachesOtherNames(before *Snapshot) bool {
	inodes, names := map[uint64]bool{}, 0
	for _, path := range w.paths {
		if n := before.at(path); n.hasContent() {
			inodes[n.inode], names = true, names+1
		} else if hardLinked(path) {
			return true
		}
	}
	for i := 0; i < len(before.trees) && len(inodes) > 0; i++ {
		before.trees[i].each(func(n *node) {
			if inodes[n.inode] {
				names--
			}
		})
	}
	return names < 0
}

// explainer returns the test of whether a change is the action's own.
func (w *Written) explainer(before, after *Snapshot) func(Change) bool {
	// inodes are the written files, which may have other names, and moved the names written in a folder now gone.
	inodes, moved := map[uint64]bool{}, map[string]bool{}
	for _, path := range w.paths {
		if n := after.at(path); n.hasContent() {
			inodes[n.inode] = true
		} else if !after.at(filepath.Dir(path)).exists() {
			moved[filepath.Base(path)] = true
		}
	}
	return func(c Change) bool {
		for path := c.Path; path != filepath.Dir(path); path = filepath.Dir(path) {
			if w.has(path) && (path == c.Path || before.at(path).inode != after.at(path).inode || moved[filepath.Base(c.Path)]) {
				return true
			}
		}
		inode := after.at(c.Path).inode
		return inode != 0 && inode == before.at(c.Path).inode && inodes[inode]
	}
}
