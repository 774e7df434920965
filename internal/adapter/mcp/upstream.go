// Package mcp reaches an MCP server, over stdio or streamable HTTP and in either era of the protocol.
package mcp

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"writ/internal/adapter"
	wire "writ/internal/mcp"
)

// A server that will not start or stay up is tried again after a pause that doubles.
const (
	firstPause   = 250 * time.Millisecond
	longestPause = 30 * time.Second
	// stableAfter is how long a connection must last for its end not to count as a failure to start.
	stableAfter = 10 * time.Second
)

// Options say how to reach a server. One of Start and Endpoint is set, and is called for each new connection.
type Options struct {
	Name     string
	Target   adapter.Target
	Start    func() (*Process, error)
	Endpoint func() (Endpoint, error)
	// Secrets names those that the server is given, and Scrub removes their values from what it says.
	Secrets []string
	Scrub   func([]byte) []byte
	Client  wire.Client
}

// Upstream is the way to one server for one client. It connects when first used, and again when it has to.
type Upstream struct {
	options Options
	life    context.Context
	stop    context.CancelCauseFunc
	// work counts the connections that have yet to be closed.
	work sync.WaitGroup

	mu       sync.Mutex
	attempt  *attempt
	failures int
	// level and watched are what the client has asked for, which each new connection is told again.
	level   string
	watched map[string]int
}

// attempt is one try at connecting.
type attempt struct {
	done chan struct{}
	conn *conn
	err  error
	// retry is when the next may start.
	retry time.Time
}

// New does not connect.
func New(options Options) *Upstream {
	u := &Upstream{options: options, watched: map[string]int{}}
	u.life, u.stop = context.WithCancelCause(context.Background())
	return u
}

// Target implements adapter.Adapter.
func (u *Upstream) Target() adapter.Target { return u.options.Target }

// Preview implements adapter.Adapter.
func (u *Upstream) Preview(context.Context, *adapter.Call) (adapter.Preview, error) {
	return adapter.Preview{Secrets: u.options.Secrets}, nil
}

// Hello returns what the server says of itself.
func (u *Upstream) Hello(ctx context.Context) (wire.Hello, error) {
	c, err := u.connection(ctx)
	if err != nil {
		return wire.Hello{}, err
	}
	return c.hello, nil
}

var errClosed = errors.New("the connection to the server was closed")

// Close ends the connection, and waits for the server's process to go.
func (u *Upstream) Close() error {
	u.mu.Lock()
	u.stop(errClosed)
	u.mu.Unlock()
	u.work.Wait()
	return nil
}

// connection returns a live connection. Connecting goes on when ctx ends, for whoever comes next.
func (u *Upstream) connection(ctx context.Context) (*conn, error) {
	u.mu.Lock()
	if u.life.Err() != nil {
		u.mu.Unlock()
		return nil, errClosed
	}
	if u.attempt == nil || u.attempt.spent() {
		a := &attempt{done: make(chan struct{})}
		u.attempt = a
		u.work.Go(func() { u.connect(a) })
	}
	a := u.attempt
	u.mu.Unlock()
	select {
	case <-a.done:
	case <-ctx.Done():
		return nil, fmt.Errorf("it has not finished starting: %w", context.Cause(ctx))
	}
	if a.err == nil && a.conn.life.Err() != nil {
		return nil, fmt.Errorf("%w; it will be started again shortly", context.Cause(a.conn.life))
	}
	return a.conn, a.err
}

func (a *attempt) spent() bool {
	select {
	case <-a.done:
		return (a.err != nil || a.conn.life.Err() != nil) && !time.Now().Before(a.retry)
	default:
		return false
	}
}

func (u *Upstream) connect(a *attempt) {
	c, err := u.handshake()
	if err == nil {
		c.restore()
	} else {
		// The cause is no answer to any request of the client's, so it must not pass for one.
		err = errors.New(string(u.options.Scrub([]byte(err.Error()))))
	}
	u.mu.Lock()
	pause := min(firstPause<<min(u.failures, 10), longestPause)
	if a.conn, a.err = c, err; err != nil || u.failures > 1 {
		a.retry = time.Now().Add(pause)
	}
	if u.failures++; err != nil && u.failures == 1 && u.life.Err() == nil {
		slog.Warn("a server cannot be reached", "server", u.options.Name, "error", err)
	}
	u.mu.Unlock()
	close(a.done)
	if err == nil && sleep(c.life, stableAfter) {
		u.mu.Lock()
		u.failures, a.retry = 0, time.Time{}
		u.mu.Unlock()
	}
}

// sleep reports whether the whole time passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
