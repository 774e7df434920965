package kernel

import "writ/internal/record"

// Evidence is all that is known of whether a dispatched effect happened.
type Evidence struct {
	// Claim is the word of the tool or of the caller that performed it.
	Claim *record.Testimony
	// Observation is the word of an observer, of a person, or of writ that nothing was sent.
	Observation *record.Testimony
	// Observed says that the tool has an observer, whether or not it has answered.
	Observed bool
	// MaySend says that the sender has neither given up nor been proven dead.
	MaySend bool
	// Proof is whether the provider's signature on its claim of success held, or nil if none is expected.
	Proof *bool
	// Partial says that the effect is known to have happened in part.
	Partial bool
}

// Verdict is what the evidence amounts to.
type Verdict struct {
	State        record.State
	Effect       record.EffectStatus
	Verification string
	Disagreement bool
}

// Weigh judges the evidence. What was seen outweighs what was said, but absence proves nothing while the
// request may yet be sent.
func Weigh(e Evidence) Verdict {
	seen := e.Observation
	if seen != nil && !seen.Happened && seen.By == record.ByObserver && e.MaySend {
		seen = nil
	}
	v := Verdict{Verification: record.NotAvailable}
	decisive := e.Claim
	switch {
	case seen != nil:
		decisive, v.Verification = seen, record.Verified
		v.Disagreement = e.Claim != nil && e.Claim.Happened != seen.Happened
	case e.Proof != nil && *e.Proof:
		v.Verification = record.Verified
	case e.Proof != nil: // a claim that should be signed and is not proves nothing
		decisive, v.Verification = nil, record.Unverified
	case e.Observed:
		v.Verification = record.Unverified
	}
	outcome := failed
	switch {
	case e.Partial:
		outcome = partial
	case decisive == nil:
		outcome = unknown
	case decisive.Happened:
		outcome = completed
	}
	v.State, v.Effect = outcome.state, outcome.effect
	return v
}
