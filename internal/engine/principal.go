package engine

import (
	"slices"
	"strings"
	"time"
	"unicode"

	"writ/internal/ledger"
	"writ/internal/record"
)

// Principal is who is asking.
type Principal struct {
	Name string
	Role record.Role
	// Token is the id of the token that it showed. It is empty for a local caller.
	Token string
}

// CheckPrincipalName refuses a name that could be mistaken for another.
func CheckPrincipalName(name string) error {
	odd := func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("_-.@+", r)
	}
	if name == "" || len(name) > 128 || strings.ContainsFunc(name, odd) {
		return Errorf(ErrInvalid, "the name %.140q must be 1 to 128 letters, digits or any of _-.@+", name)
	}
	return nil
}

// Require refuses a principal that has none of the roles. An admin has them all.
func (p Principal) Require(roles ...record.Role) error {
	if p.Role == record.Admin || slices.Contains(roles, p.Role) {
		return nil
	}
	return Errorf(ErrForbidden, "%s has the role %s, and this needs the role %s", p.Name, p.Role, append(roles, record.Admin)[0])
}

// limit narrows a filter to what the principal may see.
func (p Principal) limit(f ledger.Filter) ledger.Filter {
	if p.Role == record.Agent {
		f.Principal = p.Name
	}
	return f
}

// mandate is what a principal may do, given its token and every token above that.
type mandate struct {
	requesters []string
	ceilings   [][]string
	notAfter   time.Time
	lapsed     bool
	kind       string
}

func (v *view) mandate(p Principal, now time.Time) mandate {
	m := mandate{requesters: []string{p.Name}, kind: "service"}
	if p.Role != record.Agent {
		m.kind = "operator"
	}
	for id := p.Token; id != ""; {
		token, exists := v.tokens[id]
		m.lapsed = m.lapsed || !exists
		if exists && id != p.Token {
			m.requesters, m.kind = append(m.requesters, token.Name), "delegated_agent"
		}
		if len(token.Tools) > 0 {
			m.ceilings = append(m.ceilings, token.Tools)
		}
		if token.Expires != nil {
			m.notAfter = earliest(m.notAfter, *token.Expires)
		}
		id = string(token.Parent)
	}
	m.lapsed = m.lapsed || !m.notAfter.IsZero() && !now.Before(m.notAfter)
	return m
}

// earliest takes the zero time for never.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

// scope is authorization_scope_ref. A new token with the same ceilings has the same scope.
func (m mandate) scope() string {
	if len(m.ceilings) == 0 {
		return "all-tools"
	}
	return "ceiling:" + record.Brief(record.Sum(record.Canonical(m.ceilings)))
}
