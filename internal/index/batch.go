package index

import (
	"cmp"
	"database/sql"
	"errors"
	"strings"
	"time"

	"writ/internal/ledger"
	"writ/internal/record"
)

type facet struct {
	tool, principal string
	status          record.Status
	effect          bool
}

type action struct {
	facet
	session       string
	opened, since time.Time
	asked         string
}

// batch gathers what some entries change, and writes it once. Its first error stops all further work.
type batch struct {
	tx       *sql.Tx
	prepared map[string]*sql.Stmt
	err      error
	actions  map[string]*action
	tallies  map[tallyKey]*Tally
}

func newBatch(tx *sql.Tx) *batch {
	return &batch{tx: tx, prepared: map[string]*sql.Stmt{}, actions: map[string]*action{}, tallies: map[tallyKey]*Tally{}}
}

func (b *batch) ready(query string) bool {
	if b.err == nil && b.prepared[query] == nil {
		b.prepared[query], b.err = b.tx.Prepare(query)
	}
	return b.err == nil
}

func (b *batch) exec(query string, args ...any) {
	if b.ready(query) {
		_, b.err = b.prepared[query].Exec(args...)
	}
}

func (b *batch) scan(query string, args []any, into ...any) {
	if b.ready(query) {
		if err := b.prepared[query].QueryRow(args...).Scan(into...); !errors.Is(err, sql.ErrNoRows) {
			b.err = err
		}
	}
}

func (b *batch) action(e *record.Entry) *action {
	if b.actions[e.Action] == nil {
		a := &action{opened: e.Time}
		if e.Step > 1 {
			var opened, since int64
			b.scan("SELECT tool, principal, status, effect, session, opened, since, asked FROM actions a JOIN facets f ON f.id = a.facet WHERE a.id = ?",
				[]any{e.Action}, &a.tool, &a.principal, &a.status, &a.effect, &a.session, &opened, &since, &a.asked)
			a.opened, a.since = time.UnixMicro(opened), time.UnixMicro(since)
		}
		b.actions[e.Action] = a
	}
	return b.actions[e.Action]
}

func (b *batch) add(s *ledger.Stored) {
	e := s.Entry
	b.tallyEntry(e)
	if e.Action == "" {
		return
	}
	for _, name := range namesIn(s) {
		b.exec("INSERT OR IGNORE INTO names VALUES (?, ?)", nameKey(name), e.Action)
	}
	if e.Step == 0 {
		return
	}
	a := b.action(e)
	if e.Step == 1 && e.Call != nil {
		a.tool, a.principal, a.session = e.Call.Name(), e.Call.Principal, e.Call.Session
	}
	status := record.Action{Step: e.Step - 1, Status: a.status}.After(e, nil).Status
	b.tallyMove(e, a, status)
	if e.Event == record.EventHeld && a.status != record.StatusPending {
		a.asked = strings.Join(askers(e), " ")
	}
	if status != a.status {
		a.since = e.Time
	}
	a.status, a.effect = status, a.effect || e.Operation != nil
}

// namesIn lists what identifies an action in an entry, other than ids that contain the action's own.
func namesIn(s *ledger.Stored) []string {
	e, names := s.Entry, []string{string(s.StateHash)}
	if e.Step == 1 {
		names = append(names, record.ShortID(e.Action))
	}
	if e.Ticket != nil {
		names = append(names, string(e.Ticket.Hash), string(e.PlanHash))
	}
	if e.Gate != nil {
		names = append(names, string(e.Gate.Hash))
	}
	if e.Operation != nil && e.Step == 1 {
		names = append(names, e.Operation.DedupeKey)
	}
	if e.Ticket != nil {
		names = append(names, string(e.Ticket.Parameters.Inputs.Arguments))
	}
	if r := e.Receipt; r != nil {
		names = append(names, string(r.Digest), string(cmp.Or(r.ProviderRef, r.ProviderDigest, r.Digest)))
	}
	return names
}

func (b *batch) finish() error {
	facets := map[facet]int64{}
	for id, a := range b.actions {
		number, known := facets[a.facet]
		if !known {
			b.scan("INSERT INTO facets (tool, principal, status, effect) VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE SET effect = effect RETURNING id",
				[]any{a.tool, a.principal, string(a.status), a.effect}, &number)
			facets[a.facet] = number
		}
		b.exec("REPLACE INTO actions VALUES (?, ?, ?, ?, ?, ?)", id, number, a.session, a.opened.UnixMicro(), a.since.UnixMicro(), a.asked)
	}
	for key, t := range b.tallies {
		b.exec("INSERT INTO tallies VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET count = count + excluded.count, total = total + excluded.total",
			int64(key.grain), key.start, string(key.metric), key.label, t.Count, t.Total)
	}
	return b.err
}
