package engine_test

import (
	"context"
	"crypto/ed25519"
	"encoding/base64"
	"fmt"
	"testing"
	"time"

	"writ/internal/adapter"
	"writ/internal/engine"
	"writ/internal/record"
)

func observed(settle, more string) string {
	return allowAll + `servers: {bank: {url: "http://bank.test", tools: {pay: {` + more +
		`observe: {tool: find, args: '{"ref": args.ref}', happened: result.found, settle: ` + settle + "}}}}}\n"
}

func TestWhatWasSeenOutweighsWhatWasSaid(t *testing.T) {
	for name, c := range map[string]struct {
		answer   func(context.Context, *adapter.Call, func() adapter.Reply) adapter.Reply
		status   engine.Status
		disagree bool
	}{
		"honest":       {nil, engine.Done, false},
		"reply lost":   {losingTheReply, engine.Done, false},
		"request lost": {losingTheRequest, engine.Failed, false},
		"failed":       {failing, engine.Failed, false},
		"false success": {func(context.Context, *adapter.Call, func() adapter.Reply) adapter.Reply {
			return adapter.Reply{Outcome: adapter.Succeeded, Result: []byte(`{}`)}
		}, engine.Failed, true},
		"false failure": {func(ctx context.Context, call *adapter.Call, apply func() adapter.Reply) adapter.Reply {
			apply()
			return failing(ctx, call, apply)
		}, engine.Done, true},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, observed("60ms", ""))
			r.bank.answering(c.answer)
			result := r.call("pay", payA, c.status)
			receipt := result.Action.Receipt()
			equal(t, receipt.Verification, record.Verified)
			equal(t, receipt.Disagreement, c.disagree)
			equal(t, result.Action.Incident != nil, c.disagree)
			if c.disagree {
				r.says(result.Notice, "take effect")
			}
			r.bank.answering(nil)
			r.call("pay", payA, map[engine.Status]engine.Status{engine.Done: engine.Replayed, engine.Failed: engine.Done}[c.status])
		})
	}
}

func TestADeadNodesWorkIsRecovered(t *testing.T) {
	for _, happened := range []bool{true, false} {
		t.Run(fmt.Sprint("happened=", happened), func(t *testing.T) {
			r := newRig(t, observed("1h", ""))
			started, _ := r.block()
			doomed, store := r.node()
			go func() { _, _ = doomed.Call(t.Context(), r.request("pay", payA)) }()
			id := (<-started).Action
			equal(t, r.action(id).Status, record.StatusRunning)

			r.ok(store.Close())
			r.bank.answering(nil)
			r.call("pay", payA, engine.Unknown)
			r.bank.paid["a"] = happened
			r.later(2 * time.Hour)
			r.call("pay", payA, engine.Done)
			r.ran("pay", map[bool]int{true: 1, false: 2}[happened])
		})
	}
}

func TestALateAnswerAppendsAReceipt(t *testing.T) {
	for _, resolved := range []bool{false, true} {
		t.Run(fmt.Sprint("resolved=", resolved), func(t *testing.T) {
			r := newRig(t, allowAll+"servers: {bank: {timeout: 200ms}}")
			started, _ := r.block()
			id := r.call("pay", payA, engine.Unknown).Action.ID
			if resolved {
				_, err := r.Resolve(engine.Review{By: reviewer, Action: id, Reason: "saw nothing"}, false)
				r.ok(err)
			}
			(<-started).Late(adapter.Reply{Outcome: adapter.Succeeded, Result: []byte(`{"late":true}`)})
			r.ok(r.Close(t.Context()))
			a := r.action(id)
			equal(t, a.Receipt().Claim.Happened, true)
			equal(t, a.Status, map[bool]record.Status{false: record.StatusDone, true: record.StatusFailed}[resolved])
			equal(t, a.InDoubt(), resolved)
		})
	}
}

func TestAProvidersSignatureIsChecked(t *testing.T) {
	public, private, _ := ed25519.GenerateKey(nil)
	r := newRig(t, allowAll+"servers: {bank: {tools: {pay: {receipt: {reference: result.id, signed: 'result.id + args.ref', signature: result.sig, key: '"+
		base64.StdEncoding.EncodeToString(public)+"'}}}}}")
	r.bank.answering(func(context.Context, *adapter.Call, func() adapter.Reply) adapter.Reply {
		signature := base64.StdEncoding.EncodeToString(ed25519.Sign(private, []byte("p1a")))
		return adapter.Reply{Outcome: adapter.Succeeded, Result: fmt.Appendf(nil, `{"id":"p1","sig":%q}`, signature)}
	})
	a := r.call("pay", payA, engine.Done).Action
	equal(t, a.Receipt().Verification, record.Verified)
	equal(t, string(a.Payload(record.PayloadReference)), `"p1"`)
	r.says(r.call("pay", `{"ref":"b"}`, engine.Unknown).Notice, "signature")
}

func TestAClaimIsGivenOnceAndMustBeReported(t *testing.T) {
	r := newRig(t, observed("0s", ""))
	claim := func(key string, want engine.Status, proceed bool) *record.Action {
		t.Helper()
		request := r.request("pay", `{"ref":"`+key+`"}`)
		request.Key = key
		result, err := r.Claim(t.Context(), request)
		r.ok(err)
		equal(t, result.Status, want)
		equal(t, result.Proceed, proceed)
		return result.Action
	}
	a := claim("a", engine.Running, true)
	claim("a", engine.Running, false)
	r.bank.paid["a"] = true
	result, err := r.Report(agent, a.ID, adapter.Reply{Outcome: adapter.Succeeded, Result: []byte(`1`)})
	r.ok(err)
	equal(t, result.Action.Receipt().Claim.By, record.ByCaller)
	claim("a", engine.Replayed, false)

	// The caller may only be slow, so the observer's "not there" settles nothing.
	claim("b", engine.Running, true)
	r.later(time.Hour)
	claim("b", engine.Unknown, false)
	r.bank.paid["b"] = true
	claim("b", engine.Done, false)
	r.ran("pay", 0)
}

func TestAnObserverIsHeardAfterTheCallerHasAnswered(t *testing.T) {
	r := newRig(t, observed("1h", ""))
	request := r.request("pay", payA)
	request.Key = "k"
	claimed, err := r.Claim(t.Context(), request)
	r.ok(err)
	id := claimed.Action.ID
	doomed, store := r.node()
	go func() { _, _ = doomed.Report(agent, id, adapter.Reply{Outcome: adapter.Succeeded}) }()
	for r.action(id).State() != record.Acknowledged {
		time.Sleep(time.Millisecond)
	}
	r.ok(store.Close())
	r.later(time.Hour)
	equal(t, r.action(id).Status, record.StatusUnknown)
	r.later(2 * time.Hour)
	a := r.action(id)
	equal(t, a.Status, record.StatusFailed)
	equal(t, a.Receipt().Disagreement, true)
}
