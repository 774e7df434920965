package engine

import (
	"cmp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"writ/internal/kernel"
	"writ/internal/ledger"
	"writ/internal/record"
	"writ/internal/ring"
)

// Approve permits one run of a pending action. It starts nothing: the effect runs while the agent still waits,
// or when it calls again. An action that needs more people stays pending. An approval that the oversight ring
// turns away gives an error that is also a *ring.Objection.
func (e *Engine) Approve(r Review) (*record.Action, error) {
	a, err := e.reviewed(r)
	if err != nil {
		return nil, err
	}
	if r.TicketHash == "" && a.Ticket != nil {
		r.TicketHash = a.Ticket.Hash
	}
	return e.update(a, func(a *record.Action) (*draft, error) {
		if err := r.checkDecidable(a); err != nil {
			return nil, err
		}
		d := e.next(a, "")
		return d, e.addApproval(d, r)
	})
}

func (r Review) checkDecidable(a *record.Action) error {
	if a.Status != record.StatusPending {
		return Errorf(ErrConflict, "action %s is %s, so there is nothing to approve", a.ID, a.Status)
	}
	if quorum := a.Ticket.Consent.Quorum; !quorum.Admits(r.By.Name) {
		return Errorf(ErrForbidden, "only %s may approve action %s", strings.Join(record.Set(slices.Concat(quorum.Groups...)...), ", "), a.ID)
	}
	return cmp.Or(r.checkShown(a), r.checkIndependent(a))
}

// addApproval makes the draft a person's approval of the action's ticket, or of the revision that the draft holds.
func (e *Engine) addApproval(d *draft, r Review) error {
	a := d.before
	ticket, plan, others := a.Ticket, a.PlanHash, a.Approvers()
	if d.Ticket != nil {
		ticket, plan, others = d.Ticket, d.PlanHash, nil
	}
	if slices.Contains(others, record.Root(r.By.Name)) {
		return Errorf(ErrConflict, "you have already approved action %s; it is waiting for another person", a.ID)
	}
	d.Event, d.By = record.EventApproved, r.By.Name
	if !ticket.Consent.Quorum.MetBy(append(others, r.By.Name)...) {
		d.Event = record.EventSeconded
	}
	d.Approval = &record.Approval{
		Approver: r.By.Name, Role: r.By.Role, Decided: d.Time, Expires: ticket.Authorization.Expires, Reuse: record.SingleUse,
		Checked: e.Config().Review.Checks && a.Gate.Profile == record.ProfileFull && kernel.IsHighRisk(ticket), Retyped: strings.TrimSpace(r.Confirm) == a.Call.Name(),
		Scope: record.ApprovalScope{TicketID: ticket.ID, TicketHash: ticket.Hash, PlanHash: plan, Tool: ticket.Tooling.ToolID, Target: ticket.Authorization.Target},
	}
	if r.Confirm != "" && !d.Approval.Retyped {
		return Errorf(ErrConflict, "action %s is a call to %s, which is not what you typed", a.ID, a.Call.Name())
	}
	if r.Reason != "" {
		d.Approval.Reason = d.attach(record.PayloadReview, record.Canonical(r.Reason))
	}
	d.with = append(d.with, e.tally(r, a, record.Permit))
	if !d.Approval.Checked {
		return nil
	}
	return e.oversee(a, r, d.Approval, len(others) > 0)
}

// IsHighRisk reports whether an approval of the action goes through the checks on reviewers.
func IsHighRisk(a *record.Action) bool { return a.Ticket != nil && kernel.IsHighRisk(a.Ticket) }

// reviewSession is the chain that lists one reviewer's decisions.
func reviewSession(by Principal) record.Session {
	return record.Session{Principal: record.Root(by.Name), Name: "reviews"}
}

// tally returns the entry that adds a decision to its reviewer's own chain.
func (e *Engine) tally(r Review, a *record.Action, outcome record.Outcome) *draft {
	d := e.note(new(record.Action), reviewSession(r.By), record.EventReviewed)
	d.By, d.Resolution = r.By.Name, kernel.Resolve(outcome, nil, a.ID, a.Ticket)
	d.attach(record.PayloadReview, record.Canonical(r.Reason))
	return d
}

type objectionError struct {
	error
	objection *ring.Objection
}

func (e objectionError) Unwrap() []error { return []error{e.error, e.objection} }

func (e *Engine) oversee(a *record.Action, r Review, approval *record.Approval, seconded bool) error {
	review := ring.Review{Reason: r.Reason, Retyped: approval.Retyped, Now: approval.Decided, Shown: a.Ticket.Authorization.Evaluated, Seconded: seconded}
	if kernel.IsFlagged(a.Ticket) {
		review.Contradiction = sentence(a.Texts(record.PayloadReasons))
	}
	shown, err := e.shownTo(r.By, a)
	if err != nil {
		return err
	}
	if shown != nil {
		review.Shown = shown.Time
	}
	earlier, err := e.Ledger.Latest(reviewSession(r.By), ring.MostDecisions)
	if err != nil {
		return err
	}
	for _, s := range earlier {
		if s.Entry.Event == record.EventReviewed {
			past := ring.PastDecision{Time: s.Entry.Time, Approved: s.Entry.Resolution.Outcome == record.Permit}
			_ = json.Unmarshal(s.Payloads[record.PayloadReview].Bytes, &past.Reason) // an erased reason reads as none
			review.Earlier = append(review.Earlier, past)
		}
	}
	objection := review.Check()
	if objection == nil {
		return nil
	}
	d := e.note(a, a.Session(), record.EventTurnedAway)
	d.By = r.By.Name
	d.explain(objection.Check)
	if err := e.commit(new(ledger.Commit), d); err != nil {
		return err
	}
	message := "action " + a.ID + " was not approved: " + objection.Problem
	if objection.Retype {
		message += "; or confirm it by typing the name of its tool"
	}
	return objectionError{Errorf(ErrConflict, "%s", message), objection}
}

// Shown records, once, that a reviewer was shown the card of a pending action. Reading time counts from then.
func (e *Engine) Shown(by Principal, a *record.Action) error {
	if a.Status != record.StatusPending {
		return nil
	}
	return untilSettled(func() error {
		if shown, err := e.shownTo(by, a); shown != nil || err != nil {
			return err
		}
		d := e.note(a, a.Session(), record.EventShown)
		d.By, d.Shown = by.Name, a.Ticket.Hash
		return e.commit(new(ledger.Commit), d)
	})
}

func (e *Engine) shownTo(by Principal, a *record.Action) (*record.Entry, error) {
	history, err := e.Ledger.History(a.ID)
	for _, s := range history {
		if s.Entry.Shown == a.Ticket.Hash && s.Entry.By == by.Name {
			return s.Entry, nil
		}
	}
	return nil, err
}
