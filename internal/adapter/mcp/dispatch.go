package mcp

import (
	"context"
	"errors"
	"net/http"
	"slices"

	"writ/internal/adapter"
	wire "writ/internal/mcp"
)

var errRedefined = errors.New("the tool's definition changed after the call was judged")

// Dispatch implements adapter.Adapter. It is the only way that tools/call and resources/read leave writ.
func (u *Upstream) Dispatch(ctx context.Context, call *adapter.Call) adapter.Reply {
	x := newExchange(call)
	if x.origin.Sending != nil && call.RequestID != "" {
		x.origin.Sending()
	}
	var result wire.Object
	var err error
	send := func(c *conn) error {
		listing, failure := c.listTools(ctx, false)
		if failure == nil && !slices.ContainsFunc(listing.Tools, func(t adapter.Tool) bool { return t.Digest == call.Tool.Digest }) {
			failure = errRedefined
		}
		if failure != nil {
			return failure
		}
		if result, err = c.converse(ctx, x); call.RequestID == "" && wasNotSent(err) && errors.Is(err, errSessionGone) {
			return err // only a read is ever sent again
		}
		return nil
	}
	if failure := u.harmless(ctx, send); failure != nil {
		return adapter.Reply{Outcome: adapter.NotSent, Cause: failure.Error()}
	}
	return judge(x.own, result, err)
}

func newExchange(call *adapter.Call) exchange {
	x := exchange{method: wire.CallTool, gate: call.Continue, unscrubbed: true}
	x.origin, _ = call.Origin.(wire.Origin)
	if call.Tool.Builtin {
		x.method, x.params = wire.ReadResource, x.origin.Params.With("uri", wire.AsObject(call.Arguments).Get("uri"))
	} else {
		x.params = x.origin.Params.With("name", call.Tool.Name).With("arguments", call.Arguments)
		x.mirrors = wire.ArgumentMirrors(call.Tool.Definition, call.Arguments)
	}
	if call.RequestID != "" {
		x.own = wire.Fields("writ/request_id", call.RequestID, "writ/dedupe_key", call.DedupeKey)
	}
	if call.KeyHeader != "" {
		x.header = http.Header{http.CanonicalHeaderKey(call.KeyHeader): {call.DedupeKey}}
	}
	if own := x.own; call.Late != nil {
		x.late = func(result wire.Object, err error) {
			// An error after a cancellation is likely the cancellation's own echo, and says nothing of the effect.
			if reply := judge(own, result, err); reply.Outcome == adapter.Succeeded {
				call.Late(reply)
			}
		}
	}
	return x
}

// judge says what an answer, or the lack of one, shows.
func judge(own, result wire.Object, err error) adapter.Reply {
	if err != nil {
		reply := adapter.Reply{Outcome: adapter.Lost, Cause: err.Error()}
		fault, answered := errors.AsType[*wire.Fault](err)
		if answered {
			reply.Fault = wire.JSON(fault.Object)
		}
		if wasNotSent(err) {
			reply.Outcome = adapter.NotSent
		} else if answered {
			reply.Outcome, reply.Cause = adapter.Failed, ""
		}
		return reply
	}
	echoes := result.Object("_meta")
	for _, sent := range own {
		if echoes.Has(sent.Name) && echoes.Text(sent.Name) != wire.AsText(sent.Value) {
			return adapter.Reply{Outcome: adapter.Lost, Cause: "the server's answer carries another call's " + sent.Name}
		}
	}
	if result.Text("resultType") == "input_required" {
		return adapter.Reply{Outcome: adapter.Lost, Cause: "the server asked for input"}
	}
	if echoes != nil {
		result = result.WithMeta(result.Meta())
	}
	if result.True("isError") {
		return adapter.Reply{Outcome: adapter.Failed, Result: wire.JSON(result)}
	}
	return adapter.Reply{Outcome: adapter.Succeeded, Result: wire.JSON(result)}
}
