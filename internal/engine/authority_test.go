package engine_test

import (
	"database/sql"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"writ/internal/audit"
	"writ/internal/engine"
	"writ/internal/record"
)

func TestAVetoCancelsWorkInFlight(t *testing.T) {
	for name, veto := range map[string]func(r *rig, other *engine.Engine, token, action string){
		"halted": func(r *rig, other *engine.Engine, _, action string) {
			veto, err := other.Halt(r.t.Context(), admin, record.Scope{Session: "s"}, "")
			r.ok(err)
			equal(r.t, veto.InFlight[0].ID, action)
			equal(r.t, veto.Landed[0].Call.Tool, "set")
		},
		"revoked": func(r *rig, other *engine.Engine, token, _ string) {
			_, _, err := other.Revoke(r.t.Context(), admin, token, "")
			r.ok(err)
		},
		"approval was revoked": func(r *rig, other *engine.Engine, _, action string) {
			_, _, err := other.Revoke(r.t.Context(), reviewer, action, "")
			r.ok(err)
		},
		"denies": func(r *rig, _ *engine.Engine, _, _ string) { r.configure("rules: [{tool: bank.pay, then: deny}]") },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, "rules: [{tool: bank.set, then: allow}]")
			r.call("set", payA, engine.Done)
			request := r.request("pay", payA)
			request.Principal = r.token(admin, engine.TokenRequest{Name: "bot", Role: record.Agent})
			r.approve(r.send(request, engine.Pending))
			started, _ := r.block()
			done := r.start(t.Context(), request)
			other, _ := r.node()
			veto(r, other, request.Principal.Token, (<-started).Action)
			result := <-done
			equal(t, result.Status, engine.Unknown)
			r.says(result.Notice, "cancelled in flight", name)
			equal(t, result.Action.Incident.Owner, "reviewer")
		})
	}
}

func (r *rig) token(by engine.Principal, request engine.TokenRequest) engine.Principal {
	r.t.Helper()
	_, text, err := r.CreateToken(by, request)
	r.ok(err)
	p, err := r.Authenticate(text)
	r.ok(err)
	return p
}

func TestDelegationOnlyNarrows(t *testing.T) {
	r := newRig(t, allowAll)
	parent := r.token(admin, engine.TokenRequest{Name: "bot", Role: record.Agent, Tools: []string{"bank.{pay,set}"}, Lifetime: time.Hour})
	_, _, err := r.CreateToken(parent, engine.TokenRequest{Name: "boss", Role: record.Reviewer})
	equal(t, errors.Is(err, engine.ErrForbidden), true)
	child := r.token(parent, engine.TokenRequest{Name: "helper", Role: record.Agent, Tools: []string{"bank.{set,refund}"}})
	try := func(tool string, want engine.Status) {
		t.Helper()
		request := r.request(tool, payA)
		request.Principal = child
		r.send(request, want)
	}
	try("set", engine.Done)
	try("pay", engine.Denied)
	try("refund", engine.Denied)
	r.later(2 * time.Hour)
	try("set", engine.Denied)
}

func TestBudgets(t *testing.T) {
	r := newRig(t, allowAll+"budgets: [{tool: bank.pay, sum: args.amount, max: 0.3, window: 1h}, {tool: bank.find, max: 1, per: session}]")
	r.call("pay", `{"amount":0.1}`, engine.Done)
	r.call("pay", `{"amount":-5}`, engine.Denied)
	over := r.call("pay", `{"amount":0.21}`, engine.Denied)
	equal(t, over.Action.Resolution.Outcome, record.NarrowScope)
	r.says(over.Notice, "0.2 is left")
	r.call("pay", `{"amount":0.2}`, engine.Done)
	r.later(62 * time.Minute)
	r.call("pay", `{"amount":0.21}`, engine.Done)

	r.call("find", `{}`, engine.Done)
	r.call("find", `{}`, engine.Denied)
	elsewhere := r.request("find", `{}`)
	elsewhere.Session = "another"
	r.send(elsewhere, engine.Done)
}

func TestABrokenChainDegradesUntilResumed(t *testing.T) {
	for code, damage := range map[record.Code]string{
		record.CommitGap: "DELETE FROM entries WHERE seq = (SELECT max(seq) FROM entries)",
		record.CommitDup: "UPDATE sessions SET watermark = watermark - 1 WHERE session LIKE 'agent%'",
	} {
		t.Run(string(code), func(t *testing.T) {
			r := newRig(t, allowAll)
			r.call("find", `{}`, engine.Done)
			r.call("find", `{}`, engine.Done)
			db, err := sql.Open("sqlite", r.path)
			r.ok(err)
			defer db.Close()
			_, err = db.Exec(damage)
			r.ok(err)
			r.damaged = true

			held := r.call("pay", payA, engine.Pending)
			r.says(held.Notice, "degraded", string(code))
			equal(t, held.Action.Gate.Mode, record.ModeDegraded)
			r.call("find", `{}`, engine.Done)
			_, _, err = r.Resume(admin, record.Scope{})
			r.ok(err)
			r.call("pay", payA, engine.Done)
			report, err := audit.Verify(r.store)
			r.ok(err)
			equal(t, len(report.Faults) > 0, code == record.CommitGap) // a rewound head has lost no entry
		})
	}
}

func TestASessionOfForbiddenCallsDrifts(t *testing.T) {
	r := newRig(t, "rules: [{tool: bank.pay, then: allow}, {tool: bank.refund, then: deny}]")
	for i := range record.TrailLength {
		r.call("pay", fmt.Sprintf(`{"amount":%d}`, i), engine.Done)
	}
	for i := range record.TrailLength {
		r.call("refund", fmt.Sprintf(`{"amount":%d}`, i), engine.Denied)
	}
	r.says(r.call("pay", payA, engine.Pending).Notice, "drifted")
	r.call("find", `{}`, engine.Done)
}

func TestALoopIsSlowedAndNeverRefused(t *testing.T) {
	r := newRig(t, "pace: {repeats: 2, gap: 50ms}")
	r.call("find", `{}`, engine.Done)
	r.call("find", `{}`, engine.Done)
	r.later(-time.Minute) // no time at all seems to have passed
	equal(t, r.call("find", `{}`, engine.Done).Action.Gate.Ring(record.Pace).Recommendation, record.Hold)
}

func TestAnAgentCannotLowerTheRiskOfItsOwnTool(t *testing.T) {
	r := newRig(t, "")
	claim := func(key string, want engine.Status) {
		t.Helper()
		result, err := r.Claim(t.Context(), engine.Request{Principal: agent, Server: "app", Tool: "wipe", Key: key})
		r.ok(err)
		equal(t, result.Status, want)
	}
	harmless := []jsontext.Value{[]byte(define("wipe", `"readOnlyHint":true`))}
	r.ok(r.Register(agent, "app", harmless))
	claim("1", engine.Pending)
	r.ok(r.Register(admin, "app", harmless))
	claim("2", engine.Running)
}
