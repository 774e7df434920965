// Package console is writ in a browser. The server draws every view, and one script fetches them.
//
// A sign-in is a bearer token in the page's own storage. A cookie would also be sent to every other port of the
// host, where an agent's dev server may be listening, and with requests that other sites forge.
package console

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"

	"writ/internal/engine"
	"writ/internal/frontend/api"
	"writ/internal/frontend/plain"
	"writ/internal/node"
	"writ/internal/record"
	"writ/internal/ring"
)

//go:embed static templates
var files embed.FS

const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types view"

const (
	maxForm = 8 << 20
	// redraw is how often a view is drawn again though the ledger has not moved, since things expire.
	redraw        = 30 * time.Second
	writePatience = time.Minute
)

// view gathers what a template shows.
type view struct {
	template, title string
	gather          func(visit) (any, error)
}

// pages have an address of their own, and parts are fetched into them.
var (
	pages = map[string]view{
		"/{$}":          {"inbox", "Inbox", visit.inbox},
		"/actions/{id}": {"inbox", "Inbox", visit.inbox},
		"/alike/{id}":   {"alike", "Inbox", visit.alike},
		"/tool":         {"tool", "Inbox", visit.tool},
		"/search":       {"search", "Search", visit.search},
		"/timeline":     {"timeline", "Search", visit.search},
		"/charts":       {"charts", "Charts", visit.charts},
		"/grants":       {"grants", "Grants", visit.grants},
		"/halt":         {"halt", "Halt", func(visit) (any, error) { return nil, nil }},
	}
	parts = map[string]view{
		"/step/{id}": {template: "step", gather: visit.step},
		"/undo/{id}": {template: "undo", gather: visit.undoPlan},
	}
)

type console struct {
	node    *node.Node
	indexer *indexer
	// swept is the period of redrawing in which lapsed requests were last closed.
	swept atomic.Int64
}

// visit is one request by someone who is signed in.
type visit struct {
	*console
	ctx    context.Context
	by     engine.Principal
	client *api.Client
	id     string
	form   url.Values
	// live says that an open page is looking for news. No one will see a card that is drawn for it.
	live bool
}

// Mount adds the console to a server. Its background work ends with ctx.
func Mount(ctx context.Context, server *api.Server, n *node.Node) {
	c := &console{node: n, indexer: newIndexer(ctx, n)}
	public := func(pattern string, handler http.HandlerFunc) {
		server.MountPublic(pattern, func(w http.ResponseWriter, r *http.Request) { handler(guarded(w), r) })
	}
	private := func(pattern string, handler func(http.ResponseWriter, *http.Request, visit)) {
		server.Mount(pattern, func(w http.ResponseWriter, r *http.Request, by engine.Principal) {
			r.Body = http.MaxBytesReader(w, r.Body, maxForm)
			if err := r.ParseForm(); err != nil {
				c.answer(guarded(w), receipt{}, engine.Errorf(engine.ErrInvalid, "the form is malformed, or longer than 8 MiB"))
				return
			}
			handler(guarded(w), r, visit{c, r.Context(), by, api.Local(n, by), r.PathValue("id"), r.Form, r.Header.Get("Writ-Seen") != ""})
		}, record.Reviewer, record.Auditor)
	}
	for path, page := range pages {
		public("GET "+path, func(w http.ResponseWriter, r *http.Request) { http.ServeFileFS(w, r, files, "static/shell.html") })
		private("GET /console/view"+path, page.servePage)
	}
	for path, part := range parts {
		private("GET /console/view"+path, func(w http.ResponseWriter, _ *http.Request, v visit) { send(w, v.draw(part)) })
	}
	for name, deed := range deeds {
		private("POST /console/do/"+name, func(w http.ResponseWriter, _ *http.Request, v visit) {
			done, err := deed(v)
			c.answer(w, done, err)
		})
	}
	public("GET /console/static/{file}", func(w http.ResponseWriter, r *http.Request) {
		http.ServeFileFS(w, r, files, "static/"+r.PathValue("file"))
	})
	public("POST /console/sign-in", c.signIn)
	public("GET /console/proof", c.prove)
}

func guarded(w http.ResponseWriter) http.ResponseWriter {
	for name, value := range map[string]string{
		"Content-Security-Policy": policy, "X-Frame-Options": "DENY", "X-Content-Type-Options": "nosniff", "Cache-Control": "no-store",
		"Referrer-Policy": "same-origin", "Cross-Origin-Opener-Policy": "same-origin", "Cross-Origin-Resource-Policy": "same-origin",
	} {
		w.Header().Set(name, value)
	}
	return w
}

// frame is what surrounds every page.
type frame struct {
	Title   string
	Me      engine.Principal
	Waiting int
	Stops   api.Standstill
	Body    markup
}

func (page view) servePage(w http.ResponseWriter, r *http.Request, v visit) {
	period := time.Now().Truncate(redraw).Unix()
	if v.swept.Swap(period) != period {
		v.node.Engine.Recover(v.ctx, v.by, false)
	}
	last, err := v.node.Ledger.LastEntry()
	version := fmt.Sprint(last, "-", v.indexer.rounds.Load(), "-", period)
	if err == nil && r.Header.Get("Writ-Seen") == version {
		w.WriteHeader(http.StatusNoContent)
		return
	}
	w.Header().Set("Writ-Version", version)
	f := frame{Title: page.title, Me: v.by, Body: v.draw(page)}
	waiting, withheld, err := v.waiting()
	if f.Waiting = len(waiting) + len(withheld); err == nil {
		f.Stops, err = api.Stops.Do(v.ctx, v.client, api.None{})
	}
	if err != nil {
		f.Body = render("problem", v.explain(err))
	}
	send(w, render("frame", f))
}

func (v visit) draw(what view) markup {
	data, err := what.gather(v)
	if err != nil {
		return render("problem", v.explain(err))
	}
	return render(what.template, data)
}

func (c *console) explain(err error) string {
	return plain.Visible(string(c.node.Scrub([]byte(err.Error()))))
}

func send(w http.ResponseWriter, page markup) {
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(writePatience)) // it fails only on a closed connection
	fmt.Fprint(w, page)
}

// receipt tells the script how a form fared.
type receipt struct {
	Detail string `json:"detail"`
	// Next is the page to go to. By default the same one is drawn again.
	Next string `json:"next,omitzero"`
	// Retype says that typing the tool's name would overcome the refusal.
	Retype bool   `json:"retype,omitzero"`
	Token  string `json:"token,omitzero"`
}

func (c *console) answer(w http.ResponseWriter, done receipt, err error) {
	w.Header().Set("Content-Type", "application/json")
	if done.Detail = plain.Visible(done.Detail); err != nil {
		objection, objected := errors.AsType[*ring.Objection](err)
		done = receipt{Detail: c.explain(err), Retype: objected && objection.Retype}
		w.WriteHeader(http.StatusUnprocessableEntity)
	}
	if err := json.MarshalWrite(w, done); err != nil {
		slog.Debug("a browser left before its answer", "error", err)
	}
}
