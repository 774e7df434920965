package engine

import (
	"cmp"
	"slices"
	"strconv"

	"writ/internal/record"
)

// What a receipt may say that it does not claim.
const (
	notWise           = "that the action was wise or correct"
	notObserved       = "that the effect was independently observed"
	notAllSeen        = "that the tool did nothing else"
	notStopped        = "that the sender has stopped"
	notErased         = "that what others saw or copied was taken back"
	notYetPerformed   = "that anything has happened yet"
	notKnownEitherWay = "that the effect happened, or that it did not"
)

// maySend reports whether the action's request could still reach its tool.
func maySend(a *record.Action) bool { return slices.Contains(a.Receipt().NonClaims, notStopped) }

// receipt moves the action's operation to a state, and appends the receipt that goes with it.
// An action with no operation, which is a read, gets neither.
func (d *draft) receipt(state record.State, r record.Receipt) {
	operation, ticket, last := cmp.Or(d.Operation, d.before.Operation), cmp.Or(d.Ticket, d.before.Ticket), d.before.Receipt()
	if operation == nil {
		return
	}
	d.Operation = &record.Operation{ID: operation.ID, DedupeKey: operation.DedupeKey, RequestID: operation.RequestID, State: state}
	r.Seq, r.PrevDigest, r.Started = last.Seq+1, last.Digest, cmp.Or(last.Started, d.Time)
	r.ID, r.OperationID, r.TraceID = "R-"+d.Action+"-"+strconv.Itoa(r.Seq), operation.ID, record.TraceID(d.Action)
	r.TicketID, r.TicketHash, r.ManifestDigest, r.PreState = ticket.ID, ticket.Hash, ticket.Tooling.ManifestDigest, ticket.Parameters.Inputs.PreState
	r.NonClaims = append(slices.Clip(r.NonClaims), notWise)
	switch r.Status {
	case record.EffectPending:
		if r.Claim == nil {
			r.NonClaims = append(r.NonClaims, notYetPerformed)
		}
	case record.EffectUnknown:
		r.NonClaims = append(r.NonClaims, notKnownEitherWay)
	default:
		r.Completed = cmp.Or(last.Completed, &d.Time)
		if r.Observation == nil {
			r.NonClaims = append(r.NonClaims, notObserved)
		}
		if r.Observation == nil || r.Observation.By != record.ByWrit {
			r.NonClaims = append(r.NonClaims, notAllSeen)
		}
	}
	r.NonClaims, r.Irreversible, r.Digest = record.Set(r.NonClaims...), record.Set(r.Irreversible...), ""
	r.Digest = r.Sum()
	d.Receipt = &r
}

// closeUnsent ends an operation that never crossed commit 1. As nothing is sent before that commit, this receipt
// at the head of the chain is the evidence that nothing was.
func (d *draft) closeUnsent(how string) {
	d.receipt(record.Failed, record.Receipt{
		Status: record.EffectFailed, Summary: how + " before dispatch; nothing was sent",
		Verification: record.Verified, Observation: &record.Testimony{By: record.ByWrit},
	})
}
