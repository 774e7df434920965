package api

import (
	"context"

	"github.com/go-json-experiment/json/jsontext"

	"writ/internal/adapter/journalled"
	"writ/internal/engine"
	"writ/internal/record"
)

// Patch is what an action did to files.
type Patch struct {
	Diff string `json:"diff" jsonschema:"a unified diff; empty if the action changed no journalled file"`
}

// Diff reads an action's changes from the journal.
var Diff = declare(route{"diff", "GET", "/v1/actions/{id}/diff", overseers, "Show what an action changed in files"},
	func(ctx context.Context, c caller, in Ref) (patch Patch, _ error) {
		a, err := c.Engine.Action(ctx, c.by, in.ID)
		if err != nil || a.Receipt().RollbackHandle == "" || a.Payload(record.PayloadChanges) == nil {
			return patch, err
		}
		if patch.Diff, err = c.Journal().Diff(string(a.Receipt().RollbackHandle)); err != nil {
			return patch, engine.Errorf(engine.ErrConflict, "%v", err)
		}
		return Patch{string(c.Scrub([]byte(patch.Diff)))}, nil
	})

// Sequence names actions in the order in which they would be undone.
type Sequence struct {
	IDs []string `json:"ids"`
}

// Restores has what an undo would do to files, by the id of the action. It leaves out those that the journal
// cannot undo.
type Restores struct {
	Restores map[string]journalled.Restore `json:"restores"`
}

// PlanRestores is a dry run of several undos, each starting from where the one before would end.
var PlanRestores = declare(route{"planRestores", "POST", "/v1/restores", everyone, "Say what undoing some actions in turn would do to files"},
	func(_ context.Context, c caller, in Sequence) (Restores, error) {
		var ids []string
		var calls []jsontext.Value
		for _, id := range in.IDs {
			if r, err := c.Engine.PlanUndo(c.by, id); err == nil && r.Server == "" {
				ids, calls = append(ids, id), append(calls, r.Arguments)
			}
		}
		out := Restores{map[string]journalled.Restore{}}
		restores, err := journalled.Rollback{Journal: c.Journal()}.DryRun(calls)
		if err != nil {
			return out, engine.Errorf(engine.ErrConflict, "%v", err)
		}
		for i, restore := range restores {
			out.Restores[ids[i]] = restore
		}
		return out, nil
	})
