package kernel

import (
	"fmt"
	"slices"

	"writ/internal/record"
)

// Violation is a reason why a commit may not happen.
type Violation struct {
	Code   record.Code
	Detail string
}

func (v *Violation) Error() string { return string(v.Code) + ": " + v.Detail }

func violation(code record.Code, format string, args ...any) error {
	return &Violation{code, fmt.Sprintf(format, args...)}
}

// ticketMoves lists what a revision may become. A revision starts with no status.
var ticketMoves = map[record.TicketStatus][]record.TicketStatus{
	"":                    {record.Incomplete, record.ReadyForGating, record.Blocked, record.Executed},
	record.Incomplete:     {record.ReadyForGating},
	record.ReadyForGating: {record.ReadyForGating, record.Incomplete, record.Blocked, record.Executed},
	record.Blocked:        {record.Incomplete},
}

// stage is an operation's state together with its latest receipt's status.
type stage struct {
	state  record.State
	effect record.EffectStatus
}

var (
	prepared     = stage{record.Prepared, ""}
	dispatched   = stage{record.Dispatched, record.EffectPending}
	acknowledged = stage{record.Acknowledged, record.EffectPending}
	unknown      = stage{record.Unknown, record.EffectUnknown}
	completed    = stage{record.Completed, record.EffectConfirmed}
	failed       = stage{record.Failed, record.EffectFailed}
	partial      = stage{record.Failed, record.EffectPartial}
	compensated  = stage{record.Compensated, record.EffectCompensated}
)

// operationMoves lists what each stage may become. Staying put, as late evidence does, is always allowed.
var operationMoves = map[stage][]stage{
	prepared:     {dispatched, failed},
	dispatched:   {acknowledged, completed, failed, partial, unknown},
	acknowledged: {completed, failed, partial, unknown},
	unknown:      {completed, compensated, failed, partial},
	completed:    {compensated},
	partial:      {compensated},
}

// Follow checks that an entry may come next in an action's history. Commits and `writ verify` both rest on it.
func Follow(before *record.Action, e *record.Entry) error {
	if e.Step != before.Step+1 {
		return violation(record.InvalidTransition, "step %d cannot follow step %d", e.Step, before.Step)
	}
	after := before.After(e, nil)
	for _, check := range []func(before, after *record.Action, e *record.Entry) error{followTicket, followOperation, followReceipt, followAuthority} {
		if err := check(before, after, e); err != nil {
			return err
		}
	}
	return nil
}

func followTicket(before, _ *record.Action, e *record.Entry) error {
	status := before.TicketStatus
	if e.Ticket != nil {
		if old := before.Ticket; old != nil && (status == record.Executed || e.Ticket.ID != old.ID || e.Ticket.Revision != old.Revision+1) {
			return violation(record.InvalidTransition, "ticket revision %d cannot follow revision %d, which is %s", e.Ticket.Revision, old.Revision, status)
		}
		status = ""
	}
	if e.TicketStatus != "" && !slices.Contains(ticketMoves[status], e.TicketStatus) {
		return violation(record.InvalidTransition, "a ticket cannot go from %s to %s", status, e.TicketStatus)
	}
	return nil
}

func followOperation(before, after *record.Action, _ *record.Entry) error {
	from, to := stage{before.State(), before.Receipt().Status}, stage{after.State(), after.Receipt().Status}
	if from != to && !slices.Contains(operationMoves[from], to) {
		return violation(record.InvalidTransition, "an operation cannot go from %v to %v", from, to)
	}
	if from == prepared && to == dispatched && after.Status != record.StatusRunning {
		return violation(record.InvalidTransition, "an operation is DISPATCHED with no record of its dispatch")
	}
	return nil
}

func followReceipt(before, after *record.Action, e *record.Entry) error {
	r, last := e.Receipt, before.Receipt()
	switch {
	case r == nil:
		return nil
	case r.Seq != last.Seq+1 || r.PrevDigest != last.Digest:
		return violation(record.InvalidTransition, "receipt %d does not follow receipt %d", r.Seq, last.Seq)
	case after.Ticket == nil || after.Operation == nil || r.TicketHash != after.Ticket.Hash || r.OperationID != after.Operation.ID:
		return violation(record.InvalidTransition, "receipt %d belongs to another ticket or operation", r.Seq)
	case r.Status == record.EffectPartial && len(r.Irreversible) == 0:
		return violation(record.InvalidTransition, "a partial receipt must say what remains")
	}
	return nil
}

func followAuthority(before, after *record.Action, e *record.Entry) error {
	switch e.Event {
	case record.EventApproved, record.EventSeconded:
		if before.Status != record.StatusPending {
			return violation(record.InvalidTransition, "an action that is %s cannot be approved", before.Status)
		}
	case record.EventDispatched:
		if before.Step > 0 && !before.Waiting() {
			return violation(record.InvalidTransition, "an action that is %s cannot be dispatched", before.Status)
		}
		return authorised(after, e)
	case record.EventRead, record.EventReadFailed:
		if after.Operation != nil {
			return violation(record.InvalidTransition, "an effect cannot end as a read")
		}
		return checkGate(after.Gate)
	}
	return nil
}
