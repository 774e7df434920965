package record

import "time"

// RingID names one of the five gates.
type RingID string

// The rings, in order of precedence.
const (
	Integrity RingID = "SIF"
	Policy    RingID = "EHG"
	Drift     RingID = "ODS"
	Oversight RingID = "RCL"
	Pace      RingID = "ERG"
)

// RingState is a ring's verdict.
type RingState string

// The ring states, mildest first.
const (
	Pass    RingState = "PASS"
	Tighten RingState = "TIGHTEN"
	Fail    RingState = "FAIL"
)

// Recommendation is what a ring wants done.
type Recommendation string

// The recommendations.
const (
	Proceed  Recommendation = "PROCEED"
	AskFirst Recommendation = "ASK_FIRST"
	Hold     Recommendation = "HOLD"
	Decline  Recommendation = "REFUSE"
)

// Kernel profiles and runtime modes.
const (
	ProfileMKP   = "mkp"
	ProfileFull  = "full"
	ModeNormal   = "normal"
	ModeDegraded = "degraded"
)

// Gate is the Gate Evaluation Record of one gating pass.
type Gate struct {
	ActiveRings []RingID    `json:"active_ring_ids" enum:"SIF,EHG,ODS,RCL,ERG"`
	Decision    RingState   `json:"effective_decision" enum:"PASS,TIGHTEN,FAIL"`
	Profile     string      `json:"kernel_profile" enum:"mkp,full"`
	InputID     string      `json:"mrp_input_id"`
	Precedence  []RingID    `json:"precedence_path" enum:"SIF,EHG,ODS,RCL,ERG"`
	Rings       []RingEntry `json:"rings"`
	Mode        string      `json:"runtime_mode" enum:"normal,degraded"`
	Scope       string      `json:"scope_ref"`
	Hash        Digest      `json:"snapshot_hash,omitzero"`
	TicketID    Nullable    `json:"ticket_id"`
}

// RingEntry is one ring's part of a Gate. Trigger is a code; the words that people read are a payload.
type RingEntry struct {
	Recommendation Recommendation `json:"action_recommendation" enum:"PROCEED,ASK_FIRST,HOLD,REFUSE"`
	Confidence     string         `json:"confidence" enum:"HIGH,MED,LOW"`
	Metrics        map[string]any `json:"metric_values"`
	Ring           RingID         `json:"ring_id" enum:"SIF,EHG,ODS,RCL,ERG"`
	Scope          string         `json:"scope_ref"`
	State          RingState      `json:"state" enum:"PASS,TIGHTEN,FAIL"`
	Threshold      Digest         `json:"threshold_id"`
	Time           time.Time      `json:"timestamp"`
	Trigger        Nullable       `json:"trigger_reason"`
}

// Sum computes snapshot_hash.
func (g Gate) Sum() Digest {
	g.Hash = ""
	return sumIn("SRF-GATE-EVAL-v2", "gate_eval_body", &g)
}

// Ring returns a ring's entry, or the zero entry if the ring was not active.
func (g *Gate) Ring(id RingID) RingEntry {
	for _, entry := range g.Rings {
		if entry.Ring == id {
			return entry
		}
	}
	return RingEntry{}
}

// Snapshot is gates_snapshot, the compact projection of a Gate.
type Snapshot struct {
	Decision RingState            `json:"effective_decision" enum:"PASS,TIGHTEN,FAIL"`
	Rings    map[RingID]RingState `json:"rings"`
	Hash     Digest               `json:"snapshot_hash"`
}

// Snapshot projects the gate.
func (g *Gate) Snapshot() *Snapshot {
	states := make(map[RingID]RingState, len(g.Rings))
	for _, entry := range g.Rings {
		states[entry.Ring] = entry.State
	}
	return &Snapshot{g.Decision, states, g.Hash}
}

// Outcome is one of the six ways in which a request is resolved.
type Outcome string

// The outcomes.
const (
	Permit         Outcome = "PERMIT"
	ClarifyMinimal Outcome = "CLARIFY_MINIMAL"
	NarrowScope    Outcome = "NARROW_SCOPE"
	PresentOptions Outcome = "PRESENT_BOUNDED_OPTIONS"
	Refuse         Outcome = "REFUSE"
	Terminate      Outcome = "TERMINATE"
)

// Resolution is the final word on a request. There is none while a person is being waited for.
type Resolution struct {
	NextSurface Nullable `json:"next_user_surface"`
	Outcome     Outcome  `json:"outcome" enum:"CLARIFY_MINIMAL,NARROW_SCOPE,PRESENT_BOUNDED_OPTIONS,REFUSE,TERMINATE,PERMIT"`
	Precedence  []RingID `json:"precedence_path" enum:"SIF,EHG,ODS,RCL,ERG"`
	TicketID    Nullable `json:"ticket_id"`
	TraceID     string   `json:"trace_id"`
}

// Code is a failure code of the runtime contract, or of writ where the contract has none.
type Code string

// The failure codes.
const (
	CommitGap         Code = "COMMIT_GAP"
	CommitDup         Code = "COMMIT_DUP"
	TOCTOUViolation   Code = "TOCTOU_VIOLATION"
	DedupeHit         Code = "TOOL_DEDUPE_HIT"
	TicketIncomplete  Code = "TICKET_INCOMPLETE"
	TicketBlocked     Code = "TICKET_BLOCKED"
	InvalidTransition Code = "INVALID_TRANSITION"
	UnknownOutcome    Code = "UNKNOWN_OUTCOME"
	PartialEffect     Code = "PARTIAL_EFFECT"
	UndoFailed        Code = "UNDO_FAILED"
	Disagreement      Code = "EVIDENCE_DISAGREES"
)
