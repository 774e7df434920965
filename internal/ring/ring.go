// Package ring holds the five gates. Each is a pure function of recorded facts, so any decision can be replayed.
package ring

import (
	"fmt"
	"time"

	"writ/internal/record"
	"writ/internal/ring/expr"
)

// Facts are the circumstances of one call, other than its arguments and the policy.
type Facts struct {
	Approval *record.Approval `json:"approval,omitzero"`
	// Caution is why the adapter cannot promise to undo a call that it normally could.
	Caution string `json:"caution,omitzero"`
	// Ceilings are the tool globs of the principal's token and of each above it. All must admit the tool.
	Ceilings [][]string `json:"ceilings,omitempty"`
	// Contained says that the call is confined and can be undone.
	Contained bool     `json:"contained,omitzero"`
	Degraded  []string `json:"degraded,omitempty"`
	// Directed marks a reviewer's undo, or a read-back that the config orders. It is its own approval, and runs
	// during a halt.
	Directed    bool   `json:"directed,omitzero"`
	Effect      bool   `json:"effect,omitzero"`
	Fingerprint uint16 `json:"fingerprint"`
	// Grants are the ids of those in force for the session.
	Grants []string `json:"grants,omitempty"`
	Halt   string   `json:"halt,omitzero"`
	// Incomplete is what could not be resolved while declaring the call.
	Incomplete string `json:"incomplete,omitzero"`
	// Lapsed says that the principal's token has expired or been revoked.
	Lapsed   bool      `json:"lapsed,omitzero"`
	LastCall time.Time `json:"last_call,omitzero"`
	Now      time.Time `json:"now"`
	// Opaque says that rules cannot see all that the call would do, so no allow applies to it.
	Opaque     bool     `json:"opaque,omitzero"`
	Requesters []string `json:"requesters"`
	// Spent is how much of each budget is gone, by budget id.
	Spent    map[string]int64 `json:"spent,omitempty"`
	Standing record.Standing  `json:"standing"`
	Trail    record.Trail     `json:"trail,omitempty"`
}

// Input is all that a ring may look at.
type Input struct {
	Facts  *Facts
	Policy *Policy
	// Vars holds `args` and the other variables of rules.
	Vars expr.Vars
}

// Triggers that other packages tell apart. Each is a trigger_reason in the records.
const (
	TriggerIncomplete = "incomplete"
	TriggerHalted     = "halted"
	TriggerOverBudget = "over_budget"
	TriggerDenied     = "rule_denies"
	TriggerCeiling    = "beyond_ceiling"
)

// Finding is one ring's verdict.
type Finding struct {
	Ring           record.RingID
	State          record.RingState
	Recommendation record.Recommendation
	Trigger        string
	// Reason explains a trigger to a person or an agent, and says how to go on.
	Reason     string
	Confidence string
	Threshold  record.Digest
	Metrics    map[string]any

	// Sources are the rules, or the default, that decided.
	Sources  []string
	HighRisk bool
	Quorum   record.Quorum
	Charges  []Charge
	// NotAfter is when the grant that decided expires.
	NotAfter time.Time
	Delay    time.Duration
}

func pass() Finding { return Finding{State: record.Pass, Recommendation: record.Proceed} }

func ask(trigger, reason string) Finding {
	return Finding{State: record.Tighten, Recommendation: record.AskFirst, Trigger: trigger, Reason: reason}
}

func refuse(trigger, format string, args ...any) Finding {
	return Finding{State: record.Fail, Recommendation: record.Decline, Trigger: trigger, Reason: fmt.Sprintf(format, args...)}
}

var rings = map[record.RingID]func(Input) Finding{
	record.Integrity: integrity, record.Policy: policy, record.Drift: drift, record.Oversight: oversight, record.Pace: pace,
}

// Evaluate runs one ring. A ring that breaks down fails.
func Evaluate(id record.RingID, in Input) (finding Finding) {
	defer func() {
		if cause := recover(); cause != nil {
			finding = refuse("unavailable", "the %s ring could not be evaluated: %v", id, cause)
		}
		finding.Ring, finding.Threshold = id, in.Policy.thresholds[id]
		if finding.Confidence == "" {
			finding.Confidence = "HIGH"
		}
	}()
	return rings[id](in)
}
