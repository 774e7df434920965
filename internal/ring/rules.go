package ring

import (
	"slices"
	"strings"
	"time"

	"github.com/bmatcuk/doublestar/v4"

	"writ/internal/record"
	"writ/internal/ring/expr"
	"writ/internal/ring/schema"
)

// Conditions is the language of rules and budgets.
var Conditions = expr.NewLanguage("args", "tool", "principal", "commands", "answers")

// Verdicts of a rule.
const (
	Allow = "allow"
	Ask   = "ask"
	Deny  = "deny"
)

// Rule is one line of policy.
type Rule struct {
	// ID depends on the rule's content alone, so that moving it voids no approval.
	ID       string
	Where    string
	Tool     string
	When     *expr.Expr
	Then     string
	HighRisk bool
	Reason   string
	// Approvers are those who may approve, if not any reviewer, and People how many must.
	Approvers []string
	People    int
}

// Thresholds are the operating points of the drift and pace rings.
type Thresholds struct {
	// ToolMix is the divergence, from 0 to 1, at which effects start to ask.
	ToolMix float64
	// LoopRepeats identical calls in a session's trail make a loop, which is slowed to one call each LoopGap.
	LoopRepeats int
	LoopGap     time.Duration
}

// Policy is all that the config and the pin say about one tool.
type Policy struct {
	Tool    string
	Profile string
	// Schema is nil if the tool has none that can be used.
	Schema  *schema.Schema
	Rules   []*Rule
	Budgets []*Budget
	// Grants are no part of Version: giving one voids no approval.
	Grants []*Grant
	// Misfits are rules and budgets that do not agree with Schema. While there is one, the tool is refused.
	Misfits []string
	Thresholds

	thresholds map[record.RingID]record.Digest
}

// Seal computes the policy's digests. definition is that of the pinned tool.
func (p *Policy) Seal(definition record.Digest) {
	var ids []string
	for _, rule := range p.Rules {
		ids = append(ids, rule.ID)
	}
	for _, budget := range p.Budgets {
		ids = append(ids, budget.ID+"@"+budget.Allowance())
	}
	sum := func(parts ...any) record.Digest { return record.Sum(record.Canonical(parts)) }
	p.thresholds = map[record.RingID]record.Digest{
		record.Integrity: definition,
		record.Policy:    sum(record.Set(ids...)),
		record.Drift:     sum(GlobalBaseline, globalMix, minimumCalls, p.ToolMix),
		record.Oversight: sum(ReadingTime.Milliseconds(), LongestRun, Rest.Milliseconds(), MostDecisions),
		record.Pace:      sum(p.LoopRepeats, p.LoopGap.Milliseconds()),
	}
}

// Version is authz_policy_version: the digest of this tool's rules and budgets alone.
func (p *Policy) Version() record.Digest { return p.thresholds[record.Policy] }

// Matches reports whether a glob covers a tool's name. A slash in a name is an ordinary character.
func Matches(glob, name string) bool {
	const notASeparator = "\x00"
	return doublestar.MatchUnvalidated(strings.ReplaceAll(glob, "/", notASeparator), strings.ReplaceAll(name, "/", notASeparator))
}

// ValidGlob reports whether Matches can use the glob.
func ValidGlob(glob string) bool { return glob != "" && doublestar.ValidatePattern(glob) }

// WithinCeilings reports whether every ceiling admits the tool.
func WithinCeilings(ceilings [][]string, tool string) bool {
	for _, globs := range ceilings {
		if !slices.ContainsFunc(globs, func(glob string) bool { return Matches(glob, tool) }) {
			return false
		}
	}
	return true
}
