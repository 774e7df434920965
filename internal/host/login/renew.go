package login

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"writ/internal/host/secret"
)

// renewAhead is how long before its expiry a token is renewed, unless that is over half its life.
const renewAhead = time.Minute

func withToken(login secret.Login, token *oauth2.Token) secret.Login {
	login.AccessToken, login.RefreshToken = token.AccessToken, cmp.Or(token.RefreshToken, login.RefreshToken)
	login.Expiry, login.RenewAt = token.Expiry, time.Time{}
	if !token.Expiry.IsZero() {
		login.RenewAt = token.Expiry.Add(-min(renewAhead, time.Until(token.Expiry)/2))
	}
	return login
}

func passed(moment time.Time) bool { return !moment.IsZero() && time.Now().After(moment) }

// renew replaces a server's access token, unless another process has done so already. Many issuers take a
// refresh token once, and end the whole grant if they see it again.
func renew(ctx context.Context, vault *secret.Vault, server, stale string) error {
	return vault.Exclusively(ctx, "."+server, func() error {
		stored, err := vault.Read()
		if err != nil || stored.Logins[server].AccessToken != stale {
			return err
		}
		// Once the request is out, its answer is the only valid token, so a caller that leaves must not lose it.
		ctx := context.WithoutCancel(ctx)
		old := stored.Logins[server]
		next, err := refresh(ctx, old)
		if next == old {
			return err
		}
		return errors.Join(err, vault.Update(ctx, func(c *secret.Contents) error {
			if c.Logins[server].AccessToken == stale {
				c.Logins[server] = next
			}
			return nil
		}))
	})
}

// refresh returns the login as it stands after one try, failed or not.
func refresh(ctx context.Context, login secret.Login) (secret.Login, error) {
	// oauth2.Config cannot name the resource in a refresh, which MCP requires.
	request := clientcredentials.Config{
		ClientID: login.ClientID, ClientSecret: login.ClientSecret, TokenURL: login.TokenURL, AuthStyle: oauth2.AuthStyle(login.AuthStyle),
		EndpointParams: url.Values{"grant_type": {"refresh_token"}, "refresh_token": {login.RefreshToken}, "resource": {login.Resource}},
	}
	if login.ClientSecret == "" {
		request.AuthStyle = oauth2.AuthStyleInParams
	}
	token, err := request.Token(context.WithValue(ctx, oauth2.HTTPClient, directClient()))
	if refusal := (*oauth2.RetrieveError)(nil); errors.As(err, &refusal) {
		if refusal.ErrorCode == "invalid_grant" {
			login.RefreshToken = ""
		}
		status := refusal.Response.StatusCode
		return login, fmt.Errorf("the provider answered %d %.100q", status, cmp.Or(refusal.ErrorCode, http.StatusText(status)))
	} else if err != nil {
		return login, err
	}
	return withToken(login, token), nil
}
