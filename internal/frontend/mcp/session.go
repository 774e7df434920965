package mcp

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"writ/internal/config"
	wire "writ/internal/mcp"
)

// sender delivers a message to a client.
type sender func(*wire.Message) error

// session is a client's own connections to the servers.
type session struct {
	sessionKey
	gateway  *Gateway
	client   wire.Client
	backends []*backend
	// conversation is what the engine is told when a call names no session of its own.
	conversation string
	// reviewer is set where the client's user may decide on held calls.
	reviewer *Reviewer
	// token is what an HTTP client showed.
	token string
	// checked and checkedAt are the epoch and the time at which the token was last looked up.
	checked   int64
	checkedAt time.Time
	// lasting is set where the client has no way to open another.
	lasting bool
	opened  time.Time
	life    context.Context
	end     context.CancelCauseFunc
	// parted ends when the client will send no more. What it has sent may still be answered.
	parted context.Context
	// users and used belong to the gateway's lock.
	users int
	used  time.Time

	// send reaches a legacy client outside any request, once ready has closed.
	send      sender
	ready     chan struct{}
	readyOnce sync.Once
	// outbox is what waits for a legacy HTTP client's GET.
	outbox chan *wire.Message

	reviewing atomic.Bool
	offered   atomic.Pointer[offered]

	mu        sync.Mutex
	lastAsk   int64
	asks      map[string]chan *wire.Message
	running   map[string]*request
	listeners map[*listener]bool
	// subscribed are the resources that a legacy client has subscribed to.
	subscribed map[string]*backend
	tasks      []task
}

func (g *Gateway) newSession(key sessionKey, client wire.Client, servers []*config.Server) *session {
	s := &session{
		sessionKey: key, gateway: g, opened: time.Now(), ready: make(chan struct{}),
		asks: map[string]chan *wire.Message{}, running: map[string]*request{}, listeners: map[*listener]bool{}, subscribed: map[string]*backend{},
	}
	s.life, s.end = context.WithCancelCause(g.life)
	s.parted = s.life
	if client.Notify = s.announce; key.id != "" {
		client.Ask = s.askUnprompted
	}
	s.client = client
	for _, server := range servers {
		s.backends = append(s.backends, &backend{
			session: s, server: server, prefix: prefix(server.Name, len(servers)),
			telling: make(chan struct{}, maxTelling), roots: roots{fetched: make(chan struct{}, 1)},
		})
	}
	return s
}

// clientOf describes the client that sent a request.
func clientOf(m *wire.Message, meta wire.Object) wire.Client {
	if m.Method == "initialize" && !isModern(meta) {
		client := wire.Client{Version: m.Params.Text("protocolVersion"), Info: m.Params.Get("clientInfo").Clone(), Capabilities: m.Params.Get("capabilities").Clone()}
		if !wire.IsLegacy(client.Version) {
			client.Version = wire.Legacy
		}
		return client
	}
	if isModern(meta) {
		return wire.Client{Version: wire.Modern, Info: meta.Get(wire.MetaClientInfo).Clone(), Capabilities: meta.Get(wire.MetaCapabilities).Clone()}
	}
	return wire.Client{Version: wire.Legacy}
}

// traits tells apart the clients that cannot share a connection, as a legacy server learns of them only once.
func traits(client wire.Client) string {
	capabilities := client.Capabilities.Clone()
	_ = capabilities.Canonicalize() // if it cannot be, its own spelling will do
	return client.Version + string(capabilities)
}

func (s *session) close() {
	var closing sync.WaitGroup
	for _, b := range s.backends {
		closing.Go(b.close)
	}
	closing.Wait()
}

// ask makes a request of a legacy client.
func (s *session) ask(ctx context.Context, send sender, method string, params wire.Object) (wire.Object, error) {
	answer := make(chan *wire.Message, 1)
	s.mu.Lock()
	s.lastAsk++
	id := jsontext.Value(strconv.FormatInt(s.lastAsk, 10))
	s.asks[string(id)] = answer
	s.mu.Unlock()
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.asks, string(id))
	}()
	if err := send(&wire.Message{ID: id, Method: method, Params: params}); err != nil {
		return nil, err
	}
	select {
	case m := <-answer:
		return m.Outcome()
	case <-s.parted.Done():
		return nil, errors.New("the client has left")
	case <-ctx.Done():
		_ = send(&wire.Message{Method: wire.Cancelled, Params: wire.Fields("requestId", id)})
		return nil, context.Cause(ctx)
	}
}

func (s *session) askUnprompted(ctx context.Context, method string, params wire.Object) (wire.Object, error) {
	select {
	case <-s.ready:
		return s.ask(ctx, s.send, method, params)
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

func (s *session) markReady() { s.readyOnce.Do(func() { close(s.ready) }) }

// hear takes a client's response or notification.
func (s *session) hear(m *wire.Message) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch m.Method {
	case "":
		select {
		case s.asks[wire.Key(m.ID)] <- m:
		default:
		}
	case "notifications/initialized":
		s.markReady()
	case wire.Cancelled:
		if r := s.running[wire.Key(m.Params.Get("requestId"))]; r != nil {
			r.cancel(errCancelled)
		}
	case "notifications/roots/list_changed", wire.Progress:
		for _, b := range s.backends {
			if m.Method != wire.Progress || len(s.backends) == 1 { // nothing says whose question the progress is of
				b.tell(m)
			}
		}
	}
}

// awaits reports whether an id is that of a request which the client has yet to answer.
func (s *session) awaits(id jsontext.Value) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.asks[wire.Key(id)] != nil
}
