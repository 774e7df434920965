package engine

import (
	"encoding/hex"
	"fmt"
	"log/slog"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"writ/internal/adapter"
	"writ/internal/config"
	"writ/internal/record"
	"writ/internal/ring"
	"writ/internal/ring/schema"
)

// maxGoal bounds the part of a prompt or a description that a ticket takes as its goal.
const maxGoal = 160

// definition is the part of an MCP tool object that writ acts on.
type definition struct {
	Description string         `json:"description"`
	InputSchema jsontext.Value `json:"inputSchema"`
	// Annotations count only where they are exactly true or false.
	Annotations map[string]any `json:"annotations"`
}

func parseDefinition(text jsontext.Value) definition {
	var d definition
	_ = json.Unmarshal(text, &d) // what is malformed is absent, and absence is the cautious reading
	return d
}

// tool is one tool under one view: its pin, its manifest and its policy.
type tool struct {
	adapter.Tool
	server, target string
	standing       record.Standing
	settings       *config.Tool
	policy         *ring.Policy
	manifest       *record.Manifest
	manifestText   jsontext.Value
	goal           string
	// writes says that the tool or the config marks it as an effect. One that is merely unmarked may serve as an observer.
	writes bool
}

type toolKey struct {
	server, target, name string
	digest               record.Digest
}

// targetID is a target's name in records.
func (e *Engine) targetID(via adapter.Adapter) string {
	target := via.Target()
	hash := e.hash("target", []byte(target.Identity))
	id := target.Label + "#" + hex.EncodeToString(hash[:8])
	if target.Preset != "" {
		e.presets.LoadOrStore(id, target.Preset)
	}
	return id
}

func (e *Engine) tool(v *view, server, target string, listed adapter.Tool) *tool {
	key := toolKey{server, target, listed.Name, listed.Digest}
	if cached, ok := v.tools.Load(key); ok {
		return cached.(*tool)
	}
	pin := v.pins[target].Tools[listed.Name]
	t := &tool{Tool: listed, server: server, target: target, standing: pin.Standing(listed.Digest)}
	if listed.Builtin && !pin.Quarantined {
		t.standing = record.Pinned
	}
	def := parseDefinition(listed.Definition)
	if pin.Unvouched {
		def.Annotations = nil
	}
	name := record.ToolName(server, listed.Name)
	known, _ := e.presets.Load(target)
	preset, _ := known.(string)
	t.settings = v.config.ToolOver(preset, v.config.Server(server), listed.Name)
	summary, _, _ := strings.Cut(strings.TrimSpace(def.Description), "\n")
	t.goal = fmt.Sprintf("%s: %.*s", name, maxGoal, summary)
	t.writes = !hint(t.settings.ReadOnly, def.Annotations["readOnlyHint"] == true ||
		def.Annotations["readOnlyHint"] != false && def.Annotations["destructiveHint"] != true && !v.config.Server(server).TreatsAsEffect(listed.Name))
	t.manifest = t.declare(def, pin, v.config)
	t.manifestText = record.Canonical(t.manifest)
	t.policy = v.config.Policy(name)
	t.policy.Grants = v.grantsFor(name)
	t.policy.Schema = e.schema(name, listed.Digest, def)
	t.policy.Misfits = v.misnamed(t)
	for _, misfit := range e.misfits(v, t.policy) {
		t.policy.Misfits = append(t.policy.Misfits, misfit.Error())
	}
	t.policy.Seal(listed.Digest)
	if listed.Digest != undescribed.Digest { // callers can make up any number of those
		v.tools.Store(key, t)
	}
	return t
}

func hint(override *bool, otherwise bool) bool {
	if override != nil {
		return *override
	}
	return otherwise
}

// declare builds the tool's manifest.
func (t *tool) declare(def definition, pin record.Pin, c *config.Config) *record.Manifest {
	name, s := record.ToolName(t.server, t.Name), t.settings
	m := &record.Manifest{
		ID: "manifest:" + name, Version: fmt.Sprintf("%d.0.0", max(pin.Revision, 1)), ToolID: name, DefinitionDigest: t.Digest,
		RequiresRequestID: true, DedupeTTLMillis: c.RepeatWindow.Milliseconds(), Repeatable: hint(s.Repeatable, false),
		IdempotenceClass: record.NonIdempotent, SideEffects: []string{record.EffectExternalWrite},
		AbortSemantics: "BEST_EFFORT_CANCEL", CompensationSemantics: "NONE", RollbackAvailable: t.Journalled,
	}
	readOnly := hint(s.ReadOnly, def.Annotations["readOnlyHint"] == true)
	if readOnly {
		m.SideEffects = []string{record.EffectNone}
	} else if t.Journalled {
		m.SideEffects = []string{record.EffectLocalWrite}
	}
	if hint(s.Idempotent, readOnly || def.Annotations["idempotentHint"] == true) {
		m.IdempotenceClass = record.Idempotent
	}
	if s.Undo != nil {
		m.CompensationSemantics = record.ToolName(t.server, s.Undo.Tool)
	}
	if s.Observe != nil {
		m.Observer = record.Nullable(record.ToolName(t.server, s.Observe.Tool))
	}
	m.Digest = m.Sum()
	return m
}

// schema returns a definition's compiled input schema, or nil if it has none that can be used. Such a tool
// keeps working: its server validates for itself, and a rule that meets a surprise denies.
func (e *Engine) schema(name string, digest record.Digest, def definition) *schema.Schema {
	if cached, ok := e.schemas.Load(digest); ok {
		return cached.(*schema.Schema)
	}
	var compiled *schema.Schema
	if def.InputSchema != nil {
		var err error
		if compiled, err = schema.Compile(def.InputSchema); err != nil {
			slog.Warn("a tool's input schema cannot be used, so its arguments are not validated", "tool", name, "error", err)
		}
	}
	e.schemas.Store(digest, compiled)
	return compiled
}
