package engine

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"writ/internal/kernel"
	"writ/internal/ledger"
	"writ/internal/record"
	"writ/internal/ring"
	"writ/internal/ring/expr"
)

// vetoCheck is how often a node with work in flight looks for a change of authority. It bounds how soon a halt
// from another process cancels that work; what may start is decided by commit 1, and does not depend on it.
const vetoCheck = 25 * time.Millisecond

// flight is an action that this node is dispatching.
type flight struct {
	*pass
	action string
	// ctx ends on a veto, or when the engine stops. The caller's leaving does not end it.
	ctx    context.Context
	cancel context.CancelCauseFunc
	// holders counts who still has something to record; ended closes when none does.
	holders atomic.Int32
	ended   chan struct{}
	judged  *view
}

// takeOff registers a flight, before its commit 1, so that nothing takes it for abandoned.
func (p *pass) takeOff(action string) (*flight, error) {
	f := &flight{pass: p, action: action, judged: p.view, ended: make(chan struct{})}
	f.holders.Store(1)
	p.mu.Lock()
	rival := p.flights[action]
	if rival == nil && !p.closing {
		defer p.mu.Unlock()
		f.ctx, f.cancel = context.WithCancelCause(p.life)
		p.flights[action] = f
		p.work.Add(1)
		if !p.watching {
			p.watching = true
			p.chores.Go(p.watchFlights)
		}
		return f, nil
	}
	p.mu.Unlock()
	if rival == nil {
		return nil, errClosing
	}
	sleep(p.ctx, firstLook) // another caller here is using the same approval
	return nil, kernel.ErrStale
}

func (f *flight) land() {
	if f.holders.Add(-1) > 0 {
		return
	}
	f.mu.Lock()
	delete(f.flights, f.action)
	f.mu.Unlock()
	f.cancel(nil)
	close(f.ended)
	f.work.Done()
}

func (e *Engine) inFlight(action string) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.flights[action] != nil
}

// watchFlights cancels what is no longer permitted, for as long as anything is in flight.
func (e *Engine) watchFlights() {
	for sleep(e.life, vetoCheck) {
		e.mu.Lock()
		flights := slices.Collect(maps.Values(e.flights))
		e.watching = len(flights) > 0
		e.mu.Unlock()
		if len(flights) == 0 {
			return
		}
		v, err := e.current()
		if err != nil {
			continue // cancelling would only turn an outage into unknown outcomes
		}
		for _, f := range flights {
			f.review(v)
		}
		if _, err := e.recordConfig(v); err != nil {
			slog.Warn("an edit to the config could not be recorded", "error", err)
		}
	}
}

// review cancels the flight if it is no longer permitted. An edit to the rules has no command to report what it
// met, so the log does.
func (f *flight) review(v *view) {
	if expiring := !f.mandate.notAfter.IsZero(); f.ctx.Err() != nil || f.judged == v && !expiring {
		return
	}
	f.judged = v
	veto := f.judge(v, f.vars)
	if veto == nil {
		return
	}
	f.cancel(veto)
	landed, _ := f.landed(ledger.Filter{Tool: f.tool.policy.Tool, Principal: f.Principal.Name}) // `writ log` has them too
	ids := make([]string, len(landed))
	for i, s := range landed {
		ids[i] = ShortID(s.ID)
	}
	slog.Warn("a call was stopped", "action", f.action, "tool", f.tool.policy.Tool, "reason", veto, "already_landed", ids)
}

// judge returns why the flight may not go on under a later view, or nil. Its budgets are already paid.
func (f *flight) judge(v *view, vars expr.Vars) error {
	facts := f.facts
	facts.Now, facts.Spent = f.now(), nil
	t := f.Engine.tool(v, f.Server, f.target, f.listed)
	v.addAuthority(&facts, t, f.Principal, f.session)
	facts.Degraded = nil
	policy := *t.policy
	policy.Budgets = nil
	finding := ring.Evaluate(record.Policy, ring.Input{Facts: &facts, Policy: &policy, Vars: vars})
	switch {
	case v.revoked[f.action]:
		return errors.New("it was cancelled in flight, as its approval was revoked")
	case finding.State == record.Fail, finding.State == record.Tighten && facts.Approval == nil:
		return errors.New("it was cancelled in flight, as " + finding.Reason)
	}
	return nil
}
