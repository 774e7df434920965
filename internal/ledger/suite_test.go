package ledger

import (
	"path/filepath"
	"reflect"
	"testing"
	"time"

	"writ/internal/record"
)

// suite is what defines a store. Each case gets an empty one.
var suite = map[string]func(store){
	"entries come back byte for byte":           entriesComeBack,
	"entries form a chain":                      entriesChain,
	"a refused commit stores nothing":           refusedCommit,
	"a failed commit stores nothing":            failedCommit,
	"a check sees the store as it stands":       checkSeesStore,
	"commits that arrive together share a turn": groupCommit,
	"one of many racers wins":                   oneRacerWins,
	"no commit passes a change of authority":    authorityIsOrdered,
	"spending leaves with its window":           spendingWindows,
	"settings are read from an epoch":           settingsSinceEpoch,
	"listings filter exactly":                   listingsFilter,
	"listings page":                             listingsPage,
	"a snapshot stands still":                   snapshotStandsStill,
	"damage is reported":                        damageIsReported,
	"nodes can start together":                  nodesStartTogether,
	"a newer format is refused":                 newerFormat,
	"another key is refused":                    anotherKey,
	"a node is alive until it ends":             nodeLiveness,
}

// store is a place for a ledger, and the test that uses it.
type store struct {
	*testing.T
	location string
	// ended is what the store can say of a node that has ended.
	ended Liveness
}

func TestSQLite(t *testing.T) {
	for name, test := range suite {
		t.Run(name, func(t *testing.T) { test(store{t, filepath.Join(t.TempDir(), "a ledger 100%#é.db"), Dead}) })
	}
}

func (s store) open() *Ledger {
	s.Helper()
	l, err := Open(s.location, "key")
	s.must(err)
	s.Cleanup(func() { _ = l.Close() })
	return l
}

func (s store) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s store) same(got, want any) {
	s.Helper()
	if !reflect.DeepEqual(got, want) {
		s.Fatalf("got  %+.300v\nwant %+.300v", got, want)
	}
}

// ok is for reads that cannot fail in a healthy store.
func ok[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func stored(l *Ledger) (entries []*Stored) {
	err := l.Entries(func(s *Stored) error {
		entries = append(entries, s)
		return s.Damage
	})
	return ok(entries, err)
}

var (
	noon    = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)
	session = record.Session{Principal: "agent", Name: "main"}
)

func anyway(*Seen) error { return nil }

func commitOf(appends ...Append) *Commit { return &Commit{Appends: appends, Check: anyway} }

// opening is the first entry of an action.
func opening(id string, in record.Session, event record.Event) Append {
	e := &record.Entry{Action: id, Step: 1, Event: event, Time: noon, Call: &record.Call{Principal: in.Principal, Session: in.Name, Server: "bank", Tool: "pay"}}
	return Append{Session: in, Entry: e, Action: record.Action{}.After(e, nil)}
}

func following(before Append, event record.Event) Append {
	e := &record.Entry{Action: before.Entry.Action, Step: before.Entry.Step + 1, Event: event, Time: noon}
	return Append{Session: before.Session, Entry: e, Action: before.Action.After(e, nil)}
}

func ordering(name string, value any) Append {
	settings := []record.Setting{{Kind: record.KindHalt, Name: name, Value: record.Canonical(value)}}
	return Append{Session: record.AuthoritySession, Entry: &record.Entry{Event: record.EventAuthority, Time: noon, Settings: settings}}
}
