package mcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	wire "writ/internal/mcp"
)

// maxAsked bounds the requests of a server that await the client.
const maxAsked = 64

// receive takes a message from the server. on is the request whose HTTP response carried it, if any.
func (c *conn) receive(m *wire.Message, on *exchange) {
	switch {
	case m.IsRequest():
		c.serve(m, on)
	case m.Method != "":
		c.notified(m, on)
	default:
		x := c.find(c.pending, m.ID)
		if x == nil {
			return
		}
		if !x.unscrubbed {
			if m.Result = c.scrub(m.Result); m.Fault != nil {
				m.Fault.Object = c.scrub(m.Fault.Object)
			}
		}
		x.settle(m.Outcome())
	}
}

// unreadable ends the request, if it can be told which, that a broken message was the answer to.
func (c *conn) unreadable(m *wire.Message, cause error) bool {
	x := c.find(c.pending, m.ID)
	if x == nil || m.Method != "" {
		return false
	}
	x.settle(nil, unusable(cause))
	return true
}

// unusable keeps writ's own complaint about an answer from passing for the server's Fault.
func unusable(cause error) error {
	return errors.New("the server's answer could not be used (" + cause.Error() + ")")
}

func (c *conn) find(among map[string]*exchange, id []byte) *exchange {
	c.mu.Lock()
	defer c.mu.Unlock()
	return among[wire.Key(id)]
}

func (c *conn) scrub(o wire.Object) wire.Object {
	o = slices.Clone(o)
	for i := range o {
		o[i] = wire.Member{Name: string(c.options.Scrub([]byte(o[i].Name))), Value: c.options.Scrub(o[i].Value)}
	}
	return o
}

// suspects returns the requests that a message may be about, newest first. Over stdio nothing says which it is.
func (c *conn) suspects(on *exchange, fit func(*exchange) bool) (list []*exchange) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if on != nil && fit(on) {
		return []*exchange{on}
	}
	for _, x := range c.pending {
		if fit(x) && x.ctx.Err() == nil {
			list = append(list, x)
		}
	}
	slices.SortFunc(list, func(a, b *exchange) int { return cmp.Compare(b.serial, a.serial) })
	return list
}

func (c *conn) notified(m *wire.Message, on *exchange) {
	meta := m.Params.Meta()
	if listen := c.find(c.pending, meta.Get(wire.MetaSubscription)); listen != nil && m.Method == wire.Acknowledged {
		if listen.method == wire.Listen {
			listen.origin.Notify(m)
		}
		return
	}
	m.Params = c.scrub(m.Params.WithMeta(meta.Without(wire.MetaSubscription)))
	switch m.Method {
	case wire.Acknowledged:
		return
	case wire.Cancelled:
		c.mu.Lock()
		defer c.mu.Unlock()
		if cancel := c.asked[wire.Key(m.Params.Get("requestId"))]; cancel != nil {
			cancel()
		}
		return
	case wire.ToolsChanged:
		c.tools.changes.Add(1)
		on = nil
	case wire.PromptsChanged, wire.ResourcesChanged, wire.ResourceUpdated:
		on = nil
	case wire.Progress:
		if on = c.find(c.tokens, m.Params.Get(wire.MetaProgress)); on != nil {
			m.Params = m.Params.With(wire.MetaProgress, on.clientToken)
		}
	default:
		if list := c.suspects(on, func(x *exchange) bool { return x.origin.Notify != nil && x.method != wire.Listen }); len(list) > 0 {
			on = list[0]
		}
	}
	if on != nil && on.origin.Notify != nil && on.method != wire.Listen {
		on.origin.Notify(m)
	} else if notify := c.options.Client.Notify; notify != nil {
		notify(m)
	}
}

// serve answers a legacy server's request.
func (c *conn) serve(m *wire.Message, on *exchange) {
	key := wire.Key(m.ID)
	ctx, cancel := context.WithCancel(c.life)
	c.mu.Lock()
	full := len(c.asked) >= maxAsked || c.asked[key] != nil
	if !full {
		c.asked[key] = cancel
	}
	c.mu.Unlock()
	if full {
		cancel()
		c.tell(wire.Answer(m.ID, nil, wire.Faultf(wire.CodeRefused, "writ: this id is in use, or %d requests already await the client", maxAsked)))
		return
	}
	calls := c.suspects(on, func(x *exchange) bool { return x.origin.Ask != nil })
	// Servers ask for roots of their own accord, and a call that happens to be running has nothing to do with it.
	if m.Method == "roots/list" && on == nil && c.options.Client.Ask != nil && c.options.Client.Version != wire.Modern {
		calls = nil
	}
	go func() {
		defer cancel()
		result, err := c.consult(ctx, m.Method, c.scrub(m.Params.WithMeta(m.Params.Meta())), calls)
		c.mu.Lock()
		delete(c.asked, key)
		c.mu.Unlock()
		if ctx.Err() == nil {
			c.tell(wire.Answer(m.ID, result, err))
		}
	}()
}

// consult puts a request to the client. The answer must pass the gate of every call that it may be meant for.
func (c *conn) consult(ctx context.Context, method string, params wire.Object, calls []*exchange) (wire.Object, error) {
	switch {
	case method == "ping":
		return nil, nil
	case len(calls) == 0 && c.options.Client.Ask != nil:
		result, err := c.options.Client.Ask(ctx, method, params)
		return result.WithMeta(result.Meta()), err
	case len(calls) == 0:
		return nil, wire.Faultf(wire.CodeMethodNotFound, "writ: this client can be asked for %s only during one of its calls", method)
	}
	const name = "request"
	answers, err := calls[0].origin.Ask(ctx, wire.Fields("inputRequests", wire.Fields(name, wire.Fields("method", method, "params", params))))
	if err != nil {
		return nil, err
	}
	result := answers.Object(name)
	if result == nil {
		return nil, fmt.Errorf("the client gave no answer to %s", method)
	}
	result = result.WithMeta(result.Meta())
	for _, x := range calls {
		if x.gate == nil || x.wanted.Err() != nil && len(calls) > 1 {
			continue
		}
		if err := x.gate(wire.JSON(wire.Fields(name, result))); err != nil {
			return nil, err
		}
	}
	return result, nil
}
