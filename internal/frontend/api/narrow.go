package api

import (
	"context"

	"github.com/go-json-experiment/json/jsontext"
)

// Revision is an approval of other arguments than the agent's.
type Revision struct {
	Decision
	Arguments jsontext.Value `json:"arguments"`
}

// Narrow approves a held action with other arguments.
var Narrow = declare(route{"narrow", "POST", "/v1/actions/{id}/narrow", reviewers, "Approve a held action with other arguments"},
	func(_ context.Context, c caller, in Revision) (Action, error) {
		return c.describe(c.Engine.Narrow(in.review(c), in.Arguments))
	})

// Preview gives a reviewer an action's card, and records that it was shown.
var Preview = declare(route{"preview", "POST", "/v1/actions/{id}/preview", reviewers, "Get an action in order to decide it; reading time counts from the first time"},
	func(ctx context.Context, c caller, in Ref) (Action, error) {
		a, err := c.Engine.Action(ctx, c.by, in.ID)
		if err == nil {
			err = c.Engine.Shown(c.by, a)
		}
		return c.describe(a, err)
	})
