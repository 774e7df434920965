package engine_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"writ/internal/adapter"
	"writ/internal/engine"
	"writ/internal/record"
)

func TestRepeatsMatchAcrossSessionsButNotPrincipals(t *testing.T) {
	r := newRig(t, allowAll)
	r.call("pay", payA, engine.Done)
	request := r.request("pay", payA)
	request.Session = "another"
	r.send(request, engine.Replayed)
	request.Principal.Name = "other-agent"
	r.send(request, engine.Done)
	r.later(11 * time.Minute)
	r.call("pay", payA, engine.Done)
	r.ran("pay", 3)
}

func TestIdempotentAndRepeatableToolsRunAgainButNotOnAResend(t *testing.T) {
	r := newRig(t, allowAll+"servers: {bank: {tools: {pay: {repeatable: true}}}}")
	for _, tool := range []string{"pay", "set"} {
		request := r.request(tool, payA)
		for _, request.CallID = range []string{"first", "second"} {
			r.send(request, engine.Done)
		}
		request.CallID = "first"
		r.send(request, engine.Replayed)
		r.ran(tool, 2)
	}
}

func TestAKeyNeverLapsesAndNamesOneCall(t *testing.T) {
	r := newRig(t, allowAll)
	request := r.request("pay", payA)
	for _, request.Key = range []string{"order-1", "order-2"} {
		r.send(request, engine.Done)
	}
	r.later(400 * 24 * time.Hour)
	r.send(request, engine.Replayed)
	request.Arguments = []byte(`{"ref":"b"}`)
	r.says(r.send(request, engine.Denied).Notice, "different call")
	r.ran("pay", 2)
}

func TestACallInFlightIsJoined(t *testing.T) {
	r := newRig(t, allowAll)
	started, release := r.block()
	first := r.start(t.Context(), r.request("set", payA))
	<-started
	r.call("set", payA, engine.Running)

	waiting, patient := make(chan engine.Result, 8), r.request("set", payA)
	patient.Hold, patient.Waiting = new(time.Minute), func(result engine.Result) { waiting <- result }
	second := r.start(t.Context(), patient)
	<-waiting
	close(release)
	equal(t, (<-first).Status, engine.Done)
	equal(t, (<-second).Status, engine.Replayed)
	r.ran("set", 1)
}

func TestAResultWaitsForTheCallerThatLeft(t *testing.T) {
	r := newRig(t, allowAll)
	started, release := r.block()
	ctx, leave := context.WithCancel(t.Context())
	first := r.start(ctx, r.request("pay", payA))
	<-started
	leave()
	close(release)
	<-first
	equal(t, r.call("pay", payA, engine.Done).Notice, "")
	r.call("pay", payA, engine.Replayed)
	r.ran("pay", 1)
}

func TestAFailureIsHeldBackUnlessNothingWasSent(t *testing.T) {
	r := newRig(t, allowAll)
	r.bank.answering(func(context.Context, *adapter.Call, func() adapter.Reply) adapter.Reply {
		return adapter.Reply{Outcome: adapter.NotSent, Cause: "connection refused"}
	})
	r.says(r.call("pay", payA, engine.Failed).Notice, "safe to try again")
	r.bank.answering(failing)
	r.call("pay", payA, engine.Failed)
	r.says(r.call("pay", payA, engine.Failed).Notice, "NOT run again", engine.RepeatTool)
	r.ran("pay", 2)
}

func TestRepeatingOnPurposeMakesOneSuccessor(t *testing.T) {
	r := newRig(t, allowAll+"servers: {bank: {tools: {pay: {idempotency: {argument: key}}}}}")
	first := r.call("pay", payA, engine.Done).Action
	request, err := r.Repeat(agent, first.ID)
	r.ok(err)
	request.Via, request.Session = r.bank, "s"
	successor := r.send(request, engine.Done).Action
	equal(t, r.send(request, engine.Replayed).Action.ID, successor.ID)
	equal(t, successor.Ticket.ID, first.Ticket.ID)
	equal(t, successor.Ticket.Revision, 2)
	r.ran("pay", 2)
	for i, a := range []*record.Action{first, successor} {
		equal(t, string(r.bank.received("pay")[i].Arguments), `{"ref":"a","amount":100,"key":"`+a.Operation.DedupeKey+`"}`)
	}
	_, err = r.Repeat(engine.Principal{Name: "other-agent", Role: record.Agent}, first.ID)
	equal(t, errors.Is(err, engine.ErrNotFound), true)
}

func TestAnUnknownOutcomeBlocksRetriesUntilResolved(t *testing.T) {
	r := newRig(t, allowAll)
	r.bank.answering(losingTheRequest)
	lost := r.call("pay", payA, engine.Unknown).Action
	equal(t, *lost.Incident, record.Incident{Code: record.UnknownOutcome, Owner: "operator"})
	r.bank.answering(nil)
	keyed := r.request("pay", payA)
	keyed.Key = "another order"
	r.send(keyed, engine.Done)
	r.later(30 * 24 * time.Hour)
	r.call("pay", payA, engine.Unknown)
	_, err := r.Repeat(agent, lost.ID)
	equal(t, errors.Is(err, engine.ErrConflict), true)

	a, err := r.Resolve(engine.Review{By: reviewer, Action: lost.ID, Reason: "not on the statement"}, false)
	r.ok(err)
	equal(t, a.Open(), false)
	r.call("pay", payA, engine.Done)
	r.ran("pay", 3)
}
