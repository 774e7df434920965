package mcp

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"maps"
	"strings"
	"sync"
	"time"

	"writ/internal/config"
	"writ/internal/engine"
	wire "writ/internal/mcp"
)

// partingGrace is how long requests may go on after the input has ended, so that a script which pipes them in
// gets its answers. Effects that have begun are waited for in any case.
const partingGrace = 5 * time.Second

// Stdio is one client on a pair of streams.
type Stdio struct {
	In        io.Reader
	Out       io.Writer
	Principal engine.Principal
	Servers   []*config.Server
	// Reviewer is optional.
	Reviewer *Reviewer
}

// pipe is a Stdio being served.
type pipe struct {
	Stdio
	gateway      *Gateway
	conversation string
	parted       context.Context
	requests     sync.WaitGroup
	// legacy is the session that initialize opened, and sessions all that the client has used.
	legacy   *session
	sessions map[*session]bool

	writing sync.Mutex
}

// ServeStdio serves one client until its input or ctx ends. Effects may still be in flight; Close waits for them.
func (g *Gateway) ServeStdio(ctx context.Context, client Stdio) error {
	p := &pipe{Stdio: client, gateway: g, conversation: "stdio-" + strings.ToLower(rand.Text()[:12]), sessions: map[*session]bool{}}
	var part context.CancelFunc
	p.parted, part = context.WithCancel(g.life)
	defer part()
	ended, answered := make(chan error, 1), make(chan struct{})
	go func() {
		ended <- p.read()
		part()
		p.requests.Wait()
		close(answered)
	}()
	select {
	case <-ctx.Done():
		return nil
	case err := <-ended:
		select {
		case <-ctx.Done():
		case <-answered:
		case <-time.After(partingGrace):
		}
		return err
	}
}

func (p *pipe) read() error {
	for lines := wire.NewLines(p.In, 64<<10); ; {
		m, err := lines.Message()
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case m == nil:
			return err
		case err == nil && m.IsRequest():
			err = p.start(m)
		case err == nil:
			for s := range p.sessions {
				s.hear(m)
			}
		case m.Method == "" && p.legacy != nil && p.legacy.awaits(m.ID):
			p.legacy.hear(wire.Answer(m.ID, nil, err))
			m.ID = nil // the id is one of writ's own
		}
		if err != nil {
			_ = p.send(wire.Answer(m.ID, nil, err))
		}
	}
}

func (p *pipe) send(m *wire.Message) error {
	line := m.Line()
	p.writing.Lock()
	defer p.writing.Unlock()
	_, err := p.Out.Write(line)
	return err
}

func (p *pipe) start(m *wire.Message) error {
	r := &request{Message: m, meta: m.Params.Object("_meta"), send: p.send, begin: func() {}}
	s, err := p.enter(r)
	if err != nil {
		return err
	}
	release := s.admit(context.Background(), r, true)
	p.requests.Go(func() {
		defer s.leave()
		defer release()
		if response := r.answer(); response != nil {
			_ = p.send(response)
		}
	})
	return nil
}

func (p *pipe) enter(r *request) (*session, error) {
	g, client, key := p.gateway, clientOf(r.Message, r.meta), sessionKey{by: p.Principal}
	switch {
	case isModern(r.meta):
		if err := checkModern(r.meta); err != nil {
			return nil, err
		}
		key.traits = traits(client)
	case r.Method == "initialize":
		// The client is starting over, as after a probe, and each server should run once.
		g.mu.Lock()
		for s := range p.sessions {
			g.drop(s)
		}
		g.mu.Unlock()
		key.id = rand.Text()
	case p.legacy != nil:
		key = p.legacy.sessionKey
	}
	s, err := g.enter(key, func() *session {
		maps.DeleteFunc(p.sessions, func(s *session, _ bool) bool { return s.life.Err() != nil })
		s := g.newSession(key, client, p.Servers)
		s.send, s.conversation, s.parted = p.send, p.conversation, p.parted
		s.reviewer, s.lasting, p.sessions[s] = p.Reviewer, true, true
		return s
	})
	if err == nil && key.id != "" {
		p.legacy = s
	}
	return s, err
}
