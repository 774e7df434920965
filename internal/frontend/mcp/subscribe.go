package mcp

import (
	"context"
	"maps"
	"slices"
	"strings"

	wire "writ/internal/mcp"
)

// backlog is how many notifications may wait for a client that is not reading them. Later ones are dropped.
const backlog = 256

// listener is a modern client's subscriptions/listen.
type listener struct {
	methods, uris []string
	news          chan *wire.Message
}

func (l *listener) wants(m *wire.Message) bool {
	if m.Method != wire.ResourceUpdated {
		return slices.Contains(l.methods, m.Method)
	}
	// The news may be of a part of the resource.
	return slices.ContainsFunc(l.uris, func(uri string) bool { return strings.HasPrefix(m.Params.Text("uri"), uri) })
}

// announce passes on a notification that belongs to no request.
func (s *session) announce(m *wire.Message) {
	if s.id != "" {
		select {
		case <-s.ready:
			_ = s.send(m)
		default: // the client has yet to list anything
		}
		return
	}
	s.mu.Lock()
	listeners := slices.Collect(maps.Keys(s.listeners))
	s.mu.Unlock()
	for _, l := range listeners {
		if l.wants(m) {
			select {
			case l.news <- m:
			default:
			}
		}
	}
}

func (r *request) listen() (wire.Object, error) {
	filter := r.Params.Object("notifications")
	if filter == nil {
		return nil, wire.Faultf(wire.CodeInvalidParams, `writ: %s needs the object "notifications"`, wire.Listen)
	}
	hello, err := r.hello()
	if err != nil {
		return nil, err
	}
	l, honoured := &listener{news: make(chan *wire.Message, backlog)}, wire.Object{}
	for _, list := range wire.Lists {
		if filter.True(list.Filter) && hello.Capabilities.Object(list.Capability).True("listChanged") {
			l.methods, honoured = append(l.methods, list.Changed), honoured.With(list.Filter, true)
		}
	}
	var undo []func()
	defer func() {
		go func() {
			for _, step := range undo {
				step()
			}
		}()
	}()
	for _, value := range wire.AsList(filter.Get("resourceSubscriptions")) {
		if uri := wire.AsText(value); hello.Capabilities.Object("resources").True("subscribe") {
			b, err := r.follow(uri)
			if err != nil {
				return nil, err
			}
			l.uris, undo = append(l.uris, uri), append(undo, func() { _ = b.unfollow(uri) })
		}
	}
	if l.uris != nil {
		honoured = honoured.With("resourceSubscriptions", l.uris)
	}
	return r.stream(l, honoured), nil
}

func (r *request) stream(l *listener, honoured wire.Object) wire.Object {
	r.mu.Lock()
	r.listeners[l] = true
	r.mu.Unlock()
	defer func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.listeners, l)
	}()
	tagged := func(o wire.Object) wire.Object { return o.WithMeta(o.Meta().With(wire.MetaSubscription, r.ID)) }
	m := &wire.Message{Method: wire.Acknowledged, Params: wire.Fields("notifications", honoured)}
	for r.send(&wire.Message{Method: m.Method, Params: tagged(m.Params)}) == nil && len(honoured) > 0 {
		select {
		case m = <-l.news:
		case <-r.parted.Done():
			return tagged(nil)
		case <-r.ctx.Done():
			return tagged(nil)
		}
	}
	return tagged(nil)
}

func (r *request) follow(uri string) (*backend, error) {
	b, err := r.holder(r.ctx, uri)
	if err != nil {
		return nil, err
	}
	way, err := b.open()
	if err != nil {
		return nil, err
	}
	if err := b.covers(wire.ReadResource); err != nil {
		return nil, wire.Faultf(wire.CodeRefused, "writ: %v", err)
	}
	return b, b.explain(way.Subscribe(r.ctx, uri))
}

func (b *backend) unfollow(uri string) error {
	ctx, cancel := context.WithTimeout(b.session.life, patience)
	defer cancel()
	return b.explain(b.way.Load().Unsubscribe(ctx, uri))
}

func (r *request) subscribe() error {
	uri := r.Params.Text("uri")
	b, err := r.follow(uri)
	if err != nil {
		return err
	}
	r.mu.Lock()
	earlier := r.subscribed[uri]
	r.subscribed[uri] = b
	r.mu.Unlock()
	if earlier != nil {
		return earlier.unfollow(uri)
	}
	return nil
}

func (r *request) unsubscribe() error {
	uri := r.Params.Text("uri")
	r.mu.Lock()
	b := r.subscribed[uri]
	delete(r.subscribed, uri)
	r.mu.Unlock()
	if b == nil {
		return nil
	}
	return b.unfollow(uri)
}
