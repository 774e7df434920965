package engine

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"writ/internal/config"
	"writ/internal/ledger"
	"writ/internal/record"
	"writ/internal/ring"
	"writ/internal/ring/schema"
)

// Limits on grants.
const (
	DefaultGrantLifetime = 8 * time.Hour
	longestGrant         = 90 * 24 * time.Hour
	maxGrants            = 10_000
	maxGrantCount        = 1_000_000_000
)

// GrantRequest describes standing consent. Only Tool is required.
type GrantRequest struct {
	// Tool is a glob over SERVER.TOOL, and When a condition as in a rule.
	Tool, When string
	Scope      record.Scope
	Lifetime   time.Duration
	Count      int
}

// Grant lets calls run that would otherwise ask. It never beats a deny, and is never wider than its granter's token.
func (e *Engine) Grant(by Principal, r GrantRequest) (record.Grant, error) {
	if r.Lifetime == 0 {
		r.Lifetime = DefaultGrantLifetime
	}
	grant := record.Grant{
		ID: "g" + ShortID(e.newID()), By: by.Name, Token: record.Nullable(by.Token), Tool: r.Tool, When: record.Nullable(r.When),
		Scope: r.Scope, Count: r.Count, Created: e.now(),
	}
	grant.Expires = grant.Created.Add(r.Lifetime)
	var when config.Condition
	err := config.CheckToolGlob(r.Tool)
	if err == nil && r.When != "" {
		err = when.UnmarshalText([]byte(r.When))
	}
	switch {
	case err != nil:
		return grant, Errorf(ErrInvalid, "%v", err)
	case r.Lifetime < 0 || r.Lifetime > longestGrant:
		return grant, Errorf(ErrInvalid, "a grant lasts at most 90 days; for longer, write a rule")
	case r.Count < 0 || r.Count > maxGrantCount || len(r.Tool)+len(r.When)+len(r.Scope.Principal)+len(r.Scope.Session) > maxReason:
		return grant, Errorf(ErrInvalid, "a grant has a count from 0 to a billion, and at most %d bytes of text", maxReason)
	}
	return grant, e.amend(by.Name, func(v *view) (change amendment, _ error) {
		if !strings.ContainsAny(r.Tool, wildcards) { // a glob is cut down to the ceiling at each use
			if err := v.withinCeiling(by, r.Tool); err != nil {
				return change, err
			}
		}
		var misfits []error
		e.pinnedSchemas(v, r.Tool, func(name string, s *schema.Schema) {
			misfits = append(misfits, e.misfits(v, &ring.Policy{Tool: name, Schema: s, Rules: []*ring.Rule{{Where: "the condition", Tool: r.Tool, When: when.Expr}}})...)
		})
		if len(misfits) > 0 {
			return change, Errorf(ErrInvalid, "%v", misfits[0])
		}
		for id, other := range v.grants {
			if !v.live(other, grant.Created) {
				change.settings = append(change.settings, setting(record.KindGrant, id, nil))
			}
		}
		if len(v.grants)-len(change.settings) >= maxGrants {
			return change, Errorf(ErrConflict, "there can be %d grants; revoke some, or write rules", maxGrants)
		}
		change.settings = append(change.settings, setting(record.KindGrant, grant.ID, grant))
		return change, nil
	})
}

func granter(g record.Grant) Principal { return Principal{Name: g.By, Token: string(g.Token)} }

func (v *view) live(g record.Grant, now time.Time) bool {
	return now.Before(g.Expires) && !v.mandate(granter(g), now).lapsed
}

// ListedGrant is a grant in force.
type ListedGrant struct {
	record.Grant
	// Used is counted only for a grant with a count.
	Used int `json:"used"`
}

// Grants lists the grants in force, oldest first.
func (e *Engine) Grants() ([]ListedGrant, error) {
	v, err := e.current()
	if err != nil {
		return nil, err
	}
	var list []ListedGrant
	for _, g := range v.sortedGrants() {
		spent, err := e.Ledger.Spent(ledger.Account{Name: accountName(g.ID, "")})
		if err != nil {
			return nil, err
		}
		if used := int(spent / ring.Unit); v.live(g, e.now()) && (g.Count == 0 || used < g.Count) {
			list = append(list, ListedGrant{g, used})
		}
	}
	return list, nil
}

func (v *view) sortedGrants() []record.Grant {
	return slices.SortedFunc(maps.Values(v.grants), func(a, b record.Grant) int { return cmp.Or(a.Created.Compare(b.Created), cmp.Compare(a.ID, b.ID)) })
}

// grantsFor compiles the grants that name a tool, and whose granters' tokens cover it.
func (v *view) grantsFor(tool string) (grants []*ring.Grant) {
	for _, g := range v.sortedGrants() {
		var when config.Condition
		if ring.Matches(g.Tool, tool) && v.withinCeiling(granter(g), tool) == nil && (g.When == "" || when.UnmarshalText([]byte(g.When)) == nil) {
			grants = append(grants, &ring.Grant{Grant: g, Condition: when.Expr})
		}
	}
	return grants
}

// liveGrants picks, from a tool's grants, those that are in force for a session.
func (v *view) liveGrants(t *tool, scope record.Scope, now time.Time) (ids []string) {
	for _, g := range t.policy.Grants {
		if g.Scope.Contains(scope) && v.live(g.Grant, now) {
			ids = append(ids, g.ID)
		}
	}
	return ids
}

var globEscapes = strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, "]", `\]`, "{", `\{`, "}", `\}`)

// ToolGlob returns the glob for just one tool, whatever its name holds, or for all of its server's.
func ToolGlob(name string, wholeServer bool) string {
	if server, _, hasServer := strings.Cut(name, "."); wholeServer && hasServer {
		return server + ".*"
	}
	return globEscapes.Replace(name)
}
