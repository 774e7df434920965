// Package login signs in to MCP servers with OAuth, and keeps their tokens fresh.
package login

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/oauthex"
	"golang.org/x/oauth2"

	"writ/internal/host/secret"
)

// exchangeLimit bounds one request to a server or its issuer.
const exchangeLimit = 30 * time.Second

// Flow is one sign-in.
type Flow struct {
	URL string
	// Header goes with the request that asks the server how to sign in.
	Header http.Header
	// With no ClientID, writ registers itself.
	ClientID, ClientSecret string
	Scopes                 []string
	Port                   uint16
	// Visit sends the person to an address.
	Visit func(address string)
	// Pasted carries the address that the browser ended at, from a person whose browser is on another machine.
	Pasted <-chan string
}

// Run takes a person through the authorisation code flow. The SDK does discovery, registration and PKCE, and
// checks the resource, the state and the issuer.
func (f *Flow) Run(ctx context.Context) (login secret.Login, err error) {
	request, challenge, err := f.challenge(ctx)
	if err != nil {
		return login, err
	}
	defer challenge.Body.Close()
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", fmt.Sprintf("127.0.0.1:%d", f.Port))
	if err != nil {
		return login, fmt.Errorf("listen for the browser: %w", err)
	}
	defer listener.Close()
	options := f.options("http://" + listener.Addr().String() + callbackPath)
	options.AuthorizationCodeFetcher = func(ctx context.Context, args *auth.AuthorizationArgs) (*auth.AuthorizationResult, error) {
		address, err := url.Parse(args.URL)
		if err != nil {
			return nil, err
		}
		login.Resource = address.Query().Get("resource")
		return f.awaitCode(ctx, listener, address)
	}
	options.NewTokenSource = func(_ context.Context, client *oauth2.Config, token *oauth2.Token) (oauth2.TokenSource, error) {
		login.URL, login.TokenURL, login.AuthStyle = f.URL, client.Endpoint.TokenURL, int(client.Endpoint.AuthStyle)
		login.ClientID, login.ClientSecret = client.ClientID, client.ClientSecret
		login = withToken(login, token)
		return oauth2.StaticTokenSource(token), nil
	}
	handler, err := auth.NewAuthorizationCodeHandler(options)
	if err == nil {
		err = handler.Authorize(ctx, request, challenge)
	}
	if err != nil && f.ClientID == "" && login.Resource == "" && strings.Contains(err.Error(), "regist") {
		err = fmt.Errorf("%w; if the provider gave you a client, name it under `oauth: {client_id: ...}`", err)
	}
	return login, err
}

func (f *Flow) options(redirect string) *auth.AuthorizationCodeHandlerConfig {
	options := &auth.AuthorizationCodeHandlerConfig{
		RedirectURL: redirect, RequestRefreshToken: true, AcceptUnadvertisedIss: true, Client: &http.Client{Timeout: exchangeLimit},
	}
	if f.Scopes != nil {
		options.ScopeFilter = func([]string) []string { return f.Scopes }
	}
	if f.ClientID == "" {
		options.DynamicClientRegistrationConfig = &auth.DynamicClientRegistrationConfig{Metadata: &oauthex.ClientRegistrationMetadata{
			ClientName: "writ", RedirectURIs: []string{redirect}, TokenEndpointAuthMethod: "none",
			GrantTypes: []string{"authorization_code", "refresh_token"}, ResponseTypes: []string{"code"},
		}}
		return options
	}
	options.PreregisteredClient = &oauthex.ClientCredentials{ClientID: f.ClientID}
	if f.ClientSecret != "" {
		options.PreregisteredClient.ClientSecretAuth = &oauthex.ClientSecretAuth{ClientSecret: f.ClientSecret}
	}
	return options
}

// challenge pings the server with no token, for the header that says where to sign in. Some servers ask only
// when a tool is called, and their issuer is then found at the well-known addresses.
func (f *Flow) challenge(ctx context.Context) (*http.Request, *http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, f.URL, strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"ping"}`))
	if err != nil {
		return nil, nil, err
	}
	if host := request.URL.Hostname(); request.URL.Scheme != "https" && host != "localhost" && !net.ParseIP(host).IsLoopback() {
		return nil, nil, errors.New("its url must be https://, or the token would travel in the clear")
	}
	maps.Copy(request.Header, f.Header)
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Accept", "application/json, text/event-stream")
	response, err := directClient().Do(request)
	if err != nil {
		return nil, nil, err
	}
	return request, &http.Response{StatusCode: http.StatusUnauthorized, Header: response.Header, Body: http.NoBody}, response.Body.Close()
}

// directClient follows no redirect, which could take a credential elsewhere.
func directClient() *http.Client {
	return &http.Client{Timeout: exchangeLimit, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
}
