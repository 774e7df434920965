package engine

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"writ/internal/adapter"
	"writ/internal/config"
	"writ/internal/kernel"
	"writ/internal/record"
	"writ/internal/ring"
	"writ/internal/ring/expr"
)

// readBackLimit bounds one call to an observer or a pre-state read.
const readBackLimit = 30 * time.Second

func (e *Engine) settingsOf(a *record.Action) *config.Tool {
	c := e.Config()
	return c.Tool(c.Server(a.Call.Server), a.Call.Tool)
}

// recipeVars are the variables of an action's recipes. What is not known is null.
func recipeVars(a *record.Action, result jsontext.Value) expr.Vars {
	decoded := func(text jsontext.Value) any {
		value, _ := record.Decode(text)
		return value
	}
	return expr.Vars{
		"args": decoded(a.Payload(record.PayloadArguments)), "result": decoded(firstOf(result, a.Payload(record.PayloadResult))),
		"before": decoded(a.Payload(record.PayloadPreState)), "reference": decoded(a.Payload(record.PayloadReference)), "key": a.Operation.DedupeKey,
	}
}

// scrubMark starts what stands in a payload in place of a secret.
const scrubMark = "[secret:"

func stepArguments(step config.Step, vars expr.Vars) (args any, text jsontext.Value, err error) {
	args = map[string]any{}
	if step.Args.Expr != nil {
		if args, err = step.Args.Value(vars); err != nil {
			return nil, nil, fmt.Errorf("work out the arguments of %s: %w", step.Tool, err)
		}
	}
	if text = record.Canonical(plain(args)); bytes.Contains(text, []byte(scrubMark)) {
		return nil, nil, fmt.Errorf("the call to %s needs a secret that writ did not keep", step.Tool)
	}
	return args, text, nil
}

// plain makes a decoded value marshal with its numbers as they were spelt.
func plain(value any) any {
	switch v := value.(type) {
	case record.Number:
		return jsontext.Value(v)
	case map[string]any:
		object := make(map[string]any, len(v))
		for key, member := range v {
			object[key] = plain(member)
		}
		return object
	case []any:
		array := make([]any, len(v))
		for i, item := range v {
			array[i] = plain(item)
		}
		return array
	}
	return value
}

// readBack makes a read that the config orders, and returns its result, decoded too. The tool must be as pinned,
// and a deny still holds. A result that reports an error is returned for the recipe to judge.
func (e *Engine) readBack(ctx context.Context, via adapter.Adapter, server, principal string, step config.Step, vars expr.Vars) (jsontext.Value, any, error) {
	ctx, cancel := context.WithTimeout(ctx, readBackLimit)
	defer cancel()
	args, text, err := stepArguments(step, vars)
	if err != nil {
		return nil, nil, err
	}
	listed, err := e.findTool(ctx, server, via, step.Tool, false)
	if err != nil {
		return nil, nil, err
	}
	v, err := e.current()
	if err != nil {
		return nil, nil, err
	}
	t := e.tool(v, server, e.targetID(via), listed)
	if t.writes {
		return nil, nil, fmt.Errorf("%s is not read-only, so it cannot serve to look", t.policy.Tool)
	}
	facts := &ring.Facts{Now: e.now(), Standing: t.standing, Directed: true}
	if decision := kernel.Decide(ring.Input{Facts: facts, Policy: t.policy, Vars: ruleVars(t, principal, args)}); decision.Refuses() {
		return nil, nil, errors.New(decision.Reasons[0])
	}
	reply := e.dispatch(ctx, via, &adapter.Call{Tool: listed, Arguments: text, Continue: func(jsontext.Value) error { return errors.New("no one is there to answer") }})
	if reply.Result == nil {
		return nil, nil, fmt.Errorf("%s gave no result: %s%.300s", t.policy.Tool, reply.Cause, reply.Fault)
	}
	result, err := record.Decode(reply.Result)
	return reply.Result, result, err
}

// readPreState returns the state that the call would start from, in a form that is the same for the same state.
func (p *pass) readPreState(before *config.Before) (jsontext.Value, error) {
	via, err := p.readingWay(p.Server, p.target, p.Via)
	if err != nil {
		return nil, err
	}
	vars := expr.Vars{"args": p.vars["args"]}
	_, state, err := p.readBack(p.ctx, via, p.Server, p.Principal.Name, before.Step, vars)
	if result, ok := state.(map[string]any); ok {
		delete(result, "_meta")
	}
	if vars["result"] = state; err == nil && before.State.Expr != nil {
		state, err = before.State.Value(vars)
	}
	return record.Canonical(plain(state)), err
}
