package engine

import (
	"context"
	"sync"
	"time"

	"writ/internal/record"
)

// Other nodes' commits are noticed by looking, at first often and then less so.
const (
	firstLook   = 2 * time.Millisecond
	slowestLook = 100 * time.Millisecond
)

// signals wakes those who wait for an action when this node changes it.
type signals struct {
	mu      sync.Mutex
	waiting map[string]map[chan struct{}]bool
}

func (s *signals) subscribe(action string) (changed chan struct{}, cancel func()) {
	changed = make(chan struct{}, 1)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.waiting == nil {
		s.waiting = map[string]map[chan struct{}]bool{}
	}
	if s.waiting[action] == nil {
		s.waiting[action] = map[chan struct{}]bool{}
	}
	s.waiting[action][changed] = true
	return changed, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if delete(s.waiting[action], changed); len(s.waiting[action]) == 0 {
			delete(s.waiting, action)
		}
	}
}

func (s *signals) announce(action string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for changed := range s.waiting[action] {
		select {
		case changed <- struct{}{}:
		default:
		}
	}
}

// await reports whether, before ctx ended, something happened that calls for a fresh look at the action:
// it changed, its node died, its time ran out, or authority moved on from v.
func (e *Engine) await(ctx context.Context, a *record.Action, v *view) bool {
	changed, cancel := e.changes.subscribe(a.ID)
	defer cancel()
	for pause := firstLook; ; pause = min(2*pause, slowestLook) {
		select {
		case <-ctx.Done():
			return false
		case <-e.life.Done():
			return false
		case <-changed:
		case <-time.After(pause):
		}
		step, err := e.Ledger.Step(a.ID)
		if err != nil {
			continue // the request is safe in the ledger, and the caller is told that it is pending
		}
		now, _ := e.current()
		if abandoned, _ := e.abandoned(a); step != a.Step || now != nil && now != v || abandoned != nil || e.overdue(a) {
			return true
		}
	}
}

// sleep reports whether the whole time passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	if d > 0 {
		select {
		case <-ctx.Done():
		case <-time.After(d):
		}
	}
	return ctx.Err() == nil
}
