package engine

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"writ/internal/adapter"
	"writ/internal/kernel"
	"writ/internal/ledger"
	"writ/internal/record"
)

// run takes a permitted action through commit 1, the tool, and commit 2.
func (p *pass) run(d *draft, commit *ledger.Commit) (Result, error) {
	if !sleep(p.ctx, p.Delay()) {
		return Result{}, context.Cause(p.ctx)
	}
	f, err := p.takeOff(d.Action)
	if err != nil {
		return Result{}, err
	}
	defer f.land()
	a, err := p.commitDispatch(d, commit)
	if err != nil {
		if doubtful(err) && a.Operation != nil {
			p.persist(f, a.ID, news{Reply: adapter.Reply{Outcome: adapter.NotSent, Cause: "the ledger failed before the call was sent"}, attempt: a.Lease})
		}
		return Result{}, err
	}
	if p.claimed() {
		return Result{Action: a, Status: Running, Proceed: true}, nil
	}
	reply := p.send(f, a)
	if a.Operation == nil {
		if a, err = p.endRead(a, reply); err != nil {
			return Result{}, err
		}
		return readResult(a, reply), nil
	}
	if reply.Exceeded {
		if err := p.quarantine(p.tool); err != nil {
			slog.Error("a tool exceeded its manifest and could not be quarantined", "tool", p.tool.policy.Tool, "error", err)
		}
	}
	return p.conclude(f, a, news{Reply: reply, charges: commit.Charges}), nil
}

// commitDispatch is commit 1. It returns the action as it would stand, even if the commit fails.
func (p *pass) commitDispatch(d *draft, commit *ledger.Commit) (*record.Action, error) {
	d.Event, d.TicketStatus = record.EventDispatched, record.Executed
	d.Lease = &record.Lease{Epoch: p.view.epoch, Deadline: p.at.Add(p.tool.settings.Timeout)}
	if !p.claimed() {
		node, err := p.Ledger.Node()
		if err != nil {
			return d.before, err
		}
		d.Lease.Node = record.Nullable(node)
		p.node.Store(d.Lease.Node)
	}
	d.receipt(record.Dispatched, record.Receipt{Status: record.EffectPending, Summary: "about to be sent", Verification: record.Unverified})
	a := d.before.After(&d.Entry, d.payloads)
	intended := p.intended(a)
	commit.Charges, commit.Flush = p.charges(), a.Operation != nil || a.Approval != nil
	commit.Check = func(seen *ledger.Seen) error {
		if err := p.check(seen); err != nil {
			return err
		}
		return kernel.PreCommit(kernel.Dispatch{
			Action: a, Judged: p.view.authority(), Current: kernel.Authority{Epoch: seen.Epoch, Config: p.Config().Version},
			Now: p.now(), NotAfter: earliest(p.mandate.notAfter, p.Finding(record.Policy).NotAfter), Intended: intended, Identity: p.identity(),
			Charges: p.Finding(record.Policy).Charges, Spent: seen.Spent,
		})
	}
	return a, p.commit(commit, d)
}

// send hands the call to its adapter under the flight's lease. The action is nil for a read with no ticket.
func (p *pass) send(f *flight, a *record.Action) adapter.Reply {
	ctx, cancel := context.WithTimeoutCause(f.ctx, p.tool.settings.Timeout, timedOut(p.tool.settings.Timeout))
	defer cancel()
	call := &adapter.Call{Tool: p.listed, Arguments: p.sent, Origin: p.Origin, Action: f.action, Bounds: p.bounds()}
	call.Continue = func(answers jsontext.Value) error { return p.goOn(f, a, answers) }
	if a == nil || a.Operation == nil {
		defer context.AfterFunc(p.ctx, cancel)() // a read is of no use once its caller has left
	} else {
		call.RequestID, call.DedupeKey = a.Operation.RequestID, a.Operation.DedupeKey
		call.Late = func(reply adapter.Reply) { p.late(f, reply) }
		if idempotency := p.tool.settings.Idempotency; idempotency != nil {
			call.KeyHeader = idempotency.Header
		}
	}
	if a != nil {
		if err := kernel.CheckPlan(a, p.intended(a)); err != nil {
			return adapter.Reply{Outcome: adapter.NotSent, Cause: err.Error()}
		}
	}
	return p.dispatch(ctx, p.Via, call)
}

type timedOut time.Duration

func (t timedOut) Error() string { return "no answer came within " + time.Duration(t).String() }

// dispatch is the only place where anything reaches a tool.
func (e *Engine) dispatch(ctx context.Context, via adapter.Adapter, call *adapter.Call) adapter.Reply {
	if ctx.Err() != nil {
		return adapter.Reply{Outcome: adapter.NotSent, Cause: context.Cause(ctx).Error()}
	}
	reply := via.Dispatch(ctx, call)
	if answered := reply.Outcome == adapter.Succeeded || reply.Outcome == adapter.Failed; ctx.Err() != nil && !answered {
		reply.Cause = context.Cause(ctx).Error()
	}
	return e.scrubbed(reply)
}

func (e *Engine) scrubbed(reply adapter.Reply) adapter.Reply {
	reply.Result, reply.Fault, reply.Cause = e.Scrub(reply.Result), e.Scrub(reply.Fault), string(e.Scrub([]byte(reply.Cause)))
	return reply
}

// goOn gates the answers that a tool asked for in mid-call, and records them before they are passed on.
func (p *pass) goOn(f *flight, a *record.Action, answers jsontext.Value) error {
	value, err := record.Decode(answers)
	if err != nil {
		return fmt.Errorf("the answers cannot be read: %w", err)
	}
	vars := maps.Clone(p.vars)
	vars["answers"] = value
	return untilSettled(func() error {
		v, err := p.current()
		if err != nil {
			return err
		}
		if veto := f.judge(v, vars); veto != nil {
			f.cancel(veto)
			return veto
		}
		if a == nil {
			return nil
		}
		d := p.note(a, p.session, record.EventContinued)
		d.attach(record.PayloadAnswers, answers)
		return p.commit(&ledger.Commit{Flush: a.Operation != nil, Check: v.stillCurrent}, d)
	})
}
