package ledger

import (
	"slices"
	"strings"
	"time"

	"writ/internal/record"
)

// Summary is an action's line in a listing.
type Summary struct {
	ID      string
	Step    int
	Status  record.Status
	Open    bool
	Effect  bool
	Tool    string
	Session record.Session
	Opened  time.Time
}

// Summarise returns the line that an action should have.
func Summarise(a *record.Action) Summary {
	return Summary{a.ID, a.Step, a.Status, a.Open(), a.Operation != nil, a.Call.Name(), a.Session(), a.Opened}
}

// Filter selects actions. Its zero fields select everything.
type Filter struct {
	Open, Effect bool
	Status       record.Status
	Tool         string
	Principal    string
	Session      string
	// After and Before are ids, which sort by time. Suffix is the end of one.
	After, Before, Suffix string
	// Newest takes the last Limit matches in place of the first.
	Newest bool
	Limit  int
}

// List returns the actions that match, oldest first.
func (l *Ledger) List(f Filter) ([]Summary, error) {
	query, args := "SELECT id, step, status, unsettled, effect, tool, session, opened FROM actions WHERE id > ?", []any{f.After}
	where := func(set bool, condition string, values ...any) {
		if set {
			query, args = query+" AND "+condition, append(args, values...)
		}
	}
	literal := strings.NewReplacer(`\`, `\\`, "%", `\%`, "_", `\_`).Replace
	where(f.Open, "unsettled = 1")
	where(f.Effect, "effect = 1")
	where(f.Status != "", "status = ?", string(f.Status))
	where(f.Tool != "", "tool = ?", f.Tool)
	where(f.Before != "", "id < ?", f.Before)
	where(f.Suffix != "", `id LIKE ? ESCAPE '\'`, "%"+literal(f.Suffix))
	// LIKE would not do for these two: SQLite's ignores case.
	where(f.Principal != "", "substr(session, 1, length(CAST(? AS TEXT))) = ?", f.Principal+"\n", f.Principal+"\n")
	where(f.Session != "", "substr(session, length(session) - length(CAST(? AS TEXT))) = ?", f.Session, "\n"+f.Session)
	query += map[bool]string{false: " ORDER BY id LIMIT ?", true: " ORDER BY id DESC LIMIT ?"}[f.Newest]

	var list []Summary
	var s Summary
	var session string
	var opened int64
	err := l.read.each(query, append(args, f.Limit), []any{&s.ID, &s.Step, &s.Status, &s.Open, &s.Effect, &s.Tool, &session, &opened}, func() error {
		s.Session, s.Opened = unpackSession(session), time.UnixMicro(opened).UTC()
		list = append(list, s)
		return nil
	})
	if f.Newest {
		slices.Reverse(list)
	}
	return list, wrapRead(err)
}

// Each visits every action that matches, oldest first, a page at a time.
func (l *Ledger) Each(f Filter, visit func(Summary) error) error {
	f.Newest, f.Limit = false, 1000
	for {
		page, err := l.List(f)
		for _, s := range page {
			if err == nil {
				err = visit(s)
			}
			f.After = s.ID
		}
		if err != nil || len(page) < f.Limit {
			return err
		}
	}
}
