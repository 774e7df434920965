package record

import "time"

// SingleUse is the only term of reuse that an approval has.
const SingleUse = "SINGLE_USE"

// Approval is a person's permit for one ticket revision and pre-state. It can be revoked until it is used.
type Approval struct {
	Approver string        `json:"approver"`
	Role     Role          `json:"approver_role" enum:"reviewer,admin"`
	Decided  time.Time     `json:"decided_ts"`
	Expires  time.Time     `json:"expires_ts"`
	Reason   Digest        `json:"reason"`
	Reuse    string        `json:"reuse" enum:"SINGLE_USE"`
	Scope    ApprovalScope `json:"scope"`
}

// ApprovalScope is all that an approval covers.
type ApprovalScope struct {
	PlanHash   Digest `json:"plan_hash"`
	Target     string `json:"target_resource"`
	TicketHash Digest `json:"ticket_hash"`
	TicketID   string `json:"ticket_id"`
	Tool       string `json:"tool_id"`
}
