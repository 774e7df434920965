package kernel

import (
	"errors"
	"slices"
	"time"

	"writ/internal/record"
	"writ/internal/ring"
)

// ErrStale means that something a decision rested on has moved. The cure is to gate again, not to refuse.
var ErrStale = errors.New("the facts changed before the commit")

// CheckOrder compares a session's watermark with that of its last stored entry.
func CheckOrder(session, lastEntry int64) error {
	switch {
	case lastEntry < session:
		return violation(record.CommitGap, "the session stands at commit %d, but its entries end at %d", session, lastEntry)
	case lastEntry > session:
		return violation(record.CommitDup, "commit %d is next for the session, but is already used", session+1)
	}
	return nil
}

// Authority is what a decision rested on that can move under it.
type Authority struct {
	Epoch  int64
	Config record.Digest
}

// Dispatch is a proposal to let an action cross the commit boundary, with the facts as they stand inside the
// transaction that would record it.
type Dispatch struct {
	// Action is as it would stand after the commit.
	Action          *record.Action
	Judged, Current Authority
	Now             time.Time
	// NotAfter is when the caller's token or the grant that it uses expires, if either does.
	NotAfter time.Time
	// Intended is the plan of what is about to be sent, built from the call and not from the ticket.
	Intended *record.Plan
	Identity record.Identity
	Charges  []ring.Charge
	// Spent is what is gone of each charged budget.
	Spent []int64
}

// PreCommit is the last check before an effect. Follow has judged the records among themselves; this judges
// them against the world.
func PreCommit(d Dispatch) error {
	a := d.Action
	expired := !d.Now.Before(a.Ticket.Authorization.Expires) || !d.NotAfter.IsZero() && !d.Now.Before(d.NotAfter)
	if d.Judged != d.Current || expired {
		return ErrStale
	}
	for i, charge := range d.Charges {
		if d.Spent[i]+charge.Amount > charge.Budget.Limit {
			return ErrStale
		}
	}
	if d.Identity != a.Turn.Identity {
		return violation(record.TOCTOUViolation, "the model or its serving changed within the turn")
	}
	return CheckPlan(a, d.Intended)
}

// CheckPlan compares what is about to be done with what was decided.
func CheckPlan(a *record.Action, intended *record.Plan) error {
	if intended.Sum() != a.PlanHash {
		return violation(record.TOCTOUViolation, "what would run is not what was decided")
	}
	return nil
}

// authorised checks that an entry which dispatches an action has all that it needs.
func authorised(a *record.Action, e *record.Entry) error {
	t := a.Ticket
	switch {
	case t == nil || e.Gate == nil || e.Turn == nil || e.Lease == nil || e.TicketStatus != record.Executed:
		return violation(record.TicketIncomplete, "a dispatch needs a ticket, a gating pass and a lease")
	case t.HasEffect() && (a.State() != record.Dispatched || a.Operation.DedupeKey == ""):
		return violation(record.TicketIncomplete, "an effect needs an operation with a dedupe key")
	case e.Resolution == nil || e.Resolution.Outcome != record.Permit:
		return violation(record.TicketBlocked, "the resolution is not PERMIT")
	case t.Authorization.Principal != a.Call.Principal || t.Authorization.Target != a.Call.Target || t.Tooling.ManifestDigest != a.Call.Manifest ||
		t.Authorization.PolicyVersion != e.Gate.Ring(record.Policy).Threshold || string(e.Gate.TicketID) != t.ID:
		return violation(record.TOCTOUViolation, "the ticket is for another principal, target, tool or policy")
	case !e.Time.Before(t.Authorization.Expires):
		return violation(record.TicketBlocked, "the ticket has expired")
	}
	if err := errors.Join(checkComplete(t, e.Turn), checkGate(e.Gate)); err != nil {
		return err
	}
	if slices.ContainsFunc(e.Gate.Rings, func(r record.RingEntry) bool { return r.Recommendation == record.AskFirst }) {
		return checkPermit(a, e.Time)
	}
	return nil
}

func checkComplete(t *record.Ticket, turn *record.Turn) error {
	id, authz, data := turn.Identity, t.Authorization, t.DataHandling
	switch {
	case turn.Baseline.RI == "":
		return violation(record.TicketIncomplete, "no baseline is in force")
	case slices.Contains([]string{id.Model, id.Precision, id.Tokenizer, id.Sampling}, ""):
		return violation(record.TicketIncomplete, "the turn's identity is not stamped")
	case slices.Contains([]string{authz.Principal, authz.PrincipalType, authz.Scope, authz.DecisionID, authz.Target}, "") || len(authz.Operations) == 0:
		return violation(record.TicketIncomplete, "the authorisation is incomplete")
	case len(t.Consent.Scope) == 0 || t.Parameters.Inputs.Arguments == "":
		return violation(record.TicketIncomplete, "the ticket cites no consent or no arguments")
	case len(data.Classes) == 0 || data.MinimisationBasis == "" || data.RetentionProfile == "":
		return violation(record.TicketIncomplete, "the data handling is not declared")
	}
	return nil
}

func checkGate(g *record.Gate) error {
	if g == nil || !slices.Equal(g.ActiveRings, RequiredRings(g.Profile)) || len(g.Rings) != len(g.ActiveRings) {
		return violation(record.TicketBlocked, "the rings evaluated are not those of the profile")
	}
	for _, id := range g.ActiveRings {
		if state := g.Ring(id).State; state != record.Pass && state != record.Tighten {
			return violation(record.TicketBlocked, "ring %s is %q", id, state)
		}
	}
	return nil
}

func checkPermit(a *record.Action, now time.Time) error {
	approval := a.Approval
	switch {
	case approval == nil:
		return violation(record.TicketBlocked, "a person has to approve, and none has")
	case approval.Scope.TicketHash != a.Ticket.Hash || approval.Scope.PlanHash != a.PlanHash:
		return violation(record.TOCTOUViolation, "the approval is for another ticket or plan")
	case !a.Ticket.Consent.Quorum.MetBy(append(a.Approvers(), approval.Approver)...):
		return violation(record.TicketBlocked, "it lacks the approval of all the people that it needs")
	case !now.Before(approval.Expires):
		return violation(record.TicketBlocked, "the approval has expired")
	}
	if err := ring.CheckReviewer(approval.Approver, a.Call.Requesters); err != nil {
		return violation(record.TicketBlocked, "%v", err)
	}
	return nil
}
