// Package egress is the proxy through which a confined command reaches the hosts that are listed for it.
package egress

import (
	"cmp"
	"context"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/netip"
	"slices"
	"sync"
	"time"
)

const (
	maxConnections = 100_000
	maxRefused     = 100
)

// Secret is a header that is added to the plain HTTP requests for one host. They then travel over TLS, unless the
// host is this machine.
type Secret struct{ Host, Header, Value string }

func (s Secret) isFor(place entry) bool {
	host, _ := parseEntry(s.Host)
	return host.covers(place)
}

// Connection is one connection that was made.
type Connection struct {
	Host     string `json:"host"`
	Sent     int64  `json:"sent"`
	Received int64  `json:"received"`
}

// Proxy serves one command.
type Proxy struct {
	list      List
	secrets   []Secret
	lookup    func(ctx context.Context, network, host string) ([]netip.Addr, error)
	transport *http.Transport
	ctx       context.Context
	cancel    context.CancelFunc

	mu      sync.Mutex
	made    []*metered
	refused []string
}

// New returns a proxy that serves nothing yet.
func New(list List, secrets []Secret) *Proxy {
	p := &Proxy{list: list, secrets: secrets, lookup: net.DefaultResolver.LookupNetIP}
	p.ctx, p.cancel = context.WithCancel(context.Background())
	p.transport = &http.Transport{DialContext: p.dial, DisableCompression: true, MaxIdleConnsPerHost: 16}
	return p
}

// Serve answers HTTP proxy requests until Close.
func (p *Proxy) Serve(listener net.Listener) { p.serve(listener, "") }

// serve sends all requests to one host, if that is given.
func (p *Proxy) serve(listener net.Listener, host string) {
	quiet := log.New(io.Discard, "", 0)
	plain := &httputil.ReverseProxy{Rewrite: p.rewrite, Transport: p.transport, ErrorHandler: fail, ErrorLog: quiet, FlushInterval: -1}
	server := &http.Server{ReadHeaderTimeout: time.Minute, ErrorLog: quiet, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if host != "" {
			r.URL.Scheme, r.URL.Host = "http", host
		}
		switch r.Method {
		case http.MethodConnect:
			p.tunnel(w, r)
		case http.MethodTrace: // its answer would hold the secret
			http.Error(w, "writ's sandbox does not pass on TRACE", http.StatusMethodNotAllowed)
		default:
			_ = http.NewResponseController(w).EnableFullDuplex()
			plain.ServeHTTP(w, r)
		}
	})}
	context.AfterFunc(p.ctx, func() { _ = server.Close() })
	go func() { _ = server.Serve(listener) }()
}

// Forward passes a listener's connections to a port of this machine's loopback, until Close.
func (p *Proxy) Forward(listener net.Listener, port uint16) {
	place := entry{"localhost", port}
	if slices.ContainsFunc(p.secrets, func(s Secret) bool { return s.isFor(place) }) {
		p.serve(listener, place.String())
		return
	}
	context.AfterFunc(p.ctx, func() { _ = listener.Close() })
	go Relay(listener, func() (net.Conn, error) { return p.dial(p.ctx, "tcp", place.String()) })
}

// Take reports the connections that were made or used since it was last called.
func (p *Proxy) Take() (made []Connection) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.made = slices.DeleteFunc(p.made, func(m *metered) bool {
		closed := m.closed.Load()
		if c := (Connection{m.host, m.sent.Swap(0), m.received.Swap(0)}); !m.reported || c.Sent > 0 || c.Received > 0 {
			made, m.reported = append(made, c), true
		}
		return closed
	})
	return made
}

// Close ends every connection, and reports those that have not been taken and the places that were refused.
func (p *Proxy) Close() (made []Connection, refused []string) {
	p.cancel()
	p.mu.Lock()
	for _, m := range p.made {
		_ = m.Close()
	}
	refused = slices.Clone(p.refused)
	p.mu.Unlock()
	return p.Take(), refused
}

func (p *Proxy) rewrite(r *httputil.ProxyRequest) {
	to := r.Out.URL
	to.RawQuery = r.In.URL.RawQuery
	place, _ := parseEntry(net.JoinHostPort(to.Hostname(), cmp.Or(to.Port(), "443")))
	for _, secret := range p.secrets {
		if secret.isFor(place) {
			r.Out.Header.Set(secret.Header, secret.Value)
			if !place.loopback() {
				to.Scheme = "https"
			}
		}
	}
}

func (p *Proxy) tunnel(w http.ResponseWriter, r *http.Request) {
	far, err := p.dial(p.ctx, "tcp", r.Host)
	if err != nil {
		fail(w, r, err)
		return
	}
	defer far.Close()
	near, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	// A failure of either write shows again in Join.
	_, _ = io.WriteString(near, "HTTP/1.1 200 Connection established\r\n\r\n")
	_, _ = io.CopyN(far, buffered, int64(buffered.Reader.Buffered()))
	Join(near, far)
}

func fail(w http.ResponseWriter, _ *http.Request, err error) {
	if refused, ok := errors.AsType[refusal](err); ok {
		http.Error(w, refused.Error(), http.StatusForbidden)
		return
	}
	http.Error(w, "writ's proxy: "+err.Error(), http.StatusBadGateway)
}
