package api

import (
	"io"
	"net/http"
	"strings"
	"sync"

	"writ/internal/engine"
)

// usage is requests in hand, and the bytes of their bodies.
type usage struct{ requests, bytes int }

// One principal, with its delegates, can take only a share, so that a reviewer can still halt it.
var (
	capacity = usage{requests: 4096, bytes: 16 * maxBody}
	share    = usage{requests: 1024, bytes: 4 * maxBody}
)

func (u usage) plus(more usage) usage { return usage{u.requests + more.requests, u.bytes + more.bytes} }

func (u usage) within(limit usage) bool {
	return u.requests <= limit.requests && u.bytes <= limit.bytes
}

// load is what a server has in hand. Past its limits it refuses, and queues nothing.
type load struct {
	mu         sync.Mutex
	total      usage
	principals map[string]usage
}

// admit serves a request if there is room for it.
func (l *load) admit(by engine.Principal, r *http.Request, serve func()) error {
	family, _, _ := strings.Cut(by.Name, "/")
	body := &meteredBody{ReadCloser: r.Body, load: l, family: family}
	if !body.take(usage{requests: 1}) {
		return errBusy
	}
	defer body.release()
	original := r.Body
	defer func() { r.Body = original }() // net/http goes by the body's type when it drains what is left
	r.Body = body
	serve()
	return nil
}

// meteredBody charges a request's bytes to the load as they arrive.
type meteredBody struct {
	io.ReadCloser
	*load
	family string
	taken  usage
}

func (b *meteredBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if n > 0 && !b.take(usage{bytes: n}) {
		return 0, errBusy
	}
	return n, err
}

func (b *meteredBody) take(more usage) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	total, own := b.total.plus(more), b.principals[b.family].plus(more)
	if !total.within(capacity) || !own.within(share) {
		return false
	}
	b.total, b.principals[b.family], b.taken = total, own, b.taken.plus(more)
	return true
}

func (b *meteredBody) release() {
	b.mu.Lock()
	defer b.mu.Unlock()
	back := usage{-b.taken.requests, -b.taken.bytes}
	b.total, b.principals[b.family] = b.total.plus(back), b.principals[b.family].plus(back)
	if b.principals[b.family] == (usage{}) {
		delete(b.principals, b.family)
	}
}
