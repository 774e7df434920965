package ring_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"writ/internal/config"
	"writ/internal/record"
	"writ/internal/ring"
	"writ/internal/ring/expr"
	"writ/internal/ring/schema"
)

var now = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// payment is a call to bank.pay, an effect, under a config.
func payment(t *testing.T, text, args string) ring.Input {
	t.Helper()
	c, err := config.Parse("writ.yaml", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	value, err := record.Decode([]byte(args))
	if err != nil {
		t.Fatal(err)
	}
	policy := c.Policy("bank.pay")
	policy.Seal("sha256:definition")
	facts := &ring.Facts{Now: now, Standing: record.Pinned, Effect: true, Requesters: []string{"agent"}}
	return ring.Input{Facts: facts, Policy: policy, Vars: expr.Vars{"args": value}}
}

func expect(t *testing.T, id record.RingID, in ring.Input, state record.RingState, trigger, words string) ring.Finding {
	t.Helper()
	f := ring.Evaluate(id, in)
	if f.Ring != id || f.State != state || f.Trigger != trigger || !strings.Contains(f.Reason, words) || f.Threshold == "" {
		t.Errorf("got %s %q (%s); want %s %q (%s)", f.State, f.Trigger, f.Reason, state, trigger, words)
	}
	return f
}

func TestIntegrity(t *testing.T) {
	in := payment(t, "", `{"amount":"5"}`)
	expect(t, record.Integrity, in, record.Pass, "", "")
	in.Policy.Schema, _ = schema.Compile([]byte(`{"properties":{"amount":{"type":"number"}}}`))
	expect(t, record.Integrity, in, record.Fail, ring.TriggerIncomplete, "/amount")
	in.Facts.Incomplete = "no such folder"
	expect(t, record.Integrity, in, record.Fail, ring.TriggerIncomplete, "no such folder")
	for standing, trigger := range map[record.Standing]string{
		record.NewTool: "tool_not_pinned", record.Changed: "tool_not_pinned", "": "tool_not_pinned", record.Quarantined: "tool_quarantined",
	} {
		in.Facts.Standing = standing
		expect(t, record.Integrity, in, record.Fail, trigger, "writ tools accept bank.pay")
	}
}

func TestPolicy(t *testing.T) {
	const rules = `rules:
- {tool: bank.pay, when: args.amount <= 100, then: allow}
- {tool: "bank.*", when: has(args.abroad) && args.abroad == true, then: ask, risk: high}
- {tool: "*", when: args.amount == 13, then: deny, reason: Unlucky.}
- {tool: shop.pay, then: deny}`
	const small, large, unlucky = `{"amount":1}`, `{"amount":500}`, `{"amount":13,"abroad":true}`
	for name, c := range map[string]struct {
		args           string
		facts          ring.Facts
		state          record.RingState
		trigger, words string
	}{
		"allowed":                    {small, ring.Facts{Effect: true}, record.Pass, "", ""},
		"ask beats allow":            {`{"amount":1,"abroad":true}`, ring.Facts{}, record.Tighten, "rule_asks", "writ.yaml:3"},
		"deny beats both":            {unlucky, ring.Facts{}, record.Fail, ring.TriggerDenied, "Unlucky."},
		"deny beats an approval":     {unlucky, ring.Facts{Approval: &record.Approval{}}, record.Fail, ring.TriggerDenied, ""},
		"deny beats a reviewer":      {unlucky, ring.Facts{Directed: true}, record.Fail, ring.TriggerDenied, ""},
		"an effect asks":             {large, ring.Facts{Effect: true}, record.Tighten, "no_rule", "no rule allows"},
		"a read runs":                {large, ring.Facts{}, record.Pass, "", ""},
		"a contained effect runs":    {large, ring.Facts{Effect: true, Contained: true}, record.Pass, "", ""},
		"no allow for the unseen":    {small, ring.Facts{Effect: true, Opaque: true}, record.Tighten, "no_rule", ""},
		"a string for a boolean":     {`{"amount":1,"abroad":"true"}`, ring.Facts{}, record.Fail, "rule_error", "writ.yaml:3"},
		"a misspelt argument":        {`{"amuont":13}`, ring.Facts{}, record.Fail, "rule_error", "send that argument"},
		"halted":                     {small, ring.Facts{Halt: "drill"}, record.Fail, ring.TriggerHalted, "writ resume"},
		"a reviewer's undo in halt":  {large, ring.Facts{Halt: "drill", Effect: true, Directed: true}, record.Pass, "", ""},
		"a lapsed token":             {small, ring.Facts{Lapsed: true}, record.Fail, "token_lapsed", ""},
		"within every ceiling":       {small, ring.Facts{Ceilings: [][]string{{"x.y", "bank.*"}, {"*.pay"}}}, record.Pass, "", ""},
		"beyond a parent's ceiling":  {small, ring.Facts{Ceilings: [][]string{{"*"}, {"bank.list"}}}, record.Fail, ring.TriggerCeiling, ""},
		"degraded, an effect asks":   {small, ring.Facts{Effect: true, Degraded: []string{"COMMIT_GAP"}}, record.Tighten, "degraded", "COMMIT_GAP"},
		"degraded, a read continues": {small, ring.Facts{Degraded: []string{"COMMIT_GAP"}}, record.Pass, "", ""},
	} {
		t.Run(name, func(t *testing.T) {
			in := payment(t, rules, c.args)
			in.Facts = &c.facts
			f := expect(t, record.Policy, in, c.state, c.trigger, c.words)
			if f.State != record.Fail && len(f.Sources) != 1 || f.HighRisk != (c.trigger == "rule_asks") {
				t.Errorf("sources %v, high risk %v", f.Sources, f.HighRisk)
			}
		})
	}
	in := payment(t, rules, small)
	in.Policy.Misfits = []string{"writ.yaml:3 does not fit"}
	expect(t, record.Policy, in, record.Fail, "rule_misfit", "writ.yaml:3")
}

func TestBudgets(t *testing.T) {
	const text = `
rules: [{tool: bank.pay, then: allow}]
budgets:
- {tool: bank.pay, sum: args.amount, max: 100, window: 1d}
- {tool: "bank.*", when: args.amount > 50, max: 2}`
	charged := func(amount string, spent int64, state record.RingState, trigger, words string, want ...int64) {
		t.Helper()
		in := payment(t, text, `{"amount":`+amount+`}`)
		in.Facts.Spent = map[string]int64{in.Policy.Budgets[0].ID: spent}
		var got []int64
		for _, charge := range expect(t, record.Policy, in, state, trigger, words).Charges {
			got = append(got, charge.Amount)
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s is charged %v, want %v", amount, got, want)
		}
	}
	charged("100", 0, record.Pass, "", "", 100*ring.Unit, ring.Unit)
	charged("0.3", 99_700_000, record.Pass, "", "", 300_000)
	charged("1e-30", 0, record.Pass, "", "", 1)
	charged("0", 100*ring.Unit, record.Pass, "", "")
	charged("0.31", 99_700_000, record.Fail, ring.TriggerOverBudget, "needs 0.31 and 0.3 is left")
	for _, unfit := range []string{"-5", "1e30", `"5"`, "null"} {
		charged(unfit, 0, record.Fail, "rule_error", "writ.yaml:4")
	}
}

func trail(reads, effects, forbidden int) (t record.Trail) {
	for class, count := range []int{record.ClassRead: reads, record.ClassEffect: effects, record.ClassForbidden: forbidden} {
		for range count {
			t = t.Then(record.Mark(record.Class(class), uint16(class)))
		}
	}
	return t
}

func TestDrift(t *testing.T) {
	in := payment(t, "", `{}`)
	for _, ordinary := range []record.Trail{trail(64, 0, 0), trail(0, 500, 0), trail(20, 20, 24)} {
		in.Facts.Trail = ordinary
		if f := expect(t, record.Drift, in, record.Pass, "", ""); f.Metrics["band"] != "within" {
			t.Errorf("metrics %v", f.Metrics)
		}
	}
	in.Facts.Trail = trail(0, 0, 47)
	if f := expect(t, record.Drift, in, record.Pass, "", ""); f.Metrics["delta_tools"] != nil || f.Metrics["unmeasured"] == nil {
		t.Errorf("too few calls were measured: %v", f.Metrics)
	}
	// With shares p of 1 and q of 0.02: (log2(2/1.02) + 0.98 + 0.02*log2(0.04/1.02)) / 2.
	in.Facts.Trail = trail(500, 0, 64)
	if f := expect(t, record.Drift, in, record.Tighten, "tool_mix", "64 that policy forbids"); f.Metrics["delta_tools"] != 0.929 {
		t.Errorf("metrics %v", f.Metrics)
	}
	in.Facts.Effect = false
	expect(t, record.Drift, in, record.Pass, "", "")
}

func TestOversight(t *testing.T) {
	in := payment(t, "", `{}`)
	in.Facts.Requesters, in.Facts.Approval = []string{"ops/helper", "ops"}, &record.Approval{Approver: "reviewer"}
	expect(t, record.Oversight, in, record.Pass, "", "")
	in.Facts.Approval.Approver = "ops"
	expect(t, record.Oversight, in, record.Fail, "self_approval", "another reviewer")
}

func TestPace(t *testing.T) {
	for _, c := range []struct {
		repeats     int
		since, want time.Duration
	}{{2, 0, 0}, {3, 0, time.Second}, {3, time.Second / 4, 3 * time.Second / 4}, {64, time.Second, 0}, {3, -time.Hour, time.Second}} {
		in := payment(t, "pace: {repeats: 3, gap: 1s}", `{}`)
		in.Facts.Trail, in.Facts.Fingerprint, in.Facts.LastCall = trail(10, c.repeats, 0), uint16(record.ClassEffect), now.Add(-c.since)
		if f := ring.Evaluate(record.Pace, in); f.Delay != c.want || f.State == record.Fail || f.Recommendation == record.AskFirst {
			t.Errorf("%+v: got %+v", c, f)
		}
	}
}

func TestARingThatBreaksFails(t *testing.T) {
	in := payment(t, "", `{}`)
	in.Facts = nil
	expect(t, record.Pace, in, record.Fail, "unavailable", "ERG")
}

func TestGlobsTreatASlashAsAnyCharacter(t *testing.T) {
	if !ring.Matches("*.*delete*", "files.admin/delete") || !ring.Matches("a.b/c", "a.b/c") || ring.Matches("bank.pay", "bank.payout") {
		t.Error("a glob matched wrongly")
	}
}
