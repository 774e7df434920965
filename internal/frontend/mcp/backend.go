package mcp

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"writ/internal/adapter"
	"writ/internal/config"
	wire "writ/internal/mcp"
)

// upstream is the part of a server that needs no gate.
type upstream interface {
	Hello(context.Context) (wire.Hello, error)
	Request(ctx context.Context, method string, origin wire.Origin) (wire.Object, error)
	List(ctx context.Context, method, field string) ([]jsontext.Value, error)
	AroundTools(context.Context) wire.Object
	SetLevel(ctx context.Context, level string) error
	Subscribe(ctx context.Context, uri string) error
	Unsubscribe(ctx context.Context, uri string) error
	Notify(context.Context, *wire.Message)
}

// way is how a server is reached: via is for the engine.
type way struct {
	upstream
	via adapter.Adapter
}

// maxTelling bounds a client's notifications on their way to a server.
const maxTelling = 64

// backend is one server of one session.
type backend struct {
	session *session
	server  *config.Server
	// prefix starts the names of its tools and prompts.
	prefix string
	// missing says that the client was given a list without this server's part.
	missing atomic.Bool
	// nextLook is when review may next trouble it, if it is missing.
	nextLook time.Time
	roots    roots
	telling  chan struct{}

	mu     sync.Mutex
	way    atomic.Pointer[way]
	closed bool
}

// open fails for as long as the server's program or one of its secrets is missing.
func (b *backend) open() (*way, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.closed {
		return nil, errDraining
	}
	if b.way.Load() == nil {
		client := b.session.client
		if client.Version == wire.Modern && b.session.lasting {
			client.Ask = b.askOutsideCall
		}
		upstream, via, err := b.session.gateway.node.ConnectFor(client, b.server)
		if err != nil {
			return nil, b.explain(err)
		}
		b.way.Store(&way{upstream, via})
	}
	return b.way.Load(), nil
}

// explain names the server in an error that is not its own answer.
func (b *backend) explain(err error) error {
	if err == nil || wire.CodeOf(err) != 0 {
		return err
	}
	return fmt.Errorf("reach %s: %s", b.server.Name, b.session.gateway.node.Scrub([]byte(err.Error())))
}

// tell passes a notification on, unless the server is far behind with them.
func (b *backend) tell(m *wire.Message) {
	if way := b.way.Load(); way != nil {
		select {
		case b.telling <- struct{}{}:
			go func() {
				way.Notify(b.session.life, m)
				<-b.telling
			}()
		default:
		}
	}
}

func (b *backend) close() {
	b.mu.Lock()
	b.closed = true
	b.mu.Unlock()
	if way := b.way.Load(); way != nil {
		_ = way.via.(io.Closer).Close()
	}
}

// Where there are several servers, none is waited for long: patience for an answer, and for one that is starting
// the same from when the session opened, or else a glance.
const (
	patience = 5 * time.Second
	glance   = 250 * time.Millisecond
)

// gather asks every server at once, and returns the answers in the servers' order. A lone server's failure is
// an error. One of several only leaves its answer zero.
func gather[T any](ctx context.Context, s *session, ask func(context.Context, *backend, *way, wire.Hello) (T, error)) ([]T, error) {
	answers := make([]T, len(s.backends))
	one := func(starting, asking context.Context, i int) error {
		b := s.backends[i]
		way, err := b.open()
		if err != nil {
			return err
		}
		hello, err := way.Hello(starting)
		if err != nil {
			return b.explain(err)
		}
		answer, err := ask(asking, b, way, hello)
		if err == nil {
			answers[i] = answer
		}
		return b.explain(err)
	}
	if len(s.backends) == 1 {
		return answers, one(ctx, ctx, 0)
	}
	starting, cancel := context.WithTimeout(ctx, max(patience-time.Since(s.opened), glance))
	defer cancel()
	asking, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	var all sync.WaitGroup
	for i, b := range s.backends {
		all.Go(func() {
			if err := one(starting, asking, i); err != nil && ctx.Err() == nil && !b.missing.Swap(true) {
				slog.Warn("a server is left out until it answers", "server", b.server.Name, "error", err)
			}
		})
	}
	all.Wait()
	return answers, context.Cause(ctx)
}
