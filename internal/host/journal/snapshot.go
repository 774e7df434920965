package journal

import (
	"fmt"
	"os"
	"slices"
	"time"
)

// Snapshot is some folders at one moment, with their contents saved.
type Snapshot struct {
	// LeftOut are the ignored dependency and build folders, which are not journalled.
	LeftOut []string
	// Gaps say what else a change to could not be undone.
	Gaps []string

	trees []node
	taken time.Time
	// sweep is the sweep that came before. A later one may have removed the contents.
	sweep string
}

// Snapshot saves what is in the folders now. An earlier snapshot of them, if there is one, spares loading the index.
func (j *Journal) Snapshot(folders []string, earlier *Snapshot) (*Snapshot, error) {
	release, err := j.holdObjects()
	if err != nil {
		return nil, err
	}
	defer release()
	if earlier != nil && earlier.sweep != j.lastSweep() {
		earlier = nil
	}
	var roots []string
	for _, folder := range folders {
		roots = append(roots, resolve(folder))
	}
	return j.snapshot(outermost(roots), earlier, bounds{})
}

func (j *Journal) snapshot(roots []string, earlier *Snapshot, b bounds) (*Snapshot, error) {
	snapshot := &Snapshot{sweep: j.lastSweep()}
	for _, root := range roots {
		index, old := j.path("indexes", folderKey(root)), earlier.tree(root)
		if old.name != root {
			if trees, err := readTrees(index); err == nil {
				old = &trees[0]
				_ = os.Chtimes(index, time.Time{}, time.Now()) // the sweep goes by this
			}
		}
		s := &scan{Journal: j, root: root, bounds: b}
		tree, err := s.run(old)
		if err == nil && b.only == nil && (old == nothing || s.worthKeeping()) {
			_ = os.Remove(index) // some file systems flush a file that is renamed over another
			err = writeTrees(index, []node{tree})
		}
		if err != nil {
			return nil, err
		}
		snapshot.trees = append(snapshot.trees, tree)
		for _, omitted := range s.omitted {
			if omitted.Coverage == leftOut {
				snapshot.LeftOut = append(snapshot.LeftOut, omitted.path)
			} else {
				snapshot.Gaps = append(snapshot.Gaps, omitted.path+" "+j.whyUnsaved(omitted.Coverage))
			}
		}
	}
	slices.Sort(snapshot.LeftOut)
	slices.Sort(snapshot.Gaps)
	snapshot.taken = time.Now()
	return snapshot, nil
}

func (j *Journal) whyUnsaved(c coverage) string {
	switch c {
	case leftOut:
		return "is an ignored dependency or build folder, which is not journalled"
	case tooLarge:
		return fmt.Sprintf("is larger than the %d MiB that can be journalled", j.Limits.File>>20)
	case special:
		return "is a socket, pipe or device"
	}
	return "cannot be read"
}

// Age is how long ago the snapshot was finished.
func (s *Snapshot) Age() time.Duration { return time.Since(s.taken) }

func (s *Snapshot) roots() (roots []string) {
	for i := range s.trees {
		roots = append(roots, s.trees[i].name)
	}
	return roots
}

// tree returns the tree that holds a path.
func (s *Snapshot) tree(path string) *node {
	for i := 0; s != nil && i < len(s.trees); i++ {
		if within(path, s.trees[i].name) {
			return &s.trees[i]
		}
	}
	return nothing
}

func (s *Snapshot) at(path string) *node { return s.tree(path).find(path) }

func (s *Snapshot) changesSince(before *Snapshot) (changes []Change) {
	for i := range s.trees {
		changes = compare(changes, s.trees[i].name, &before.trees[i], &s.trees[i])
	}
	return changes
}
