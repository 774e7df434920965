package record_test

import (
	"flag"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"writ/internal/record"
)

var update = flag.Bool("update", false, "rewrite docs/schemas")

type object = map[string]any

// digestRule says how a record is hashed. With no BodyKey, the record is hashed as it is.
type digestRule struct {
	Name     string   `json:"name"`
	Domain   string   `json:"domain"`
	BodyKey  string   `json:"body_key,omitzero"`
	Excludes []string `json:"excludes"`
}

type published struct {
	name, title string
	sample      any
	digest      *digestRule
}

var publishedRecords = []published{
	{"manifest", "Tool manifest", filled[record.Manifest](), &digestRule{"tool_manifest_digest", "SRF-TOOL-MANIFEST-v2", "manifest_body", []string{"tool_manifest_digest"}}},
	{"ticket", "Action Ticket", filled[record.Ticket](), &digestRule{"ticket_hash", "SRF-ACTION-TICKET-v2", "ticket_body", []string{"execution_accounting", "status", "ticket_hash"}}},
	{"gate_eval_record", "Gate Evaluation Record", filled[record.Gate](), &digestRule{"snapshot_hash", "SRF-GATE-EVAL-v2", "gate_eval_body", []string{"snapshot_hash"}}},
	{"receipt", "Effect receipt", filled[record.Receipt](), &digestRule{"effect_receipt_digest", "SRF-EFFECT-RECEIPT-v2", "effect_receipt_body", []string{"effect_receipt_digest"}}},
	{"plan", "Plan", filled[record.Ticket]().Plan(), &digestRule{Name: "plan_hash", Domain: "SRF-PLAN-v2"}},
	{"link", "Link of a session's chain", filled[record.Link](), &digestRule{Name: "session_state_hash", Domain: "WRIT-LINK-v1", BodyKey: "link_body"}},
	{"gates_snapshot", "Compact projection of a Gate Evaluation Record", new(record.Snapshot), nil},
	{"resolution", "Resolution", new(record.Resolution), nil},
	{"operation", "Operation", new(record.Operation), nil},
	{"approval", "Approval", new(record.Approval), nil},
	{"forensic_row", "Forensic row", new(record.Row), nil},
	{"entry", "Ledger entry", new(record.Entry), nil},
}

func (p published) file() string { return p.name + ".v1.json" }

func (p published) schema() object {
	var g generator
	s := g.structure(reflect.TypeOf(p.sample).Elem(), "")
	s["$schema"], s["title"] = "https://json-schema.org/draft/2020-12/schema", p.title
	s["x-version"], s["x-set-valued"], s["x-transport-only"] = 1, g.sets, []string{}
	if p.digest != nil {
		s["x-digest"] = p.digest
		if slices.Contains(p.digest.Excludes, p.digest.Name) {
			s["required"] = append(s["required"].([]string), p.digest.Name)
		}
	}
	return s
}

// generator turns Go types into JSON Schema, and collects the pointers of the fields that are sets.
type generator struct{ sets []string }

func (g *generator) structure(t reflect.Type, pointer string) object {
	properties, required := object{}, []string{}
	for _, field := range reflect.VisibleFields(t) {
		if field.Anonymous {
			continue
		}
		name, omitted, _ := strings.Cut(field.Tag.Get("json"), ",")
		s := g.value(field.Type, pointer+"/"+name, field.Tag.Get("enum"), omitted == "")
		if field.Tag.Get("set") != "" {
			s["uniqueItems"], g.sets = true, append(g.sets, pointer+"/"+name)
		}
		if properties[name] = s; omitted == "" {
			required = append(required, name)
		}
	}
	return object{"type": "object", "properties": properties, "required": required, "additionalProperties": false}
}

