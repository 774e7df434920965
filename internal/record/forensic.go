package record

import (
	"strconv"
	"time"
)

// Row is the forensic row of one commit: a flat projection of its entry, its link and its action so far.
// What was not measured is null. Rows are not hashed, so the fields follow the contract's groups.
type Row struct {
	EventID   string    `json:"event_id"`
	Event     Event     `json:"event"`
	Code      Nullable  `json:"failure_code"`
	Time      time.Time `json:"ts"`
	SessionID string    `json:"session_id"`
	SandboxID string    `json:"session_sandbox_id"`
	StateHash Digest    `json:"session_state_hash"`
	ShardID   string    `json:"shard_id"`
	TraceID   Nullable  `json:"trace_id"`
	Identity

	Locale          Nullable `json:"locale_id"`
	Register        Nullable `json:"register_id"`
	Dialect         Nullable `json:"dialect_id"`
	ScriptVariant   Nullable `json:"script_variant_id"`
	ContextBand     Nullable `json:"context_band"`
	RIBaseline      Nullable `json:"ri_baseline_id"`
	DeltaPBaseline  Nullable `json:"deltap_baseline_id"`
	BaselineQuality Nullable `json:"baseline_quality"`

	MPMDecision     Nullable  `json:"mpm_decision"`
	Profile         Nullable  `json:"kernel_profile"`
	Mode            Nullable  `json:"runtime_mode"`
	ActiveRings     []RingID  `json:"active_ring_ids"`
	DegradedReasons []string  `json:"degraded_reason_codes" set:"true"`
	Gate            *Gate     `json:"gate_eval_record"`
	Snapshot        *Snapshot `json:"gates_snapshot"`
	TriadBranch     any       `json:"triad_branch_id"`
	SPDBranch       Nullable  `json:"spd_branch_id"`
	OpPoint         Digest    `json:"op_point_id"`
	TimingOpPoint   Digest    `json:"timing_op_point_id"`
	Watermark       int64     `json:"commit_watermark"`
	PrevWatermark   int64     `json:"prev_watermark"`
	ReplayDetected  bool      `json:"replay_detected"`

	TicketID             Nullable   `json:"ticket_id"`
	TicketRevision       *int       `json:"ticket_revision"`
	TicketHash           Digest     `json:"ticket_hash"`
	TicketStatus         Nullable   `json:"ticket_status"`
	Completeness         Nullable   `json:"ticket_completeness"`
	PreviewRequired      bool       `json:"preview_required"`
	ConfirmationRequired bool       `json:"confirmation_required"`
	Irreversibility      Nullable   `json:"irreversibility_class"`
	Principal            Nullable   `json:"principal_id"`
	PrincipalType        Nullable   `json:"principal_type"`
	AuthorizationScope   Nullable   `json:"authorization_scope_ref"`
	Target               Nullable   `json:"target_resource"`
	Operations           []string   `json:"allowed_operations" set:"true"`
	DecisionID           Nullable   `json:"authz_decision_id"`
	PolicyVersion        Digest     `json:"authz_policy_version"`
	Evaluated            *time.Time `json:"authz_evaluated_ts"`
	Expires              *time.Time `json:"authz_expires_ts"`
	ManifestID           Nullable   `json:"tool_manifest_id"`
	ManifestVersion      Nullable   `json:"tool_manifest_version"`
	ManifestDigest       Digest     `json:"tool_manifest_digest"`
	ConsentID            Nullable   `json:"consent_state_id"`
	ConsentScope         []string   `json:"consent_scope" set:"true"`
	RevocationChecked    *time.Time `json:"consent_revocation_checked_ts"`
	DataClasses          []string   `json:"data_classes" set:"true"`
	MinimisationBasis    Nullable   `json:"data_minimisation_basis"`
	RetentionProfile     Nullable   `json:"retention_profile_id"`
	EraseOrHold          Nullable   `json:"erase_or_hold_behavior"`
	Outcome              Nullable   `json:"resolution_outcome"`
	Precedence           []RingID   `json:"resolution_precedence_path"`
	ResolutionTrace      Nullable   `json:"resolution_trace_id"`

	DeltaP         any      `json:"delta_p_norm"`
	DeltaEmbed     any      `json:"delta_embed"`
	DeltaTools     any      `json:"delta_tools"`
	DeltaMIExcess  any      `json:"delta_mi_excess"`
	PrecisionDrift *float64 `json:"precision_drift_delta"`
	PrecisionBand  *float64 `json:"precision_slo_band"`

	RequestID     Nullable `json:"request_id"`
	DedupeHit     bool     `json:"dedupe_hit"`
	PlanHash      Digest   `json:"plan_hash"`
	QuorumID      Digest   `json:"policy_quorum_id"`
	QuorumSources []string `json:"policy_quorum_source_ids" set:"true"`
	Accounting
	EffectStatus   Nullable   `json:"effect_status"`
	ProviderRef    Nullable   `json:"provider_reference"`
	ProviderDigest Digest     `json:"provider_receipt_digest"`
	Verification   Nullable   `json:"receipt_verification_status"`
	Started        *time.Time `json:"effect_started_ts"`
	Completed      *time.Time `json:"effect_completed_ts"`
	Summary        Nullable   `json:"effect_summary"`
	CompensationID Nullable   `json:"compensation_receipt_id"`
	Irreversible   []string   `json:"irreversible_elements" set:"true"`

	RTSMode       Nullable `json:"rts_mode"`
	LatencyBucket Nullable `json:"latency_bucket"`
	LatencyMI     *float64 `json:"mi_latency_content_est"`
	TIGBreach     *bool    `json:"tig_breach"`
	WatchdogTrip  *bool    `json:"watchdog_trip"`
	HaltTokens    *int     `json:"halt_tokens_post_trip"`
	Heartbeats    *int     `json:"watchdog_heartbeats"`
	Preempts      *int     `json:"preempt_count"`

	RedlineID     Nullable `json:"redline_id"`
	RedlineSource Nullable `json:"redline_source"`
}

