package mcp

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"

	wire "writ/internal/mcp"
	"writ/internal/record"
)

var errCancelled = errors.New("the client cancelled the request")

// request is one of a client's requests.
type request struct {
	*wire.Message
	// meta is its _meta, whole.
	meta wire.Object
	// header is set for a modern request over HTTP.
	header http.Header
	// send delivers what comes before the response, and begin shows the client that one is coming.
	send  sender
	begin func()

	*session
	ctx    context.Context
	cancel context.CancelCauseFunc
}

// isModern counts any version that is not a legacy one, so that an unknown one is answered as such.
func isModern(meta wire.Object) bool {
	version := meta.Text(wire.MetaVersion)
	return version != "" && !wire.IsLegacy(version)
}

func (r *request) modern() bool { return r.client.Version == wire.Modern }

func unsupported(version string) error {
	fault := wire.Faultf(wire.CodeVersion, "writ: the protocol revision %.40q is not supported", version)
	return &wire.Fault{Object: fault.With("data", wire.Fields("supported", wire.Versions, "requested", version))}
}

// checkModern refuses a modern request that does not say who sends it.
func checkModern(meta wire.Object) error {
	switch version := meta.Text(wire.MetaVersion); {
	case version != wire.Modern:
		return unsupported(version)
	case meta.Get(wire.MetaCapabilities).Kind() != '{':
		return wire.Faultf(wire.CodeInvalidParams, "writ: _meta needs the object %q", wire.MetaCapabilities)
	}
	return nil
}

// admit makes a request cancellable by its id, where ids are the session's own.
func (s *session) admit(ctx context.Context, r *request, byID bool) (release func()) {
	r.session = s
	r.ctx, r.cancel = context.WithCancelCause(ctx)
	stop := context.AfterFunc(s.life, func() { r.cancel(context.Cause(s.life)) })
	if r.Method != "initialize" {
		s.markReady()
	}
	key := wire.Key(r.ID)
	if byID {
		s.mu.Lock()
		s.running[key] = r
		s.mu.Unlock()
	}
	return func() {
		stop()
		r.cancel(nil)
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.running[key] == r {
			delete(s.running, key)
		}
	}
}

// answer returns the response, or nil if the client has said that it wants none.
func (r *request) answer() *wire.Message {
	result, err := r.route()
	if errors.Is(context.Cause(r.ctx), errCancelled) {
		return nil
	}
	if r.modern() && wire.CodeOf(err) == wire.CodeResourceNotFound {
		err = &wire.Fault{Object: wire.AsFault(err).With("code", wire.CodeInvalidParams)}
	}
	return wire.Answer(r.ID, r.dress(result), err)
}

var cacheable = []string{"server/discover", "tools/list", "prompts/list", "resources/list", "resources/templates/list", wire.ReadResource}

// dress gives a result what the client's era needs.
func (r *request) dress(result wire.Object) wire.Object {
	if !r.modern() {
		if result.Text("resultType") == "complete" {
			return result.Without("resultType")
		}
		return result
	}
	result = result.WithDefault("resultType", "complete")
	if slices.Contains(cacheable, r.Method) && result.Text("resultType") == "complete" {
		result = result.WithDefault("ttlMs", 0).WithDefault("cacheScope", "private")
	}
	return result
}

