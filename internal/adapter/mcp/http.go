package mcp

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptrace"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	wire "writ/internal/mcp"
)

// Endpoint is a server's address and credentials.
type Endpoint struct {
	URL       string
	Header    http.Header
	Transport http.RoundTripper
}

// Transport is the base for an Endpoint's.
var Transport = func() *http.Transport {
	t := http.DefaultTransport.(*http.Transport).Clone()
	// A request written just as the server drops an idle connection has an unknown outcome. Node and uvicorn
	// drop theirs after five seconds.
	t.IdleConnTimeout = 4 * time.Second
	t.MaxIdleConns, t.MaxIdleConnsPerHost = 1024, 256
	return t
}()

var errSessionGone = errors.New("the server has forgotten the session")

// httpLink talks streamable HTTP.
type httpLink struct {
	*conn
	endpoint Endpoint
	// address is where the endpoint was found to be, and session a legacy server's name for this connection.
	address, session atomic.Value
}

func (c *conn) openHTTP() error {
	endpoint, err := c.options.Endpoint()
	l := &httpLink{conn: c, endpoint: endpoint}
	l.address.Store(endpoint.URL)
	l.session.Store("")
	c.link = l
	return err
}

// do makes one HTTP request. It follows no redirect, and withholds the GetBody that Go needs to send it again.
func (l *httpLink) do(ctx context.Context, method string, body []byte, header http.Header) (*http.Response, error) {
	var connected atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }})
	request, err := http.NewRequestWithContext(ctx, method, l.address.Load().(string), bytes.NewReader(body))
	if err != nil {
		return nil, notSent{errors.New("its url is not valid")}
	}
	request.GetBody = nil
	if password, set := request.URL.User.Password(); set {
		request.SetBasicAuth(request.URL.User.Username(), password)
	}
	maps.Copy(request.Header, l.endpoint.Header)
	maps.Copy(request.Header, header)
	for name, value := range map[string]any{wire.HeaderVersion: l.version.Load(), wire.HeaderSession: l.session.Load()} {
		if value != "" {
			request.Header.Set(name, value.(string))
		}
	}
	response, err := l.endpoint.Transport.RoundTrip(request)
	if err != nil && !connected.Load() {
		return nil, notSent{err}
	}
	return response, err
}

func (l *httpLink) send(ctx context.Context, m *wire.Message, x *exchange) error {
	header := http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
	var mirrors []wire.Mirror
	if x != nil {
		maps.Copy(header, x.header)
		ctx, mirrors = x.wanted, x.mirrors
	}
	if l.modern() && m.Method != "" {
		wire.SetMirrors(header, append(wire.Mirrors(m), mirrors...))
	}
	// Hanging up as soon as the answer is in would cost the connection, so the stream gets a moment to end.
	streaming, hangUp := context.WithCancel(context.WithoutCancel(ctx))
	defer hangUp()
	var answered atomic.Bool
	defer context.AfterFunc(ctx, func() {
		if answered.Load() {
			sleep(streaming, exitGrace)
		}
		hangUp()
	})()
	response, err := l.do(streaming, http.MethodPost, m.Line(), header)
	greeting := m.Method == "initialize" || m.Method == "server/discover"
	if err == nil && greeting && l.moved(response) {
		response, err = l.do(streaming, http.MethodPost, m.Line(), header)
	}
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return l.refusal(response, x)
	}
	if m.Method == "initialize" {
		l.session.Store(response.Header.Get(wire.HeaderSession))
	}
	if x == nil {
		return nil
	}
	return l.await(streaming, response, x, &answered)
}

// moved takes up a redirect within the same origin, as from /mcp to /mcp/.
func (l *httpLink) moved(response *http.Response) bool {
	to, err := response.Location()
	if status := response.StatusCode; err != nil || status != http.StatusTemporaryRedirect && status != http.StatusPermanentRedirect ||
		to.Scheme != response.Request.URL.Scheme || to.Host != response.Request.URL.Host {
		return false
	}
	_ = response.Body.Close()
	l.address.Store(to.String())
	return true
}

func isStream(response *http.Response) bool {
	return strings.HasPrefix(strings.ToLower(response.Header.Get("Content-Type")), "text/event-stream")
}

