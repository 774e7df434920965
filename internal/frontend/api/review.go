package api

import (
	"context"

	"writ/internal/engine"
	"writ/internal/record"
)

// Decision is a person's answer to a held action.
type Decision struct {
	Ref
	Reason     string `json:"reason,omitzero"`
	Confirm    string `json:"confirm,omitzero" jsonschema:"the tool's name, retyped to insist on a high-risk approval"`
	TicketHash string `json:"ticket_hash,omitzero" jsonschema:"the revision that was shown; the decision is refused if there is a later one"`
}

func (d Decision) review(c caller) engine.Review {
	return engine.Review{By: c.by, Action: d.ID, Reason: d.Reason, Confirm: d.Confirm, TicketHash: record.Digest(d.TicketHash)}
}

// Approve permits one run of a held action.
var Approve = declare(route{"approve", "POST", "/v1/actions/{id}/approve", reviewers, "Permit one run of a held action"},
	func(_ context.Context, c caller, in Decision) (Action, error) {
		return c.describe(c.Engine.Approve(in.review(c)))
	})

// Deny refuses an action that has not run.
var Deny = declare(route{"deny", "POST", "/v1/actions/{id}/deny", reviewers, "Refuse an action that has not run"},
	func(_ context.Context, c caller, in Decision) (Action, error) {
		return c.describe(c.Engine.Deny(in.review(c)))
	})

// Finding is a person's word on whether an effect happened.
type Finding struct {
	Ref
	Happened *bool  `json:"happened"`
	Reason   string `json:"reason" jsonschema:"how you know"`
}

// Resolve closes an unknown outcome or an incident.
var Resolve = declare(route{"resolve", "POST", "/v1/actions/{id}/resolve", reviewers, "Close an unknown outcome or an incident"},
	func(_ context.Context, c caller, in Finding) (Action, error) {
		if in.Happened == nil {
			return Action{}, invalid(`"happened" must be true or false`)
		}
		return c.describe(c.Engine.Resolve(engine.Review{By: c.by, Action: in.ID, Reason: in.Reason}, *in.Happened))
	})
