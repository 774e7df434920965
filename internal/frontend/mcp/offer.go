package mcp

import (
	"context"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"writ/internal/engine"
	wire "writ/internal/mcp"
	"writ/internal/record"
)

var repeatTool = jsontext.Value(`{"name":"` + engine.RepeatTool + `","description":"Run an earlier action again, on purpose. ` +
	`Use it only when writ said that a call was not run again, and the user really wants its effect a second time.",` +
	`"inputSchema":{"type":"object","properties":{"id":{"type":"string","description":"The action id that writ gave"}},"required":["id"]}}`)

// offered is what a client was last told of the tools, and under which epoch.
type offered struct {
	digest record.Digest
	epoch  int64
}

// offer returns the tools that the client may see, and the standing of those that await a person.
func (s *session) offer(ctx context.Context) (tools jsontext.Value, withheld map[string]record.Standing, _ error) {
	offers, err := gather(ctx, s, func(ctx context.Context, b *backend, w *way, _ wire.Hello) (engine.Offer, error) {
		return s.gateway.node.Engine.Tools(ctx, s.by, b.server.Name, w.via)
	})
	var list []jsontext.Value
	withheld = map[string]record.Standing{}
	for i, offer := range offers {
		b := s.backends[i]
		for _, tool := range offer.Tools {
			if name := b.expose(tool.Name); name != tool.Name {
				list = append(list, wire.JSON(wire.AsObject(tool.Definition).With("name", name)))
			} else if name != engine.RepeatTool {
				list = append(list, tool.Definition)
			}
		}
		for name, standing := range offer.Withheld {
			withheld[record.ToolName(b.server.Name, name)] = standing
		}
	}
	if slices.ContainsFunc(offers, func(o engine.Offer) bool { return o.Repeats }) {
		list = append(list, repeatTool)
	}
	return wire.JSON(list), withheld, err
}

var errCursor = wire.Faultf(wire.CodeInvalidParams, "writ: this list has one page, and takes no cursor")

func (r *request) listTools() (result wire.Object, _ error) {
	if r.Params.Text("cursor") != "" {
		return nil, errCursor
	}
	epoch, err := r.gateway.node.Engine.Epoch()
	if err != nil {
		return nil, err
	}
	tools, withheld, err := r.offer(r.ctx)
	if err != nil {
		return nil, err
	}
	r.offered.Store(&offered{record.Sum(tools), epoch})
	if len(r.backends) == 1 {
		// The list depends on who asks and on what has been accepted, so the server's word on caching it does not hold.
		result = r.backends[0].way.Load().AroundTools(r.ctx).Without("ttlMs", "cacheScope")
	}
	if len(withheld) > 0 {
		result = result.WithMeta(result.Meta().With("writ/withheld", withheld))
	}
	return result.With("tools", tools), nil
}

// review tells the client if a change of authority, or a server that has come back, changes what it was offered.
func (s *session) review(epoch int64) {
	last, returned := s.offered.Load(), false
	if last == nil {
		return
	}
	for _, b := range s.backends {
		if !b.missing.Load() {
			continue
		}
		if hello, answers := b.answers(); answers && b.missing.Swap(false) {
			returned = true
			for _, list := range wire.Lists[1:] {
				if hello.Capabilities.Has(list.Capability) {
					s.announce(&wire.Message{Method: list.Changed})
				}
			}
		}
	}
	if last.epoch == epoch && !returned {
		return
	}
	now := &offered{last.digest, epoch}
	if tools, _, err := s.offer(s.life); err == nil {
		now.digest = record.Sum(tools)
	}
	if s.offered.CompareAndSwap(last, now) && now.digest != last.digest {
		s.announce(&wire.Message{Method: wire.ToolsChanged})
	}
}

// answers reports whether a server that was missing now lists its tools.
func (b *backend) answers() (hello wire.Hello, _ bool) {
	ctx, cancel := context.WithTimeout(b.session.life, glance)
	defer cancel()
	way, err := b.open()
	if err == nil {
		hello, err = way.Hello(ctx)
	}
	if err != nil || time.Now().Before(b.nextLook) {
		return hello, false
	}
	ctx, cancel = context.WithTimeout(b.session.life, patience)
	defer cancel()
	_, err = way.via.Tools(ctx, true)
	b.nextLook = time.Now().Add(patience)
	return hello, err == nil
}
