package record

import "time"

// State is where an operation stands.
type State string

// The operation states.
const (
	Prepared     State = "PREPARED"
	Dispatched   State = "DISPATCHED"
	Acknowledged State = "ACKNOWLEDGED"
	Completed    State = "COMPLETED"
	Compensated  State = "COMPENSATED"
	Failed       State = "FAILED"
	Unknown      State = "UNKNOWN"
)

// Operation is the durable account of one attempt at an effect. The ticket and receipts beside it hold the rest.
type Operation struct {
	DedupeKey string `json:"dedupe_key"`
	ID        string `json:"operation_id"`
	State     State  `json:"operation_state" enum:"PREPARED,DISPATCHED,ACKNOWLEDGED,COMPLETED,COMPENSATED,FAILED,UNKNOWN"`
	RequestID string `json:"request_id"`
}

// Lease says who dispatched an action, on which authority, and until when.
type Lease struct {
	Deadline time.Time `json:"deadline_ts"`
	Epoch    int64     `json:"epoch"`
	// Node is empty for an action that its caller performs.
	Node Nullable `json:"node"`
}

// EffectStatus is what a receipt knows of the effect.
type EffectStatus string

// The effect statuses.
const (
	EffectPending     EffectStatus = "PENDING"
	EffectConfirmed   EffectStatus = "CONFIRMED"
	EffectPartial     EffectStatus = "PARTIAL"
	EffectCompensated EffectStatus = "COMPENSATED"
	EffectFailed      EffectStatus = "FAILED"
	EffectUnknown     EffectStatus = "UNKNOWN"
)

// Values of receipt_verification_status.
const (
	Verified     = "VERIFIED"
	Unverified   = "UNVERIFIED"
	NotAvailable = "NOT_AVAILABLE"
)

// Witnesses, whose word a receipt records.
const (
	ByTool     = "tool"
	ByCaller   = "caller"
	ByObserver = "observer"
	ByPerson   = "person"
	ByWrit     = "writ"
)

// Testimony is one witness's word on whether an effect happened.
type Testimony struct {
	By       string `json:"by" enum:"tool,caller,observer,person,writ"`
	Evidence Digest `json:"evidence"`
	Happened bool   `json:"happened"`
}

// Receipt is one link in the chain of what is known about an effect. Claim is the word of whoever performed it,
// and Observation what was seen independently.
type Receipt struct {
	Envelope       Digest       `json:"capability_envelope"`
	Claim          *Testimony   `json:"claim"`
	CompensationID Nullable     `json:"compensation_receipt_id"`
	Disagreement   bool         `json:"disagreement"`
	Completed      *time.Time   `json:"effect_completed_ts"`
	Digest         Digest       `json:"effect_receipt_digest,omitzero"`
	ID             string       `json:"effect_receipt_id"`
	Seq            int          `json:"effect_receipt_seq"`
	Started        time.Time    `json:"effect_started_ts"`
	Status         EffectStatus `json:"effect_status" enum:"PENDING,CONFIRMED,PARTIAL,COMPENSATED,FAILED,UNKNOWN"`
	Summary        string       `json:"effect_summary"`
	Irreversible   []string     `json:"irreversible_elements" set:"true"`
	NonClaims      []string     `json:"non_claims" set:"true"`
	Observation    *Testimony   `json:"observation"`
	OperationID    string       `json:"operation_id"`
	PostState      Digest       `json:"post_state_ref"`
	PreState       Digest       `json:"pre_state_ref"`
	PrevDigest     Digest       `json:"prev_effect_receipt_digest"`
	ProviderDigest Digest       `json:"provider_receipt_digest"`
	ProviderRef    Nullable     `json:"provider_reference"`
	Verification   string       `json:"receipt_verification_status" enum:"VERIFIED,UNVERIFIED,NOT_AVAILABLE"`
	RollbackHandle Nullable     `json:"rollback_handle"`
	TicketHash     Digest       `json:"ticket_hash"`
	TicketID       string       `json:"ticket_id"`
	ManifestDigest Digest       `json:"tool_manifest_digest"`
	TraceID        string       `json:"trace_id"`
}

// Sum computes effect_receipt_digest.
func (r Receipt) Sum() Digest {
	r.Digest = ""
	return sumIn("SRF-EFFECT-RECEIPT-v2", "effect_receipt_body", &r)
}

// Change is one path that an action changed. Kind is created, modified or deleted.
type Change struct {
	Kind string `json:"kind"`
	Path string `json:"path"`
}

// Incident is something that stays open until its owner or later evidence closes it.
type Incident struct {
	Code  Code   `json:"code"`
	Owner string `json:"owner"`
}
