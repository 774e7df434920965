package engine

import (
	"errors"
	"log/slog"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"writ/internal/adapter"
	"writ/internal/ledger"
	"writ/internal/record"
)

// news is something learnt about a dispatched effect.
type news struct {
	// Reply is Lost unless the tool, or the caller that performed the effect, has spoken.
	adapter.Reply
	sighting *sighting
	// proof is whether the provider's signature held, or nil if none is expected.
	proof *bool
	// awaitObserver records the tool's answer and leaves the operation open.
	awaitObserver bool
	// abandoned says that no one is looking after the operation any more, and maySend that whoever was may only
	// be paused.
	abandoned, maySend bool
	undelivered        bool
	// charges are given back if the effect certainly did not happen.
	charges []ledger.Charge
	// attempt, if set, limits the news to the dispatch that had this lease.
	attempt *record.Lease
}

// sighting is an observer's or a person's word.
type sighting struct {
	by, name string
	happened bool
	evidence jsontext.Value
}

func (n news) answered() bool { return n.Outcome != adapter.Lost && n.Outcome != adapter.NotSent }

// conclude is commit 2, after any observing. Only when it is stored does the caller get the result.
func (p *pass) conclude(f *flight, a *record.Action, n news) Result {
	a, n = p.observeAfter(a, p.Via, n)
	n.undelivered = p.ctx.Err() != nil
	settled, err := p.settle(a, n)
	if err == nil {
		return resultOf(settled)
	}
	slog.Error("an outcome could not be recorded; writ keeps trying", "action", a.ID, "error", err)
	n.undelivered = true
	p.persist(f, a.ID, n)
	return unrecorded(a, err)
}

// persist keeps trying to record news, and keeps the flight up meanwhile so that the action is not taken for
// abandoned. If the node ends first, recovery makes the action unknown.
func (e *Engine) persist(f *flight, id string, n news) {
	const patienceWhenClosing = 2 * time.Second
	f.holders.Add(1)
	go func() {
		defer f.land()
		for pause := 20 * time.Millisecond; sleep(e.life, pause); pause = min(2*pause, patienceWhenClosing) {
			a, err := e.Ledger.Action(id)
			if err == nil && a.Status != record.StatusRunning && (n.attempt != nil || !n.answered() || a.Receipt().Claim != nil) {
				return // the doubtful commit was stored after all, or was commit 1 and was not
			}
			if err == nil {
				_, err = e.settle(a, n)
			}
			e.mu.Lock()
			closing := e.closing
			e.mu.Unlock()
			if err == nil || errors.Is(err, ErrNotFound) || closing && pause == patienceWhenClosing {
				return
			}
		}
	}()
}

// late records an answer that came after writ had stopped waiting for it.
func (e *Engine) late(f *flight, reply adapter.Reply) {
	n := news{Reply: e.scrubbed(reply), undelivered: true}
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.closing || !n.answered() {
		return
	}
	e.work.Go(func() {
		<-f.ended
		a, err := e.Ledger.Action(f.action)
		if err == nil {
			_, err = e.settle(a, n)
		}
		if err != nil {
			slog.Error("a late answer could not be recorded", "action", f.action, "error", err)
		}
	})
}

// settle appends a receipt with the news, and moves the operation to where all the evidence now puts it.
func (e *Engine) settle(a *record.Action, n news) (*record.Action, error) {
	return e.update(a, func(a *record.Action) (*draft, error) {
		another := n.attempt != nil && (a.Lease == nil || a.Lease.Node != n.attempt.Node || !a.Lease.Deadline.Equal(n.attempt.Deadline))
		overtaken := n.abandoned && a.Status != record.StatusRunning || n.sighting != nil && isClosed(a) && (!n.answered() || a.Receipt().Claim != nil)
		if another || overtaken {
			return nil, nil
		}
		d := e.weigh(a, n)
		return d, e.followUndo(d)
	})
}

func isClosed(a *record.Action) bool {
	return a.Status != record.StatusRunning && a.Status != record.StatusUnknown
}
