package engine

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"writ/internal/adapter"
	"writ/internal/kernel"
	"writ/internal/record"
)

// Why gates a call and does nothing else. It judges by the tool's pin if writ has one, and reports whether it has.
// The call's Via, if set, is asked in place of the pins.
func (e *Engine) Why(ctx context.Context, r Request) (decision *kernel.Decision, pinned bool, err error) {
	v, glance, err := e.look(record.Session{Principal: r.Principal.Name, Name: r.Session})
	if err != nil {
		return nil, false, err
	}
	target, listed := "", unknownTool(r.Tool)
	if pinned = r.Via != nil; !pinned {
		for _, id := range slices.Sorted(maps.Keys(v.pins)) {
			if pin := v.pins[id].Tools[r.Tool]; v.pins[id].Server == r.Server && pin != (record.Pin{}) {
				if listed, err = e.pinnedTool(r.Tool, cmp.Or(pin.Offered, pin.Definition)); err != nil {
					return nil, false, err
				}
				target, pinned = id, true
			}
		}
		r.Via = &callerTools{server: r.Server, listing: adapter.Listing{Tools: []adapter.Tool{unknownTool(r.Tool)}}}
	}
	c, err := e.newCall(ctx, r)
	if err != nil {
		return nil, false, err
	}
	if target != "" {
		c.target, c.listed = target, listed
	}
	p := c.newPass(v, glance)
	p.offerKey("the-dedupe-key")
	err = p.decide(nil)
	return p.Decision, pinned, err
}