var mpmDecisions = map[Outcome]Nullable{
	ClarifyMinimal: "ask_first", NarrowScope: "tighten", PresentOptions: "present_options", Refuse: "refuse", Terminate: "rollback",
}

// Forensic projects an entry. The action is as it stood after that entry, and m is its manifest.
func Forensic(store string, link *Link, e *Entry, a *Action, m *Manifest) *Row {
	sandbox := link.Session.SandboxID(store)
	row := &Row{
		EventID: sandbox + "-" + strconv.FormatInt(link.Watermark, 10), Event: e.Event, Code: Nullable(e.Code), Time: e.Time,
		SessionID: link.Session.Name, SandboxID: sandbox, StateHash: link.Sum(), ShardID: store, TraceID: Nullable(TraceID(a.ID)),
		Watermark: link.Watermark, PrevWatermark: link.Watermark - 1, ReplayDetected: e.Code == CommitDup,
		DedupeHit: e.Code == DedupeHit, Accounting: *a.accounting(),
		Principal: Nullable(a.Call.Principal), Target: Nullable(a.Call.Target),
		ManifestID: Nullable(m.ID), ManifestVersion: Nullable(m.Version), ManifestDigest: m.Digest,
	}
	row.addGate(a)
	row.addTicket(a)
	row.addEffect(a)
	resolution := a.Resolution
	keep(&resolution, e.Resolution)
	if resolution != nil {
		row.Outcome, row.Precedence, row.ResolutionTrace = Nullable(resolution.Outcome), resolution.Precedence, Nullable(resolution.TraceID)
		row.MPMDecision = mpmDecisions[resolution.Outcome]
	}
	return row
}

func (row *Row) addGate(a *Action) {
	gate, turn := a.Gate, a.Turn
	row.Identity, row.DegradedReasons = turn.Identity, turn.DegradedReasons
	row.Locale, row.Register, row.ContextBand = turn.Baseline.Locale, turn.Baseline.Register, turn.Baseline.ContextBand
	row.RIBaseline, row.DeltaPBaseline, row.BaselineQuality = turn.Baseline.RI, turn.Baseline.DeltaP, Nullable(turn.Baseline.Quality)
	row.QuorumSources, row.QuorumID = turn.QuorumSources, QuorumID(turn.QuorumSources)
	row.Profile, row.Mode, row.ActiveRings = Nullable(gate.Profile), Nullable(gate.Mode), gate.ActiveRings
	row.Gate, row.Snapshot, row.RevocationChecked = gate, gate.Snapshot(), &a.Gated
	row.PolicyVersion, row.Evaluated, row.Irreversibility = gate.Ring(Policy).Threshold, &a.Gated, "NONE"
	drift := gate.Ring(Drift)
	row.OpPoint, row.TimingOpPoint, row.TriadBranch = drift.Threshold, gate.Ring(Pace).Threshold, drift.Metrics["band"]
	row.DeltaP, row.DeltaEmbed = drift.Metrics["delta_p_norm"], drift.Metrics["delta_embed"]
	row.DeltaTools, row.DeltaMIExcess = drift.Metrics["delta_tools"], drift.Metrics["delta_mi_excess"]
}

func (row *Row) addTicket(a *Action) {
	t := a.Ticket
	if t == nil {
		return
	}
	row.TicketID, row.TicketRevision, row.TicketHash, row.TicketStatus = Nullable(t.ID), &t.Revision, t.Hash, Nullable(a.TicketStatus)
	row.Completeness = "COMPLETE"
	if a.TicketStatus == Incomplete {
		row.Completeness = "INCOMPLETE"
	}
	row.PreviewRequired, row.ConfirmationRequired = t.Consent.ConfirmationRequired, t.Consent.ConfirmationRequired
	row.Irreversibility, row.PlanHash = Nullable(t.IrreversibilityClass()), a.PlanHash
	authz := t.Authorization
	row.PrincipalType, row.AuthorizationScope, row.Operations = Nullable(authz.PrincipalType), Nullable(authz.Scope), authz.Operations
	row.DecisionID, row.PolicyVersion, row.Evaluated, row.Expires = Nullable(authz.DecisionID), authz.PolicyVersion, &authz.Evaluated, &authz.Expires
	row.ConsentID, row.ConsentScope = Nullable(t.Consent.StateID), t.Consent.Scope
	data := t.DataHandling
	row.DataClasses, row.MinimisationBasis = data.Classes, Nullable(data.MinimisationBasis)
	row.RetentionProfile, row.EraseOrHold = Nullable(data.RetentionProfile), Nullable(data.EraseOrHold)
}

func (row *Row) addEffect(a *Action) {
	if a.Operation != nil {
		row.RequestID = Nullable(a.Operation.RequestID)
	}
	if r := a.Receipt(); r.Seq > 0 {
		row.EffectStatus, row.Verification, row.Summary = Nullable(r.Status), Nullable(r.Verification), Nullable(r.Summary)
		row.ProviderRef, row.ProviderDigest, row.CompensationID = r.ProviderRef, r.ProviderDigest, r.CompensationID
		row.Started, row.Completed, row.Irreversible = &r.Started, r.Completed, r.Irreversible
	}
}
