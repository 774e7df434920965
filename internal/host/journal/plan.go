package journal

import (
	"path/filepath"
	"slices"
	"sync"
)

// Plan is what an undo would do, or has done.
type Plan struct {
	// Steps lead from what is there now to what was there before the action, each folder before what it holds.
	Steps []Change
	// Conflicts are the paths that stay as they are.
	Conflicts []Conflict
	// LeftOut are the dependency and build folders in which the action may have changed more.
	LeftOut []string
}

// Conflict is a path that an undo keeps, and why.
type Conflict struct{ Path, Why string }

func (c Conflict) String() string { return c.Path + " " + c.Why }

const changedSince = "has changed since"

// Plan says what Undo would do now for each handle in turn. It changes nothing in the watched folders.
func (j *Journal) Plan(handles ...string) ([]*Plan, error) {
	release, err := j.holdObjects()
	if err != nil {
		return nil, err
	}
	defer release()
	entries := make([]*Entry, len(handles))
	for i, handle := range handles {
		if entries[i], err = j.entry(handle); err != nil {
			return nil, err
		}
	}
	now, err := j.present(entries...)
	if err != nil {
		return nil, err
	}
	plans := make([]*Plan, len(entries))
	for i, entry := range entries {
		plans[i] = j.plan(entry, now)
		now.imagine(plans[i].Steps)
	}
	return plans, nil
}

// present takes a snapshot that shows every path of some entries, whatever has come to be ignored since.
func (j *Journal) present(entries ...*Entry) (*Snapshot, error) {
	var roots []string
	needed := map[string]bool{}
	for _, entry := range entries {
		roots = append(roots, entry.Roots...)
		for _, c := range entry.Changes {
			for path := c.Path; !needed[path] && (c.Before.Coverage == saved || c.After.Coverage == saved); path = filepath.Dir(path) {
				needed[path] = true
			}
		}
	}
	return j.snapshot(outermost(roots), nil, bounds{needed: needed})
}

// imagine makes a snapshot show the folders as steps would leave them. Its trees must be its own.
func (s *Snapshot) imagine(steps []Change) {
	for _, step := range steps {
		n, name := s.at(step.Path), filepath.Base(step.Path)
		if parent := s.at(filepath.Dir(step.Path)); n == nothing && parent != nothing {
			i, _ := parent.search(name)
			parent.children = slices.Insert(parent.children, i, node{name: name})
			n = &parent.children[i]
		}
		if n != nothing {
			n.state = step.After
		}
	}
}

func (j *Journal) plan(entry *Entry, now *Snapshot) *Plan {
	p := &Plan{LeftOut: entry.LeftOut}
	othersOwn := sync.OnceValue(func() map[string]bool { return j.ownedByOthers(entry) })
	moved := movedFolders(entry.Changes)
	for _, c := range entry.Changes {
		current := now.at(c.Path).state
		if other, found := moved[c.Path]; found {
			// A left-out folder has no copy, but can be moved back.
			there := now.at(other).state
			if onlyMadeLeftOut(c) && current.Coverage == leftOut && !there.exists() || c.Before.exists() && there.Coverage == leftOut && !current.exists() {
				p.Steps = append(p.Steps, Change{Path: c.Path, Before: current, After: there})
				continue
			}
		}
		if current.same(c.Before) || onlyMadeLeftOut(c) || c.Foreign && repositoryOf(c.Path) == "" && othersOwn()[c.Path] {
			continue
		}
		if why := j.obstacle(entry, c, current); why == "" {
			p.Steps = append(p.Steps, Change{Path: c.Path, Before: current, After: c.Before})
		} else if !j.alike(c.Path, c.Before, c.After) && !j.alike(c.Path, c.Before, current) {
			p.Conflicts = append(p.Conflicts, Conflict{c.Path, why})
		}
	}
	j.keepRepositoriesWhole(p, entry, now)
	p.keepFoldersInUse(now)
	return p
}

// obstacle says why a change cannot be taken back from the path's current state.
func (j *Journal) obstacle(entry *Entry, c Change, current state) string {
	sameFolder := current.Mode.IsDir() && c.Before.Mode.IsDir()
	switch {
	case c.Foreign:
		return notItsOwn
	case entry.Interrupted && current.exists():
		return "has changed since the action began, whose end was not seen"
	case c.Before.Coverage > saved && !sameFolder:
		return j.whyUnsaved(c.Before.Coverage)
	case current.Coverage > saved && current.Coverage != special && !sameFolder:
		return j.whyUnsaved(current.Coverage)
	case !current.exists() && c.After.Coverage > saved: // it was in the way, and has been cleared
		return ""
	case !j.alike(c.Path, current, c.After):
		return changedSince
	}
	return ""
}

// keepRepositoriesWhole spares git from a half-done undo. A repository with a conflict stays as it is, and one that
// has been used since keeps its objects, as a newer commit or branch may need them.
func (j *Journal) keepRepositoriesWhole(p *Plan, entry *Entry, now *Snapshot) {
	conflicted, used := map[string]bool{}, map[string]bool{}
	for repository, fingerprint := range entry.Repositories {
		used[repository] = j.fingerprint(now, repository) != fingerprint
	}
	for _, c := range entry.Changes {
		if made := c.Path == repositoryOf(c.Path) && !c.Before.exists(); made && used[c.Path] && now.at(c.Path).exists() {
			p.Conflicts = append(p.Conflicts, Conflict{c.Path, changedSince})
		}
	}
	for _, conflict := range slices.Clone(p.Conflicts) {
		if repository := repositoryOf(conflict.Path); repository != "" && !conflicted[repository] {
			conflicted[repository] = true
			if repository != conflict.Path {
				p.Conflicts = append(p.Conflicts, Conflict{repository, "is kept whole, as undoing a part of it could break the repository"})
			}
		}
	}
	p.Steps = slices.DeleteFunc(p.Steps, func(step Change) bool {
		repository := repositoryOf(step.Path)
		_, checked := entry.Repositories[repository]
		return conflicted[repository] || isGitObject(step.Path) && !step.After.exists() && (used[repository] || !checked)
	})
}

// keepFoldersInUse drops the removal of a folder that will not be empty, and the making of what would have no folder.
func (p *Plan) keepFoldersInUse(now *Snapshot) {
	planned := map[string]state{}
	for _, step := range slices.Backward(p.Steps) {
		stays := func(child node) bool {
			after, changes := planned[filepath.Join(step.Path, child.name)]
			return child.exists() && (!changes || after.exists())
		}
		if !step.After.Mode.IsDir() && slices.ContainsFunc(now.at(step.Path).children, stays) {
			p.Conflicts = append(p.Conflicts, Conflict{step.Path, "holds something that is kept"})
		} else {
			planned[step.Path] = step.After
		}
	}
	p.Steps = slices.DeleteFunc(p.Steps, func(step Change) bool {
		if _, possible := planned[step.Path]; !possible {
			return true
		}
		parent, changes := planned[filepath.Dir(step.Path)]
		if !changes {
			parent = now.at(filepath.Dir(step.Path)).state
		}
		if !step.After.exists() || parent.Mode.IsDir() && parent.Coverage == saved || step.Path == now.tree(step.Path).name {
			return false
		}
		delete(planned, step.Path)
		p.Conflicts = append(p.Conflicts, Conflict{step.Path, "has lost its folder"})
		return true
	})
}
