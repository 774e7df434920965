package record

// The names under which an entry lists its payloads.
const (
	PayloadAnswers     = "answers"
	PayloadArguments   = "arguments"
	PayloadChanges     = "changes"
	PayloadEnvelope    = "envelope"
	PayloadFacts       = "facts"
	PayloadFault       = "fault"
	PayloadGoal        = "goal"
	PayloadLateResult  = "late_result"
	PayloadObservation = "observation"
	PayloadPreState    = "pre_state"
	PayloadReasons     = "reasons"
	PayloadReference   = "reference"
	PayloadRemains     = "remains"
	PayloadResult      = "result"
	PayloadReview      = "review"
)

// Payload is JSON that came from a user, an agent or a tool. Records name it by a salted digest, so it can be
// erased, and cannot be guessed, while they still verify.
type Payload struct {
	Salt [32]byte
	// Bytes is nil when only the digest was kept.
	Bytes []byte
}

// Digest returns the name that records use for the payload.
func (p Payload) Digest() Digest { return Sum(p.Salt[:], p.Bytes) }

// Payloads are the payloads of an entry or an action, by name.
type Payloads map[string]Payload