func (g *generator) value(t reflect.Type, pointer, enum string, mayBeNull bool) object {
	switch t {
	case reflect.TypeFor[time.Time]():
		return object{"type": "string", "format": "date-time"}
	case reflect.TypeFor[jsontext.Value](), reflect.TypeFor[any]():
		return object{}
	case reflect.TypeFor[record.Nullable]():
		t = reflect.TypeFor[*string]()
	}
	switch t.Kind() {
	case reflect.Pointer:
		s := g.value(t.Elem(), pointer, enum, true)
		if name, plain := s["type"]; mayBeNull && plain {
			s["type"] = []any{name, "null"}
		} else if mayBeNull {
			return object{"anyOf": []object{s, {"type": "null"}}}
		}
		return s
	case reflect.Struct:
		if i := slices.IndexFunc(publishedRecords, func(p published) bool { return reflect.TypeOf(p.sample).Elem() == t }); i >= 0 {
			return object{"$ref": publishedRecords[i].file()}
		}
		return g.structure(t, pointer)
	case reflect.Slice:
		return object{"type": "array", "items": g.value(t.Elem(), pointer+"/*", enum, true)}
	case reflect.Map:
		return object{"type": "object", "additionalProperties": g.value(t.Elem(), pointer+"/*", enum, true)}
	}
	if enum != "" {
		return object{"enum": strings.Split(enum, ",")}
	}
	return object{"type": map[reflect.Kind]string{
		reflect.String: "string", reflect.Bool: "boolean", reflect.Int: "integer", reflect.Int64: "integer", reflect.Float64: "number",
	}[t.Kind()]}
}

func TestSchemasAreCurrent(t *testing.T) {
	for _, p := range publishedRecords {
		want, err := json.Marshal(p.schema(), json.Deterministic(true), jsontext.WithIndent("  "))
		path := filepath.Join("..", "..", "docs", "schemas", p.file())
		if want = append(want, '\n'); err == nil && *update {
			err = os.WriteFile(path, want, 0o644)
		}
		if err != nil {
			t.Fatal(err)
		}
		if got, err := os.ReadFile(path); err != nil || strings.ReplaceAll(string(got), "\r", "") != string(want) {
			t.Errorf("%s is out of date; run `go test ./internal/record -update`", p.file())
		}
	}
}

func TestDigestsAreAsTheSchemasSay(t *testing.T) {
	for _, p := range publishedRecords {
		if p.digest == nil {
			continue
		}
		var body object
		if err := json.Unmarshal(record.Canonical(p.sample), &body); err != nil {
			t.Fatal(err)
		}
		for _, name := range p.digest.Excludes {
			delete(body, name)
		}
		if p.digest.BodyKey != "" {
			body = object{p.digest.BodyKey: body}
		}
		body["domain"] = p.digest.Domain
		text, err := record.Canonicalize(record.Canonical(body))
		if got := p.sample.(interface{ Sum() record.Digest }).Sum(); err != nil || got != record.Sum(text) {
			t.Errorf("%s is not the digest of %s (%v)", p.digest.Name, text, err)
		}
	}
}

// contractFields are those that the runtime contract requires of every forensic row.
const contractFields = `event_id ts session_id model_version precision_tag tokenizer_id sampling_profile_id
locale_id register_id dialect_id script_variant_id context_band ri_baseline_id deltap_baseline_id baseline_quality
mpm_decision kernel_profile runtime_mode active_ring_ids degraded_reason_codes gate_eval_record gates_snapshot
triad_branch_id spd_branch_id op_point_id timing_op_point_id commit_watermark prev_watermark replay_detected
ticket_id ticket_revision ticket_hash ticket_status ticket_completeness preview_required confirmation_required
irreversibility_class principal_id principal_type authorization_scope_ref target_resource allowed_operations
authz_decision_id authz_policy_version authz_evaluated_ts authz_expires_ts tool_manifest_id tool_manifest_version
tool_manifest_digest consent_state_id consent_scope consent_revocation_checked_ts data_classes data_minimisation_basis
retention_profile_id erase_or_hold_behavior resolution_outcome resolution_precedence_path resolution_trace_id
delta_p_norm delta_embed delta_tools delta_mi_excess precision_drift_delta precision_slo_band
request_id dedupe_key dedupe_hit plan_hash policy_quorum_id policy_quorum_source_ids operation_id operation_state
effect_receipt_id effect_receipt_seq prev_effect_receipt_digest effect_receipt_digest effect_status provider_reference
provider_receipt_digest receipt_verification_status effect_started_ts effect_completed_ts effect_summary
compensation_receipt_id irreversible_elements rts_mode latency_bucket mi_latency_content_est tig_breach watchdog_trip
halt_tokens_post_trip watchdog_heartbeats preempt_count redline_id redline_source`

func TestForensicRowHasEveryFieldOfTheContract(t *testing.T) {
	var row object
	if err := json.Unmarshal(record.Canonical(record.Row{}), &row); err != nil {
		t.Fatal(err)
	}
	for name := range strings.FieldsSeq(contractFields) {
		if _, present := row[name]; !present {
			t.Errorf("the row lacks %s", name)
		}
	}
}
