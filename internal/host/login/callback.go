package login

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/modelcontextprotocol/go-sdk/auth"
)

const (
	callbackPath = "/callback"
	// patience is how long a person has to sign in.
	patience = 10 * time.Minute
)

// awaitCode sends the person to the issuer, and waits for the browser to come back.
func (f *Flow) awaitCode(ctx context.Context, listener net.Listener, address *url.URL) (*auth.AuthorizationResult, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, patience, errors.New("no one signed in within 10 minutes"))
	defer cancel()
	answers := make(chan url.Values, 1)
	// An answer with another state belongs to another sign-in, and must not end this one.
	offer := func(back *url.URL) bool {
		if back.Query().Get("state") != address.Query().Get("state") {
			return false
		}
		select {
		case answers <- back.Query():
		default:
		}
		return true
	}
	server := &http.Server{ReadHeaderTimeout: exchangeLimit, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != callbackPath || !offer(r.URL) {
			http.Error(w, "This is not the sign-in that writ is waiting for.", http.StatusBadRequest)
			return
		}
		fmt.Fprintln(w, "writ has the answer. Close this tab, and go back to the terminal.")
	})}
	go func() { _ = server.Serve(listener) }() // it ends with Shutdown
	defer func() {
		// Browsers open spare connections, which Shutdown would wait for.
		brief, cancel := context.WithTimeout(ctx, 200*time.Millisecond)
		defer cancel()
		_ = server.Shutdown(brief)
	}()
	f.Visit(address.String())
	for pasted := f.Pasted; ; {
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case line, open := <-pasted:
			if !open {
				pasted = nil
			} else if back, err := url.Parse(line); line != "" && (err != nil || !offer(back)) {
				slog.Warn("that is not the address that this sign-in ended at; paste all of it")
			}
		case answer := <-answers:
			if answer.Get("code") == "" {
				return nil, fmt.Errorf("the provider refused: %.100q %.300q", answer.Get("error"), answer.Get("error_description"))
			}
			return &auth.AuthorizationResult{Code: answer.Get("code"), State: answer.Get("state"), Iss: answer.Get("iss")}, nil
		}
	}
}
