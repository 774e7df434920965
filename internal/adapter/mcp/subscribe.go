package mcp

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"time"

	wire "writ/internal/mcp"
)

// maxWatched bounds the resources that one client subscribes to.
const maxWatched = 1024

// restore opens the way for a new connection's notifications, and tells it what the client has asked for.
func (c *conn) restore() {
	ctx, cancel := context.WithTimeout(c.life, probeLimit)
	defer cancel()
	c.Upstream.mu.Lock()
	level, uris := c.level, slices.Collect(maps.Keys(c.watched))
	c.Upstream.mu.Unlock()
	note := func(err error) {
		if err != nil {
			slog.Debug("a server's notifications may be missed", "server", c.options.Name, "error", err)
		}
	}
	var filter wire.Object
	for _, list := range wire.Lists {
		if c.hello.Capabilities.Object(list.Capability).True("listChanged") {
			filter = filter.With(list.Filter, true)
		}
	}
	if !c.modern() {
		go c.link.listen()
	} else if filter != nil {
		note(c.listen(ctx, c.life, filter))
	}
	if level != "" {
		note(c.setLevel(ctx, level))
	}
	for _, uri := range uris {
		note(c.subscribe(ctx, uri))
	}
}

// listen keeps a modern subscription open until life ends. It returns once the server has taken it up.
func (c *conn) listen(ctx, life context.Context, filter wire.Object) error {
	first := make(chan error, 1)
	report := func(err error) {
		select {
		case first <- err:
		default:
		}
	}
	go func() {
		for pause := firstPause; ; pause = min(2*pause, longestPause) {
			begun := time.Now()
			_, err := c.request(life, &exchange{
				method: wire.Listen, params: wire.Fields("notifications", filter),
				origin: wire.Origin{Notify: func(*wire.Message) { report(nil) }},
			})
			if report(err); time.Since(begun) > stableAfter {
				pause = firstPause
			}
			c.tools.changes.Add(1) // a server that hangs up may be coming back as another
			if wire.CodeOf(err) != 0 || !sleep(life, pause) {
				return
			}
			c.tools.changes.Add(1)
		}
	}()
	select {
	case err := <-first:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// SetLevel asks for the server's logs from a level up.
func (u *Upstream) SetLevel(ctx context.Context, level string) error {
	c, err := u.connection(ctx)
	u.mu.Lock()
	known := u.level == level
	u.level = level
	u.mu.Unlock()
	if err != nil || known {
		return err
	}
	return c.setLevel(ctx, level)
}

func (c *conn) setLevel(ctx context.Context, level string) error {
	if c.modern() || !c.hello.Capabilities.Has("logging") {
		return nil
	}
	_, err := c.request(ctx, &exchange{method: "logging/setLevel", params: wire.Fields("level", level)})
	return err
}

// Subscribe asks for news of a resource, until Unsubscribe has been called as often.
func (u *Upstream) Subscribe(ctx context.Context, uri string) error {
	c, err := u.connection(ctx)
	if err != nil {
		return err
	}
	if count, all := u.watch(uri, 1); all > maxWatched {
		err = fmt.Errorf("at most %d resources can be subscribed to", maxWatched)
	} else if count == 1 {
		err = c.subscribe(ctx, uri)
	}
	if err != nil {
		u.watch(uri, -1)
		c.stopListening(uri)
	}
	return err
}

// Unsubscribe undoes one Subscribe.
func (u *Upstream) Unsubscribe(ctx context.Context, uri string) error {
	if count, _ := u.watch(uri, -1); count > 0 {
		return nil
	}
	c, err := u.connection(ctx)
	if err != nil {
		return err
	}
	if c.stopListening(uri); !c.modern() {
		_, err = c.request(ctx, &exchange{method: "resources/unsubscribe", params: wire.Fields("uri", uri)})
	}
	return err
}

func (u *Upstream) watch(uri string, change int) (count, all int) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.watched[uri] += change; u.watched[uri] <= 0 {
		delete(u.watched, uri)
	}
	return u.watched[uri], len(u.watched)
}

func (c *conn) subscribe(ctx context.Context, uri string) error {
	if !c.modern() {
		_, err := c.request(ctx, &exchange{method: "resources/subscribe", params: wire.Fields("uri", uri)})
		return err
	}
	life, cancel := context.WithCancel(c.life)
	c.mu.Lock()
	c.listens[uri] = cancel
	c.mu.Unlock()
	return c.listen(ctx, life, wire.Fields("resourceSubscriptions", []string{uri}))
}

func (c *conn) stopListening(uri string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if cancel := c.listens[uri]; cancel != nil {
		cancel()
		delete(c.listens, uri)
	}
}

// Notify passes a client's notification to a legacy server. The modern era has none but cancellation.
func (u *Upstream) Notify(ctx context.Context, m *wire.Message) {
	if c, err := u.connection(ctx); err == nil && !c.modern() {
		c.tell(&wire.Message{Method: m.Method, Params: m.Params.WithMeta(m.Params.Meta())})
	}
}
