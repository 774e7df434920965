package engine

import (
	"context"

	"writ/internal/adapter"
	"writ/internal/ledger"
	"writ/internal/record"
)

// maxReadArguments is the size past which a read keeps only the digest of its arguments.
const maxReadArguments = 4 << 10

// readEntry starts the only entry of a read that needs no ticket.
func (p *pass) readEntry(event record.Event) *draft {
	d := p.next(&record.Action{ID: p.newID()}, event)
	p.inscribe(d, nil)
	if len(p.Arguments) > maxReadArguments {
		d.attachDigest(record.PayloadArguments, p.Arguments)
	} else {
		d.attach(record.PayloadArguments, p.Arguments)
	}
	return d
}

func (p *pass) refuseRead() (Result, error) {
	d := p.readEntry(record.EventRefused)
	if err := p.commit(&ledger.Commit{Documents: p.documents()}, d); err != nil {
		return Result{}, err
	}
	sleep(p.ctx, p.Delay())
	return resultOf(d.after), nil
}

// read runs a permitted read. Its result is released once its record is committed, which waits for no flush.
func (p *pass) read() (Result, error) {
	if !sleep(p.ctx, p.Delay()) {
		return Result{}, context.Cause(p.ctx)
	}
	d := p.readEntry(record.EventRead)
	f, err := p.takeOff(d.Action)
	if err != nil {
		return Result{}, err
	}
	defer f.land()
	reply := p.send(f, nil)
	d.noteRead(reply)
	if err := untilSettled(func() error { return p.commit(&ledger.Commit{Documents: p.documents()}, d) }); err != nil {
		return Result{}, err
	}
	return readResult(d.after, reply), nil
}

func (d *draft) noteRead(reply adapter.Reply) {
	d.Event = record.EventRead
	if reply.Outcome != adapter.Succeeded {
		d.Event = record.EventReadFailed
	}
	if reply.Cause != "" {
		d.explain(reply.Cause)
	}
	d.attachDigest(record.PayloadResult, reply.Result)
	d.attachDigest(record.PayloadFault, reply.Fault)
}

// endRead closes a read that had a ticket.
func (e *Engine) endRead(a *record.Action, reply adapter.Reply) (*record.Action, error) {
	return e.update(a, func(a *record.Action) (*draft, error) {
		if a.Status != record.StatusRunning {
			return nil, nil
		}
		d := e.next(a, "")
		d.noteRead(reply)
		return d, nil
	})
}
