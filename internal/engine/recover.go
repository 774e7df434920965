package engine

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"writ/internal/adapter"
	"writ/internal/ledger"
	"writ/internal/record"
)

// How often a long-running node looks for what other nodes have left, and how seldom at most it asks an
// observer again about one unknown outcome.
const (
	patrolInterval = time.Second
	slowestInquiry = 10 * time.Minute
)

// abandoned returns the news that no one is looking after a running action, or nil if someone is.
func (e *Engine) abandoned(a *record.Action) (*news, error) {
	if a.Status != record.StatusRunning || e.inFlight(a.ID) {
		return nil, nil
	}
	left := func(maySend bool, cause string) (*news, error) {
		return &news{Reply: adapter.Reply{Cause: cause}, abandoned: true, maySend: maySend}, nil
	}
	if a.Lease.Node == "" {
		if e.now().Before(a.Lease.Deadline) {
			return nil, nil
		}
		return left(true, "its caller did not report the outcome in time")
	}
	if e.node.Load() == a.Lease.Node {
		return left(false, "the ledger failed before its outcome was recorded")
	}
	switch liveness, err := e.Ledger.Liveness(string(a.Lease.Node)); {
	case err != nil || liveness == ledger.Alive:
		return nil, err
	case liveness == ledger.Gone:
		return left(true, "the writ node that sent it lost the ledger before it recorded an outcome")
	}
	return left(false, "the writ process that sent it ended before it recorded an outcome")
}

// overdue reports whether a waiting action's ticket has expired.
func (e *Engine) overdue(a *record.Action) bool {
	return a.Waiting() && !e.now().Before(a.Ticket.Authorization.Expires)
}

// load returns an action, tidied.
func (e *Engine) load(id string) (*record.Action, error) {
	a, err := e.Ledger.Action(id)
	if err != nil {
		return nil, err
	}
	return e.tidy(a)
}

// tidy brings an action up to date with the clock and with the death of its node.
func (e *Engine) tidy(a *record.Action) (*record.Action, error) {
	n, err := e.abandoned(a)
	switch {
	case err != nil:
		return nil, err
	case n != nil && a.Operation == nil:
		return e.endRead(a, n.Reply)
	case n != nil:
		return e.settle(a, *n)
	}
	return e.update(a, func(a *record.Action) (*draft, error) {
		if !e.overdue(a) {
			return nil, nil
		}
		d := e.next(a, record.EventExpired)
		d.TicketStatus = record.Blocked
		d.explain("the request expired before it was run")
		d.closeUnsent("expired")
		return d, nil
	})
}

// investigate has an unknown action's observer settle it, if it can before patience ends. via may be nil.
func (e *Engine) investigate(ctx, patience context.Context, a *record.Action, via adapter.Adapter) (*record.Action, error) {
	if a.Status != record.StatusUnknown {
		return a, nil
	}
	if a.Receipt().Observation != nil {
		patience = ended() // it has been found absent once, and only turning up would change anything
	}
	seen := e.watchFor(ctx, patience, a, via, nil, a.Changed, nil)
	if seen == nil || !seen.happened && a.Receipt().Observation != nil {
		return a, nil
	}
	return e.settle(a, news{sighting: seen})
}

// ended returns a context that leaves time for one look and no more.
func ended() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}

// sweep tidies the open actions that a filter selects, and returns those that are unknown.
func (e *Engine) sweep(f ledger.Filter) (unknown []*record.Action, err error) {
	f.Open = true
	err = e.Ledger.Each(f, func(s ledger.Summary) error {
		if e.inFlight(s.ID) {
			return nil
		}
		a, err := e.load(s.ID)
		if err == nil && a.Status == record.StatusUnknown {
			unknown = append(unknown, a)
		}
		return err
	})
	return unknown, err
}

// Patrol recovers, in the background until the engine closes, what dead nodes and silent callers have left.
func (e *Engine) Patrol() {
	e.chores.Go(func() {
		nextInquiry := map[string]time.Time{}
		for going := true; going; going = sleep(e.life, patrolInterval) {
			_, err := e.sweep(ledger.Filter{Status: record.StatusRunning})
			due := map[string]time.Time{}
			err = errors.Join(err, e.Ledger.Each(ledger.Filter{Open: true, Status: record.StatusUnknown}, func(s ledger.Summary) error {
				if due[s.ID] = nextInquiry[s.ID]; time.Now().Before(due[s.ID]) {
					return nil
				}
				due[s.ID] = time.Now().Add(min(e.now().Sub(s.Opened)/4, slowestInquiry))
				a, err := e.Ledger.Action(s.ID)
				if err == nil {
					_, err = e.investigate(e.life, ended(), a, nil)
				}
				return err
			}))
			if nextInquiry = due; err != nil && e.life.Err() == nil {
				slog.Warn("recovery could not look at the ledger", "error", err)
			}
		}
	})
}
