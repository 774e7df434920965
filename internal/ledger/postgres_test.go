//go:build outside

package ledger

import (
	"testing"

	"writ/internal/ledger/ledgertest"
	"writ/internal/record"
)

func TestPostgres(t *testing.T) {
	for name, test := range suite {
		t.Run(name, func(t *testing.T) { test(store{t, ledgertest.Postgres(t), Gone}) })
	}
}

const dropConnections = "SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()"

func TestPostgresNodeOutlivesItsConnections(t *testing.T) {
	s := store{T: t, location: ledgertest.Postgres(t)}
	l := s.open()
	node := ok(l.Node())
	s.must(l.Commit(commitOf(opening("a", session, record.EventRead))))
	ledgertest.Exec(t, s.location, dropConnections)
	s.must(l.Commit(commitOf(opening("b", session, record.EventRead))))
	s.becomes(s.open(), node, Alive)
}

func TestPostgresCommitCutShortStoresNothing(t *testing.T) {
	s := store{T: t, location: ledgertest.Postgres(t)}
	l, c := s.open(), everything("a")
	c.Check = func(*Seen) error {
		ledgertest.Exec(t, s.location, dropConnections)
		return nil
	}
	if err := l.Commit(c); err == nil {
		t.Fatal("the commit succeeded with no connection")
	}
	s.isEmpty(s.open())
	s.must(l.Commit(everything("a")))
}
