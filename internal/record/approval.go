package record

import (
	"slices"
	"strings"
	"time"
)

// SingleUse is the only term of reuse that an approval has.
const SingleUse = "SINGLE_USE"

// Approval is a person's permit for one ticket revision and pre-state. It can be revoked until it is used.
type Approval struct {
	Approver string `json:"approver"`
	Role     Role   `json:"approver_role" enum:"reviewer,admin"`
	// Checked says that the action was high-risk and the approval passed the checks on reviewers.
	Checked bool          `json:"checked"`
	Decided time.Time     `json:"decided_ts"`
	Expires time.Time     `json:"expires_ts"`
	Reason  Digest        `json:"reason"`
	Retyped bool          `json:"retyped"`
	Reuse   string        `json:"reuse" enum:"SINGLE_USE"`
	Scope   ApprovalScope `json:"scope"`
}

// ApprovalScope is all that an approval covers.
type ApprovalScope struct {
	PlanHash   Digest `json:"plan_hash"`
	Target     string `json:"target_resource"`
	TicketHash Digest `json:"ticket_hash"`
	TicketID   string `json:"ticket_id"`
	Tool       string `json:"tool_id"`
}

// Quorum says whose approval an action needs. The zero Quorum is any one reviewer.
type Quorum struct {
	// Groups each need one of their members to approve. If there are any, no one else can.
	Groups [][]string `json:"approver_groups"`
	People int        `json:"people"`
}

// Root returns the principal that a name was delegated from, which is the name itself if it was not.
func Root(principal string) string {
	root, _, _ := strings.Cut(principal, "/")
	return root
}

// Admits reports whether a reviewer is one of those who may approve.
func (q Quorum) Admits(reviewer string) bool {
	return len(q.Groups) == 0 || slices.Contains(slices.Concat(q.Groups...), Root(reviewer))
}

// MetBy reports whether these reviewers' approvals are enough. Tokens delegated by one person count as that person.
func (q Quorum) MetBy(reviewers ...string) bool {
	people := map[string]bool{}
	for _, reviewer := range reviewers {
		if q.Admits(reviewer) {
			people[Root(reviewer)] = true
		}
	}
	for _, group := range q.Groups {
		if !slices.ContainsFunc(group, func(name string) bool { return people[name] }) {
			return false
		}
	}
	return len(people) >= max(q.People, 1)
}

// Grant is standing consent to calls that would otherwise ask.
type Grant struct {
	ID string `json:"id"`
	// Tool is a glob over SERVER.TOOL, and When a condition as in a rule.
	Tool  string   `json:"tool"`
	When  Nullable `json:"when"`
	Scope Scope    `json:"scope"`
	// Count is how many calls it covers, or zero for any number.
	Count   int       `json:"count"`
	Created time.Time `json:"created"`
	Expires time.Time `json:"expires"`
	By      string    `json:"by"`
	// Token is the granter's. The grant is no wider than it, and dies with it.
	Token Nullable `json:"token"`
}
