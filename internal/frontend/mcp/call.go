package mcp

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"writ/internal/adapter"
	"writ/internal/engine"
	wire "writ/internal/mcp"
)

func (j *job) callTool() (wire.Object, error) {
	name := j.first.Params.Text("name")
	if name == engine.RepeatTool {
		return j.repeat()
	}
	b, tool := j.first.owner(name)
	if name == "" {
		return nil, wire.Faultf(wire.CodeInvalidParams, `writ: tools/call needs a tool's "name"`)
	} else if b == nil || tool == wire.ReadResource {
		return nil, wire.Faultf(wire.CodeInvalidParams, "writ: unknown tool %.200q", name)
	}
	way, err := j.first.reach(j.ctx, b)
	if err != nil {
		return nil, err
	}
	listing, err := way.via.Tools(j.ctx, false)
	if err != nil {
		return nil, b.explain(err)
	}
	listed, arguments := adapter.Tool{Name: tool}, j.first.Params.Get("arguments")
	if i := b.find(listing, tool); i >= 0 {
		listed = listing.Tools[i]
	}
	if j.first.header != nil {
		if err := wire.CheckMirrors(j.first.header, wire.ArgumentMirrors(listed.Definition, arguments)); err != nil {
			return nil, err
		}
	}
	if err := j.shareRoots(b); err != nil {
		return nil, err
	}
	outcome, err := j.perform(engine.Request{Server: b.server.Name, Via: way.via, Tool: listed.Name, Arguments: arguments})
	result, err := j.toolResult(outcome, err)
	// Clients throw away a success that lacks the structure its tool promised, and writ's word would go with it.
	if err == nil && outcome.Result == nil && wire.AsObject(listed.Definition).Has("outputSchema") {
		result = result.With("isError", true)
	}
	return result, err
}

// find looks for a tool by its own name, and then by the one that expose made of it.
func (b *backend) find(listing *adapter.Listing, name string) int {
	if i := slices.IndexFunc(listing.Tools, func(t adapter.Tool) bool { return t.Name == name }); i >= 0 {
		return i
	}
	return slices.IndexFunc(listing.Tools, func(t adapter.Tool) bool { return !t.Builtin && b.expose(t.Name) == b.prefix+name })
}

func (j *job) repeat() (wire.Object, error) {
	r := j.first
	id := r.Params.Object("arguments").Text("id")
	if id == "" {
		return nil, wire.Faultf(wire.CodeInvalidParams, `writ: %s needs the "id" of an action`, engine.RepeatTool)
	}
	call, err := r.gateway.node.Engine.Repeat(r.by, id)
	if err != nil {
		return j.toolResult(engine.Result{}, err)
	}
	i := slices.IndexFunc(r.backends, func(b *backend) bool { return b.server.Name == call.Server })
	if i < 0 {
		return j.toolResult(engine.Result{}, engine.Errorf(engine.ErrConflict, "action %s is of the server %s, which is not served here", id, call.Server))
	}
	way, err := r.reach(j.ctx, r.backends[i])
	if err != nil {
		return nil, err
	}
	call.Via = way.via
	return j.toolResult(j.perform(call))
}

// perform fills in who is calling, and hands the call to the engine.
func (j *job) perform(call engine.Request) (engine.Result, error) {
	r := j.first
	for _, member := range r.meta {
		if slices.Contains([]string{"writ/key", "writ/session", "writ/prompt"}, strings.ToLower(member.Name)) &&
			(member.Name != strings.ToLower(member.Name) || r.meta.Has(member.Name) && member.Value.Kind() != '"') {
			return engine.Result{}, engine.Errorf(engine.ErrInvalid, "the _meta key %q must be in lower case, and hold a string", member.Name)
		}
	}
	call.Principal, call.Key, call.Prompt = r.by, r.meta.Text("writ/key"), r.meta.Text("writ/prompt")
	call.Session = r.conversationName()
	call.CallID = cmp.Or(r.meta.Text("claudecode/toolUseId"), r.meta.Text("callId"))
	call.Model = r.meta.Object("x-codex-turn-metadata").Text("model")
	call.Origin, call.Waiting = j.origin(r.Params), j.waiting
	defer j.stopWaiting()
	defer j.forgetParting()
	result, err := r.gateway.node.Engine.Call(j.ctx, call)
	if err == nil && result.Status == engine.Pending && j.decided && j.ctx.Err() == nil {
		call.Hold = new(time.Duration)
		return r.gateway.node.Engine.Call(j.ctx, call)
	}
	return result, err
}

func stamp(result engine.Result) wire.Object {
	return wire.Fields("id", result.Action.ID, "status", string(result.Status))
}

func textBlock(text string) jsontext.Value {
	return wire.JSON(wire.Fields("type", "text", "text", text))
}

// toolResult puts what the engine says into the form of a tool's result.
func (j *job) toolResult(outcome engine.Result, err error) (wire.Object, error) {
	if errors.Is(err, engine.ErrConflict) || errors.Is(err, engine.ErrForbidden) {
		refusal := wire.Fields("content", []jsontext.Value{textBlock("writ: DENIED, not run: " + err.Error() + ".")}, "isError", true)
		return refusal.WithMeta(wire.Fields("writ/action", wire.Fields("id", j.first.Params.Object("arguments").Text("id"), "status", string(engine.Denied)))), nil
	}
	// A client that asked for a task can take only a task or an error.
	if err != nil || outcome.Result == nil && (outcome.Fault != nil || j.first.Params.Has("task")) {
		return nil, fault(outcome, err)
	}
	result := wire.AsObject(outcome.Result)
	j.first.noteTask(outcome.Action.Call.Server, result)
	if outcome.Notice != "" {
		result = result.With("content", append(wire.AsList(result.Get("content")), textBlock(outcome.Notice)))
	}
	if outcome.Status != engine.Done && outcome.Status != engine.Replayed {
		result = result.With("isError", true)
	}
	return result.WithMeta(result.Meta().With("writ/action", stamp(outcome))), nil
}

// fault is the protocol error for a call that has no result.
func fault(outcome engine.Result, err error) error {
	switch {
	case errors.Is(err, engine.ErrNotFound) || errors.Is(err, engine.ErrInvalid):
		return wire.Faultf(wire.CodeInvalidParams, "writ: %v", err)
	case err != nil:
		return wire.Faultf(wire.CodeInternal, "writ: not run: %v", err)
	case outcome.Fault != nil:
		return &wire.Fault{Object: wire.AsObject(outcome.Fault)}
	}
	return &wire.Fault{Object: wire.Faultf(wire.CodeRefused, "%s", outcome.Notice).With("data", wire.Fields("writ/action", stamp(outcome)))}
}

func (j *job) readResource() (wire.Object, error) {
	r := j.first
	b, err := r.holder(j.ctx, r.Params.Text("uri"))
	if err != nil {
		return nil, err
	}
	way, err := r.reach(j.ctx, b)
	if err != nil {
		return nil, err
	}
	outcome, err := j.perform(engine.Request{Server: b.server.Name, Via: way.via, Tool: wire.ReadResource, Arguments: wire.JSON(wire.Fields("uri", r.Params.Get("uri")))})
	if err != nil || outcome.Result == nil {
		return nil, fault(outcome, err)
	}
	result := wire.AsObject(outcome.Result)
	return result.WithMeta(result.Meta().With("writ/action", stamp(outcome))), nil
}
