package mcp

import (
	"errors"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	wire "writ/internal/mcp"
)

const (
	// quietLimit is the longest that a client or a proxy is left with no sign of life.
	quietLimit = 15 * time.Second
	// writeLimit is how long a client has to take one message.
	writeLimit = time.Minute
)

// reply is an HTTP response. It is plain JSON unless something has to be said before the answer.
type reply struct {
	w       http.ResponseWriter
	control *http.ResponseController
	// streams says that the client takes server-sent events.
	streams bool

	mu              sync.Mutex
	begun, finished bool
	pulse           *time.Timer
}

func newReply(w http.ResponseWriter, r *http.Request) *reply {
	accept := strings.Join(r.Header.Values("Accept"), ",")
	return &reply{w: w, control: http.NewResponseController(w), streams: strings.Contains(accept, "text/event-stream") || strings.Contains(accept, "*/*")}
}

var errNoStream = errors.New("the client's request has no stream open")

func (r *reply) write(parts ...[]byte) error {
	_ = r.control.SetWriteDeadline(time.Now().Add(writeLimit))
	defer func() { _ = r.control.SetWriteDeadline(time.Time{}) }()
	for _, part := range parts {
		if _, err := r.w.Write(part); err != nil {
			return err
		}
	}
	return r.control.Flush()
}

func (r *reply) event(parts ...[]byte) error {
	if r.finished || !r.streams {
		return errNoStream
	}
	if !r.begun {
		r.begun = true
		r.w.Header().Set("Content-Type", "text/event-stream")
		r.w.Header().Set("Cache-Control", "no-cache, no-transform")
		r.w.Header().Set("X-Accel-Buffering", "no")
	}
	return r.write(parts...)
}

func asEvent(m *wire.Message) [][]byte {
	return [][]byte{[]byte("event: message\ndata: "), m.Line(), []byte("\n")}
}

func (r *reply) send(m *wire.Message) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.event(asEvent(m)...)
}

func (r *reply) begin() {
	r.mu.Lock()
	defer r.mu.Unlock()
	_ = r.event()
}

func (r *reply) keepAlive() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.pulse = time.AfterFunc(quietLimit, func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.event([]byte(":\n\n")) == nil {
			r.pulse.Reset(quietLimit)
		}
	})
}

// respond sends the last message. The status counts only if nothing came before it.
func (r *reply) respond(status int, m *wire.Message) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.begun {
		_ = r.event(asEvent(m)...)
	} else {
		body := m.Line()
		r.w.Header().Set("Content-Type", "application/json")
		r.w.Header().Set("Content-Length", strconv.Itoa(len(body)))
		r.w.WriteHeader(status)
		_ = r.write(body)
	}
	r.finished = true
}

// finish keeps work that outlasts the handler from writing.
func (r *reply) finish() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.finished = true; r.pulse != nil {
		r.pulse.Stop()
	}
}
