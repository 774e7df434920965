package engine_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"writ/internal/engine"
	"writ/internal/record"
	"writ/internal/ring"
)

func person(name string) engine.Principal { return engine.Principal{Name: name, Role: record.Reviewer} }

func amount(n int) string { return fmt.Sprintf(`{"amount":%d}`, n) }

func TestAGrantIsScopedCountedAndNeverBeatsADeny(t *testing.T) {
	r := newRig(t, "rules: [{tool: bank.pay, when: args.amount == 13, then: deny}, {tool: bank.pay, when: args.amount == 14, then: ask, risk: high}]")
	held := r.call("pay", amount(1), engine.Pending)
	_, err := r.Grant(reviewer, engine.GrantRequest{Tool: "bank.pay", When: "!has(args.amuont)"})
	equal(t, errors.Is(err, engine.ErrInvalid), true)
	grant, err := r.Grant(reviewer, engine.GrantRequest{Tool: "bank.*", When: "args.amount < 50", Scope: record.Scope{Session: "s"}, Count: 2})
	r.ok(err)
	done := r.call("pay", amount(1), engine.Done).Action
	equal(t, done.ID, held.Action.ID)
	equal(t, done.Ticket.Consent.Scope[0], grant.ID)
	r.call("pay", amount(13), engine.Denied)
	r.call("pay", amount(14), engine.Pending)
	r.call("pay", amount(50), engine.Pending)
	elsewhere := r.request("pay", amount(2))
	elsewhere.Session = "another"
	r.send(elsewhere, engine.Pending)
	r.call("set", amount(3), engine.Done)
	r.call("set", amount(4), engine.Pending)
}

func TestAGrantEnds(t *testing.T) {
	for name, end := range map[string]func(r *rig, grant record.Grant){
		"expiry":     func(r *rig, _ record.Grant) { r.later(9 * time.Hour) },
		"revocation": func(r *rig, g record.Grant) { _, _, _ = r.Revoke(r.t.Context(), reviewer, g.ID, "") },
		"its token":  func(r *rig, g record.Grant) { _, _, _ = r.Revoke(r.t.Context(), admin, string(g.Token), "") },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, "")
			grant, err := r.Grant(r.token(admin, engine.TokenRequest{Name: "payments", Role: record.Reviewer, Tools: []string{"bank.pay"}}), engine.GrantRequest{Tool: "*"})
			r.ok(err)
			r.call("pay", amount(1), engine.Done)
			r.call("refund", amount(1), engine.Pending)
			end(r, grant)
			r.call("pay", amount(2), engine.Pending)
			grants, err := r.Grants()
			r.ok(err)
			equal(t, len(grants), 0)
		})
	}
}

func TestARuleCanNameItsApproversAndNeedTwo(t *testing.T) {
	r := newRig(t, "rules: [{tool: bank.pay, then: ask, approvers: [finance, security, legal], people: 2}]")
	_, err := r.Grant(person("finance"), engine.GrantRequest{Tool: "bank.pay"})
	r.ok(err)
	id := r.call("pay", payA, engine.Pending).Action.ID
	for _, step := range []struct {
		by      string
		refusal error
	}{{"intern", engine.ErrForbidden}, {"finance", nil}, {"finance/laptop", engine.ErrConflict}} {
		_, err := r.Approve(engine.Review{By: person(step.by), Action: id})
		equal(t, errors.Is(err, step.refusal), true)
		r.call("pay", payA, engine.Pending)
	}
	_, err = r.Approve(engine.Review{By: person("legal"), Action: id})
	r.ok(err)
	r.call("pay", payA, engine.Done)
}

func TestAReviewerCanNarrowTheArguments(t *testing.T) {
	for _, key := range []string{"", "order-1"} {
		t.Run("key="+key, func(t *testing.T) {
			r := newRig(t, "rules: [{tool: bank.pay, when: args.amount == 13, then: deny}]")
			asked, less := r.request("pay", amount(500)), r.request("pay", amount(50))
			asked.Key, less.Key = key, key
			review := engine.Review{By: reviewer, Action: r.send(asked, engine.Pending).Action.ID}
			for _, bad := range []string{amount(13), amount(500), `{"amount":"50"}`, `[]`} {
				_, err := r.Narrow(review, []byte(bad))
				equal(t, errors.Is(err, engine.ErrInvalid), true)
			}
			a, err := r.Narrow(review, less.Arguments)
			r.ok(err)
			equal(t, a.Ticket.Revision, 2)
			r.says(r.send(asked, engine.Denied).Notice, amount(50))
			equal(t, r.send(less, engine.Done).Action.ID, a.ID)
			r.says(r.send(asked, engine.Denied).Notice, "now done")
			r.ran("pay", 1)
		})
	}
}

func TestOversightSlowsAndNeverLocksOut(t *testing.T) {
	const risky = "rules: [{tool: bank.pay, then: ask, risk: high}, {tool: bank.refund, then: deny}]"
	decide := func(r *rig, count int, verb func(engine.Review) (*record.Action, error), reason string) {
		for i := range count {
			_, err := verb(engine.Review{By: reviewer, Action: r.call("set", amount(i), engine.Pending).Action.ID, Reason: reason})
			r.ok(err)
		}
	}
	const good = "matches invoice 4711 in the ledger"
	for name, c := range map[string]struct {
		check, reason string
		before        func(*rig)
		hurried       bool
	}{
		"fit":           {reason: good, before: func(r *rig) { decide(r, 7, r.Approve, "") }},
		"no reason":     {check: "no_reason"},
		"assent":        {check: "boilerplate", reason: "LGTM, looks good to me!"},
		"pasted":        {check: "boilerplate", reason: good, before: func(r *rig) { decide(r, 2, r.Approve, good) }},
		"too quick":     {check: "too_quick", reason: good, hurried: true},
		"long run":      {check: "long_run", reason: good, before: func(r *rig) { decide(r, 8, r.Approve, "") }},
		"after a break": {reason: good, before: func(r *rig) { decide(r, 8, r.Approve, ""); r.later(ring.Rest) }},
		"overloaded":    {check: "overloaded", reason: good, before: func(r *rig) { decide(r, 30, r.Deny, "") }},
		"contradiction": {check: "contradiction", reason: good, before: func(r *rig) {
			for i := range record.TrailLength {
				r.call("refund", amount(i), engine.Denied)
			}
		}},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, risky)
			if c.before != nil {
				c.before(r)
			}
			held := r.call("pay", payA, engine.Pending).Action
			if r.later(time.Minute); c.hurried {
				r.ok(r.Shown(reviewer, held))
			}
			review := engine.Review{By: reviewer, Action: held.ID, Reason: c.reason}
			_, err := r.Approve(review)
			objection := new(ring.Objection)
			errors.As(err, &objection)
			if equal(t, objection.Check, c.check); c.check != "" {
				r.call("pay", payA, engine.Pending)
				review.Reason, review.Confirm = "the payee confirmed it by phone", "bank.pay"
				_, err = r.Approve(review)
			}
			r.ok(err)
			r.call("pay", payA, engine.Done)
		})
	}
}
