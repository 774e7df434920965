package mcp

import (
	"cmp"
	"crypto/rand"
	"errors"
	"mime"
	"net/http"
	"slices"
	"strings"
	"time"

	"writ/internal/config"
	"writ/internal/engine"
	wire "writ/internal/mcp"
	"writ/internal/record"
)

// bodyLimit is how long a client has to send a request's body.
const bodyLimit = time.Minute

// visit is one HTTP request.
type visit struct {
	*reply
	gateway *Gateway
	request *http.Request
	key     sessionKey
	servers []*config.Server
	// reach changes when the config's way to the servers does.
	reach string
}

// Serve answers a request of streamable HTTP from a principal that has been authenticated. It serves one of
// the config's servers or, if server is empty, all of them.
func (g *Gateway) Serve(w http.ResponseWriter, r *http.Request, by engine.Principal, server string) {
	reach := g.configured()
	v := &visit{
		reply: newReply(w, r), gateway: g, request: r, servers: reach.servers, reach: reach.digest,
		key: sessionKey{by: by, endpoint: server, id: r.Header.Get(wire.HeaderSession)},
	}
	defer v.finish()
	if server != "" {
		v.servers = slices.DeleteFunc(slices.Clone(v.servers), func(s *config.Server) bool { return s.Name != server })
	}
	switch err := by.Require(record.Agent); {
	case err != nil:
		v.refuse(http.StatusForbidden, "%v", err)
	case server != "" && len(v.servers) == 0:
		v.refuse(http.StatusNotFound, "the config has no server %.100q with a command or a url", server)
	case r.Method == http.MethodPost:
		v.post()
	case v.key.id != "" && (r.Method == http.MethodGet || r.Method == http.MethodDelete):
		v.attach()
	default:
		w.Header().Set("Allow", http.MethodPost)
		v.refuse(http.StatusMethodNotAllowed, "without a session, only POST is served")
	}
}

func (v *visit) refuse(status int, format string, args ...any) {
	v.respond(status, wire.Answer(nil, nil, wire.Faultf(wire.CodeInvalidRequest, "writ: "+format, args...)))
}

// reject answers a message that got no further than the door.
func (v *visit) reject(m *wire.Message, err error) {
	status := http.StatusBadRequest
	switch {
	case errors.Is(err, wire.ErrTooLarge):
		status = http.StatusRequestEntityTooLarge
	case errors.Is(err, errNoSession):
		status = http.StatusNotFound
	case errors.Is(err, errBusy), errors.Is(err, errDraining):
		status = http.StatusServiceUnavailable
		v.w.Header().Set("Retry-After", "1")
	}
	v.respond(status, wire.Answer(m.ID, nil, err))
}

func (v *visit) read() (*wire.Message, error) {
	_ = v.control.SetReadDeadline(time.Now().Add(bodyLimit))
	body, err := wire.ReadBody(v.request.Body, v.request.ContentLength)
	if err != nil {
		if wire.CodeOf(err) == 0 {
			err = wire.Faultf(wire.CodeParse, "writ: not run, as the request's body could not be read: %v", err)
		}
		return new(wire.Message), err
	}
	_ = v.control.SetReadDeadline(time.Time{})
	return wire.Parse(body)
}

func (v *visit) post() {
	if kind, _, _ := mime.ParseMediaType(v.request.Header.Get("Content-Type")); kind != "application/json" {
		v.refuse(http.StatusUnsupportedMediaType, "Content-Type must be application/json")
		return
	}
	m, err := v.read()
	if err == nil && m.IsRequest() {
		err = v.relay(&request{Message: m, meta: m.Params.Object("_meta"), send: v.send, begin: v.begin})
	} else if err == nil {
		err = v.hear(m)
	}
	if err != nil {
		v.reject(m, err)
	}
}

func (v *visit) hear(m *wire.Message) error {
	if v.key.id != "" {
		v.gateway.mu.Lock() // an answer or a cancellation lightens the load, so it is never refused for that
		s := v.gateway.sessions[v.key]
		v.gateway.mu.Unlock()
		if s == nil {
			return errNoSession
		}
		s.hear(m)
	}
	v.w.WriteHeader(http.StatusAccepted)
	return nil
}

