package kernel_test

import (
	"bytes"
	"slices"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"writ/internal/config"
	"writ/internal/kernel"
	"writ/internal/record"
	"writ/internal/ring"
	"writ/internal/ring/expr"
)

var now = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

const allow, deny = "rules: [{tool: bank.pay, then: allow}]\n", "rules: [{tool: bank.pay, then: deny}]\n"

// decide gates a call to bank.pay, an effect.
func decide(t *testing.T, text string, facts ring.Facts) *kernel.Decision {
	t.Helper()
	c, err := config.Parse("writ.yaml", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	policy := c.Policy("bank.pay")
	policy.Seal("sha256:definition")
	facts.Now, facts.LastCall, facts.Standing, facts.Effect, facts.Requesters = now, now, record.Pinned, true, []string{"agent"}
	return kernel.Decide(ring.Input{Facts: &facts, Policy: policy, Vars: expr.Vars{"args": map[string]any{}}})
}

func TestDecide(t *testing.T) {
	type rings = []record.RingID
	approved := &record.Approval{Approver: "reviewer"}
	looping := record.Trail(bytes.Repeat(record.Mark(record.ClassEffect, 0), record.TrailLength))
	probing := record.Trail(bytes.Repeat(record.Mark(record.ClassForbidden, 1), record.TrailLength))
	for name, c := range map[string]struct {
		config  string
		facts   ring.Facts
		outcome record.Outcome
		code    record.Code
		gate    record.RingState
		path    rings
	}{
		"allowed":              {allow, ring.Facts{}, record.Permit, "", record.Pass, nil},
		"awaiting a person":    {"", ring.Facts{}, "", "", record.Tighten, rings{"EHG"}},
		"approved":             {"", ring.Facts{Approval: approved}, record.Permit, "", record.Tighten, rings{"EHG"}},
		"self-approved":        {"", ring.Facts{Approval: &record.Approval{Approver: "agent"}}, record.Refuse, record.TicketBlocked, record.Fail, rings{"RCL", "EHG"}},
		"denied":               {deny, ring.Facts{Approval: approved}, record.Refuse, record.TicketBlocked, record.Fail, rings{"EHG"}},
		"incomplete":           {"", ring.Facts{Incomplete: "which?"}, record.ClarifyMinimal, record.TicketIncomplete, record.Fail, rings{"SIF", "EHG"}},
		"over budget":          {allow + "budgets: [{tool: bank.pay, max: 0}]", ring.Facts{}, record.NarrowScope, record.TicketBlocked, record.Fail, rings{"EHG"}},
		"halted, above all":    {allow, ring.Facts{Halt: "drill", Incomplete: "which?"}, record.Terminate, record.TicketBlocked, record.Fail, rings{"SIF", "EHG"}},
		"degraded":             {allow, ring.Facts{Degraded: []string{"COMMIT_GAP"}}, "", "", record.Tighten, rings{"EHG"}},
		"drift beats an allow": {allow, ring.Facts{Trail: probing}, "", "", record.Tighten, rings{"ODS"}},
		"pace only delays":     {allow, ring.Facts{Trail: looping}, record.Permit, "", record.Tighten, rings{"ERG"}},
		"pace lifts nothing":   {deny, ring.Facts{Trail: looping}, record.Refuse, record.TicketBlocked, record.Fail, rings{"EHG", "ERG"}},
		"mkp has no pace":      {allow + "profile: mkp", ring.Facts{Trail: looping}, record.Permit, "", record.Pass, nil},
	} {
		t.Run(name, func(t *testing.T) {
			d := decide(t, c.config, c.facts)
			gate := d.Gate("input", "scope", "T")
			if d.Outcome != c.outcome || d.Code != c.code || gate.Decision != c.gate || !slices.Equal(gate.Precedence, c.path) {
				t.Errorf("got %q %q %s %v", d.Outcome, d.Code, gate.Decision, gate.Precedence)
			}
			if (len(d.Reasons) == 0) != (c.gate == record.Pass) || (gate.Mode == record.ModeDegraded) != (c.facts.Degraded != nil) {
				t.Errorf("reasons %q in mode %s", d.Reasons, gate.Mode)
			}
			if resolution := kernel.Resolve(d.Outcome, d.Precedence, "A", nil); (resolution == nil) != d.Escalates() {
				t.Errorf("the resolution is %+v", resolution)
			}
			var recorded ring.Facts
			if err := json.Unmarshal(record.Canonical(d.Input.Facts), &recorded); err != nil {
				t.Fatal(err)
			}
			if decide(t, c.config, recorded).Gate("input", "scope", "T").Hash != gate.Hash {
				t.Error("the recorded facts give another gate record")
			}
		})
	}
}

func TestAGateHasOneEntryForEachRingOfItsProfile(t *testing.T) {
	for profile, want := range map[string][]record.RingID{"mkp": {"SIF", "EHG", "ODS"}, "full": {"SIF", "EHG", "ODS", "RCL", "ERG"}} {
		gate := decide(t, "profile: "+profile, ring.Facts{}).Gate("input", "scope", "")
		inScope := func(e record.RingEntry, id record.RingID) bool { return e.Ring == id && e.Scope == "scope" }
		if gate.Profile != profile || !slices.Equal(gate.ActiveRings, want) || !slices.EqualFunc(gate.Rings, want, inScope) {
			t.Errorf("%s: got %+v", profile, gate)
		}
		if s := gate.Snapshot(); s.Hash != gate.Sum() || len(s.Rings) != len(want) || s.Rings[record.Policy] != record.Tighten {
			t.Errorf("%s: the snapshot is %+v", profile, s)
		}
	}
}

func TestEachOutcomeHasItsRoutingDecision(t *testing.T) {
	for outcome, want := range map[record.Outcome]record.Nullable{
		record.Permit: "", record.ClarifyMinimal: "ask_first", record.NarrowScope: "tighten",
		record.PresentOptions: "present_options", record.Refuse: "refuse", record.Terminate: "rollback",
	} {
		before, e := approvedDispatch(t)
		e.Resolution = kernel.Resolve(outcome, nil, "A", before.Ticket)
		row := record.Forensic("store", &record.Link{Watermark: 1}, e, before.After(e, nil), &record.Manifest{})
		if row.MPMDecision != want || string(row.Outcome) != string(outcome) || (e.Resolution.NextSurface == "") != (outcome == record.Permit) {
			t.Errorf("%s: got %q and %+v", outcome, row.MPMDecision, e.Resolution)
		}
	}
}

func TestWeigh(t *testing.T) {
	says := func(by string, happened bool) *record.Testimony { return &record.Testimony{By: by, Happened: happened} }
	yes, no := says(record.ByTool, true), says(record.ByTool, false)
	found, absent := says(record.ByObserver, true), says(record.ByObserver, false)
	for name, c := range map[string]struct {
		evidence     kernel.Evidence
		effect       record.EffectStatus
		verification string
		disagreement bool
	}{
		"silence":                  {kernel.Evidence{}, record.EffectUnknown, record.NotAvailable, false},
		"the tool's word":          {kernel.Evidence{Claim: yes}, record.EffectConfirmed, record.NotAvailable, false},
		"its word of failure":      {kernel.Evidence{Claim: no}, record.EffectFailed, record.NotAvailable, false},
		"a silent observer":        {kernel.Evidence{Claim: yes, Observed: true}, record.EffectConfirmed, record.Unverified, false},
		"both agree":               {kernel.Evidence{Claim: yes, Observation: found}, record.EffectConfirmed, record.Verified, false},
		"a false success":          {kernel.Evidence{Claim: yes, Observation: absent}, record.EffectFailed, record.Verified, true},
		"a false failure":          {kernel.Evidence{Claim: no, Observation: found}, record.EffectConfirmed, record.Verified, true},
		"absent, sender gone":      {kernel.Evidence{Observation: absent}, record.EffectFailed, record.Verified, false},
		"absent, sender paused":    {kernel.Evidence{Observation: absent, Observed: true, MaySend: true}, record.EffectUnknown, record.Unverified, false},
		"a person may still close": {kernel.Evidence{Observation: says(record.ByPerson, false), MaySend: true}, record.EffectFailed, record.Verified, false},
		"a good signature":         {kernel.Evidence{Claim: yes, Proof: new(true)}, record.EffectConfirmed, record.Verified, false},
		"a bad signature":          {kernel.Evidence{Claim: yes, Proof: new(false)}, record.EffectUnknown, record.Unverified, false},
		"partial":                  {kernel.Evidence{Claim: yes, Partial: true}, record.EffectPartial, record.NotAvailable, false},
	} {
		if v := kernel.Weigh(c.evidence); v.Effect != c.effect || v.Verification != c.verification || v.Disagreement != c.disagreement {
			t.Errorf("%s: got %+v", name, v)
		}
	}
}
