package journal

import (
	"os"
	"time"
)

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
	entry := &Entry{Roots: after.roots(), Began: r.before.taken, Ended: time.Now()}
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
	moved := movedFolders(entry.Changes)
	for _, c := range entry.Changes {
		switch {
		case c.Foreign:
			outcome.Remains = append(outcome.Remains, c.Path+" "+notItsOwn)
			continue
		case c.Before.Coverage > leftOut && !c.After.Mode.IsDir():
			outcome.Remains = append(outcome.Remains, c.Path+" "+j.whyUnsaved(c.Before.Coverage))
		case c.After.Coverage == unreadable || c.After.Coverage == tooLarge:
			outcome.Remains = append(outcome.Remains, c.Path+" "+j.whyUnsaved(c.After.Coverage))
		case c.Before.Coverage == leftOut && !c.After.Mode.IsDir() && moved[c.Path] == "":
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
