package journal

import (
	"bufio"
	"encoding/gob"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"time"
)

const entryFormat = 1

// Entry is what one action changed.
type Entry struct {
	Format  int
	Roots   []string
	Changes []Change
	// Repositories has the fingerprint that the action left, for each git repository that it added objects to.
	Repositories map[string]digest
	// LeftOut are the folders that are not journalled, and that the action wrote or may have.
	LeftOut []string
	// Interrupted says that the action's end was not seen, so that Changes holds all that has changed since.
	Interrupted bool
}

// Recording is an action under way.
type Recording struct {
	journal *Journal
	handle  string
	before  *Snapshot
	began   time.Time
}

// Outcome is what a recording found.
type Outcome struct {
	// Changes are the action's own.
	Changes []Change
	// Handle names the entry. It is empty if nothing of substance changed.
	Handle string
	// Remains says what an undo will leave.
	Remains []string
}

var handlePattern = regexp.MustCompile(`^[A-Za-z0-9_-]+$`)

func checkHandle(handle string) error {
	if !handlePattern.MatchString(handle) {
		return fmt.Errorf("%q names no entry in the journal", handle)
	}
	return nil
}

// Begin starts to record an action. If the process dies before Finish, the handle still leads to the snapshot.
func (j *Journal) Begin(handle string, before *Snapshot) (*Recording, error) {
	if err := checkHandle(handle); err != nil {
		return nil, err
	}
	release, err := j.holdObjects()
	if err != nil {
		return nil, err
	}
	defer release()
	if before.sweep != j.lastSweep() {
		if before, err = j.snapshot(before.roots(), nil, bounds{}); err != nil {
			return nil, err
		}
	}
	return &Recording{j, handle, before, time.Now()}, writeTrees(j.path("open", handle), before.trees)
}

// Abandon ends the recording of an action that did not run.
func (r *Recording) Abandon() { _ = os.Remove(r.journal.path("open", r.handle)) }

// brief is how long an action may take for only its own writes to be looked at. Another's edit in so short a time is
// kept like one made just after it, and is not named.
const brief = 200 * time.Millisecond

// Finish records what has changed, and returns the snapshot that shows it. written is nil if the action's writes
// were not watched; every change then counts as its own.
func (r *Recording) Finish(written *Written) (Outcome, *Snapshot, error) {
	j := r.journal
	defer j.sweepIfDue()
	release, err := j.holdObjects()
	if err != nil {
		return Outcome{}, nil, err
	}
	defer release()
	where := bounds{steady: true}
	if written != nil && time.Since(r.began) < brief && !written.reachesOtherNames(r.before) {
		where.only = written
	}
	after, err := j.snapshot(r.before.roots(), r.before, where)
	if err != nil {
		return Outcome{}, nil, err
	}
	var outcome Outcome
	entry := &Entry{Roots: after.roots()}
	own := func(Change) bool { return true }
	if written != nil {
		own = written.explainer(r.before, after)
	}
	for _, c := range after.changesSince(r.before) {
		c.Foreign = !own(c)
		if !c.Foreign || c.After.Coverage != leftOut && !isGitObject(c.Path) && !j.alike(c.Path, c.Before, c.After) {
			entry.Changes = append(entry.Changes, c)
		}
	}
	for _, c := range entry.Changes {
		switch {
		case c.Foreign:
			outcome.Remains = append(outcome.Remains, c.Path+" "+notItsOwn)
			continue
		case c.Before.Coverage > leftOut && !c.After.Mode.IsDir():
			outcome.Remains = append(outcome.Remains, c.Path+" "+j.whyUnsaved(c.Before.Coverage))
		case c.After.Coverage == unreadable || c.After.Coverage == tooLarge:
			outcome.Remains = append(outcome.Remains, c.Path+" "+j.whyUnsaved(c.After.Coverage))
		case c.Before.Coverage == leftOut && !c.After.Mode.IsDir():
			outcome.Remains = append(outcome.Remains, c.Path+" "+j.whyUnsaved(leftOut))
		}
		outcome.Changes = append(outcome.Changes, c)
		if outcome.Handle == "" && !onlyMadeLeftOut(c) && !j.alike(c.Path, c.Before, c.After) {
			outcome.Handle = r.handle
		}
	}
	for _, folder := range after.LeftOut {
		if written == nil || written.under(folder) {
			entry.LeftOut = append(entry.LeftOut, folder)
			outcome.Remains = append(outcome.Remains, folder+" "+j.whyUnsaved(leftOut))
		}
	}
	if outcome.Handle != "" {
		if err := j.writeEntry(r.handle, entry, after); err != nil {
			return Outcome{}, nil, err
		}
	}
	r.Abandon()
	return outcome, after, nil
}

const notItsOwn = "changed while the action ran, and the action was not seen to change it"

func onlyMadeLeftOut(c Change) bool { return !c.Before.exists() && c.After.Coverage == leftOut }

// writeEntry takes fingerprints from the snapshot after the action, if there is one.
func (j *Journal) writeEntry(handle string, entry *Entry, after *Snapshot) error {
	entry.Format, entry.Repositories = entryFormat, map[string]digest{}
	for _, c := range entry.Changes {
		repository := repositoryOf(c.Path)
		if _, known := entry.Repositories[repository]; !known && after != nil && isGitObject(c.Path) {
			entry.Repositories[repository] = j.fingerprint(after, repository)
		}
	}
	j.grew(int64(len(entry.Changes)) * 256)
	return writeFile(j.path("entries", handle), true, func(file *os.File) error { return gob.NewEncoder(file).Encode(entry) })
}

func readEntry(path string) (*Entry, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	entry := new(Entry)
	if err := gob.NewDecoder(bufio.NewReader(file)).Decode(entry); err != nil {
		return nil, fmt.Errorf("%w: %w", errDamaged, err)
	}
	if entry.Format != entryFormat {
		return nil, fmt.Errorf("entry %s was written by a newer writ", filepath.Base(path))
	}
	return entry, nil
}

// Check says why an action cannot be undone from this journal, if it cannot.
func (j *Journal) Check(handle string) error {
	if err := checkHandle(handle); err != nil {
		return err
	}
	for _, folder := range []string{"open", "entries"} {
		if _, err := os.Stat(j.path(folder, handle)); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return fmt.Errorf("the journal on this machine does not hold %s: it keeps %.0f days and %d MiB of changes",
		handle, j.Limits.Age.Hours()/24, j.Limits.History>>20)
}

// entry returns what an action changed. The objects must be held.
func (j *Journal) entry(handle string) (*Entry, error) {
	if err := j.Check(handle); err != nil {
		return nil, err
	}
	entry, err := readEntry(j.path("entries", handle))
	if !errors.Is(err, fs.ErrNotExist) {
		return entry, err
	}
	before := new(Snapshot)
	if before.trees, err = readTrees(j.path("open", handle)); err != nil {
		return nil, err
	}
	now, err := j.snapshot(before.roots(), before, bounds{steady: true})
	if err != nil {
		return nil, err
	}
	return &Entry{Roots: now.roots(), Changes: now.changesSince(before), Interrupted: true}, nil
}
