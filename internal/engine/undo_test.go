package engine_test

import (
	"errors"
	"testing"

	"writ/internal/engine"
	"writ/internal/record"
)

func undoable(remains string) string {
	return `rules: [{tool: bank.pay, then: allow}]
servers:
  bank:
    url: http://bank.test
    tools:
      pay: {undo: {tool: refund, args: '{"ref": args.ref, "amount": args.amount}', remains: '` + remains + `'}}
      refund: {undo: {tool: pay, args: args}}
`
}

func (r *rig) undo(by engine.Principal, id string, want engine.Status) *record.Action {
	r.t.Helper()
	result, err := r.Undo(r.t.Context(), by, id)
	r.ok(err)
	equal(r.t, result.Status, want)
	return result.Action
}

func TestAReviewersUndoRunsOnceEvenDuringAHalt(t *testing.T) {
	r := newRig(t, undoable("[]"))
	const big = `{"amount":9007199254740993,"ref":"a"}`
	paid := r.call("pay", big, engine.Done).Action
	_, err := r.Halt(t.Context(), admin, record.Scope{}, "")
	r.ok(err)
	undo := r.undo(reviewer, paid.ID, engine.Done)
	equal(t, string(r.bank.received("refund")[0].Arguments), big)
	a := r.action(paid.ID)
	equal(t, a.Status, record.StatusUndone)
	equal(t, string(a.Receipt().CompensationID), undo.Receipt().ID)
	_, err = r.Undo(t.Context(), admin, paid.ID)
	equal(t, errors.Is(err, engine.ErrConflict), true)
	r.says(r.call("pay", big, engine.Denied).Notice, "reviewer undid it")

	r.undo(reviewer, undo.ID, engine.Done)
	equal(t, r.action(paid.ID).Status, record.StatusDone)
	r.undo(reviewer, paid.ID, engine.Done)
	equal(t, r.action(paid.ID).Status, record.StatusUndone)
	r.ran("refund", 2)
}

func TestAnAgentsUndoIsGated(t *testing.T) {
	r := newRig(t, undoable("[]"))
	paid := r.call("pay", payA, engine.Done).Action
	r.approve(engine.Result{Action: r.undo(agent, paid.ID, engine.Pending)})
	r.undo(agent, paid.ID, engine.Done)
	r.ran("refund", 1)
}

func TestAnUndoThatFailsOrFallsShortIsAnIncident(t *testing.T) {
	r := newRig(t, undoable(`args.amount > 100 ? ["the fee"] : []`))
	paid := r.call("pay", payA, engine.Done).Action
	r.bank.answering(failing)
	failed := r.undo(reviewer, paid.ID, engine.Failed)
	equal(t, failed.Incident.Code, record.UndoFailed)
	r.bank.answering(nil)
	_, err := r.Undo(t.Context(), reviewer, paid.ID)
	equal(t, errors.Is(err, engine.ErrConflict), true)
	_, err = r.Resolve(engine.Review{By: reviewer, Action: failed.ID, Reason: "no refund on the statement"}, false)
	r.ok(err)
	r.undo(reviewer, paid.ID, engine.Done)

	paid = r.call("pay", `{"ref":"b","amount":500}`, engine.Done).Action
	partial := r.undo(reviewer, paid.ID, engine.Failed)
	equal(t, partial.Receipt().Status, record.EffectPartial)
	equal(t, partial.Texts(record.PayloadRemains)[0], "the fee")
	equal(t, r.action(paid.ID).Status, record.StatusDone)
	_, err = r.Undo(t.Context(), reviewer, paid.ID)
	equal(t, errors.Is(err, engine.ErrConflict), true)
}

func TestAFailedUndoThatAPersonFindsHappenedIsNotSentAgain(t *testing.T) {
	r := newRig(t, undoable("[]"))
	paid := r.call("pay", payA, engine.Done).Action
	r.bank.answering(failing)
	_, err := r.Resolve(engine.Review{By: reviewer, Action: r.undo(reviewer, paid.ID, engine.Failed).ID, Reason: "on the statement"}, true)
	r.ok(err)
	_, err = r.Undo(t.Context(), reviewer, paid.ID)
	equal(t, errors.Is(err, engine.ErrConflict), true)
	r.ran("refund", 1)
}

func TestAnUnknownUndoIsNotSentAgain(t *testing.T) {
	r := newRig(t, undoable("[]"))
	paid := r.call("pay", payA, engine.Done).Action
	r.bank.answering(losingTheReply)
	undo := r.undo(reviewer, paid.ID, engine.Unknown)
	r.undo(admin, paid.ID, engine.Unknown)
	_, err := r.Resolve(engine.Review{By: reviewer, Action: undo.ID, Reason: "on the statement"}, true)
	r.ok(err)
	equal(t, r.action(paid.ID).Status, record.StatusUndone)
	r.ran("refund", 1)
}
