package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"writ/internal/adapter"
	"writ/internal/kernel"
	"writ/internal/ledger"
	"writ/internal/record"
	"writ/internal/spelling"
)

// maxName bounds a session's name, a key and a call id.
const maxName = 512

// Request is one call to a tool.
type Request struct {
	Principal Principal
	Session   string
	// Prompt is the user's own words, Key an idempotency key, CallID the client's id for this call, and Model
	// the model that made it. All are optional, and none may come from the model.
	Prompt, Key, CallID, Model string

	// Server is the name that rules use, and Via the way to it.
	Server string
	Via    adapter.Adapter
	Tool   string
	// Arguments is a JSON object. Nil is the empty one.
	Arguments jsontext.Value
	// Origin is handed to the adapter.
	Origin any

	// Hold, if set, replaces the config's.
	Hold *time.Duration
	// Waiting, if set, is told when the call starts to wait for a person or for another caller's run.
	Waiting func(Result)

	// HowToRepeat, if set, names the caller's own way to repeat an action on purpose, in place of RepeatTool.
	HowToRepeat func(id string) string

	// repeats is the action that this call repeats on purpose, and undoes the one that it compensates.
	repeats, undoes *record.Action
}

// call is a Request on its way through the engine.
type call struct {
	*Engine
	Request
	ctx     context.Context
	session record.Session
	target  string
	listed  adapter.Tool
	// relisted says that the tool's definition was fetched afresh for this call.
	relisted bool

	args any
	// malformed says why the arguments could not be read.
	malformed string
	// joined is the action that the call has come to be.
	joined    string
	holdUntil time.Time
}

// Call takes a call through the gates and, if it may run, runs it. If ctx ends first, an effect that was
// dispatched still finishes, and its result waits for the retry. An error means that nothing was sent.
func (e *Engine) Call(ctx context.Context, r Request) (Result, error) {
	c, err := e.newCall(ctx, r)
	if err != nil {
		return Result{}, err
	}
	for {
		var result Result
		var v *view
		err := untilSettled(func() (err error) {
			result, v, err = c.attempt()
			return err
		})
		if err != nil || result.Status != Pending && result.Status != Running || result.Proceed || !c.hold(result, v) {
			return result, err
		}
	}
}

func (e *Engine) newCall(ctx context.Context, r Request) (*call, error) {
	for what, name := range map[string]string{"session": r.Session, "key": r.Key, "call id": r.CallID, "model": r.Model, "tool's name": r.Tool} {
		if len(name) > maxName || !utf8.ValidString(name) || strings.ContainsAny(name, "\x00\n") {
			return nil, Errorf(ErrInvalid, "the %s must be one line of at most %d bytes", what, maxName)
		}
	}
	r.Session, r.Model = string(e.Scrub([]byte(r.Session))), string(e.Scrub([]byte(r.Model))) // both go into records as they are
	c := &call{Engine: e, Request: r, ctx: ctx, session: record.Session{Principal: r.Principal.Name, Name: r.Session}, target: e.targetID(r.Via)}
	if c.Arguments == nil || c.Arguments.Kind() == 'n' {
		c.Arguments = jsontext.Value("{}")
	}
	var err error
	if c.args, err = record.Decode(c.Arguments); err != nil {
		c.malformed = "the arguments cannot be read: " + strings.TrimPrefix(err.Error(), "jsontext: ")
		c.Arguments = record.Canonical(string(c.Arguments))
	} else if _, isObject := c.args.(map[string]any); !isObject {
		c.malformed = "the arguments must be a JSON object"
	}
	c.listed, err = e.findTool(ctx, r.Server, r.Via, r.Tool, false)
	return c, err
}

