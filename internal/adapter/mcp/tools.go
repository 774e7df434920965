package mcp

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"writ/internal/adapter"
	wire "writ/internal/mcp"
)

const (
	listLimit = time.Minute
	// listLife bounds how long a change goes unnoticed if the server does not announce it.
	listLife = time.Minute
)

// readResource makes a resource read a tool call, so that it is gated and recorded as one.
var readResource = func() adapter.Tool {
	tool, err := adapter.NewTool(wire.ReadResource, jsontext.Value(`{"name":"resources/read","description":"Read a resource",`+
		`"inputSchema":{"type":"object","properties":{"uri":{"type":"string"}},"required":["uri"]},"annotations":{"readOnlyHint":true}}`))
	if err != nil {
		panic(err)
	}
	tool.Builtin = true
	return tool
}()

// catalogue remembers a connection's tools.
type catalogue struct {
	// changes counts the server's announcements, and turn admits one fetch at a time.
	changes atomic.Int64
	turn    chan struct{}
	latest  atomic.Pointer[snapshot]
}

type snapshot struct {
	listing *adapter.Listing
	rest    wire.Object
	changes int64
	begun   time.Time
}

// Tools implements adapter.Adapter.
func (u *Upstream) Tools(ctx context.Context, fresh bool) (listing *adapter.Listing, err error) {
	err = u.harmless(ctx, func(c *conn) (err error) {
		listing, err = c.listTools(ctx, fresh)
		return err
	})
	return listing, err
}

// AroundTools returns what the server's last tools/list held besides tools.
func (u *Upstream) AroundTools(ctx context.Context) wire.Object {
	if c, err := u.connection(ctx); err == nil && c.tools.latest.Load() != nil {
		return c.tools.latest.Load().rest
	}
	return nil
}

func (c *conn) listTools(ctx context.Context, fresh bool) (*adapter.Listing, error) {
	asked := time.Now()
	usable := func(s *snapshot) bool {
		return s != nil && s.changes == c.tools.changes.Load() && (!fresh && asked.Sub(s.begun) < listLife || s.begun.After(asked))
	}
	if s := c.tools.latest.Load(); usable(s) {
		return s.listing, nil
	}
	ctx, cancel := context.WithTimeoutCause(ctx, listLimit, fmt.Errorf("it did not list its tools within %v", listLimit))
	defer cancel()
	select {
	case c.tools.turn <- struct{}{}:
		defer func() { <-c.tools.turn }()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	old := c.tools.latest.Load()
	if usable(old) {
		return old.listing, nil
	}
	s := &snapshot{changes: c.tools.changes.Load(), begun: time.Now()}
	definitions, rest, err := c.list(ctx, "tools/list", "tools")
	if err != nil && (c.hello.Capabilities.Has("tools") || wire.CodeOf(err) == 0) {
		return nil, err
	}
	s.listing, s.rest = c.newListing(definitions), rest
	if old != nil && slices.EqualFunc(old.listing.Tools, s.listing.Tools, func(a, b adapter.Tool) bool { return a.Digest == b.Digest }) {
		s.listing = old.listing
	}
	c.tools.latest.Store(s)
	return s.listing, nil
}

// newListing leaves out what could not be pinned without doubt.
func (c *conn) newListing(definitions []jsontext.Value) *adapter.Listing {
	listing, seen := new(adapter.Listing), map[string]bool{"": true, readResource.Name: true}
	for _, definition := range definitions {
		tool, err := adapter.NewTool(wire.AsObject(definition).Text("name"), definition)
		if err != nil && definition.Format(jsontext.AllowInvalidUTF8(true), jsontext.PreserveRawStrings(false)) == nil {
			tool, err = adapter.NewTool(tool.Name, definition) // a description cut inside a character
		}
		if err != nil || seen[tool.Name] {
			slog.Warn("a tool is left out: its name is missing or taken, or its definition cannot be read", "server", c.options.Name, "tool", tool.Name, "error", err)
			continue
		}
		seen[tool.Name], listing.Tools = true, append(listing.Tools, tool)
	}
	listing.Tools = append(listing.Tools, readResource)
	return listing
}
