package engine

import (
	"bytes"
	"slices"

	"writ/internal/kernel"
	"writ/internal/ledger"
	"writ/internal/record"
	"writ/internal/ring"
)

// open makes the call a new action.
func (p *pass) open() (Result, error) {
	a := &record.Action{ID: p.newID()}
	var operation *record.Operation
	if p.tool.manifest.HasEffect() {
		operation = &record.Operation{ID: "OP-" + a.ID, RequestID: "REQ-" + a.ID, DedupeKey: p.dedupeKey(a.ID), State: record.Prepared}
		p.offerKey(operation.DedupeKey)
	}
	if err := p.decideAction(nil); err != nil {
		return Result{}, err
	}
	if !p.Escalates() && !p.keyed() && (operation == nil || p.repeatable()) && len(p.guarded) > 0 {
		p.guarded = p.guarded[:len(p.guarded)-1] // like calls may run side by side
	}
	p.joined = ""
	d := p.next(a, "")
	d.Operation = operation
	p.writeTicket(d)
	return p.enact(d, d.Ticket)
}

// resume gates a waiting action again. If anything that its ticket binds has changed, a new revision takes the
// ticket's place, and any approval is void.
func (p *pass) resume() (Result, error) {
	a := p.prior
	if a.Status == record.StatusApproved && !p.relisted {
		listed, err := p.findTool(p.ctx, p.Server, p.Via, p.Tool, true)
		if err != nil {
			return Result{}, err
		}
		if p.relisted = true; listed.Digest != p.listed.Digest {
			p.listed = listed
			return Result{}, kernel.ErrStale
		}
	}
	if a.Operation != nil {
		p.offerKey(a.Operation.DedupeKey)
	}
	// The bytes that were shown are the ones that run, unless a secret had to be kept out of them.
	if stored := a.Payload(record.PayloadArguments); stored != nil && bytes.Equal(p.Scrub(p.sent), p.sent) {
		p.sent = stored
	}
	if err := p.decideAction(a.Approval); err != nil {
		return Result{}, err
	}
	d := p.next(a, "")
	switch {
	case p.Refuses() && p.Finding(record.Policy).Trigger != ring.TriggerDenied:
		return p.holdBack()
	case kernel.CheckPlan(a, p.intended(a)) != nil:
		if err := p.decide(nil); err != nil {
			return Result{}, err
		}
		if a.Approval != nil && !p.Refuses() {
			d.Code = record.TOCTOUViolation
			p.Reasons = slices.Insert(p.Reasons, 0, "the earlier approval is void, as "+p.difference(a)+" changed after it was given")
		}
		if a.Operation == nil && p.tool.manifest.HasEffect() {
			return p.open()
		}
		p.writeTicket(d)
		return p.enact(d, d.Ticket)
	case p.Escalates():
		return resultOf(a), p.join("")
	}
	return p.enact(d, a.Ticket)
}

// holdBack refuses the call and leaves the action waiting: a halt or an empty budget passes, and voids no approval.
func (p *pass) holdBack() (Result, error) {
	d := p.note(p.prior, p.session, record.EventRefused)
	p.inscribe(d, p.prior.Ticket)
	return denied(p.prior, p.Reasons), p.commit(&ledger.Commit{Documents: p.documents()}, d)
}

// enact commits the decision, and acts on it.
func (p *pass) enact(d *draft, ticket *record.Ticket) (Result, error) {
	p.inscribe(d, ticket)
	commit := &ledger.Commit{Documents: p.documents(), Flush: true, Claims: p.claims, Check: p.check}
	if d.Step > 1 {
		commit.Claims, p.guarded = p.resent, nil // the step guards it
	}
	switch {
	case p.Refuses():
		d.Event, d.TicketStatus = record.EventRefused, p.TicketStatus()
		d.closeUnsent("refused")
		commit.Claims, commit.Check, commit.Flush = nil, nil, d.Step > 1
	case p.Escalates():
		d.Event, d.TicketStatus = record.EventHeld, record.ReadyForGating
	default:
		return p.run(d, commit)
	}
	if err := p.commit(commit, d); err != nil {
		return Result{}, err
	}
	p.joined = d.Action
	sleep(p.ctx, p.Delay())
	return resultOf(d.after), nil
}
