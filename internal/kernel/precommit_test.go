package kernel_test

import (
	"testing"
	"time"

	"writ/internal/kernel"
	"writ/internal/record"
	"writ/internal/ring"
)

// approvedDispatch returns an approved action, and a lawful entry that dispatches it.
func approvedDispatch(t *testing.T) (*record.Action, *record.Entry) {
	t.Helper()
	approval := &record.Approval{Approver: "reviewer", Expires: now.Add(time.Hour)}
	d := decide(t, "", ring.Facts{Approval: approval})
	ticket := &record.Ticket{
		ID: "T", Revision: 1, Tooling: record.Tooling{ManifestDigest: "sha256:manifest", SideEffects: []string{record.EffectExternalWrite}},
		Authorization: record.Authorization{
			Principal: "agent", PrincipalType: "service", Scope: "all-tools", DecisionID: "AUTHZ", Target: "bank",
			Operations: []string{"bank.pay"}, PolicyVersion: d.Input.Policy.Version(), Expires: now.Add(time.Hour),
		},
		Consent:      record.Consent{Scope: d.Sources()},
		Parameters:   record.Parameters{Inputs: record.Inputs{Arguments: "sha256:arguments"}},
		DataHandling: record.DataHandling{Classes: []string{"money"}, MinimisationBasis: "needed", RetentionProfile: "RET"},
	}
	ticket.Hash = ticket.Sum()
	approval.Scope = record.ApprovalScope{TicketHash: ticket.Hash, PlanHash: ticket.Plan().Sum()}
	a := new(record.Action)
	for _, e := range []*record.Entry{
		{
			Step: 1, Action: "A", Event: record.EventHeld, Ticket: ticket, TicketStatus: record.ReadyForGating, PlanHash: ticket.Plan().Sum(),
			Call:      &record.Call{Principal: "agent", Requesters: []string{"agent"}, Target: "bank", Manifest: "sha256:manifest"},
			Operation: &record.Operation{ID: "OP", DedupeKey: "key", State: record.Prepared},
		},
		{Step: 2, Event: record.EventApproved, Approval: approval},
	} {
		if err := kernel.Follow(a, e); err != nil {
			t.Fatal(err)
		}
		a = a.After(e, nil)
	}
	e := evidence(a, record.Dispatched, record.EffectPending)
	e.Event, e.TicketStatus, e.Lease = record.EventDispatched, record.Executed, &record.Lease{}
	e.Gate, e.Resolution = d.Gate("input", "scope", "T"), kernel.Resolve(d.Outcome, d.Precedence, "A", ticket)
	e.Turn = &record.Turn{Baseline: record.Baseline{RI: ring.GlobalBaseline}, Identity: record.Identity{Model: "m", Precision: "p", Tokenizer: "t", Sampling: "s"}}
	return a, e
}

