package egress

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"net/netip"
	"slices"
	"sync/atomic"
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
	conn, err := p.reach(ctx, place)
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

// reach dials the very addresses that it has judged, so a name cannot answer one thing to the check and another
// to the use.
func (p *Proxy) reach(ctx context.Context, place entry) (net.Conn, error) {
	addresses, err := p.lookup(ctx, "ip", place.host)
	slices.SortStableFunc(addresses, func(a, b netip.Addr) int { return a.Unmap().BitLen() - b.Unmap().BitLen() })
	for _, address := range addresses {
		to := entry{address.Unmap().String(), place.port}
		if !public(address) && !p.list.covers(to) {
			err = p.refuse(to.String(), place.host+" leads to this private address, which is not listed under sandbox.network")
			continue
		}
		var conn net.Conn
		if conn, err = (&net.Dialer{Timeout: 15 * time.Second}).DialContext(ctx, "tcp", to.String()); err == nil {
			return conn, nil
		}
	}
	return nil, cmp.Or(err, fmt.Errorf("%s has no address", place.host))
}

// metered counts what crosses a connection.
type metered struct {
	net.Conn
	host           string
	release        func() bool
	sent, received atomic.Int64
	closed         atomic.Bool
	reported       bool
}

func (m *metered) Read(b []byte) (int, error) {
	n, err := m.Conn.Read(b)
	m.received.Add(int64(n))
	return n, err
}

func (m *metered) Write(b []byte) (int, error) {
	m.sent.Add(int64(len(b))) // first, so that no report misses bytes that have left
	return m.Conn.Write(b)
}

func (m *metered) CloseWrite() error { return m.Conn.(halfCloser).CloseWrite() }

func (m *metered) Close() error {
	m.release()
	m.closed.Store(true)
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
