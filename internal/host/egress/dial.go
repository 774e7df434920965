package egress

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/netip"
	"slices"
	"sync/atomic"
	"syscall"
	"time"
)

// refusal is a place that the list does not cover.
type refusal struct{ place, why string }

func (r refusal) Error() string { return fmt.Sprintf("writ's sandbox refused %s: %s", r.place, r.why) }

func (p *Proxy) refuse(place, why string) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.refused) < maxRefused && !slices.Contains(p.refused, place) {
		p.refused = append(p.refused, place)
	}
	return refusal{place, why}
}

// dial is the only way out. A name that is not listed is not even looked up, as a lookup can carry data.
func (p *Proxy) dial(ctx context.Context, _, address string) (net.Conn, error) {
	place, ok := parseEntry(address)
	if !ok {
		return nil, fmt.Errorf("%q is not a host and port", address)
	}
	if !p.list.covers(place) {
		return nil, p.refuse(place.String(), "it is not listed under sandbox.network")
	}
	// The address is judged as it is dialled, so a name cannot answer one thing to the check and another to the use.
	dialer := net.Dialer{Timeout: 30 * time.Second, Resolver: p.resolver, Control: func(_, resolved string, _ syscall.RawConn) error {
		to, err := netip.ParseAddrPort(resolved)
		if err != nil || public(to.Addr()) || p.list.covers(entry{to.Addr().Unmap().String(), to.Port()}) {
			return err
		}
		return p.refuse(resolved, place.host+" leads to this private address, which is not listed under sandbox.network")
	}}
	conn, err := dialer.DialContext(ctx, "tcp", place.String())
	if err != nil {
		return nil, err
	}
	m := &metered{Conn: conn, host: place.String(), release: context.AfterFunc(p.ctx, func() { _ = conn.Close() })}
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.made) >= maxConnections {
		_ = m.Close()
		return nil, refusal{m.host, fmt.Sprintf("one command may make %d connections", maxConnections)}
	}
	p.made = append(p.made, m)
	return m, nil
}

// metered counts what crosses a connection.
type metered struct {
	net.Conn
	host           string
	release        func() bool
	sent, received atomic.Int64
}

func (m *metered) Read(b []byte) (int, error) {
	n, err := m.Conn.Read(b)
	m.received.Add(int64(n))
	return n, err
}

func (m *metered) Write(b []byte) (int, error) {
	m.sent.Add(int64(len(b))) // first, so that no report misses bytes that have left
	n, err := m.Conn.Write(b)
	m.sent.Add(int64(n - len(b)))
	return n, err
}

func (m *metered) CloseWrite() error { return m.Conn.(halfCloser).CloseWrite() }

func (m *metered) Close() error {
	m.release()
	return m.Conn.Close()
}

type halfCloser interface{ CloseWrite() error }

// Join copies between two connections until both have finished, and closes them.
func Join(a, b net.Conn) {
	pass := func(to, from net.Conn) {
		_, err := io.Copy(to, from)
		if half, ok := to.(halfCloser); !ok || err != nil || half.CloseWrite() != nil {
			_ = to.Close()
		}
	}
	done := make(chan struct{})
	go func() { pass(a, b); close(done) }()
	pass(b, a)
	<-done
	_, _ = a.Close(), b.Close()
}

// Relay joins each connection to a listener with one that dial makes, until the listener is closed.
func Relay(listener net.Listener, dial func() (net.Conn, error)) {
	for {
		near, err := listener.Accept()
		if err != nil {
			return
		}
		go func() {
			if far, err := dial(); err == nil {
				Join(near, far)
			}
			_ = near.Close()
		}()
	}
}
