package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"

	"writ/internal/config"
	"writ/internal/host/login"
	"writ/internal/host/secret"
)

// authorised wraps the transport to a server so that it carries the token from `writ login`, if there is one.
func (n *Node) authorised(server *config.Server, base http.RoundTripper) http.RoundTripper {
	address, err := n.Expand(server.URL)
	if err != nil {
		return base // no request can be made either
	}
	return &login.Transport{Base: base, Vault: n.Vault, Server: server.Name, URL: address}
}

// Login signs in to a server and stores the grant. visit and pasted are as in login.Flow.
func (n *Node) Login(ctx context.Context, server *config.Server, visit func(string), pasted <-chan string) error {
	flow, err := n.flowFor(server)
	if err != nil {
		return err
	}
	flow.Visit, flow.Pasted = visit, pasted
	grant, err := flow.Run(ctx)
	if err != nil {
		return fmt.Errorf("sign in to %s: %s", server.Name, n.Scrub([]byte(err.Error())))
	}
	return n.Vault.Update(ctx, func(c *secret.Contents) error {
		c.Logins[server.Name] = grant
		return nil
	})
}

func (n *Node) flowFor(server *config.Server) (*login.Flow, error) {
	var problems error
	expand := func(t config.Template) string {
		text, err := n.Expand(t)
		problems = errors.Join(problems, err)
		return text
	}
	oauth := cmp.Or(server.OAuth, new(config.OAuth))
	flow := &login.Flow{
		URL: expand(server.URL), Header: http.Header{},
		ClientID: oauth.ClientID, ClientSecret: expand(oauth.ClientSecret), Scopes: oauth.Scopes, Port: oauth.Port,
	}
	for name, value := range server.Headers {
		flow.Header.Set(name, expand(value))
	}
	if flow.Header.Get("Authorization") != "" {
		return nil, fmt.Errorf("%s has an Authorization header in the config, which a sign-in would not replace; remove it first", server.Name)
	}
	return flow, problems
}
