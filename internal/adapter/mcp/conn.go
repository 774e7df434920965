package mcp

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	wire "writ/internal/mcp"
)

const (
	// lateLimit is how long an answer is still looked for after its call was given up.
	lateLimit = 10 * time.Minute
	// courtesyLimit bounds a message that nothing depends on.
	courtesyLimit = 5 * time.Second
)

// link carries messages to a server, and hands what comes back to its conn.
type link interface {
	// send sends a message, once. x is nil unless it is a request. It may block until the request is answered.
	send(ctx context.Context, m *wire.Message, x *exchange) error
	// listen receives, for as long as the connection lasts, what a legacy server says of its own accord.
	listen()
	close()
}

// notSent is the error of a request that the server certainly did not act on.
type notSent struct{ error }

func (e notSent) Unwrap() error { return e.error }

func wasNotSent(err error) bool { return errors.As(err, new(notSent)) }

// conn is one run of a server's process, or one HTTP session.
type conn struct {
	*Upstream
	life    context.Context
	end     context.CancelCauseFunc
	link    link
	version atomic.Value
	hello   wire.Hello
	tools   catalogue

	mu      sync.Mutex
	lastID  int64
	pending map[string]*exchange
	// tokens finds an exchange by its progress token, asked cancels a request that the server made, and
	// listens ends a modern server's subscription to a resource.
	tokens         map[string]*exchange
	asked, listens map[string]context.CancelFunc
}

// exchange is one request and its answer.
type exchange struct {
	method string
	params wire.Object
	// own is what writ adds to _meta, and header what it adds over HTTP.
	own     wire.Object
	header  http.Header
	mirrors []wire.Mirror
	origin  wire.Origin
	// gate judges the answers to the server's questions.
	gate func(answers jsontext.Value) error
	// late takes the answer if it comes after the caller has given up.
	late func(wire.Object, error)
	// unscrubbed leaves the answer's secrets to the engine.
	unscrubbed bool

	serial int64
	id     jsontext.Value
	// token is the progress token as sent, and clientToken as the client knows it.
	token, clientToken jsontext.Value
	ctx                context.Context
	// wanted ends when the answer is of no more use.
	wanted context.Context
	done   chan answer
}

type answer struct {
	result wire.Object
	err    error
}

// settle ends the exchange, unless it has ended.
func (x *exchange) settle(result wire.Object, err error) {
	select {
	case x.done <- answer{result, err}:
	default:
	}
}

func (u *Upstream) dial() (*conn, error) {
	c := &conn{
		Upstream: u, pending: map[string]*exchange{}, tokens: map[string]*exchange{},
		asked: map[string]context.CancelFunc{}, listens: map[string]context.CancelFunc{},
	}
	c.life, c.end = context.WithCancelCause(u.life)
	c.tools.turn = make(chan struct{}, 1)
	c.version.Store("")
	open := c.openHTTP
	if u.options.Start != nil {
		open = c.openStdio
	}
	if err := open(); err != nil {
		c.end(err)
		return nil, err
	}
	u.work.Go(func() {
		<-c.life.Done()
		c.link.close()
	})
	return c, nil
}

func (c *conn) modern() bool { return c.version.Load() == wire.Modern }

// request makes one round trip. An error is a *wire.Fault if it is the server's answer.
func (c *conn) request(ctx context.Context, x *exchange) (wire.Object, error) {
	for _, needed := range []context.Context{ctx, c.life} {
		if needed.Err() != nil {
			return nil, notSent{context.Cause(needed)}
		}
	}
	m, forget := c.register(ctx, x)
	go func() {
		if err := c.link.send(ctx, m, x); err != nil {
			x.settle(nil, err)
		}
	}()
	broken := c.life.Done()
	if c.options.Start == nil {
		broken = c.Upstream.life.Done() // an HTTP request can still be answered when its session has been retired
	}
	select {
	case a := <-x.done:
		forget()
		return a.result, a.err
	case <-broken:
		forget()
		x.settle(nil, cmp.Or(context.Cause(c.life), errClosed)) // an answer that came first stands
		a := <-x.done
		return a.result, a.err
	case <-ctx.Done():
		c.abandon(x, forget)
		return nil, context.Cause(ctx)
	}
}

func (c *conn) register(ctx context.Context, x *exchange) (m *wire.Message, forget func()) {
	meta := c.stamp(x.params.Meta())
	wanted, unwant := context.WithCancel(c.Upstream.life)
	x.ctx, x.wanted, x.done = ctx, wanted, make(chan answer, 1)
	x.clientToken = meta.Get(wire.MetaProgress)
	c.mu.Lock()
	c.lastID++
	x.serial, x.id = c.lastID, strconv.AppendInt(nil, c.lastID, 10)
	c.pending[string(x.id)] = x
	if x.token = x.clientToken; x.token != nil {
		if c.tokens[wire.Key(x.token)] != nil { // clients that share a connection can choose the same one
			x.token = wire.JSON("writ-" + string(x.id))
			meta = meta.With(wire.MetaProgress, x.token)
		}
		c.tokens[wire.Key(x.token)] = x
	}
	c.mu.Unlock()
	return &wire.Message{ID: x.id, Method: x.method, Params: x.params.WithMeta(append(meta, x.own...))}, func() {
		unwant()
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.pending, string(x.id))
		delete(c.tokens, wire.Key(x.token))
	}
}

// stamp gives a request's _meta what the server's era needs, and takes out what would confuse it.
func (c *conn) stamp(meta wire.Object) wire.Object {
	if !c.modern() {
		return meta.Without(wire.MetaVersion, wire.MetaClientInfo, wire.MetaCapabilities, wire.MetaLogLevel)
	}
	info, capabilities := c.introduction()
	meta = meta.With(wire.MetaVersion, wire.Modern).WithDefault(wire.MetaClientInfo, info).WithDefault(wire.MetaCapabilities, capabilities)
	c.Upstream.mu.Lock()
	defer c.Upstream.mu.Unlock()
	if c.level != "" && c.options.Client.Version != wire.Modern {
		return meta.WithDefault(wire.MetaLogLevel, c.level)
	}
	return meta
}

// abandon cancels a request, and keeps an ear open for an effect's answer.
func (c *conn) abandon(x *exchange, forget func()) {
	// Modern HTTP has no way to cancel but to hang up.
	hangUp := c.modern() && c.options.Start == nil
	silent := hangUp || x.method == "initialize" || x.method == "server/discover"
	go func() {
		defer forget()
		if !silent {
			c.tell(&wire.Message{Method: wire.Cancelled, Params: wire.Fields("requestId", x.id, "reason", context.Cause(x.ctx).Error())})
		}
		if x.late == nil || hangUp && len(x.done) == 0 {
			return
		}
		select {
		case a := <-x.done:
			x.late(a.result, a.err)
		case <-c.life.Done():
		case <-time.After(lateLimit):
		}
	}()
}

// tell sends a notification or a response.
func (c *conn) tell(m *wire.Message) {
	ctx, cancel := context.WithTimeout(c.life, courtesyLimit)
	defer cancel()
	if err := c.link.send(ctx, m, nil); err != nil {
		slog.Debug("a message did not reach a server", "server", c.options.Name, "method", m.Method, "error", err)
	}
}
