package engine

import (
	"crypto/rand"
	"crypto/subtle"
	"strings"
	"time"

	"writ/internal/record"
)

// How long the code in a sign-in link lasts, and the sign-in that it starts.
const (
	CodeLifetime   = 10 * time.Minute
	signInLifetime = 30 * 24 * time.Hour
)

// codePrefix is not TokenPrefix, so Authenticate never takes a code for a token.
const codePrefix = "link_"

// OfferSignIn returns a one-time code for the console. The sign-in is a token delegated by the person, so it counts
// as them and dies with their own. An admin's has only a reviewer's powers.
func (e *Engine) OfferSignIn(by Principal) (code string, err error) {
	if err := by.Require(record.Reviewer, record.Auditor); err != nil {
		return "", err
	}
	if by.Role == record.Admin {
		by.Role = record.Reviewer
	}
	token, _, err := e.CreateToken(by, TokenRequest{Name: "console", Role: by.Role, Lifetime: CodeLifetime})
	if err != nil {
		return "", err
	}
	return e.rekey(by.Name, token.ID, token.Digest, codePrefix, CodeLifetime)
}

// SignIn spends a code, and returns the text of the token that it stood for.
func (e *Engine) SignIn(code string) (string, error) {
	rest, isCode := strings.CutPrefix(code, codePrefix)
	id, _, _ := strings.Cut(rest, "_")
	v, err := e.current()
	if err != nil {
		return "", err
	} else if !isCode {
		return "", errSpentCode
	}
	return e.rekey(v.tokens[id].Name, id, record.Sum([]byte(code)), TokenPrefix, signInLifetime)
}

var errSpentCode = Errorf(ErrUnauthorised, "this link has been used, or has expired; `writ console` makes another")

// rekey gives a live token new text in place of the text with a digest. Of several who try at once, one succeeds.
func (e *Engine) rekey(by, id string, old record.Digest, prefix string, lifetime time.Duration) (string, error) {
	text := prefix + id + "_" + rand.Text()
	err := e.amend(by, func(v *view) (change amendment, _ error) {
		token := v.tokens[id]
		if subtle.ConstantTimeCompare([]byte(old), []byte(token.Digest)) != 1 || v.mandate(Principal{Token: id}, e.now()).lapsed {
			return change, errSpentCode
		}
		token.Digest, token.Expires = record.Sum([]byte(text)), new(e.now().Add(lifetime))
		return amendment{settings: []record.Setting{setting(record.KindToken, id, token)}}, nil
	})
	if err != nil {
		return "", err
	}
	return text, nil
}
