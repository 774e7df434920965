// Package mcp is the gateway that MCP clients talk to: one relay for stdio and HTTP, and for both eras.
// Tool calls and resource reads go to the engine; everything else that it knows goes straight to a server.
package mcp

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"writ/internal/config"
	"writ/internal/engine"
	wire "writ/internal/mcp"
	"writ/internal/node"
	"writ/internal/record"
)

// Limits. Past a count, the answer is a refusal, and nothing queues.
const (
	maxRequests          = 4096
	maxPrincipalRequests = 1024
	maxSessions          = 1024
	maxPrincipalSessions = 128
	// idleLimit is how long an unused HTTP session keeps its connections.
	idleLimit = 30 * time.Minute
	// tick is how often sessions are looked over for news and for idleness.
	tick = 250 * time.Millisecond
)

// Gateway relays for any number of clients.
type Gateway struct {
	node *node.Node
	// life ends when the gateway stops taking requests.
	life context.Context
	stop context.CancelCauseFunc
	// work counts requests, and chores all that ends with the connections.
	work, chores sync.WaitGroup

	mu       sync.Mutex
	sessions map[sessionKey]*session
	load     map[string]int
	total    int
	parked   map[string]*job
	reach    *reach
}

// sessionKey finds a session. Whoever is not its principal, with the same token, cannot.
type sessionKey struct {
	by engine.Principal
	// endpoint is the server in the URL. id is a legacy client's; those without one share by their traits.
	endpoint, id, traits string
}

// reach is the servers of one config.
type reach struct {
	config  *config.Config
	servers []*config.Server
	// digest changes when the way to any of them does.
	digest string
}

// New starts a gateway on a node.
func New(n *node.Node) *Gateway {
	g := &Gateway{node: n, sessions: map[sessionKey]*session{}, load: map[string]int{}, parked: map[string]*job{}}
	g.life, g.stop = context.WithCancelCause(context.Background())
	g.chores.Go(g.watch)
	return g
}

var errDraining = wire.Faultf(wire.CodeRefused, "writ: not run, as writ is shutting down")

// Drain refuses new requests, and ends those that are only waiting. Effects in flight go on.
func (g *Gateway) Drain() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.stop(errDraining)
}

// Close lets effects in flight finish and be recorded, until ctx ends. Only then does it close the servers.
// The node's engine takes no more calls after it.
func (g *Gateway) Close(ctx context.Context) error {
	g.Drain()
	err := g.node.Engine.Close(ctx)
	g.mu.Lock()
	for _, s := range g.sessions {
		g.drop(s)
	}
	g.mu.Unlock()
	g.work.Wait()
	g.chores.Wait()
	return err
}

// Reachable returns the servers that a config says how to reach, by name.
func Reachable(c *config.Config) (servers []*config.Server) {
	for _, name := range slices.Sorted(maps.Keys(c.Servers)) {
		if c.Servers[name].Reachable() {
			servers = append(servers, c.Servers[name])
		}
	}
	return servers
}

func (g *Gateway) configured() *reach {
	c := g.node.Config.Current()
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.reach == nil || g.reach.config != c {
		g.reach = &reach{config: c, servers: Reachable(c)}
		var ways []any
		for _, s := range g.reach.servers {
			ways = append(ways, s.Name, s.Command, s.Env, s.Dir, s.Sandbox, s.URL, s.Headers)
		}
		g.reach.digest = string(record.Sum(record.Canonical(ways)))
	}
	return g.reach
}

var (
	errBusy      = wire.Faultf(wire.CodeRefused, "writ: not run, as too many requests are in progress; try again shortly")
	errNoSession = wire.Faultf(wire.CodeInvalidRequest, "writ: there is no such session; send initialize again")
)

// enter admits a request to a session, which open makes if it is missing and open is not nil.
// Each success is matched by a call of leave.
func (g *Gateway) enter(key sessionKey, open func() *session) (*session, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	s := g.sessions[key]
	switch {
	case g.life.Err() != nil:
		return nil, errDraining
	case g.total >= maxRequests || g.load[key.by.Name] >= maxPrincipalRequests:
		return nil, errBusy
	case s == nil && open == nil:
		return nil, errNoSession
	case s == nil:
		if !g.makeRoom(key.by.Name) {
			return nil, errBusy
		}
		s = open()
		g.sessions[key] = s
	}
	g.count(s, 1)
	return s, nil
}

func (g *Gateway) count(s *session, change int) {
	g.work.Add(change)
	g.total, s.users, s.used = g.total+change, s.users+change, time.Now()
	if g.load[s.by.Name] += change; g.load[s.by.Name] == 0 {
		delete(g.load, s.by.Name)
	}
}

// stay keeps a session for work that outlasts the request that entered it.
func (s *session) stay() {
	s.gateway.mu.Lock()
	defer s.gateway.mu.Unlock()
	s.gateway.count(s, 1)
}

func (s *session) leave() {
	g := s.gateway
	g.mu.Lock()
	defer g.mu.Unlock()
	if s.users == 1 && g.sessions[s.sessionKey] != s {
		g.chores.Go(s.close)
	}
	g.count(s, -1)
}

// drop ends a session. Its connections close once its last effect has ended.
func (g *Gateway) drop(s *session) {
	if g.sessions[s.sessionKey] != s {
		return
	}
	delete(g.sessions, s.sessionKey)
	if s.end(errors.New("the session was ended")); s.users == 0 {
		g.chores.Go(s.close)
	}
}

// makeRoom drops the longest idle session if another would be too many: the principal's own, if it is at its limit.
func (g *Gateway) makeRoom(principal string) bool {
	sessions := slices.Collect(maps.Values(g.sessions))
	own := slices.DeleteFunc(slices.Clone(sessions), func(s *session) bool { return s.by.Name != principal })
	if len(own) >= maxPrincipalSessions {
		sessions = own
	} else if len(sessions) < maxSessions {
		return true
	}
	idle := slices.DeleteFunc(sessions, func(s *session) bool { return s.users > 0 })
	if len(idle) > 0 {
		g.drop(slices.MinFunc(idle, func(a, b *session) int { return a.used.Compare(b.used) }))
	}
	return len(idle) > 0
}

// watch drops idle sessions, and has the others look for changes to what they offer.
func (g *Gateway) watch() {
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	for {
		select {
		case <-g.life.Done():
			return
		case <-ticker.C:
		}
		g.mu.Lock()
		var listening []*session
		for _, s := range g.sessions {
			if s.users == 0 && !s.lasting && time.Since(s.used) > idleLimit {
				g.drop(s)
			} else if s.users > 0 || s.lasting {
				listening = append(listening, s)
			}
		}
		g.mu.Unlock()
		if len(listening) == 0 {
			continue
		}
		epoch, err := g.node.Engine.Epoch()
		for _, s := range listening {
			if err == nil && s.reviewing.CompareAndSwap(false, true) {
				g.chores.Go(func() {
					defer s.reviewing.Store(false)
					if s.lapsed(epoch) {
						s.drop()
					} else {
						s.review(epoch)
					}
				})
			}
		}
	}
}