func TestADispatchNeedsAllOfItsAuthority(t *testing.T) {
	type spoilers = map[string]func(a *record.Action, e *record.Entry)
	for want, cases := range map[record.Code]spoilers{
		"": {"nothing": func(*record.Action, *record.Entry) {}},
		record.TicketIncomplete: {
			"no gate":          func(_ *record.Action, e *record.Entry) { e.Gate = nil },
			"no lease":         func(_ *record.Action, e *record.Entry) { e.Lease = nil },
			"no dedupe key":    func(_ *record.Action, e *record.Entry) { e.Operation.DedupeKey = "" },
			"no operation":     func(_ *record.Action, e *record.Entry) { e.Operation, e.Receipt = nil, nil },
			"no baseline":      func(_ *record.Action, e *record.Entry) { e.Turn.Baseline.RI = "" },
			"no tokenizer":     func(_ *record.Action, e *record.Entry) { e.Turn.Identity.Tokenizer = "" },
			"no decision":      func(a *record.Action, _ *record.Entry) { a.Ticket.Authorization.DecisionID = "" },
			"no operations":    func(a *record.Action, _ *record.Entry) { a.Ticket.Authorization.Operations = nil },
			"no consent":       func(a *record.Action, _ *record.Entry) { a.Ticket.Consent.Scope = nil },
			"no arguments":     func(a *record.Action, _ *record.Entry) { a.Ticket.Parameters.Inputs.Arguments = "" },
			"no data handling": func(a *record.Action, _ *record.Entry) { a.Ticket.DataHandling.Classes = nil },
		},
		record.TicketBlocked: {
			"no resolution":   func(_ *record.Action, e *record.Entry) { e.Resolution = nil },
			"a refusal":       func(_ *record.Action, e *record.Entry) { e.Resolution.Outcome = record.Refuse },
			"a failed ring":   func(_ *record.Action, e *record.Entry) { e.Gate.Rings[4].State = record.Fail },
			"a bypassed ring": func(_ *record.Action, e *record.Entry) { e.Gate.Rings[0].State = "BYPASS" },
			"a missing ring":  func(_ *record.Action, e *record.Entry) { e.Gate.Rings = e.Gate.Rings[:4] },
			"one ring twice":  func(_ *record.Action, e *record.Entry) { e.Gate.Rings[2] = e.Gate.Rings[0] },
			"too small a profile": func(_ *record.Action, e *record.Entry) {
				e.Gate.Rings, e.Gate.ActiveRings = e.Gate.Rings[:3], e.Gate.ActiveRings[:3]
			},
			"an expired ticket":   func(a *record.Action, _ *record.Entry) { a.Ticket.Authorization.Expires = now },
			"no approval":         func(a *record.Action, _ *record.Entry) { a.Approval = nil },
			"an expired approval": func(a *record.Action, _ *record.Entry) { a.Approval.Expires = now },
			"a self-approval":     func(a *record.Action, _ *record.Entry) { a.Approval.Approver = "agent" },
			"a new revision":      func(a *record.Action, e *record.Entry) { e.Ticket = new(*a.Ticket); e.Ticket.Revision++ },
		},
		record.TOCTOUViolation: {
			"another principal":         func(a *record.Action, _ *record.Entry) { a.Call.Principal = "other" },
			"another target":            func(a *record.Action, _ *record.Entry) { a.Call.Target = "other" },
			"another manifest":          func(a *record.Action, _ *record.Entry) { a.Call.Manifest = "other" },
			"another policy":            func(_ *record.Action, e *record.Entry) { e.Gate.Rings[1].Threshold = "other" },
			"another ticket's gate":     func(_ *record.Action, e *record.Entry) { e.Gate.TicketID = "other" },
			"another ticket's approval": func(a *record.Action, _ *record.Entry) { a.Approval.Scope.TicketHash = "other" },
			"another plan's approval":   func(a *record.Action, _ *record.Entry) { a.Approval.Scope.PlanHash = "other" },
		},
		record.InvalidTransition: {
			"an incomplete ticket":  func(a *record.Action, _ *record.Entry) { a.TicketStatus = record.Incomplete },
			"a blocked ticket":      func(a *record.Action, _ *record.Entry) { a.TicketStatus = record.Blocked },
			"a denied action":       func(a *record.Action, _ *record.Entry) { a.Status = record.StatusDenied },
			"no first receipt":      func(_ *record.Action, e *record.Entry) { e.Receipt = nil },
			"no record of dispatch": func(_ *record.Action, e *record.Entry) { e.Event = record.EventEvidence },
		},
	} {
		for name, spoil := range cases {
			a, e := approvedDispatch(t)
			spoil(a, e)
			if err := kernel.Follow(a, e); codeOf(err) != want {
				t.Errorf("%s: got %v, want %s", name, err, want)
			}
		}
	}
}

func TestPreCommit(t *testing.T) {
	for want, cases := range map[record.Code]map[string]func(*kernel.Dispatch){
		"": {"nothing": func(*kernel.Dispatch) {}},
		codeOf(kernel.ErrStale): {
			"the epoch":  func(d *kernel.Dispatch) { d.Current.Epoch++ },
			"the config": func(d *kernel.Dispatch) { d.Current.Config = "other" },
			"the time":   func(d *kernel.Dispatch) { d.Now = now.Add(time.Hour) },
			"the token":  func(d *kernel.Dispatch) { d.NotAfter = now },
			"a budget":   func(d *kernel.Dispatch) { d.Spent[0]++ },
		},
		record.TOCTOUViolation: {
			"the precision": func(d *kernel.Dispatch) { d.Identity.Precision = "other" },
			"the arguments": func(d *kernel.Dispatch) { d.Intended.Inputs.Arguments = "other" },
			"the pre-state": func(d *kernel.Dispatch) { d.Intended.Inputs.PreState = "other" },
			"the secrets":   func(d *kernel.Dispatch) { d.Intended.Constraints.Secrets = []string{"other"} },
			"the ceiling":   func(d *kernel.Dispatch) { d.Intended.Scope = "other" },
		},
	} {
		for name, move := range cases {
			a, e := approvedDispatch(t)
			d := kernel.Dispatch{
				Action: a.After(e, nil), Now: now, Intended: a.Plan(), Identity: e.Turn.Identity,
				Charges: []ring.Charge{{Budget: &ring.Budget{Limit: 10}, Amount: 3}}, Spent: []int64{7},
			}
			move(&d)
			if err := kernel.PreCommit(d); codeOf(err) != want {
				t.Errorf("%s moved: got %v, want %s", name, err, want)
			}
		}
	}
}

func TestCheckOrder(t *testing.T) {
	for lastEntry, want := range map[int64]record.Code{4: record.CommitGap, 5: "", 6: record.CommitDup} {
		if err := kernel.CheckOrder(5, lastEntry); codeOf(err) != want {
			t.Errorf("entries end at %d: got %v, want %s", lastEntry, err, want)
		}
	}
}
