package record

import (
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

// Event says what an entry records.
type Event string

// The events.
const (
	EventHeld       Event = "ACTION_HELD"
	EventShown      Event = "ACTION_PREVIEW_SHOWN"
	EventTurnedAway Event = "APPROVAL_TURNED_AWAY"
	EventSeconded   Event = "APPROVAL_ADDED"
	EventReviewed   Event = "REVIEW_GIVEN"
	EventApproved   Event = "ACTION_PREVIEW_CONFIRMED"
	EventRejected   Event = "ACTION_PREVIEW_REJECTED"
	EventRefused    Event = "ACTION_REFUSED"
	EventExpired    Event = "ACTION_EXPIRED"
	EventDispatched Event = "ACTION_DISPATCHED"
	EventContinued  Event = "ACTION_CONTINUED"
	EventRead       Event = "READ_DONE"
	EventReadFailed Event = "READ_FAILED"
	EventEvidence   Event = "EFFECT_EVIDENCE"
	EventDelivered  Event = "RESULT_DELIVERED"
	EventUndone     Event = "ACTION_UNDONE"
	EventReinstated Event = "ACTION_REINSTATED"
	EventDedupeHit  Event = "TOOL_DEDUPE_HIT"
	EventIncident   Event = "INCIDENT_OPENED"
	EventClosed     Event = "INCIDENT_CLOSED"
	EventAuthority  Event = "AUTHORITY_CHANGED"
)

// Entry is what one commit adds to a session: the records that came into being, and nothing that an earlier
// entry already holds.
type Entry struct {
	Action   string    `json:"action,omitzero"`
	Approval *Approval `json:"approval,omitzero"`
	// By is the person who brought the event about.
	By        string            `json:"by,omitzero"`
	Call      *Call             `json:"call,omitzero"`
	Code      Code              `json:"code,omitzero"`
	Event     Event             `json:"event"`
	Gate      *Gate             `json:"gate_eval_record,omitzero"`
	Incident  *Incident         `json:"incident,omitzero"`
	Lease     *Lease            `json:"lease,omitzero"`
	Operation *Operation        `json:"operation,omitzero"`
	Payloads  map[string]Digest `json:"payloads,omitempty"`
	// PlanHash names Ticket.Plan().
	PlanHash   Digest      `json:"plan_hash,omitzero"`
	Receipt    *Receipt    `json:"receipt,omitzero"`
	Resolution *Resolution `json:"resolution,omitzero"`
	Settings   []Setting   `json:"settings,omitempty"`
	// Shown is the hash of the ticket whose card was shown.
	Shown Digest `json:"shown_ticket_hash,omitzero"`
	// Step counts the entries that changed the action. It is zero on one that only notes something about it.
	Step         int          `json:"step,omitzero"`
	Ticket       *Ticket      `json:"ticket,omitzero"`
	TicketStatus TicketStatus `json:"ticket_status,omitzero"`
	Time         time.Time    `json:"ts"`
	Turn         *Turn        `json:"turn,omitzero"`
	// Undelivered says that the caller had left before this result was known.
	Undelivered bool `json:"undelivered,omitzero"`
	// Undo is the action that undid this one, or that undid that undo.
	Undo string `json:"undo,omitzero"`
}

// Call says who called what. It opens an action, and is stated again whenever the action is gated.
type Call struct {
	Manifest Digest `json:"manifest"`
	// Match is a keyed hash of principal, target, tool and arguments.
	Match string `json:"match,omitzero"`
	// Narrowed says that a reviewer changed the arguments, and Match with them.
	Narrowed  bool   `json:"narrowed,omitzero"`
	Principal string `json:"principal"`
	// Repeats is the action that this one repeats on purpose.
	Repeats string `json:"repeats,omitzero"`
	// Requesters are the principal and all that it acts for; none of them may approve.
	Requesters []string `json:"requesters,omitempty"`
	Server     string   `json:"server"`
	Session    string   `json:"session"`
	Target     string   `json:"target"`
	Tool       string   `json:"tool"`
	// Undoes is the action that this one compensates.
	Undoes string `json:"undoes,omitzero"`
}

// Name returns the name that rules match: SERVER.TOOL, or the tool alone if writ itself provides it.
func (c *Call) Name() string { return ToolName(c.Server, c.Tool) }

// ToolName joins a server's name and a tool's.
func ToolName(server, tool string) string {
	if server == "" {
		return tool
	}
	return server + "." + tool
}

// Turn holds the circumstances of a gating pass that no other record has a place for.
type Turn struct {
	Baseline        Baseline `json:"baseline"`
	Config          Digest   `json:"config_version"`
	DegradedReasons []string `json:"degraded_reason_codes,omitempty" set:"true"`
	Identity        Identity `json:"identity"`
	QuorumSources   []string `json:"policy_quorum_source_ids" set:"true"`
}

// Baseline names the drift baselines in force, and the stratum that they were chosen for.
type Baseline struct {
	ContextBand Nullable `json:"context_band"`
	DeltaP      Nullable `json:"deltap_baseline_id"`
	Locale      Nullable `json:"locale_id"`
	Quality     string   `json:"quality"`
	Register    Nullable `json:"register_id"`
	RI          Nullable `json:"ri_baseline_id"`
}

// Undeclared stands for a fact that nobody has told writ.
const Undeclared = "undeclared"

// Identity says which model, served how, made a turn.
type Identity struct {
	Model     string `json:"model_version" yaml:"model_version"`
	Precision string `json:"precision_tag" yaml:"precision_tag"`
	Sampling  string `json:"sampling_profile_id" yaml:"sampling_profile_id"`
	Tokenizer string `json:"tokenizer_id" yaml:"tokenizer_id"`
}

// Setting is one change to standing authority. A null Value removes it.
type Setting struct {
	Kind  string         `json:"kind"`
	Name  string         `json:"name"`
	Value jsontext.Value `json:"value"`
}

// Session identifies one conversation of one principal, and the chain of its entries.
type Session struct {
	Name      string `json:"name"`
	Principal string `json:"principal"`
}

// AuthoritySession is the chain of changes to authority. Its watermark is the authority epoch.
var AuthoritySession = Session{Name: "authority"}

// SandboxID names the scope that a session's state is confined to.
func (s Session) SandboxID(store string) string {
	return "SBX-" + Brief(Sum([]byte(store), Canonical(s)))
}

// Link ties an entry into its session's chain. Its digest is the session's state hash after that commit.
type Link struct {
	Watermark int64   `json:"commit_watermark"`
	Entry     Digest  `json:"entry_digest"`
	Prev      Digest  `json:"prev_state_hash"`
	Session   Session `json:"session"`
}

// Sum computes the state hash.
func (l *Link) Sum() Digest { return sumIn("WRIT-LINK-v1", "link_body", l) }

// TraceID is the id that all records of an action share.
func TraceID(action string) string { return "TRACE-" + action }
