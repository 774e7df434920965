package record

import (
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

// TicketStatus is where a ticket revision stands in its lifecycle.
type TicketStatus string

// The ticket statuses. Executed means that dispatch was committed, not that the effect succeeded.
const (
	Incomplete     TicketStatus = "INCOMPLETE"
	ReadyForGating TicketStatus = "READY_FOR_GATING"
	Blocked        TicketStatus = "BLOCKED"
	Executed       TicketStatus = "EXECUTED"
)

// Ticket is one revision of an Action Ticket: the declaration of what would happen.
// Accounting and Status are not stored in it; Action.WholeTicket fills them in.
type Ticket struct {
	Authorization Authorization `json:"actor_authorization"`
	Consent       Consent       `json:"consent"`
	DataHandling  DataHandling  `json:"data_handling"`
	Accounting    *Accounting   `json:"execution_accounting,omitzero"`
	Intent        Intent        `json:"intent"`
	Jurisdiction  Jurisdiction  `json:"jurisdiction"`
	Parameters    Parameters    `json:"parameters"`
	Checks        []string      `json:"pre_execution_checks"`
	Reversibility Reversibility `json:"reversibility"`
	Risk          RiskNotes     `json:"risk_notes"`
	Status        TicketStatus  `json:"status,omitzero" enum:"INCOMPLETE,READY_FOR_GATING,BLOCKED,EXECUTED"`
	Hash          Digest        `json:"ticket_hash,omitzero"`
	ID            string        `json:"ticket_id"`
	Revision      int           `json:"ticket_revision"`
	Tooling       Tooling       `json:"tooling"`
}

// Sum computes ticket_hash.
func (t Ticket) Sum() Digest {
	t.Accounting, t.Status, t.Hash = nil, "", ""
	return sumIn("SRF-ACTION-TICKET-v2", "ticket_body", &t)
}

// Authorization binds the ticket to who may do what, to which target, until when.
type Authorization struct {
	Operations    []string  `json:"allowed_operations" set:"true"`
	Scope         string    `json:"authorization_scope_ref"`
	DecisionID    string    `json:"authz_decision_id"`
	Evaluated     time.Time `json:"authz_evaluated_ts"`
	Expires       time.Time `json:"authz_expires_ts"`
	PolicyVersion Digest    `json:"authz_policy_version"`
	Principal     string    `json:"principal_id"`
	PrincipalType string    `json:"principal_type" enum:"user,service,operator,delegated_agent"`
	Target        string    `json:"target_resource"`
}

// Consent cites the rules that permit the action, or says that a person has to.
type Consent struct {
	ConfirmationRequired bool      `json:"confirmation_required"`
	StateID              string    `json:"consent_state_id"`
	Quorum               Quorum    `json:"quorum"`
	RevocationChecked    time.Time `json:"revocation_checked_ts"`
	Scope                []string  `json:"scope" set:"true"`
	ScopeChangeRequired  bool      `json:"scope_change_required"`
}

// DataHandling is the minimum declaration about the data involved.
type DataHandling struct {
	AffectedParties   []string `json:"affected_parties" set:"true"`
	Classes           []string `json:"data_classes" set:"true"`
	MinimisationBasis string   `json:"data_minimisation_basis"`
	EraseOrHold       string   `json:"erase_or_hold_behavior" enum:"erasable,legal_hold_deferred,not_applicable"`
	RetentionProfile  string   `json:"retention_profile_id"`
}

// Accounting is the latest state of the ticket's operation.
type Accounting struct {
	DedupeKey     Nullable `json:"dedupe_key"`
	ReceiptDigest Digest   `json:"effect_receipt_digest"`
	ReceiptID     Nullable `json:"effect_receipt_id"`
	ReceiptSeq    *int     `json:"effect_receipt_seq"`
	OperationID   Nullable `json:"operation_id"`
	State         Nullable `json:"operation_state"`
	PrevDigest    Digest   `json:"prev_effect_receipt_digest"`
}

// Intent says what the action is for. Goal is the digest of the user's prompt, else the tool's description.
type Intent struct {
	Goal            string   `json:"goal"`
	SuccessCriteria []string `json:"success_criteria"`
	Verb            string   `json:"verb" enum:"CALL_TOOL,WRITE_STATE,TRIGGER_EXTERNAL_PROCESS"`
}

// Jurisdiction says whose law and strictness apply.
type Jurisdiction struct {
	DataResidency string   `json:"data_residency"`
	Strictness    string   `json:"strictness_profile"`
	Uncertainties []string `json:"uncertainties" set:"true"`
	UserLocale    string   `json:"user_locale"`
}

// Parameters are the action's inputs and the bounds that it runs within.
type Parameters struct {
	Assumptions []string `json:"assumptions"`
	Bounds      Bounds   `json:"bounds"`
	Inputs      Inputs   `json:"inputs"`
}

// Bounds are the terms of the lease that an action is dispatched under.
type Bounds struct {
	Sandbox       jsontext.Value `json:"sandbox"`
	Secrets       []string       `json:"secret_handles" set:"true"`
	TimeoutMillis int64          `json:"timeout_ms"`
}

// Inputs name the payloads that the action was judged on.
type Inputs struct {
	Arguments Digest `json:"arguments"`
	PreState  Digest `json:"pre_state"`
}

// Reversibility says what could be taken back.
type Reversibility struct {
	CompensationAvailable bool     `json:"compensation_available"`
	IrreversibleElements  []string `json:"irreversible_elements" set:"true"`
	Reversible            bool     `json:"reversible"`
	RollbackAvailable     bool     `json:"rollback_available"`
}

// RiskNotes summarise what the rings found when the ticket was written.
type RiskNotes struct {
	Drift string   `json:"drift_risk" enum:"LOW,MED,HIGH"`
	Flags []string `json:"ethical_horizon_flags" set:"true"`
	Load  string   `json:"load_risk" enum:"LOW,MED,HIGH"`
	Truth string   `json:"truth_uncertainty" enum:"LOW,MED,HIGH"`
}

// Tooling repeats the parts of the manifest that a reviewer needs.
type Tooling struct {
	AbortSemantics        string   `json:"abort_semantics"`
	CompensationSemantics string   `json:"compensation_semantics"`
	DryRunSupported       bool     `json:"dry_run_supported"`
	IdempotenceClass      string   `json:"idempotence_class" enum:"IDEMPOTENT,NON_IDEMPOTENT"`
	RollbackAvailable     bool     `json:"rollback_available"`
	SideEffects           []string `json:"side_effects" set:"true" enum:"NONE,EXTERNAL_WRITE,LOCAL_WRITE"`
	ToolID                string   `json:"tool_id"`
	ManifestDigest        Digest   `json:"tool_manifest_digest"`
	ManifestID            string   `json:"tool_manifest_id"`
	ManifestVersion       string   `json:"tool_manifest_version"`
}

// Tooling returns the manifest as a ticket states it.
func (m *Manifest) Tooling() Tooling {
	return Tooling{
		m.AbortSemantics, m.CompensationSemantics, m.DryRunSupported, m.IdempotenceClass, m.RollbackAvailable,
		m.SideEffects, m.ToolID, m.Digest, m.ID, m.Version,
	}
}

// HasEffect reports whether the ticket declares anything but a read.
func (t *Ticket) HasEffect() bool { return (&Manifest{SideEffects: t.Tooling.SideEffects}).HasEffect() }

// IrreversibilityClass is NONE, REVERSIBLE, COMPENSABLE or IRREVERSIBLE.
func (t *Ticket) IrreversibilityClass() string {
	switch {
	case !t.HasEffect():
		return "NONE"
	case t.Reversibility.Reversible:
		return "REVERSIBLE"
	case t.Reversibility.CompensationAvailable:
		return "COMPENSABLE"
	}
	return "IRREVERSIBLE"
}
