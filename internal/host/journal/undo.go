package journal

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
)

// Undo takes back the changes of one entry, and records that as the entry named as. The plan holds the steps that
// were taken. An error means that nothing was touched.
func (j *Journal) Undo(ctx context.Context, handle, as string) (*Plan, error) {
	if err := checkHandle(as); err != nil {
		return nil, err
	}
	release, err := j.holdObjects()
	if err != nil {
		return nil, err
	}
	defer release()
	entry, err := j.entry(handle)
	if err != nil {
		return nil, err
	}
	unlock, err := j.Exclusive(ctx, entry.Roots)
	if err != nil {
		return nil, err
	}
	defer unlock()
	now, err := j.present(entry)
	if err != nil {
		return nil, err
	}
	p := j.plan(entry, now)
	if len(p.Steps) == 0 {
		return p, nil
	}
	// The entry comes first, so that an undo cut short can be undone too.
	own := &Entry{Roots: entry.Roots, Changes: p.Steps}
	if err := j.writeEntry(as, own, nil); err != nil {
		return nil, err
	}
	failed := map[string]error{}
	for _, root := range entry.Roots {
		steps := slices.DeleteFunc(slices.Clone(p.Steps), func(step Change) bool { return !within(step.Path, root) })
		(&restorer{Journal: j, path: root, failed: failed, modes: map[string]fs.FileMode{}}).run(steps)
	}
	p.Steps = slices.DeleteFunc(p.Steps, func(step Change) bool {
		err := failed[step.Path]
		if errors.Is(err, errChanged) {
			p.Conflicts = append(p.Conflicts, Conflict{step.Path, changedSince})
		} else if err != nil {
			p.Conflicts = append(p.Conflicts, Conflict{step.Path, fmt.Sprintf("could not be restored: %v", err)})
		}
		return err != nil
	})
	if len(failed) > 0 || slices.ContainsFunc(p.Steps, func(step Change) bool { return isGitObject(step.Path) }) {
		// The first entry serves if this fails: undoing it passes over the steps that were not taken.
		after, _ := j.snapshot(entry.Roots, now, bounds{steady: true})
		own.Changes = p.Steps
		_ = j.writeEntry(as, own, after)
	}
	return p, nil
}