// route is the list of all that a client may ask. What is not here could have an effect, and is refused.
func (r *request) route() (wire.Object, error) {
	switch r.Method {
	case "tools/list":
		return r.listTools()
	case wire.CallTool:
		return r.converse((*job).callTool)
	case wire.ReadResource:
		return r.converse((*job).readResource)
	case "prompts/get":
		return r.converse((*job).getPrompt)
	case "prompts/list":
		return r.list("prompts", "prompts")
	case "resources/list":
		return r.list("resources", "resources")
	case "resources/templates/list":
		return r.list("resources", "resourceTemplates")
	case "completion/complete":
		return r.complete()
	case "tasks/list":
		return r.listTasks()
	case "tasks/get", "tasks/result", "tasks/update", "tasks/cancel":
		return r.task()
	}
	switch modern := r.modern(); {
	case modern && r.Method == "server/discover":
		return r.discover()
	case modern && r.Method == wire.Listen:
		return r.listen()
	case modern:
	case r.Method == "initialize":
		return r.initialize()
	case r.Method == "ping":
		return nil, nil
	case r.Method == "logging/setLevel":
		return nil, r.setLevel()
	case r.Method == "resources/subscribe":
		return nil, r.subscribe()
	case r.Method == "resources/unsubscribe":
		return nil, r.unsubscribe()
	}
	return nil, wire.Faultf(wire.CodeMethodNotFound, "writ: the method %.100q is not known in this revision, and is not passed on", r.Method)
}

var levels = []string{"debug", "info", "notice", "warning", "error", "critical", "alert", "emergency"}

// notify passes on a notification about the request. A modern client gets only the logs that it asked for.
func (r *request) notify(m *wire.Message) {
	if m.Method == wire.Log && r.modern() {
		least := slices.Index(levels, r.meta.Text(wire.MetaLogLevel))
		if least < 0 || slices.Index(levels, m.Params.Text("level")) < least {
			return
		}
	}
	_ = r.send(m)
}

func (r *request) setLevel() error {
	level := r.Params.Text("level")
	if !slices.Contains(levels, level) {
		return wire.Faultf(wire.CodeInvalidParams, "writ: level must be one of %v", levels)
	}
	_, err := gather(r.ctx, r.session, func(ctx context.Context, _ *backend, w *way, _ wire.Hello) (any, error) {
		return nil, w.SetLevel(ctx, level)
	})
	return err
}

// reach opens the way to a server for this request. A legacy server has one log level for all requests.
func (r *request) reach(ctx context.Context, b *backend) (*way, error) {
	way, err := b.open()
	if err == nil && r.meta.Has(wire.MetaLogLevel) && r.modern() {
		_ = way.SetLevel(ctx, levels[0]) // the request itself will show what is wrong
	}
	return way, err
}

// covers refuses a token whose ceiling leaves out SERVER.METHOD, so that writ's own credential widens nothing.
func (b *backend) covers(method string) error {
	return b.session.gateway.node.Engine.Covers(b.session.by, record.ToolName(b.server.Name, method))
}

// contentMethods is the method that gives the content of what each capability lists.
var contentMethods = map[string]string{"prompts": "prompts/get", "resources": wire.ReadResource}

func (r *request) conversationName() string {
	return cmp.Or(r.meta.Text("writ/session"), r.meta.Text("sessionId"), r.conversation)
}

// permitted applies a ceiling and a halt to the relayed requests that make a server do something.
func (r *request) permitted(b *backend) (err error) {
	switch r.Method {
	case "prompts/get", "completion/complete":
		err = b.covers(r.Method)
		fallthrough
	case "tasks/update":
		err = cmp.Or(err, r.gateway.node.Engine.Halted(r.by, r.conversationName()))
	}
	if err != nil {
		return wire.Faultf(wire.CodeRefused, "writ: not run: %v", err)
	}
	return nil
}

// relay passes the request to one server.
func (r *request) relay(ctx context.Context, b *backend, origin wire.Origin) (wire.Object, error) {
	if err := r.permitted(b); err != nil {
		return nil, err
	}
	way, err := r.reach(ctx, b)
	if err != nil {
		return nil, err
	}
	result, err := way.Request(ctx, r.Method, origin)
	return result, b.explain(err)
}

func (r *request) forward(b *backend, params wire.Object) (wire.Object, error) {
	origin := wire.Origin{Params: params, Notify: r.notify}
	if !r.modern() && r.Method == "tasks/result" {
		origin.Ask = r.askLive
	}
	return r.relay(r.ctx, b, origin)
}
