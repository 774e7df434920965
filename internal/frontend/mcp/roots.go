package mcp

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	wire "writ/internal/mcp"
)

// A legacy server asks for the client's roots as soon as it starts, and a modern client can be asked only during
// a call. So writ asks at the first call, and then has the server ask again. This is for stdio alone: over HTTP,
// clients with different roots share a connection.
type roots struct {
	wanted atomic.Bool
	known  atomic.Pointer[wire.Object]
	// fetched signals that a server has asked again.
	fetched chan struct{}
}

const (
	// refetchLimit is how long a server has to ask again. Nothing says when it has acted on the answer, so it
	// then gets rootsSettle.
	refetchLimit = time.Second
	rootsSettle  = 100 * time.Millisecond
)

// askOutsideCall answers a server that asks a modern client something while no call is running.
func (b *backend) askOutsideCall(_ context.Context, method string, _ wire.Object) (wire.Object, error) {
	if method == "roots/list" && wire.AsObject(b.session.client.Capabilities).Has("roots") {
		if known := b.roots.known.Load(); known != nil {
			select {
			case b.roots.fetched <- struct{}{}:
			default:
			}
			return *known, nil
		}
		b.roots.wanted.Store(true)
	}
	return nil, wire.Faultf(wire.CodeMethodNotFound, "writ: this client can be asked for %s only during one of its calls", method)
}

// shareRoots gives a server the roots that it asked for too early.
func (j *job) shareRoots(b *backend) error {
	if !b.roots.wanted.Load() {
		return nil
	}
	answers, err := j.askLater(j.ctx, wire.Fields("inputRequests", wire.Fields("roots", wire.Fields("method", "roots/list", "params", wire.Object{}))))
	if err != nil {
		return err
	}
	known := answers.Object("roots").WithDefault("roots", []jsontext.Value{}).Without("_meta")
	b.roots.known.Store(&known)
	b.tell(&wire.Message{Method: "notifications/roots/list_changed"})
	select {
	case <-b.roots.fetched:
		time.Sleep(rootsSettle)
	case <-time.After(refetchLimit):
	}
	b.roots.wanted.Store(false)
	return nil
}