// check refuses a request whose headers and body disagree.
func (v *visit) check(r *request) error {
	header := v.request.Header
	switch version := header.Get(wire.HeaderVersion); {
	case isModern(r.meta):
		r.header = header
		return cmp.Or(
			wire.CheckMirrors(header, []wire.Mirror{{Header: wire.HeaderVersion, Value: r.meta.Get(wire.MetaVersion)}}),
			checkModern(r.meta), wire.CheckMirrors(header, wire.Mirrors(r.Message)))
	case version == wire.Modern && r.meta.Text(wire.MetaVersion) != "":
		return wire.Faultf(wire.CodeHeaderMismatch, "writ: the %s header does not match the body", wire.HeaderVersion)
	case version == wire.Modern:
		return wire.Faultf(wire.CodeInvalidParams, "writ: _meta needs %q", wire.MetaVersion)
	case version != "" && !wire.IsLegacy(version) && r.Method != "initialize":
		return unsupported(version)
	}
	return nil
}

func (v *visit) relay(r *request) error {
	if err := v.check(r); err != nil {
		return err
	}
	g, key, client := v.gateway, v.key, clientOf(r.Message, r.meta)
	opening := r.Method == "initialize" && r.header == nil
	open := func() *session {
		s := g.newSession(key, client, v.servers)
		_, s.token, _ = strings.Cut(v.request.Header.Get("Authorization"), " ")
		// Clients lose and reopen their MCP sessions in mid-conversation, so that id names none.
		if s.conversation = "token-" + key.by.Token; key.id != "" {
			s.outbox = make(chan *wire.Message, backlog)
			s.send = s.enqueue
		}
		return s
	}
	switch {
	case opening:
		key.id = rand.Text()
		v.w.Header().Set(wire.HeaderSession, key.id)
	case r.header != nil || key.id == "":
		key.id, key.traits = "", v.reach+traits(client)
	default:
		open = nil
	}
	s, err := g.enter(key, open)
	if err != nil {
		return err
	}
	defer s.leave()
	defer s.admit(v.request.Context(), r, key.id != "")()
	v.keepAlive()
	response := r.answer()
	if response == nil {
		v.begin()
		return nil
	}
	if opening && response.Fault != nil {
		s.drop()
	}
	v.respond(r.status(response), response)
	return nil
}

// status is the HTTP status of a response. Only the modern era shows errors in it.
func (r *request) status(response *wire.Message) int {
	if response.Fault != nil && r.modern() {
		switch wire.CodeOf(response.Fault) {
		case wire.CodeMethodNotFound:
			return http.StatusNotFound
		case wire.CodeInvalidParams, wire.CodeHeaderMismatch, wire.CodeMissingCapability, wire.CodeVersion:
			return http.StatusBadRequest
		}
	}
	return http.StatusOK
}

func (s *session) drop() {
	s.gateway.mu.Lock()
	defer s.gateway.mu.Unlock()
	s.gateway.drop(s)
}

func (s *session) enqueue(m *wire.Message) error {
	select {
	case s.outbox <- m:
		return nil
	default:
		return errors.New("the client is not listening")
	}
}

// attach serves a legacy session's GET, which carries what belongs to no request, and its DELETE.
func (v *visit) attach() {
	s, err := v.gateway.enter(v.key, nil)
	if err != nil {
		v.reject(new(wire.Message), err)
		return
	}
	defer s.leave()
	if v.request.Method == http.MethodDelete {
		s.drop()
		v.w.WriteHeader(http.StatusNoContent)
		return
	}
	if !v.streams {
		v.refuse(http.StatusNotAcceptable, "Accept must include text/event-stream")
		return
	}
	v.begin()
	v.keepAlive()
	for {
		select {
		case m := <-s.outbox:
			if v.send(m) != nil {
				return
			}
		case <-s.life.Done():
			return
		case <-v.request.Context().Done():
			return
		}
	}
}

// lapsed reports whether the session's token has been revoked or has expired, so that its open streams must end.
func (s *session) lapsed(epoch int64) bool {
	if s.token == "" || s.checked == epoch && time.Since(s.checkedAt) < patience {
		return false
	}
	s.checked, s.checkedAt = epoch, time.Now()
	_, err := s.gateway.node.Engine.Authenticate(strings.TrimSpace(s.token))
	return errors.Is(err, engine.ErrUnauthorised)
}
