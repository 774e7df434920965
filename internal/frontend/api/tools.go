package api

import (
	"context"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"writ/internal/engine"
	"writ/internal/record"
)

// Toolset is a list of pinned tools.
type Toolset = Page[engine.PinnedTool]

func (c caller) tools(keep func(engine.PinnedTool) bool) (Toolset, error) {
	pins, err := c.Engine.Pins(c.by)
	return Toolset{Items: slices.DeleteFunc(pins, func(t engine.PinnedTool) bool { return !keep(t) })}, err
}

// ToolQuery selects tools.
type ToolQuery struct {
	Withheld bool `json:"-" query:"withheld" jsonschema:"only those that are new, changed or quarantined"`
}

// Tools lists the tools that writ has seen.
var Tools = declare(route{"tools", "GET", "/v1/tools", everyone, "List the pinned tools, and the definitions that await a person"},
	func(_ context.Context, c caller, in ToolQuery) (Toolset, error) {
		return c.tools(func(t engine.PinnedTool) bool { return !in.Withheld || t.Status != record.Pinned })
	})

// Registration describes tools that a caller performs.
type Registration struct {
	Server string           `json:"server"`
	Tools  []jsontext.Value `json:"tools" jsonschema:"MCP tool objects"`
}

// Register pins the definitions of a caller's tools.
var Register = declare(route{"register", "POST", "/v1/tools", agents, "Describe tools that the caller performs; an agent's annotations count once a person accepts them"},
	func(_ context.Context, c caller, in Registration) (Toolset, error) {
		if err := c.Engine.Register(c.by, in.Server, in.Tools); err != nil {
			return Toolset{}, err
		}
		return c.tools(func(t engine.PinnedTool) bool { return strings.HasPrefix(t.Tool, in.Server+".") })
	})

// Acceptance names a definition that a person has seen.
type Acceptance struct {
	Tool   string `json:"tool"`
	Target string `json:"target"`
	Digest string `json:"offered_digest,omitzero" jsonschema:"as listed; the acceptance is refused if the offer has changed"`
}

// Accept trusts a new or changed definition.
var Accept = declare(route{"accept", "POST", "/v1/tools/accept", reviewers, "Accept a new or changed definition, and lift any quarantine"},
	func(_ context.Context, c caller, in Acceptance) (Toolset, error) {
		if err := c.Engine.Accept(c.by, in.Target, in.Tool, record.Digest(in.Digest)); err != nil {
			return Toolset{}, err
		}
		return c.tools(func(t engine.PinnedTool) bool { return t.Tool == in.Tool && t.Target == in.Target })
	})
