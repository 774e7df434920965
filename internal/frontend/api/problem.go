package api

import (
	"errors"
	"net/http"
	"time"

	"github.com/go-json-experiment/json"

	"writ/internal/engine"
)

// writePatience is how long a client has to take a response.
const writePatience = time.Minute

const problemType = "application/problem+json"

// Problem is an error, as RFC 9457 writes it.
type Problem struct {
	Type   string `json:"type"`
	Title  string `json:"title"`
	Status int    `json:"status"`
	Detail string `json:"detail"`
}

var (
	errTooLarge = errors.New("a request can be 64 MiB long")
	errMethod   = errors.New("method not allowed")
	errBusy     = errors.New("writ has too many requests in hand, and did nothing with this one; try again shortly")
)

// kinds pairs each kind of error with its status. Any other error is an outage.
var kinds = map[int]error{
	http.StatusBadRequest: engine.ErrInvalid, http.StatusUnauthorized: engine.ErrUnauthorised, http.StatusForbidden: engine.ErrForbidden,
	http.StatusNotFound: engine.ErrNotFound, http.StatusConflict: engine.ErrConflict,
	http.StatusMethodNotAllowed: errMethod, http.StatusRequestEntityTooLarge: errTooLarge, http.StatusTooManyRequests: errBusy,
}

func (p *Problem) Error() string { return p.Detail }
func (p *Problem) Unwrap() error { return kinds[p.Status] }

func writeProblem(w http.ResponseWriter, err error) {
	status := http.StatusServiceUnavailable
	for code, kind := range kinds {
		if errors.Is(err, kind) {
			status = code
		}
	}
	switch status {
	case http.StatusUnauthorized:
		w.Header().Set("WWW-Authenticate", `Bearer realm="writ"`)
	case http.StatusTooManyRequests:
		w.Header().Set("Retry-After", "1")
	}
	writeJSON(w, status, problemType, Problem{"about:blank", http.StatusText(status), status, err.Error()})
}

func writeJSON(w http.ResponseWriter, status int, mediaType string, value any) {
	body, err := json.Marshal(value, Lenient)
	if err != nil {
		writeProblem(w, err)
		return
	}
	w.Header().Set("Content-Type", mediaType)
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(writePatience)) // it fails only on a closed connection
	w.WriteHeader(status)
	_, _ = w.Write(append(body, '\n')) // a client that has left cannot be told
}
