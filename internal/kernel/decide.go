// Package kernel makes every decision: it resolves the rings, matches repeats, and validates each commit.
// It reads no clock, disk, network or randomness.
package kernel

import (
	"slices"
	"time"

	"writ/internal/record"
	"writ/internal/ring"
)

var allRings = []record.RingID{record.Integrity, record.Policy, record.Drift, record.Oversight, record.Pace}

// RequiredRings returns the rings of a profile, in order of precedence.
func RequiredRings(profile string) []record.RingID {
	if profile == record.ProfileMKP {
		return allRings[:3]
	}
	return allRings
}

// Decision is the result of one gating pass.
type Decision struct {
	// Outcome is empty while a person has to decide.
	Outcome record.Outcome
	Code    record.Code
	// Asks says that some ring wants a person's approval, whether or not it has been given.
	Asks bool
	// Precedence lists the rings that shaped the decision, strictest first, and Reasons says why.
	Precedence []record.RingID
	Reasons    []string
	Findings   []ring.Finding
	Input      ring.Input
}

// Decide runs the profile's rings and resolves them. The strictest result wins.
func Decide(in ring.Input) *Decision {
	d := &Decision{Input: in, Outcome: record.Permit}
	for _, id := range RequiredRings(in.Policy.Profile) {
		d.Findings = append(d.Findings, ring.Evaluate(id, in))
	}
	for _, state := range []record.RingState{record.Fail, record.Tighten} {
		for _, finding := range d.Findings {
			if finding.State != state {
				continue
			}
			d.Precedence = append(d.Precedence, finding.Ring)
			d.Asks = d.Asks || finding.Recommendation == record.AskFirst
			if d.Outcome == record.Permit && state == record.Fail {
				d.Outcome, d.Code = refusal(finding.Trigger)
				d.Reasons = []string{finding.Reason}
			} else if d.Outcome == record.Permit {
				d.Reasons = append(d.Reasons, finding.Reason)
			}
		}
	}
	if halt := d.Finding(record.Policy); halt.Trigger == ring.TriggerHalted {
		d.Outcome, d.Code, d.Reasons = record.Terminate, record.TicketBlocked, []string{halt.Reason}
	}
	if d.Outcome == record.Permit && d.Asks && in.Facts.Approval == nil {
		d.Outcome = ""
	}
	return d
}

func refusal(trigger string) (record.Outcome, record.Code) {
	switch trigger {
	case ring.TriggerIncomplete:
		return record.ClarifyMinimal, record.TicketIncomplete
	case ring.TriggerOverBudget:
		return record.NarrowScope, record.TicketBlocked
	}
	return record.Refuse, record.TicketBlocked
}

// Escalates reports whether the call has to wait for a person.
func (d *Decision) Escalates() bool { return d.Outcome == "" }

// Refuses reports whether the call may not run, whatever a person says.
func (d *Decision) Refuses() bool { return d.Code != "" }

// Finding returns a ring's finding, or the zero one if the profile leaves the ring out.
func (d *Decision) Finding(id record.RingID) ring.Finding {
	if i := slices.Index(allRings, id); i < len(d.Findings) {
		return d.Findings[i]
	}
	return ring.Finding{}
}

// Sources returns policy_quorum_source_ids.
func (d *Decision) Sources() []string { return record.Set(d.Finding(record.Policy).Sources...) }

// Delay returns how long the pace ring wants the call to wait.
func (d *Decision) Delay() time.Duration { return d.Finding(record.Pace).Delay }

// TicketStatus returns the status that the decision leaves a ticket in, short of dispatch.
func (d *Decision) TicketStatus() record.TicketStatus {
	switch d.Code {
	case record.TicketIncomplete:
		return record.Incomplete
	case record.TicketBlocked:
		return record.Blocked
	}
	return record.ReadyForGating
}

// Mark returns what the call adds to its session's trail.
func (d *Decision) Mark() record.Trail {
	class := record.ClassRead
	if trigger := d.Finding(record.Policy).Trigger; trigger == ring.TriggerDenied || trigger == ring.TriggerCeiling {
		class = record.ClassForbidden
	} else if d.Input.Facts.Effect {
		class = record.ClassEffect
	}
	return record.Mark(class, d.Input.Facts.Fingerprint)
}

// Gate writes the decision down as a Gate Evaluation Record.
func (d *Decision) Gate(inputID, scope string, ticketID record.Nullable) *record.Gate {
	facts, profile := d.Input.Facts, d.Input.Policy.Profile
	gate := &record.Gate{
		TicketID: ticketID, InputID: inputID, Scope: scope, Profile: profile, Mode: record.ModeNormal,
		ActiveRings: RequiredRings(profile), Precedence: d.Precedence, Decision: record.Pass,
		Rings: make([]record.RingEntry, len(d.Findings)),
	}
	if len(facts.Degraded) > 0 {
		gate.Mode = record.ModeDegraded
	}
	if len(d.Precedence) > 0 {
		gate.Decision = d.Finding(d.Precedence[0]).State
	}
	for i, f := range d.Findings {
		gate.Rings[i] = record.RingEntry{
			Ring: f.Ring, Scope: scope, State: f.State, Threshold: f.Threshold, Metrics: f.Metrics,
			Trigger: record.Nullable(f.Trigger), Time: facts.Now, Confidence: f.Confidence, Recommendation: f.Recommendation,
		}
	}
	gate.Hash = gate.Sum()
	return gate
}

// Risk summarises the findings for a ticket.
func (d *Decision) Risk() record.RiskNotes {
	level := func(id record.RingID) string {
		switch d.Finding(id).State {
		case record.Fail:
			return "HIGH"
		case record.Tighten:
			return "MED"
		}
		return "LOW"
	}
	notes := record.RiskNotes{Truth: level(record.Integrity), Drift: level(record.Drift), Load: level(record.Pace)}
	if d.Finding(record.Policy).HighRisk {
		notes.Flags = []string{HighRisk}
	}
	return notes
}

// HighRisk is the ticket flag that a rule with `risk: high` raises.
const HighRisk = "high_risk"

// IsFlagged reports whether the integrity or the drift ring found something against the action.
func IsFlagged(t *record.Ticket) bool { return t.Risk.Truth != "LOW" || t.Risk.Drift != "LOW" }

// IsHighRisk reports whether an approval of the action has to pass the checks on reviewers.
func IsHighRisk(t *record.Ticket) bool {
	return slices.Contains(t.Risk.Flags, HighRisk) || t.IrreversibilityClass() == "IRREVERSIBLE" && IsFlagged(t)
}

var nextSurfaces = map[record.Outcome]record.Nullable{
	record.ClarifyMinimal: "correction_request", record.NarrowScope: "refusal_card", record.PresentOptions: "repeat_options",
	record.Refuse: "refusal_card", record.Terminate: "halt_notice",
}

// Resolve returns the resolution object of an outcome, or nil while a person has to decide.
func Resolve(outcome record.Outcome, precedence []record.RingID, action string, ticket *record.Ticket) *record.Resolution {
	if outcome == "" {
		return nil
	}
	resolution := &record.Resolution{Outcome: outcome, Precedence: precedence, TraceID: record.TraceID(action), NextSurface: nextSurfaces[outcome]}
	if ticket != nil {
		resolution.TicketID = record.Nullable(ticket.ID)
	}
	return resolution
}
