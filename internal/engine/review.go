package engine

import (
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
	// Confirm is the name of the action's tool, as the person retyped it, if they were asked to.
	Confirm string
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

func (r Review) checkIndependent(a *record.Action) error {
	if err := ring.CheckReviewer(r.By.Name, a.Call.Requesters); err != nil {
		return Errorf(ErrForbidden, "%v", err)
	}
	return nil
}

// Deny refuses an action that has not run. The agent is given the reason.
func (e *Engine) Deny(r Review) (*record.Action, error) {
	a, err := e.reviewed(r)
	if err != nil {
		return nil, err
	}
	return e.update(a, func(a *record.Action) (*draft, error) {
		d, err := e.reject(a, r, "denied it")
		if err == nil {
			d.with = append(d.with, e.tally(r, a, record.Refuse))
		}
		return d, err
	})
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