// findTool returns a tool as its target offers it now, and sees to it that the ledger knows of that offer.
func (e *Engine) findTool(ctx context.Context, server string, via adapter.Adapter, name string, fresh bool) (adapter.Tool, error) {
	listing, err := via.Tools(ctx, fresh)
	if err != nil {
		return adapter.Tool{}, fmt.Errorf("reach %s: %s", server, e.Scrub([]byte(err.Error())))
	}
	i := slices.IndexFunc(listing.Tools, func(t adapter.Tool) bool { return t.Name == name })
	if i < 0 && !fresh {
		return e.findTool(ctx, server, via, name, true)
	}
	pins := e.view.Load().pins[e.targetID(via)].Tools
	if i < 0 {
		known := slices.DeleteFunc(slices.Collect(maps.Keys(pins)), func(other string) bool { return other == name || pins[other].Definition == "" })
		if nearest := spelling.Nearest(name, known); nearest != "" {
			return adapter.Tool{}, Errorf(ErrNotFound, "unknown tool %q; did you mean %q?", name, nearest)
		}
		return adapter.Tool{}, Errorf(ErrNotFound, "unknown tool %q", name)
	}
	listed := listing.Tools[i]
	if pin := pins[name]; !listed.Builtin && pin.Definition != listed.Digest && pin.Offered != listed.Digest {
		err = e.sight(server, via, listing, false)
	}
	return listed, err
}

// attempt decides the call once, on the view that it returns.
func (c *call) attempt() (Result, *view, error) {
	v, glance, err := c.look(c.session)
	if err != nil {
		return Result{}, nil, err
	}
	if moved, err := c.recordConfig(v); moved {
		return Result{}, nil, cmp.Or(err, kernel.ErrStale)
	}
	result, err := c.newPass(v, glance).take()
	return result, v, err
}

// take is the fork in the path: a read that needs no one goes straight through, and all else is an action that
// may repeat an earlier one.
func (p *pass) take() (Result, error) {
	if !p.tool.manifest.HasEffect() {
		if err := p.decide(nil); err != nil {
			return Result{}, err
		}
		if p.Refuses() {
			return p.refuseRead()
		}
		if !p.Escalates() && len(p.charges()) == 0 && !p.claimed() {
			return p.read()
		}
	}
	fate, err := p.match()
	if err != nil {
		return Result{}, err
	}
	switch fate {
	case kernel.Fresh:
		return p.open()
	case kernel.Resume:
		return p.resume()
	case kernel.Deliver:
		return p.deliver()
	}
	return p.recall()
}

// hold waits for news of a pending or running action, and reports whether there is any.
func (c *call) hold(result Result, v *view) bool {
	ctx, cancel := c.holding(v)
	defer cancel()
	if ctx.Err() != nil {
		return false
	}
	c.relisted = false
	if c.Waiting != nil {
		c.Waiting(result)
	}
	return c.await(ctx, result.Action, v)
}

// holding returns a context that ends when the call has waited long enough in all.
func (c *call) holding(v *view) (context.Context, context.CancelFunc) {
	if c.holdUntil.IsZero() {
		c.holdUntil = time.Now().Add(*cmp.Or(c.Hold, &v.config.Hold))
	}
	return context.WithDeadline(c.ctx, c.holdUntil)
}

// Repeat returns the request that repeats one of the caller's closed actions on purpose. The frontend fills in
// Via and the rest of the caller's details. Making it twice gives the same successor.
func (e *Engine) Repeat(by Principal, id string) (Request, error) {
	a, err := e.find(Principal{Name: by.Name, Role: record.Agent}, id)
	if err != nil {
		return Request{}, err
	}
	switch {
	case a.Operation == nil:
		return Request{}, Errorf(ErrConflict, "action %s is a read; just make the call again", a.ID)
	case a.TicketStatus != record.Executed:
		return Request{}, Errorf(ErrConflict, "action %s is %s and never ran, so there is nothing to repeat", a.ID, a.Status)
	case a.Status == record.StatusRunning || a.InDoubt():
		return Request{}, Errorf(ErrConflict, "action %s may have happened in whole or in part, and cannot be repeated until that is settled", a.ID)
	case a.Payload(record.PayloadArguments) == nil:
		return Request{}, Errorf(ErrConflict, "the arguments of action %s were erased", a.ID)
	}
	arguments := withoutKey(a.Payload(record.PayloadArguments), a.Operation.DedupeKey)
	return Request{Principal: by, Server: a.Call.Server, Tool: a.Call.Tool, Arguments: arguments, repeats: a}, nil
}

// doubtful reports whether a commit that failed may yet have been stored.
func doubtful(err error) bool {
	var failure *ledger.Error
	return errors.As(err, &failure) && failure.Doubtful
}
