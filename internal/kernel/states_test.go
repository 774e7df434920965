package kernel_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"writ/internal/kernel"
	"writ/internal/record"
)

func codeOf(err error) record.Code {
	var violation *kernel.Violation
	if errors.As(err, &violation) {
		return violation.Code
	}
	if err != nil {
		return record.Code(err.Error())
	}
	return ""
}

func expectMove(t *testing.T, before *record.Action, e *record.Entry, lawful bool, from, to any) {
	t.Helper()
	if err := kernel.Follow(before, e); lawful && err != nil || !lawful && codeOf(err) != record.InvalidTransition {
		t.Errorf("%v to %v: got %v; lawful is %v", from, to, err, lawful)
	}
}

func TestEveryMoveOfAnOperation(t *testing.T) {
	lawful := map[string]string{
		"PREPARED/":               "DISPATCHED/PENDING FAILED/FAILED",
		"DISPATCHED/PENDING":      "ACKNOWLEDGED/PENDING COMPLETED/CONFIRMED FAILED/FAILED FAILED/PARTIAL UNKNOWN/UNKNOWN",
		"ACKNOWLEDGED/PENDING":    "COMPLETED/CONFIRMED FAILED/FAILED FAILED/PARTIAL UNKNOWN/UNKNOWN",
		"UNKNOWN/UNKNOWN":         "COMPLETED/CONFIRMED COMPENSATED/COMPENSATED FAILED/FAILED FAILED/PARTIAL",
		"COMPLETED/CONFIRMED":     "COMPENSATED/COMPENSATED",
		"FAILED/FAILED":           "",
		"FAILED/PARTIAL":          "COMPENSATED/COMPENSATED",
		"COMPENSATED/COMPENSATED": "",
	}
	for from, moves := range lawful {
		for state := range strings.FieldsSeq("PREPARED DISPATCHED ACKNOWLEDGED COMPLETED COMPENSATED FAILED UNKNOWN OTHER") {
			for effect := range strings.FieldsSeq("PENDING CONFIRMED PARTIAL COMPENSATED FAILED UNKNOWN") {
				before, e := approvedDispatch(t)
				to := state + "/" + effect
				if from != "PREPARED/" {
					before = before.After(e, nil)
					was, receipt, _ := strings.Cut(from, "/")
					before.Operation.State, before.Receipts[0].Status = record.State(was), record.EffectStatus(receipt)
				}
				if from != "PREPARED/" || state != "DISPATCHED" {
					e = evidence(before, record.State(state), "")
				}
				e.Receipt.Status = record.EffectStatus(effect)
				expectMove(t, before, e, from == to || slices.Contains(strings.Fields(moves), to), from, to)
			}
		}
	}
}

func TestEveryMoveOfATicket(t *testing.T) {
	lawful := map[record.TicketStatus][]record.TicketStatus{
		record.Incomplete:     {record.ReadyForGating},
		record.ReadyForGating: {record.ReadyForGating, record.Incomplete, record.Blocked, record.Executed},
		record.Blocked:        {record.Incomplete},
		record.Executed:       nil,
	}
	for from, moves := range lawful {
		before := &record.Action{Step: 1, TicketStatus: from, Ticket: &record.Ticket{ID: "T", Revision: 2}}
		for to := range lawful {
			expectMove(t, before, &record.Entry{Step: 2, TicketStatus: to}, slices.Contains(moves, to), from, to)
		}
		for _, next := range []record.Ticket{{ID: "T", Revision: 2}, {ID: "T", Revision: 3}, {ID: "T", Revision: 4}, {ID: "U", Revision: 3}} {
			e := &record.Entry{Step: 2, Ticket: &next, TicketStatus: record.ReadyForGating}
			expectMove(t, before, e, from != record.Executed && next.ID == "T" && next.Revision == 3, from, next.Revision)
		}
	}
}

// evidence is the entry that moves an action's operation, with the receipt that comes next.
func evidence(a *record.Action, state record.State, effect record.EffectStatus) *record.Entry {
	last := a.Receipt()
	r := &record.Receipt{Seq: last.Seq + 1, PrevDigest: last.Digest, Status: effect, TicketHash: a.Ticket.Hash, OperationID: "OP", Irreversible: []string{"some"}}
	r.Digest = r.Sum()
	return &record.Entry{Step: a.Step + 1, Time: now, Event: record.EventEvidence, Receipt: r, Operation: &record.Operation{ID: "OP", DedupeKey: "key", State: state}}
}

func TestWhatCannotFollowADispatch(t *testing.T) {
	for name, spoil := range map[string]func(*record.Entry){
		"nothing":                     func(*record.Entry) {},
		"a skipped step":              func(e *record.Entry) { e.Step++ },
		"a repeated step":             func(e *record.Entry) { e.Step-- },
		"a skipped receipt":           func(e *record.Entry) { e.Receipt.Seq++ },
		"a repeated receipt":          func(e *record.Entry) { e.Receipt.Seq-- },
		"another chain":               func(e *record.Entry) { e.Receipt.PrevDigest = "sha256:other" },
		"another ticket":              func(e *record.Entry) { e.Receipt.TicketHash = "sha256:other" },
		"another operation":           func(e *record.Entry) { e.Receipt.OperationID = "other" },
		"a move with no receipt":      func(e *record.Entry) { e.Receipt = nil },
		"partial, with nothing named": func(e *record.Entry) { e.Receipt.Irreversible = nil },
		"an approval":                 func(e *record.Entry) { e.Event = record.EventApproved },
		"a second dispatch":           func(e *record.Entry) { e.Event = record.EventDispatched },
		"the end of a read":           func(e *record.Entry) { e.Event = record.EventRead },
	} {
		before, dispatch := approvedDispatch(t)
		running := before.After(dispatch, nil)
		e := evidence(running, record.Failed, record.EffectPartial)
		spoil(e)
		expectMove(t, running, e, name == "nothing", "a dispatch", name)
	}
}
