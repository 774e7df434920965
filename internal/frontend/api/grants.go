package api

import (
	"context"
	"time"

	"writ/internal/engine"
	"writ/internal/record"
)

// GrantRequest describes the calls that need no longer ask.
type GrantRequest struct {
	Tool      string   `json:"tool" jsonschema:"a glob over SERVER.TOOL"`
	When      string   `json:"when,omitzero" jsonschema:"a condition, as in a rule"`
	Principal string   `json:"principal,omitzero"`
	Session   string   `json:"session,omitzero"`
	Expires   Duration `json:"expires,omitzero" jsonschema:"its lifetime: 8h by default, and up to 90d"`
	Count     int      `json:"count,omitzero" jsonschema:"how many calls it covers; any number by default"`
}

// Like returns the grant for an action's tool, or for its whole server, in its session.
func Like(a Action, wholeServer bool) GrantRequest {
	glob := engine.ToolGlob(a.Tool, wholeServer)
	return GrantRequest{Tool: glob, Principal: a.Principal, Session: a.Session}
}

// Grant gives standing consent.
var Grant = declare(route{"grant", "POST", "/v1/grants", reviewers, "Let calls run that would otherwise ask"},
	func(_ context.Context, c caller, in GrantRequest) (record.Grant, error) {
		return c.Engine.Grant(c.by, engine.GrantRequest{
			Tool: in.Tool, When: in.When, Scope: record.Scope{Principal: in.Principal, Session: in.Session}, Lifetime: time.Duration(in.Expires), Count: in.Count,
		})
	})

// Grants lists the grants in force.
var Grants = declare(route{"grants", "GET", "/v1/grants", overseers, "List the grants in force"},
	func(_ context.Context, c caller, _ None) (page Page[engine.ListedGrant], err error) {
		page.Items, err = c.Engine.Grants()
		return page, err
	})
