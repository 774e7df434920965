package engine_test

import (
	"errors"
	"testing"
	"time"

	"writ/internal/engine"
	"writ/internal/record"
)

func TestAWriteIsHeldApprovedAndRunOnce(t *testing.T) {
	r := newRig(t, "")
	read := r.call("find", `{"ref":"a"}`, engine.Done)
	if read.Action.Ticket != nil || read.Action.Operation != nil {
		t.Fatal("a read has a ticket or an operation")
	}
	held := r.call("pay", payA, engine.Pending)
	equal(t, r.call("pay", payA, engine.Pending).Action.ID, held.Action.ID)
	r.approve(held)
	r.ran("pay", 0)

	done := r.call("pay", `{ "amount": 1e2, "ref": "a" }`, engine.Done)
	equal(t, done.Action.ID, held.Action.ID)
	equal(t, string(r.bank.received("pay")[0].Arguments), payA)
	replay := r.call("pay", payA, engine.Replayed)
	equal(t, string(replay.Result), string(done.Result))
	r.says(replay.Notice, engine.RepeatTool)
	r.ran("pay", 1)

	rows, err := r.Forensics(done.Action.ID)
	r.ok(err)
	last := rows[len(rows)-1]
	if !last.DedupeHit || last.Outcome != "PRESENT_BOUNDED_OPTIONS" || last.State != "COMPLETED" || last.PrevWatermark != last.Watermark-1 {
		t.Fatalf("last forensic row: %+v", last)
	}
}

func TestAWaitingCallRunsWhenAnotherNodeApproves(t *testing.T) {
	r := newRig(t, "hold: 1m")
	waiting := make(chan engine.Result, 8)
	request := r.request("pay", payA)
	request.Waiting = func(result engine.Result) { waiting <- result }
	done := r.start(t.Context(), request)
	other, _ := r.node()
	_, err := other.Approve(engine.Review{By: reviewer, Action: engine.ShortID((<-waiting).Action.ID)})
	r.ok(err)
	equal(t, (<-done).Status, engine.Done)
	r.ran("pay", 1)
}

func TestNeighbouringBigIntegersShareNothing(t *testing.T) {
	r := newRig(t, "")
	r.approve(r.call("pay", `{"amount":9007199254740992}`, engine.Pending))
	r.call("pay", `{"amount":9007199254740993}`, engine.Pending)
	r.call("pay", `{"amount":9007199254740992}`, engine.Done)
	r.call("pay", `{"amount":9007199254740993}`, engine.Pending)
}

func TestADenialHoldsForTheWindow(t *testing.T) {
	r := newRig(t, "")
	held := r.call("pay", payA, engine.Pending)
	a, err := r.Deny(engine.Review{By: reviewer, Action: held.Action.ID, Reason: "wrong account"})
	r.ok(err)
	equal(t, a.Receipt().Verification, record.Verified)
	r.says(r.call("pay", payA, engine.Denied).Notice, "wrong account")
	r.later(11 * time.Minute)
	r.call("pay", payA, engine.Pending)
	r.ran("pay", 0)
}

func TestNoOneApprovesTheirOwnRequest(t *testing.T) {
	r := newRig(t, "profile: mkp")
	held := r.call("pay", payA, engine.Pending)
	_, err := r.Approve(engine.Review{By: engine.Principal{Name: agent.Name, Role: record.Admin}, Action: held.Action.ID})
	equal(t, errors.Is(err, engine.ErrForbidden), true)
	r.call("pay", payA, engine.Pending)
}

func TestAnApprovalExpires(t *testing.T) {
	r := newRig(t, "")
	held := r.call("pay", payA, engine.Pending)
	r.approve(held)
	r.later(25 * time.Hour)
	if r.call("pay", payA, engine.Pending).Action.ID == held.Action.ID {
		t.Fatal("the expired action was revived")
	}
	equal(t, r.action(held.Action.ID).Status, record.StatusExpired)
}

