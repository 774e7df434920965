package mcp

import (
	"strconv"
	"time"

	"writ/internal/engine"
	wire "writ/internal/mcp"
)

// notify passes on a notification, under the token of whichever request the client is waiting on.
func (j *job) notify(m *wire.Message) {
	r := j.current.Load()
	if r == nil {
		return
	}
	if m.Method == wire.Progress {
		if !r.meta.Has(wire.MetaProgress) {
			return
		}
		m.Params = m.Params.With(wire.MetaProgress, r.meta.Get(wire.MetaProgress))
		// Progress must rise, so the server's own goes on from where writ's stopped.
		beats := j.stopWaiting()
		for _, field := range []string{"progress", "total"} {
			if n, err := strconv.ParseFloat(string(m.Params.Get(field)), 64); err == nil && beats > 0 {
				m.Params = m.Params.With(field, n+float64(beats))
			}
		}
	}
	r.notify(m)
}

// beatInterval is well inside the time for which clients wait without news.
const beatInterval = 5 * time.Second

// waiting reports progress for as long as the call is held.
func (j *job) waiting(held engine.Result) {
	j.endOnParting()
	j.review(held.Action)
	r := j.current.Load()
	if r == nil {
		return
	}
	r.begin()
	if !r.meta.Has(wire.MetaProgress) {
		return
	}
	text := "writ: waiting for a person to run `writ approve " + held.Action.ID + "`"
	if held.Status == engine.Running {
		text = "writ: waiting for action " + held.Action.ID + ", which is already running"
	}
	j.stopWaiting()
	var timer *time.Timer
	beat := func() {
		_ = r.send(&wire.Message{Method: wire.Progress, Params: wire.Fields(wire.MetaProgress, r.meta.Get(wire.MetaProgress), "progress", j.beats, "message", text)})
		j.beats, text = j.beats+1, "writ: still waiting for action "+held.Action.ID
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	beat()
	timer = time.AfterFunc(beatInterval, func() {
		j.mu.Lock()
		defer j.mu.Unlock()
		if j.heartbeat == timer && j.current.Load() == r {
			beat()
			timer.Reset(beatInterval)
		}
	})
	j.heartbeat = timer
}

func (j *job) stopWaiting() (beats int) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.heartbeat != nil {
		j.heartbeat.Stop()
		j.heartbeat = nil
	}
	return j.beats
}
