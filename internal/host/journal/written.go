package journal

import (
	"path/filepath"
	"slices"
	"strings"
)

// Written is the paths that an action was seen to write.
type Written struct {
	paths []string
	// inodes are those of the written files, which may have other names too.
	inodes map[uint64]bool
}

// NewWritten takes absolute paths with no links in them. A folder that was moved stands for all that is under it.
func NewWritten(paths []string) *Written { return &Written{paths: slices.Sorted(slices.Values(paths))} }

func (w *Written) has(path string) bool {
	_, found := slices.BinarySearch(w.paths, path)
	return found
}

func (w *Written) under(folder string) bool {
	i, _ := slices.BinarySearch(w.paths, folder+separator)
	return i < len(w.paths) && strings.HasPrefix(w.paths[i], folder+separator)
}

func (w *Written) explains(c Change, before, after *Snapshot) bool {
	if w.has(c.Path) {
		return true
	}
	for path := c.Path; path != filepath.Dir(path); path = filepath.Dir(path) {
		if w.has(path) && before.at(path).inode != after.at(path).inode {
			return true
		}
	}
	if w.inodes == nil {
		w.inodes = map[uint64]bool{}
		for _, path := range w.paths {
			if n := after.at(path); n.hasContent() {
				w.inodes[n.inode] = true
			}
		}
	}
	inode := after.at(c.Path).inode
	return inode != 0 && inode == before.at(c.Path).inode && w.inodes[inode]
}
