package engine

import (
	"cmp"
	"slices"
	"strings"

	"writ/internal/kernel"
	"writ/internal/record"
	"writ/internal/ring"
)

// maxReason bounds what a person writes with a decision.
const maxReason = 8 << 10

// Review is a person's decision on one action.
type Review struct {
	By     Principal
	Action string
	Reason string
	// TicketHash, if set, is the revision that the person was shown. The decision is refused if it is not the latest.
	TicketHash record.Digest
}

// reviewed loads the action that a review is about.
func (e *Engine) reviewed(r Review) (*record.Action, error) {
	if len(r.Reason) > maxReason {
		return nil, Errorf(ErrInvalid, "a reason can be %d bytes long", maxReason)
	}
	a, err := e.find(r.By, r.Action)
	if err != nil {
		return nil, err
	}
	v, err := e.current()
	if err == nil {
		err = v.withinCeiling(r.By, a.Call.Name())
	}
	if err != nil {
		return nil, err
	}
	return e.tidy(a)
}

func (r Review) checkShown(a *record.Action) error {
	if r.TicketHash != "" && (a.Ticket == nil || r.TicketHash != a.Ticket.Hash) {
		return Errorf(ErrConflict, "action %s has changed since it was shown; look at it again", a.ID)
	}
	return nil
}

// checkIndependent refuses a reviewer who asked for the action, or holds a token delegated by one who did.
func (r Review) checkIndependent(a *record.Action) error {
	root, _, _ := strings.Cut(r.By.Name, "/")
	if err := cmp.Or(ring.CheckReviewer(r.By.Name, a.Call.Requesters), ring.CheckReviewer(root, a.Call.Requesters)); err != nil {
		return Errorf(ErrForbidden, "%v", err)
	}
	return nil
}

// Approve permits one run of a pending action. It starts nothing: the effect runs while the agent still waits,
// or when it calls again.
func (e *Engine) Approve(r Review) (*record.Action, error) {
	a, err := e.reviewed(r)
	if err != nil {
		return nil, err
	}
	if r.TicketHash == "" && a.Ticket != nil {
		r.TicketHash = a.Ticket.Hash
	}
	return e.update(a, func(a *record.Action) (*draft, error) {
		if a.Status != record.StatusPending {
			return nil, Errorf(ErrConflict, "action %s is %s, so there is nothing to approve", a.ID, a.Status)
		}
		if err := cmp.Or(r.checkShown(a), r.checkIndependent(a)); err != nil {
			return nil, err
		}
		t := a.Ticket
		if e.Config().Review.Checks && slices.Contains(t.Risk.Flags, kernel.HighRisk) && strings.TrimSpace(r.Reason) == "" {
			return nil, Errorf(ErrConflict, "action %s is high-risk, so its approval needs a reason", a.ID)
		}
		d := e.next(a, record.EventApproved)
		d.By, d.Approval = r.By.Name, &record.Approval{
			Approver: r.By.Name, Role: r.By.Role, Decided: d.Time, Expires: t.Authorization.Expires, Reuse: record.SingleUse,
			Scope: record.ApprovalScope{TicketID: t.ID, TicketHash: t.Hash, PlanHash: a.PlanHash, Tool: t.Tooling.ToolID, Target: t.Authorization.Target},
		}
		if r.Reason != "" {
			d.Approval.Reason = d.attach(record.PayloadReview, record.Canonical(r.Reason))
		}
		return d, nil
	})
}

// Deny refuses an action that has not run. The agent is given the reason.
func (e *Engine) Deny(r Review) (*record.Action, error) {
	a, err := e.reviewed(r)
	if err != nil {
		return nil, err
	}
	return e.update(a, func(a *record.Action) (*draft, error) { return e.reject(a, r, "denied it") })
}

func (e *Engine) reject(a *record.Action, r Review, how string) (*draft, error) {
	if !a.Waiting() {
		return nil, Errorf(ErrConflict, "action %s is %s, so it is too late to stop it that way", a.ID, a.Status)
	}
	d := e.next(a, record.EventRejected)
	d.By, d.TicketStatus, d.Code = r.By.Name, record.Blocked, record.TicketBlocked
	d.Resolution = kernel.Resolve(record.Refuse, a.Gate.Precedence, a.ID, a.Ticket)
	d.explain(withReason(r.By.Name+" "+how, r.Reason))
	d.closeUnsent("denied")
	return d, r.checkShown(a)
}

func withReason(text, reason string) string {
	if reason == "" {
		return text
	}
	return text + ": " + reason
}

// Resolve closes an unknown outcome on a person's word. On an action that is already closed, it closes the incident.
func (e *Engine) Resolve(r Review, happened bool) (*record.Action, error) {
	a, err := e.reviewed(r)
	if err != nil {
		return nil, err
	}
	if strings.TrimSpace(r.Reason) == "" {
		return nil, Errorf(ErrInvalid, "give a reason: say how you know")
	}
	word := &sighting{by: record.ByPerson, name: r.By.Name, happened: happened, evidence: record.Canonical(r.Reason)}
	return e.update(a, func(a *record.Action) (*draft, error) {
		if a.Incident == nil {
			return nil, Errorf(ErrConflict, "action %s is %s, and has nothing to resolve", a.ID, a.Status)
		}
		if err := r.checkIndependent(a); err != nil && a.Call.Undoes == "" {
			return nil, err
		}
		d := e.weigh(a, news{sighting: word})
		if isClosed(a) {
			d.Event, d.Incident = record.EventClosed, nil
			return d, nil
		}
		return d, e.followUndo(d)
	})
}
