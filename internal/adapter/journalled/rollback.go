package journalled

import (
	"context"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"writ/internal/adapter"
	"writ/internal/host/journal"
	"writ/internal/record"
)

// Rollback offers the tool "undo", which restores files from the journal.
type Rollback struct{ Journal *journal.Journal }

var rollbackTools = Builtin("undo", `{
	"name": "undo",
	"description": "Restore the files that an action changed",
	"inputSchema": {"type": "object", "properties": {"handle": {"type": "string"}}, "required": ["handle"], "additionalProperties": false},
	"annotations": {"idempotentHint": true}
}`)

// Builtin lists one journalled tool that writ itself defines.
func Builtin(name, definition string) *adapter.Listing {
	tool, err := adapter.NewTool(name, jsontext.Value(definition))
	if err != nil {
		panic(err)
	}
	tool.Builtin, tool.Journalled = true, true
	return &adapter.Listing{Tools: []adapter.Tool{tool}}
}

// Target implements adapter.Adapter.
func (Rollback) Target() adapter.Target { return adapter.Target{Label: "journal", Identity: "journal"} }

// Tools implements adapter.Adapter.
func (Rollback) Tools(context.Context, bool) (*adapter.Listing, error) { return rollbackTools, nil }

// Preview implements adapter.Adapter.
func (r Rollback) Preview(_ context.Context, call *adapter.Call) (adapter.Preview, error) {
	return adapter.Preview{Contained: true, Offline: true}, r.Journal.Check(handleOf(call.Arguments))
}

func handleOf(arguments jsontext.Value) string {
	var args struct {
		Handle string `json:"handle"`
	}
	_ = json.Unmarshal(arguments, &args) // the journal refuses an empty handle
	return args.Handle
}

// Dispatch implements adapter.Adapter.
func (r Rollback) Dispatch(ctx context.Context, call *adapter.Call) adapter.Reply {
	plan, err := r.Journal.Undo(ctx, handleOf(call.Arguments), call.Action)
	if err != nil {
		return adapter.Reply{Outcome: adapter.NotSent, Cause: valid(err.Error())}
	}
	restore := describe(plan)
	reply := adapter.Reply{Outcome: adapter.Succeeded, Changes: restore.Changes, Remains: some(restore.Kept, maxNamed)}
	reply.Result = record.Canonical(map[string]any{"restored": len(restore.Changes), "kept": restore.Kept, "left_out": restore.LeftOut})
	if len(plan.Steps) > 0 {
		reply.Rollback = call.Action
	}
	if len(plan.Conflicts) > 0 {
		reply.Outcome, reply.Cause = adapter.Partial, "some paths were kept as they are"
	}
	return reply
}

// Restore is what an undo does to files.
type Restore struct {
	Changes []record.Change `json:"changes"`
	// Kept names the paths that stay as they are, each with the reason.
	Kept []string `json:"kept"`
	// LeftOut are the dependency and build folders in which the action may have changed more.
	LeftOut []string `json:"left_out"`
}

func describe(plan *journal.Plan) Restore {
	restore := Restore{Changes: changes(plan.Steps), LeftOut: some(plan.LeftOut, maxNamed)}
	for _, conflict := range plan.Conflicts {
		restore.Kept = append(restore.Kept, valid(conflict.String()))
	}
	return restore
}

// DryRun says what the tool would do now, if it were called with each of these arguments in turn.
func (r Rollback) DryRun(calls []jsontext.Value) (restores []Restore, err error) {
	var handles []string
	for _, arguments := range calls {
		handles = append(handles, handleOf(arguments))
	}
	plans, err := r.Journal.Plan(handles...)
	for _, plan := range plans {
		restores = append(restores, describe(plan))
	}
	return restores, err
}
