package engine

import (
	"context"
	"fmt"
	"slices"

	"writ/internal/adapter"
	"writ/internal/ledger"
	"writ/internal/record"
)

// undoSession is the session in which undos are made.
const undoSession = "undo"

// Undo takes an effect back, as an action of its own. A reviewer's undo is its own approval; an agent's is gated
// like any call.
func (e *Engine) Undo(ctx context.Context, by Principal, id string) (Result, error) {
	r, err := e.PlanUndo(by, id)
	if err != nil {
		return Result{}, err
	}
	return e.Call(ctx, r)
}

// PlanUndo returns the call that would undo an action, or says why there is none.
func (e *Engine) PlanUndo(by Principal, id string) (Request, error) {
	a, err := e.find(by, id)
	if err == nil {
		a, err = e.tidy(a)
	}
	if err == nil {
		err = e.checkUndoable(a)
	}
	if err != nil {
		return Request{}, err
	}
	r := Request{Principal: by, Session: undoSession, undoes: a}
	if handle := rollbackHandle(a); handle != "" && e.Rollback != nil {
		r.Via, r.Tool, r.Arguments = e.Rollback, "undo", record.Canonical(map[string]any{"handle": handle})
		return r, nil
	}
	recipe := e.settingsOf(a).Undo
	if recipe == nil && changedNothing(a) {
		return r, Errorf(ErrConflict, "action %s changed no file that writ journals, so there is nothing to undo", a.ID)
	}
	if recipe == nil {
		return r, Errorf(ErrConflict, "writ does not know how to undo %s; give it an `undo:` under servers.%s.tools", a.Call.Name(), a.Call.Server)
	}
	r.Server, r.Tool = a.Call.Server, recipe.Tool
	if _, r.Arguments, err = stepArguments(recipe.Step, recipeVars(a, nil)); err != nil {
		return r, Errorf(ErrConflict, "%v", err)
	}
	r.Via, err = e.connect(a.Call.Server, a.Call.Target)
	return r, err
}

func hasLanded(a *record.Action) bool {
	return a.Operation != nil && (a.Status == record.StatusDone || a.Receipt().Status == record.EffectPartial && a.Status != record.StatusUndone)
}

func (e *Engine) checkUndoable(a *record.Action) error {
	switch {
	case a.Operation == nil:
		return Errorf(ErrConflict, "action %s is a read, so there is nothing to undo", a.ID)
	case a.Status == record.StatusUnknown:
		return Errorf(ErrConflict, "it is not known whether action %s happened; `writ resolve` it first", a.ID)
	case !hasLanded(a):
		return Errorf(ErrConflict, "action %s is %s, so there is nothing to undo", a.ID, a.Status)
	case len(a.Undos) == 0:
		return nil
	}
	last, err := e.Ledger.Action(a.Undos[len(a.Undos)-1])
	if err == nil && last.Overturned() && last.Incident == nil {
		return Errorf(ErrConflict, "action %s is already undone: a person found that %s took effect after all", a.ID, last.ID)
	}
	// The journal checks each file before it restores it, but a server would do the same thing twice.
	if err == nil && last.Incident != nil && last.Call.Server != "" && (last.InDoubt() || last.Receipt().Verification != record.Verified) {
		return Errorf(ErrConflict, "the undo %s failed, and may have taken effect in whole or in part; check, and `writ resolve %[1]s` before undoing %s again", last.ID, a.ID)
	}
	return err
}

// Undoable visits, newest first, the effects that have landed or may have, leaving out undos themselves.
// It stops when visit returns false.
func (e *Engine) Undoable(by Principal, session string, visit func(*record.Action) bool) error {
	filter := by.limit(ledger.Filter{Effect: true, Session: session, Newest: true, Limit: 100})
	for {
		page, err := e.Ledger.List(filter)
		if err != nil || len(page) == 0 {
			return err
		}
		filter.Before = page[0].ID
		for _, s := range slices.Backward(page) {
			a, err := e.load(s.ID)
			if err != nil {
				return err
			}
			if a.Call.Undoes == "" && (hasLanded(a) || !isClosed(a) && !a.Waiting()) && !changedNothing(a) && !visit(a) {
				return nil
			}
		}
	}
}

// changedNothing reports whether an action was watched, and left nothing to take back.
func changedNothing(a *record.Action) bool {
	return a.Ticket.Tooling.RollbackAvailable && isClosed(a) && rollbackHandle(a) == ""
}

// rollbackHandle falls back on the action's id, under which the journal keeps the start of a run that never answered.
func rollbackHandle(a *record.Action) record.Nullable {
	if r := a.Receipt(); r.RollbackHandle != "" || r.Claim != nil || !a.Ticket.Tooling.RollbackAvailable {
		return r.RollbackHandle
	}
	return record.Nullable(a.ID)
}

// remainsOfUndo asks the undo recipe what a successful undo did not restore.
func (e *Engine) remainsOfUndo(undo *record.Action, n news) []string {
	if undo.Call.Undoes == "" || n.Outcome != adapter.Succeeded {
		return nil
	}
	original, err := e.Ledger.Action(undo.Call.Undoes)
	if err != nil {
		return []string{"what it restored could not be checked: " + err.Error()}
	}
	recipe := e.settingsOf(original).Undo
	if recipe == nil || recipe.Remains.Expr == nil {
		return nil
	}
	value, err := recipe.Remains.Value(recipeVars(original, n.Result))
	if err != nil {
		return []string{"what it restored could not be checked: " + err.Error()}
	}
	items, isList := value.([]any)
	if !isList && value != nil && value != "" {
		items = []any{value}
	}
	var remains []string
	for _, item := range items {
		remains = append(remains, fmt.Sprint(item))
	}
	return remains
}

// followUndo adds, to the entry that closes an undo, what that means for the action undone. If that was itself
// an undo, the one before it is in force again, and so on down the chain.
func (e *Engine) followUndo(d *draft) error {
	undo := d.before
	if undo.Call.Undoes == "" || isClosed(undo) || d.Operation.State != record.Completed && d.Operation.State != record.Failed {
		return nil
	}
	a, err := e.Ledger.Action(undo.Call.Undoes)
	if err != nil {
		return err
	}
	if d.Operation.State == record.Failed {
		attempt := e.next(a, record.EventEvidence)
		attempt.Undo = undo.ID
		d.with = append(d.with, attempt)
		return nil
	}
	for _, earlier := range a.Undos {
		if failed, err := e.Ledger.Action(earlier); err == nil && failed.Incident != nil && failed.Incident.Code == record.UndoFailed {
			d.with = append(d.with, e.next(failed, record.EventClosed))
		}
	}
	for undone := true; err == nil; undone = !undone {
		link := e.next(a, map[bool]record.Event{true: record.EventUndone, false: record.EventReinstated}[undone])
		link.By, link.Undo = undo.Call.Principal, undo.ID
		if r := a.Receipt(); undone && a.State() != record.Compensated {
			r.Status, r.CompensationID, r.NonClaims = record.EffectCompensated, record.Nullable(d.Receipt.ID), []string{notErased}
			r.Summary, r.Verification = "undone by action "+undo.ID, d.Receipt.Verification
			link.receipt(record.Compensated, r)
		}
		if d.with = append(d.with, link); a.Call.Undoes == "" {
			break
		}
		a, err = e.Ledger.Action(a.Call.Undoes)
	}
	return err
}
