package kernel

import (
	"time"

	"writ/internal/record"
)

// Repeat says what becomes of a call that matches an earlier action.
type Repeat int

// The fates of a repeated call.
const (
	// Fresh makes it a new action, gated afresh.
	Fresh Repeat = iota
	// Resume gates the waiting action again, and runs it if it is approved.
	Resume
	// Join waits for the action in flight.
	Join
	// Deliver gives it the result that the first caller did not wait for.
	Deliver
	// Recall tells it how the earlier action ended, and runs nothing.
	Recall
)

// Match is a new call and the action that it matches.
type Match struct {
	Prior *record.Action
	// Same says that the call names that very action: by key, by the client's call id, or by having joined it.
	Same bool
	// Repeatable says that the tool is repeatable, or confined with no network.
	Repeatable bool
	Idempotent bool
	Now        time.Time
	Window     time.Duration
}

// Fate applies the table of repeats. The first row that fits wins.
func (m Match) Fate() Repeat {
	a := m.Prior
	if a == nil {
		return Fresh
	}
	recent := m.Same || m.Now.Sub(a.Changed) < m.Window
	finished := a.Status == record.StatusDone || a.Status == record.StatusFailed
	receipt := a.Receipt()
	switch {
	case a.Waiting():
		return Resume
	case a.Operation == nil && a.Status != record.StatusDenied: // a read that was held
		return Fresh
	case m.Repeatable && !m.Same:
		return Fresh
	case a.Status == record.StatusRunning:
		return Join
	case a.InDoubt():
		return Recall
	case !recent:
		return Fresh
	case (a.Status == record.StatusDenied || a.Status == record.StatusUndone) && a.DecidedBy != "":
		return Recall
	case finished && a.Undelivered:
		return Deliver
	case m.Same && a.TicketStatus == record.Executed:
		return Recall
	case m.Idempotent:
		return Fresh
	case a.Status == record.StatusDone || a.Overturned():
		return Recall
	case a.Status == record.StatusFailed && (receipt.Verification != record.Verified || receipt.Status == record.EffectPartial):
		return Recall
	}
	return Fresh
}
