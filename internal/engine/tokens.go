package engine

import (
	"crypto/rand"
	"crypto/subtle"
	"maps"
	"slices"
	"strings"
	"time"

	"writ/internal/config"
	"writ/internal/record"
	"writ/internal/ring"
)

// TokenPrefix starts every token, so that scanners can know one.
const TokenPrefix = "writ_"

// Limits on tokens.
const (
	maxDelegationDepth = 8
	maxTokens          = 100_000
	maxDelegated       = 1000
)

// TokenRequest describes a token to make.
type TokenRequest struct {
	Name string
	Role record.Role
	// Lifetime is zero for a token that lasts until it is revoked.
	Lifetime time.Duration
	Tools    []string
}

// CreateToken makes a token and returns its text, which is not stored. An admin makes any token. Anyone else
// delegates: the new token has their role, a name under theirs, and no more than they have, and dies with theirs.
func (e *Engine) CreateToken(by Principal, r TokenRequest) (token record.Token, text string, err error) {
	if err := checkTokenRequest(by, r); err != nil {
		return token, "", err
	}
	token = record.Token{ID: "t" + ShortID(e.newID()), Name: r.Name, Role: r.Role, Tools: r.Tools, Created: e.now(), Parent: record.Nullable(by.Token)}
	text = TokenPrefix + token.ID + "_" + rand.Text()
	token.Digest = record.Sum([]byte(text))
	if r.Lifetime > 0 {
		token.Expires = new(token.Created.Add(r.Lifetime))
	}
	if by.Role != record.Admin {
		token.Name = by.Name + "/" + r.Name
	}
	return token, text, e.amend(by.Name, func(v *view) (change amendment, _ error) {
		m := v.mandate(by, token.Created)
		if m.lapsed || len(m.requesters) > maxDelegationDepth {
			return change, Errorf(ErrForbidden, "this token has lapsed, or is already delegated %d deep", maxDelegationDepth)
		}
		family := record.Root(token.Name)
		delegated := 0
		for id, other := range v.tokens {
			if v.mandate(Principal{Token: id}, token.Created).lapsed {
				change.settings = append(change.settings, setting(record.KindToken, id, nil))
			} else if strings.HasPrefix(other.Name, family+"/") {
				delegated++
			}
		}
		if len(v.tokens)-len(change.settings) >= maxTokens || by.Role != record.Admin && delegated >= maxDelegated {
			return change, Errorf(ErrConflict, "there can be %d live tokens, and %d delegated by one principal; revoke some", maxTokens, maxDelegated)
		}
		change.settings = append(change.settings, setting(record.KindToken, token.ID, token))
		return change, nil
	})
}

func checkTokenRequest(by Principal, r TokenRequest) error {
	if !slices.Contains([]record.Role{record.Agent, record.Reviewer, record.Auditor, record.Admin}, r.Role) {
		return Errorf(ErrInvalid, "the role %q is none of agent, reviewer, auditor and admin", r.Role)
	}
	if by.Role != record.Admin && r.Role != by.Role {
		return Errorf(ErrForbidden, "a delegated token keeps its parent's role, which is %s", by.Role)
	}
	for _, glob := range r.Tools {
		if err := config.CheckToolGlob(glob); err != nil {
			return Errorf(ErrInvalid, "%v", err)
		}
	}
	return CheckPrincipalName(r.Name)
}

// Authenticate returns the principal that a token stands for.
func (e *Engine) Authenticate(text string) (Principal, error) {
	v, err := e.current()
	if err != nil {
		return Principal{}, err
	}
	id, _, _ := strings.Cut(strings.TrimPrefix(text, TokenPrefix), "_")
	token := v.tokens[id]
	p := Principal{Name: token.Name, Role: token.Role, Token: id}
	if subtle.ConstantTimeCompare([]byte(record.Sum([]byte(text))), []byte(token.Digest)) != 1 || v.mandate(p, e.now()).lapsed {
		return Principal{}, Errorf(ErrUnauthorised, "the token is unknown, expired or revoked; `writ token create` makes one")
	}
	return p, nil
}

// Tokens lists the live tokens that a principal controls, oldest first.
func (e *Engine) Tokens(by Principal) ([]record.Token, error) {
	v, err := e.current()
	if err != nil {
		return nil, err
	}
	tokens := slices.SortedFunc(maps.Values(v.tokens), func(a, b record.Token) int { return a.Created.Compare(b.Created) })
	return slices.DeleteFunc(tokens, func(t record.Token) bool {
		return !v.controls(by, t.ID) || v.mandate(Principal{Token: t.ID}, e.now()).lapsed
	}), nil
}

// controls reports whether a principal is an admin, or holds the token or one above it.
func (v *view) controls(by Principal, id string) bool {
	for ; id != "" && id != by.Token; id = string(v.tokens[id].Parent) {
		continue
	}
	return by.Role == record.Admin || id != ""
}

// withinCeiling refuses a principal whose token does not cover a tool.
func (v *view) withinCeiling(by Principal, tool string) error {
	if !ring.WithinCeilings(v.mandate(by, time.Time{}).ceilings, tool) {
		return Errorf(ErrForbidden, "the token of %s does not cover %s", by.Name, tool)
	}
	return nil
}

// Covers refuses a principal whose token does not cover a name, written as a tool's is.
func (e *Engine) Covers(by Principal, name string) error {
	v, err := e.current()
	if err != nil {
		return err
	}
	return v.withinCeiling(by, name)
}
