package api

import (
	"errors"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"writ/internal/engine"
	"writ/internal/node"
	"writ/internal/record"
)

// Handler serves a request whose token has been checked.
type Handler func(http.ResponseWriter, *http.Request, engine.Principal)

// Server is the door to a node over HTTP. It serves /v1 and /healthz, and whatever is mounted beside them.
type Server struct {
	node  *node.Node
	hosts []string
	mux   *http.ServeMux
	load  load
}

// NewServer serves a node under loopback names, the address that a connection came to, its public URL, and the given host names.
func NewServer(n *node.Node, hosts []string) *Server {
	s := &Server{node: n, hosts: hosts, mux: http.NewServeMux(), load: load{principals: map[string]usage{}}}
	paths := map[string]map[string]endpoint{}
	for _, e := range endpoints {
		if paths[e.path] == nil {
			paths[e.path] = map[string]endpoint{}
			s.Mount(e.path, s.verbs(paths[e.path]), everyone...)
		}
		paths[e.path][e.method] = e
	}
	s.mux.HandleFunc("GET /v1/openapi.json", func(w http.ResponseWriter, _ *http.Request) {
		writeJSON(w, http.StatusOK, "application/json", description())
	})
	s.mux.HandleFunc("GET /healthz", s.health)
	s.mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		writeProblem(w, engine.Errorf(engine.ErrNotFound, "there is nothing at %.200q; MCP is at /mcp, and /v1/openapi.json describes the API", r.URL.Path))
	})
	return s
}

// Mount serves a pattern to the holders of tokens with the given roles, within the server's limits.
func (s *Server) Mount(pattern string, handler Handler, roles ...record.Role) {
	s.mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		by, err := s.authenticate(r)
		if err == nil {
			err = by.Require(roles...)
		}
		if err == nil {
			err = s.load.admit(by, r, func() { handler(w, r, by) })
		}
		if err != nil {
			s.refuse(w, err)
		}
	})
}

func (s *Server) authenticate(r *http.Request) (engine.Principal, error) {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return engine.Principal{}, engine.Errorf(engine.ErrUnauthorised, "send the header `Authorization: Bearer TOKEN`; `writ token create` makes a token")
	}
	by, err := s.node.Engine.Authenticate(strings.TrimSpace(token))
	if err != nil && !errors.Is(err, engine.ErrUnauthorised) {
		return by, outage(err)
	}
	return by, err
}

// outage logs why the ledger failed, and returns what a stranger may know of it.
func outage(cause error) error {
	slog.Error("the ledger cannot be read", "error", cause)
	return errors.New("writ cannot read its ledger")
}

func (s *Server) refuse(w http.ResponseWriter, err error) {
	writeProblem(w, engine.Errorf(err, "%s", s.node.Scrub([]byte(err.Error()))))
}

// verbs serves the verbs that share a path, by method.
func (s *Server) verbs(methods map[string]endpoint) Handler {
	return func(w http.ResponseWriter, r *http.Request, by engine.Principal) {
		e, exists := methods[r.Method]
		if !exists {
			allowed := strings.Join(slices.Sorted(maps.Keys(methods)), ", ")
			w.Header().Set("Allow", allowed)
			s.refuse(w, engine.Errorf(errMethod, "this path takes %s", allowed))
		} else if out, err := e.serve(caller{s.node, by}, r); err != nil {
			s.refuse(w, err)
		} else {
			writeJSON(w, http.StatusOK, "application/json", out)
		}
	}
}

func (s *Server) health(w http.ResponseWriter, _ *http.Request) {
	if _, err := s.node.Engine.Epoch(); err != nil {
		writeProblem(w, outage(err))
		return
	}
	writeJSON(w, http.StatusOK, "application/json", object{"status": "ok"})
}

// ServeHTTP refuses what a web page could send by rebinding its own name, or from another site.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	names := []string{"//" + r.Host}
	for _, name := range append(names, r.Header.Values("Origin")...) {
		if u, err := url.Parse(name); err != nil || !s.answersTo(u.Hostname(), r) {
			writeProblem(w, engine.Errorf(engine.ErrForbidden, "the Host or Origin %.200q is not allowed; `writ serve --allow-host NAME` allows one", strings.TrimPrefix(name, "//")))
			return
		}
	}
	s.mux.ServeHTTP(w, r)
}

func (s *Server) answersTo(host string, r *http.Request) bool {
	if ip, err := netip.ParseAddr(host); err == nil {
		local, _ := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
		if ip.IsLoopback() || local != nil && local.AddrPort().Addr().Unmap() == ip {
			return true
		}
	}
	same := func(name string) bool { return strings.EqualFold(name, host) }
	public, err := url.Parse(string(s.node.Config.Current().PublicURL))
	return same("localhost") || err == nil && host != "" && same(public.Hostname()) || host != "" && slices.ContainsFunc(s.hosts, same)
}
