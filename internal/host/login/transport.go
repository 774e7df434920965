package login

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"writ/internal/host/secret"
)

// Transport adds a server's token to requests. It sends each request once at most. Where the sign-in is the
// trouble, it answers 401 or 403 with a body that says what to do.
type Transport struct {
	Base  http.RoundTripper
	Vault *secret.Vault
	// Server is the server's name, and URL its address as the config now has it.
	Server, URL string
}

// RoundTrip implements http.RoundTripper.
func (t *Transport) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Header.Get("Authorization") != "" {
		return t.Base.RoundTrip(request)
	}
	login, err := t.current(request)
	if err != nil {
		if request.Body != nil {
			_ = request.Body.Close()
		}
		refusal := &http.Response{StatusCode: http.StatusUnauthorized, Status: "401 Unauthorized", Header: http.Header{}, Body: http.NoBody, Request: request}
		return t.advise(refusal, fmt.Sprintf("the sign-in to %s has lapsed (%v)", t.Server, err)), nil
	}
	if login.AccessToken != "" {
		request = request.Clone(request.Context())
		request.Header.Set("Authorization", "Bearer "+login.AccessToken)
	}
	response, err := t.Base.RoundTrip(request)
	switch {
	case err != nil:
		return nil, err
	case response.StatusCode == http.StatusForbidden && strings.Contains(response.Header.Get("WWW-Authenticate"), "insufficient_scope"):
		return t.advise(response, fmt.Sprintf("%s wants more scopes (%.300q), which go under `oauth: {scopes: [...]}`", t.Server, response.Header.Get("WWW-Authenticate"))), nil
	case response.StatusCode != http.StatusUnauthorized:
		return response, nil
	case login.AccessToken == "":
		return t.advise(response, t.Server+" needs a sign-in"), nil
	case login.RefreshToken != "" && renew(request.Context(), t.Vault, t.Server, login.AccessToken) == nil:
		return t.advise(response, t.Server+" refused its token, which is now renewed, so try again; failing that"), nil
	}
	return t.advise(response, t.Server+" refused its token"), nil
}

func (t *Transport) advise(response *http.Response, problem string) *http.Response {
	_ = response.Body.Close()
	advice := fmt.Sprintf("%s: a person must run `writ login %s`", problem, t.Server)
	response.Header.Set("Content-Type", "text/plain; charset=utf-8")
	response.Body, response.ContentLength = io.NopCloser(strings.NewReader(advice)), int64(len(advice))
	return response
}

// current returns the login that may go with a request, renewed if need be, or an empty one.
func (t *Transport) current(request *http.Request) (secret.Login, error) {
	login, err := t.stored(request.URL)
	if err != nil || !passed(login.RenewAt) {
		return login, err
	}
	failure := errors.New("it cannot be renewed")
	if login.RefreshToken != "" {
		if failure = renew(request.Context(), t.Vault, t.Server, login.AccessToken); failure == nil {
			return t.stored(request.URL)
		}
	}
	if time.Now().Before(login.Expiry) {
		return login, nil
	}
	return login, failure
}

func (t *Transport) stored(to *url.URL) (secret.Login, error) {
	stored, err := t.Vault.Read()
	if err != nil || stored.Logins[t.Server].URL != t.URL {
		return secret.Login{}, err
	}
	if own, err := url.Parse(t.URL); err != nil || own.Scheme != to.Scheme || own.Host != to.Host {
		return secret.Login{}, err
	}
	return stored.Logins[t.Server], nil
}
