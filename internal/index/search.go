package index

import (
	"cmp"
	"crypto/sha256"
	"database/sql"
	"regexp"
	"strings"
	"time"

	"writ/internal/ledger"
	"writ/internal/record"
)

// Query selects actions. Its zero fields select everything.
type Query struct {
	// Tool is a name, or a pattern with * and ?.
	Tool, Principal, Session string
	Status                   record.Status
	EffectsOnly              bool
	From, To                 time.Time
	// Name is an action's id, whole or short, an id that contains one, or a hash from its records.
	Name string
	// Before is the id at which the previous page ended.
	Before string
	Limit  int
}

// nameKey is the same for a hash with or without its prefix. Eight bytes keep the table small and chance matches away.
func nameKey(name string) []byte {
	sum := sha256.Sum256([]byte(strings.TrimPrefix(strings.ToLower(strings.TrimSpace(name)), "sha256:")))
	return sum[:8]
}

var idWithin = regexp.MustCompile(`(?:^|[-:])([0-9a-z]{18})(?:$|-)`)

// Search returns the actions that match, newest first. Step and Open are not filled in.
func (x *Index) Search(q Query) ([]ledger.Summary, error) {
	before := cmp.Or(q.Before, "~")
	if !q.To.IsZero() {
		before = min(before, record.IDAt(q.To))
	}
	after := ""
	if !q.From.IsZero() {
		after = record.IDAt(q.From)
	}
	own := ""
	if match := idWithin.FindStringSubmatch(strings.ToLower(strings.TrimSpace(q.Name))); match != nil {
		own = match[1]
	}
	const within, newest = " id > :after AND id < :before ", " ORDER BY id DESC LIMIT :limit"
	from := "facets f CROSS JOIN actions a ON a.id IN (SELECT id FROM actions WHERE facet = f.id AND" + within + newest + ")"
	switch {
	case q.Name != "":
		from = "(SELECT action FROM names WHERE name = :name UNION SELECT :own) n CROSS JOIN actions a ON a.id = n.action CROSS JOIN facets f ON f.id = a.facet"
	case q.Session != "":
		from = "actions a INDEXED BY actions_by_session CROSS JOIN facets f ON a.session = :session AND f.id = a.facet"
	case q.Tool == "" && q.Principal == "" && q.Status == "" && !q.EffectsOnly:
		from = "actions a CROSS JOIN facets f ON f.id = a.facet"
	}
	rows, err := x.db.Query("SELECT a.id, f.tool, f.status, f.effect, f.principal, a.session, a.opened FROM "+from+`
		WHERE a.id > :after AND a.id < :before AND f.tool GLOB :tool AND :principal IN ('', f.principal) AND :status IN ('', f.status)
			AND f.effect >= :effect AND (:session = '' OR a.session = :session)
		ORDER BY a.id DESC LIMIT :limit`,
		sql.Named("after", after), sql.Named("before", before), sql.Named("limit", cmp.Or(q.Limit, 50)), sql.Named("name", nameKey(q.Name)), sql.Named("own", own),
		sql.Named("tool", cmp.Or(q.Tool, "*")), sql.Named("principal", q.Principal), sql.Named("status", string(q.Status)),
		sql.Named("effect", q.EffectsOnly), sql.Named("session", q.Session))
	return collect(rows, err, func(s *ledger.Summary) error {
		var opened int64
		err := rows.Scan(&s.ID, &s.Tool, &s.Status, &s.Effect, &s.Session.Principal, &s.Session.Name, &opened)
		s.Opened = time.UnixMicro(opened).UTC()
		return err
	})
}

func collect[T any](rows *sql.Rows, err error, scan func(*T) error) ([]T, error) {
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var list []T
	for rows.Next() {
		var item T
		if err := scan(&item); err != nil {
			return nil, err
		}
		list = append(list, item)
	}
	return list, rows.Err()
}