// await reads a request's response. It returns an error if that held no answer.
func (l *httpLink) await(ctx context.Context, response *http.Response, x *exchange, answered *atomic.Bool) error {
	var broken error
	take := func(data []byte) bool {
		m, err := wire.Parse(data)
		if err != nil {
			broken = err
			return !l.unreadable(m, err)
		}
		if m.Method == "" && bytes.Equal(m.ID, x.id) {
			answered.Store(true)
		}
		l.receive(m, x)
		return true
	}
	var err error
	if isStream(response) {
		var events wire.Events
		err = events.Read(response.Body, take)
		// A legacy server may hang up and have the rest fetched. That sends nothing again.
		for from := ""; !answered.Load() && broken == nil && wire.CodeOf(err) == 0 && events.LastID != "" && !l.modern(); {
			if from == events.LastID && !errors.Is(err, io.EOF) || !sleep(ctx, max(events.Retry, firstPause)) {
				break
			}
			from, err = events.LastID, l.get(ctx, &events, func(data []byte) bool { return take(data) && !answered.Load() })
		}
	} else {
		var body []byte
		if body, err = wire.ReadBody(response.Body, response.ContentLength); err == nil {
			take(body)
		}
	}
	if answered.Load() {
		return nil
	}
	if err = cmp.Or(broken, err); err == nil || errors.Is(err, io.EOF) {
		return errors.New("the server ended its response without an answer")
	}
	return unusable(err)
}

// unprocessed are the statuses with which a request is turned away before any tool sees it.
var unprocessed = []int{
	http.StatusTemporaryRedirect, http.StatusPermanentRedirect, http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound,
	http.StatusMethodNotAllowed, http.StatusNotAcceptable, http.StatusRequestEntityTooLarge, http.StatusUnsupportedMediaType,
	http.StatusTooManyRequests,
}

func (l *httpLink) refusal(response *http.Response, x *exchange) error {
	status := response.StatusCode
	body, _ := io.ReadAll(io.LimitReader(response.Body, 1<<20))
	body = l.options.Scrub(bytes.TrimSpace(body))
	err := fmt.Errorf("the server answered HTTP %d %.600q", status, body)
	// Many servers answer 400 for a session that they do not know, where the protocol says 404.
	forgotten := status == http.StatusNotFound || status == http.StatusBadRequest && bytes.Contains(bytes.ToLower(body), []byte("session"))
	m, unreadable := wire.Parse(body)
	ours := unreadable == nil && m.Fault != nil && x != nil && bytes.Equal(m.ID, x.id)
	switch {
	case status == http.StatusUnauthorized:
		if !bytes.Contains(body, []byte("`writ login ")) {
			err = fmt.Errorf("%w; check its headers in the config, or run `writ login %s`", err, l.options.Name)
		}
		l.end(err)
	case forgotten && l.session.Load() != "" && (status == http.StatusNotFound || !ours):
		l.end(errSessionGone)
		return notSent{errSessionGone}
	case ours && status < http.StatusInternalServerError:
		err = m.Fault
	case unreadable == nil && m.Fault != nil && status == http.StatusBadRequest:
		return notSent{m.Fault} // it did not get as far as the request's id
	}
	if slices.Contains(unprocessed, status) {
		return notSent{err}
	}
	return err
}

var errNoStream = errors.New("the server offers no stream")

func (l *httpLink) get(ctx context.Context, events *wire.Events, each func([]byte) bool) error {
	header := http.Header{"Accept": {"text/event-stream"}}
	if events.LastID != "" {
		header.Set("Last-Event-Id", events.LastID)
	}
	response, err := l.do(ctx, http.MethodGet, nil, header)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK || !isStream(response) {
		return errNoStream
	}
	return events.Read(response.Body, each)
}

func (l *httpLink) listen() {
	var events wire.Events
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		begun := time.Now()
		err := l.get(l.life, &events, func(data []byte) bool {
			if m, err := wire.Parse(data); err == nil {
				l.receive(m, nil)
			}
			return true
		})
		if errors.Is(err, errNoStream) && pause == firstPause && events.LastID == "" {
			return
		}
		if time.Since(begun) > stableAfter {
			pause = firstPause
		}
		l.tools.changes.Add(1) // a server that hangs up may be coming back as another
		if !sleep(l.life, max(pause, events.Retry)) {
			return
		}
	}
}

func (l *httpLink) close() {
	if l.session.Load() == "" {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), exitGrace)
	defer cancel()
	if response, err := l.do(ctx, http.MethodDelete, nil, nil); err == nil {
		_ = response.Body.Close()
	}
}
