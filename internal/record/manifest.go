package record

import "slices"

// Side effects that a manifest declares. EffectNone never stands beside another.
const (
	EffectNone          = "NONE"
	EffectExternalWrite = "EXTERNAL_WRITE"
	EffectLocalWrite    = "LOCAL_WRITE"
)

// Idempotence classes.
const (
	Idempotent    = "IDEMPOTENT"
	NonIdempotent = "NON_IDEMPOTENT"
)

// Manifest is the immutable contract of one tool: its pinned definition, and what the config says of it.
type Manifest struct {
	AbortSemantics        string   `json:"abort_semantics"`
	CompensationSemantics string   `json:"compensation_semantics"`
	DedupeTTLMillis       int64    `json:"dedupe_ttl_ms"`
	DefinitionDigest      Digest   `json:"definition_digest"`
	DryRunSupported       bool     `json:"dry_run_supported"`
	IdempotenceClass      string   `json:"idempotence_class" enum:"IDEMPOTENT,NON_IDEMPOTENT"`
	Observer              Nullable `json:"observer"`
	Repeatable            bool     `json:"repeatable"`
	RequiresRequestID     bool     `json:"requires_request_id"`
	RollbackAvailable     bool     `json:"rollback_available"`
	SideEffects           []string `json:"side_effects" set:"true" enum:"NONE,EXTERNAL_WRITE,LOCAL_WRITE"`
	ToolID                string   `json:"tool_id"`
	Digest                Digest   `json:"tool_manifest_digest,omitzero"`
	ID                    string   `json:"tool_manifest_id"`
	Version               string   `json:"tool_manifest_version"`
}

// Sum computes tool_manifest_digest.
func (m Manifest) Sum() Digest {
	m.Digest = ""
	return sumIn("SRF-TOOL-MANIFEST-v2", "manifest_body", &m)
}

// HasEffect reports whether the tool is anything but a read.
func (m *Manifest) HasEffect() bool { return !slices.Equal(m.SideEffects, []string{EffectNone}) }

// SumDefinition digests a tool's definition in its exact form, so that key order and spacing do not make it another.
func SumDefinition(definition []byte) (Digest, error) {
	value, err := Decode(definition)
	return Sum(AppendExact(nil, value)), err
}
