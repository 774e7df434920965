package record

import (
	"maps"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Status is how an action stands, in the words that users see.
type Status string

// The statuses.
const (
	StatusPending  Status = "pending"
	StatusApproved Status = "approved"
	StatusDenied   Status = "denied"
	StatusExpired  Status = "expired"
	StatusRunning  Status = "running"
	StatusDone     Status = "done"
	StatusFailed   Status = "failed"
	StatusUnknown  Status = "unknown"
	StatusUndone   Status = "undone"
)

var (
	statusAfterEvent = map[Event]Status{
		EventHeld: StatusPending, EventApproved: StatusApproved, EventRejected: StatusDenied, EventRefused: StatusDenied,
		EventExpired: StatusExpired, EventDispatched: StatusRunning, EventRead: StatusDone, EventReadFailed: StatusFailed,
		EventUndone: StatusUndone, EventReinstated: StatusDone,
	}
	statusInState = map[State]Status{Completed: StatusDone, Failed: StatusFailed, Unknown: StatusUnknown}
)

// Action is the state of one action: its entries, folded. It is never stored.
type Action struct {
	ID     string
	Step   int
	Status Status
	Call   Call
	// Changed is when Status last changed.
	Opened, Changed time.Time

	Ticket       *Ticket
	TicketStatus TicketStatus
	PlanHash     Digest
	Gate         *Gate
	Turn         *Turn
	// Gated is when authority was last checked.
	Gated      time.Time
	Resolution *Resolution
	Code       Code
	// Approvals are all that the ticket has been given, and Approval the one that made them enough.
	Approvals []*Approval
	Approval  *Approval
	Lease     *Lease
	Operation *Operation
	Receipts  []*Receipt
	Incident  *Incident
	Payloads  Payloads

	// DecidedBy is the person who denied or undid the action.
	DecidedBy string
	// Undos are the attempts to undo it that have ended, oldest first.
	Undos       []string
	Undelivered bool
}

// After returns the action as it stands after one more entry. The receiver is not changed.
func (a Action) After(e *Entry, payloads Payloads) *Action {
	if a.Step == 0 {
		a.ID, a.Opened = e.Action, e.Time
	}
	a.Step = e.Step
	if e.Call != nil {
		a.Call = *e.Call
	}
	if e.Ticket != nil {
		a.Ticket, a.PlanHash, a.Approvals, a.Approval = e.Ticket, e.PlanHash, nil, nil
	}
	if e.Gate != nil {
		a.Gate, a.Turn, a.Gated, a.Resolution = e.Gate, e.Turn, e.Time, nil
	}
	keep(&a.TicketStatus, e.TicketStatus)
	keep(&a.Resolution, e.Resolution)
	keep(&a.Code, e.Code)
	if e.Approval != nil {
		a.Approvals = append(slices.Clip(a.Approvals), e.Approval)
		if e.Event != EventSeconded {
			a.Approval = e.Approval
		}
	}
	keep(&a.Lease, e.Lease)
	keep(&a.Undelivered, e.Undelivered)
	if e.Receipt != nil {
		a.Receipts = append(slices.Clip(a.Receipts), e.Receipt)
	}
	if e.Undo != "" {
		a.Undos = append(slices.Clip(a.Undos), e.Undo)
	}
	if len(payloads) > 0 {
		merged := make(Payloads, len(a.Payloads)+len(payloads))
		maps.Copy(merged, a.Payloads)
		maps.Copy(merged, payloads)
		a.Payloads = merged
	}
	a.move(e)
	return &a
}

func (a *Action) move(e *Entry) {
	status := statusAfterEvent[e.Event]
	if e.Event == EventEvidence && e.Operation != nil {
		status = statusInState[e.Operation.State]
	}
	if status != "" && status != a.Status {
		a.Status, a.Changed, a.DecidedBy, a.Incident = status, e.Time, e.By, nil
	}
	keep(&a.Operation, e.Operation)
	keep(&a.Incident, e.Incident)
	switch e.Event {
	case EventDelivered:
		a.Undelivered = false
	case EventClosed:
		a.Incident = nil
	}
}

func keep[T comparable](field *T, value T) {
	var zero T
	if value != zero {
		*field = value
	}
}

// Session returns the session that opened the action.
func (a *Action) Session() Session { return Session{Principal: a.Call.Principal, Name: a.Call.Session} }

// Waiting reports whether the action was held and has been neither run nor refused.
func (a *Action) Waiting() bool { return a.Status == StatusPending || a.Status == StatusApproved }

// Open reports whether the action still needs a person, a caller or its node.
func (a *Action) Open() bool { return a.Waiting() || a.Status == StatusRunning || a.Incident != nil }

// Approvers lists the people who have approved the ticket.
func (a *Action) Approvers() (people []string) {
	for _, approval := range a.Approvals {
		people = append(people, Root(approval.Approver))
	}
	return people
}

// Overturned reports whether, after the effect was closed as failed, a late answer or a person said that it happened.
func (a *Action) Overturned() bool {
	closing := slices.IndexFunc(a.Receipts, func(r *Receipt) bool { return r.Status == EffectFailed })
	if closing < 0 {
		return false
	}
	last := a.Receipt()
	if seen := last.Observation; a.Incident == nil && seen != nil && seen.By == ByPerson {
		return seen.Happened
	}
	return a.Receipts[closing].Claim == nil && last.Claim != nil && last.Claim.Happened
}

// InDoubt reports whether the effect may stand, in whole or in part, and no one has yet settled that.
func (a *Action) InDoubt() bool {
	return a.Status == StatusUnknown || a.Incident != nil && (a.Receipt().Status == EffectPartial || a.Overturned())
}

// Receipt returns the latest receipt, or the zero receipt if there is none.
func (a *Action) Receipt() Receipt {
	if len(a.Receipts) == 0 {
		return Receipt{}
	}
	return *a.Receipts[len(a.Receipts)-1]
}

// State returns the operation's state. An operation that is not yet written counts as PREPARED.
func (a *Action) State() State {
	if a.Operation == nil {
		return Prepared
	}
	return a.Operation.State
}

// Plan returns the plan that PlanHash names, or nil if there is no ticket.
func (a *Action) Plan() *Plan {
	if a.Ticket == nil {
		return nil
	}
	return a.Ticket.Plan()
}

// WholeTicket returns the ticket with its latest status and accounting, or nil if there is none.
func (a *Action) WholeTicket() *Ticket {
	if a.Ticket == nil {
		return nil
	}
	ticket := *a.Ticket
	ticket.Status, ticket.Accounting = a.TicketStatus, a.accounting()
	return &ticket
}

func (a *Action) accounting() *Accounting {
	r := a.Receipt()
	accounting := &Accounting{ReceiptID: Nullable(r.ID), ReceiptDigest: r.Digest, PrevDigest: r.PrevDigest}
	if r.Seq > 0 {
		accounting.ReceiptSeq = &r.Seq
	}
	if op := a.Operation; op != nil {
		accounting.OperationID, accounting.DedupeKey, accounting.State = Nullable(op.ID), Nullable(op.DedupeKey), Nullable(op.State)
	}
	return accounting
}

// Payload returns the latest payload of that name, or nil if there is none or it was not kept.
func (a *Action) Payload(name string) jsontext.Value { return a.Payloads[name].Bytes }

// Texts returns a payload that is a list of strings.
func (a *Action) Texts(name string) []string {
	var texts []string
	_ = json.Unmarshal(a.Payload(name), &texts) // an erased payload reads as none
	return texts
}
