package api

import (
	"context"
	"time"

	"writ/internal/engine"
	"writ/internal/record"
)

// Token describes a token.
type Token struct {
	ID      string          `json:"id"`
	Name    string          `json:"name"`
	Role    record.Role     `json:"role"`
	Tools   []string        `json:"tools" jsonschema:"its ceiling, within those of the tokens above it"`
	Parent  record.Nullable `json:"parent"`
	Created time.Time       `json:"created"`
	Expires *time.Time      `json:"expires"`
	Text    string          `json:"token,omitzero" jsonschema:"given once, when the token is made"`
}

func tokenOf(t record.Token, text string) Token {
	return Token{t.ID, t.Name, t.Role, t.Tools, t.Parent, t.Created, t.Expires, text}
}

// TokenRequest describes a token to make.
type TokenRequest struct {
	Name    string      `json:"name"`
	Role    record.Role `json:"role" jsonschema:"agent, reviewer, auditor or admin"`
	Expires *Duration   `json:"expires,omitzero" jsonschema:"its lifetime; by default it lasts until it is revoked"`
	Tools   []string    `json:"tools,omitzero" jsonschema:"globs over SERVER.TOOL; by default, all that its maker may use"`
}

// CreateToken makes a token, or delegates one.
var CreateToken = declare(route{"createToken", "POST", "/v1/tokens", actors, "Make a token; anyone but an admin can only narrow their own"},
	func(_ context.Context, c caller, in TokenRequest) (Token, error) {
		r := engine.TokenRequest{Name: in.Name, Role: in.Role, Tools: in.Tools}
		// The engine reads zero and none as no limit, which is the reverse of what these would mean.
		if in.Expires != nil && *in.Expires == 0 || in.Tools != nil && len(in.Tools) == 0 {
			return Token{}, invalid("a token with no lifetime or no tools could do nothing; leave the limit out to have none")
		}
		if in.Expires != nil {
			r.Lifetime = time.Duration(*in.Expires)
		}
		token, text, err := c.Engine.CreateToken(c.by, r)
		return tokenOf(token, text), err
	})

// Tokens lists the live tokens that the caller controls.
var Tokens = declare(route{"tokens", "GET", "/v1/tokens", everyone, "List the live tokens that the caller controls"},
	func(_ context.Context, c caller, _ None) (page Page[Token], _ error) {
		tokens, err := c.Engine.Tokens(c.by)
		for _, token := range tokens {
			page.Items = append(page.Items, tokenOf(token, ""))
		}
		return page, err
	})

// Identity is who the caller is.
type Identity struct {
	Name string      `json:"name"`
	Role record.Role `json:"role"`
}

// Me says who the caller is.
var Me = declare(route{"me", "GET", "/v1/me", everyone, "Say who the caller is"},
	func(_ context.Context, c caller, _ None) (Identity, error) {
		return Identity{c.by.Name, c.by.Role}, nil
	})