func TestOnlyWhatTheTicketBindsVoidsAnApproval(t *testing.T) {
	const before = "servers: {bank: {tools: {pay: {before: {tool: find, state: result.balance}}}}}\n"
	for name, change := range map[string]func(*rig){
		"the state that it would act on": func(r *rig) { r.bank.balance++ },
		"the rules for this tool":        func(r *rig) { r.configure(before + "rules: [{tool: bank.pay, then: ask}]") },
		"the tool": func(r *rig) {
			r.bank.offer(define("pay", `"title":"Pay more"`), bankTools[3])
			r.call("pay", payA, engine.Denied)
			pins, err := r.Pins(admin)
			r.ok(err)
			r.ok(r.Accept(admin, pins[1].Target, "bank.pay", pins[1].OfferedDigest))
		},
		"": func(r *rig) {
			r.configure(before + "rules: [{tool: bank.refund, then: deny}]")
			_, err := r.Halt(r.t.Context(), admin, record.Scope{}, "")
			r.ok(err)
			r.call("pay", payA, engine.Denied)
			_, _, err = r.Resume(admin, record.Scope{})
			r.ok(err)
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, before)
			held := r.call("pay", payA, engine.Pending)
			r.approve(held)
			if change(r); name == "" {
				r.call("pay", payA, engine.Done)
				return
			}
			again := r.call("pay", payA, engine.Pending)
			r.says(again.Notice, "approval is void, as "+name)
			equal(t, again.Action.Code, record.TOCTOUViolation)
			equal(t, again.Action.Ticket.Revision, 2)
			_, err := r.Approve(engine.Review{By: reviewer, Action: held.Action.ID, TicketHash: held.Action.Ticket.Hash})
			equal(t, errors.Is(err, engine.ErrConflict), true)
			r.ran("pay", 0)
			r.approve(again)
			r.call("pay", payA, engine.Done)
		})
	}
}

func TestADenyAddedLaterBeatsAnApproval(t *testing.T) {
	r := newRig(t, "")
	held := r.call("pay", payA, engine.Pending)
	r.approve(held)
	r.configure("rules: [{tool: bank.pay, then: deny}]")
	r.call("pay", payA, engine.Denied)
	equal(t, r.action(held.Action.ID).Status, record.StatusDenied)
	r.ran("pay", 0)
}

func TestAHeldReadUsesItsApprovalOnce(t *testing.T) {
	r := newRig(t, "rules: [{tool: bank.find, then: ask}]")
	r.approve(r.call("find", `{}`, engine.Pending))
	r.call("find", `{}`, engine.Done)
	r.call("find", `{}`, engine.Pending)
	r.ran("find", 1)
}

func TestBadCallsReachNothing(t *testing.T) {
	r := newRig(t, allowAll)
	for args, cause := range map[string]string{
		`{"amount":"1"}`: "amount", `{"Amount":1}`: "only by case", `{"ref":"a","ref":"b"}`: "duplicate", `[1]`: "object", `{"ref":`: "cannot be read",
	} {
		for _, tool := range []string{"pay", "find"} {
			result := r.call(tool, args, engine.Denied)
			r.says(result.Notice, cause)
			equal(t, result.Action.Code, record.TicketIncomplete)
			equal(t, result.Action.Resolution.Outcome, record.ClarifyMinimal)
		}
	}
	_, err := r.Call(t.Context(), r.request("pya", payA))
	equal(t, errors.Is(err, engine.ErrNotFound), true)
	equal(t, len(r.bank.calls), 0)
}

func TestARuleThatDoesNotFitRefusesItsTool(t *testing.T) {
	r := newRig(t, "rules: [{tool: bank.pay, then: allow}, {tool: bank.pay, when: 'has(args.amuont) && args.amuont > 5', then: deny}, {tool: bank.refnd, then: deny}]")
	r.says(r.call("pay", payA, engine.Denied).Notice, `did you mean "amount"`)
	audit, err := r.Check()
	r.ok(err)
	r.says(string(record.Canonical(audit.Problems)), "amuont", "bank.refund")
}

func TestAMistypedToolDoesNotSlipPastADeny(t *testing.T) {
	for name, want := range map[string]engine.Status{"bank.pya": engine.Denied, "Bank.Pay": engine.Denied, "bank.say": engine.Done, "bank2.pay": engine.Done, "{bank.pya}": engine.Done} {
		t.Run(name, func(t *testing.T) {
			newRig(t, "rules: [{tool: '*', then: allow}, {tool: '"+name+"', then: deny}]").call("pay", payA, want)
		})
	}
}

func TestAnEffectCannotServeToLook(t *testing.T) {
	r := newRig(t, "servers: {bank: {tools: {pay: {before: {tool: refund}, undo: {tool: refund}}}}}")
	r.says(r.call("pay", payA, engine.Denied).Notice, "not read-only")
	r.ran("refund", 0)
}

func TestARequiredDeclarationLeavesTheTicketIncomplete(t *testing.T) {
	r := newRig(t, allowAll+"declare: {required: [data_residency]}\nservers: {bank: {tools: {set: {declare: {data_residency: EU}}}}}")
	equal(t, r.call("pay", payA, engine.Denied).Action.TicketStatus, record.Incomplete)
	equal(t, r.call("set", payA, engine.Done).Action.Ticket.Jurisdiction.DataResidency, "EU")
}
