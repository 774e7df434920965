package ledger

import (
	"crypto/rand"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"writ/internal/record"
)

var errRefused = errors.New("refused")

func entriesComeBack(s store) {
	large := make([]byte, 3<<20)
	_, _ = rand.Read(large)
	first := opening("a", record.Session{Principal: "zoë", Name: `it's "?" $1 %_\ 日本`}, record.EventHeld)
	first.Payloads = record.Payloads{
		"exact": {Salt: [32]byte{1}, Bytes: []byte(`{"n": 9007199254740993, "s":"\u0000"}`)}, "large": {Salt: [32]byte{2}, Bytes: large},
		"empty": {Salt: [32]byte{3}, Bytes: []byte{}}, "digest only": {Salt: [32]byte{4}},
	}
	first.Entry.By, first.Entry.Payloads = strings.Repeat("long\x00 ", 50_000), map[string]record.Digest{}
	for name, payload := range first.Payloads {
		first.Entry.Payloads[name] = payload.Digest()
	}
	c := commitOf(first)
	c.Documents = record.Documents{"sha256:01": []byte(`{ "as":  "written" }`)}
	l := s.open()
	s.must(errors.Join(l.Commit(c), l.Close()))

	l = s.open()
	got := stored(l)[0]
	s.same(got.Body, record.Canonical(first.Entry))
	s.same(got.Payloads, first.Payloads)
	s.same(got.Session, first.Session)
	s.same(ok(l.Action("a")).Payloads, first.Payloads)
	s.same(ok(l.Document("sha256:01")), c.Documents["sha256:01"])
	_, noDocument := l.Document("sha256:02")
	_, noAction := l.Action("b")
	s.same(errors.Is(noDocument, ErrNotFound) && errors.Is(noAction, ErrNotFound), true)
}

func entriesChain(s store) {
	one, other := s.open(), s.open()
	held := opening("a", session, record.EventHeld)
	held.Mark = record.Mark(record.ClassEffect, 7)
	note := Append{Session: session, Entry: &record.Entry{Action: "a", Event: record.EventDedupeHit, Time: noon}, Mark: record.Mark(record.ClassRead, 8)}
	s.must(one.Commit(commitOf(held, ordering("all", true))))
	s.must(other.Commit(commitOf(note, following(held, record.EventApproved))))

	var prev record.Digest
	history := ok(one.History("a"))
	for i, entry := range history {
		want := &record.Link{Session: session, Watermark: int64(i + 1), Entry: record.Sum(entry.Body), Prev: prev}
		s.same(ok(one.Link(entry)), want)
		s.same(entry.StateHash, want.Sum())
		prev = entry.StateHash
	}
	s.same(len(history), 3)
	s.same(ok(one.Action("a")).Status, record.StatusApproved)
	s.same(ok(one.Step("a")), 2)
	s.same(ok(one.Glance(session)), Glance{Epoch: 1, Trail: held.Mark.Then(note.Mark), LastCall: noon})
	s.must(one.Heads(func(in record.Session, watermark int64, stateHash record.Digest) error {
		if in == session {
			s.same([]any{watermark, stateHash}, []any{int64(3), prev})
		}
		return nil
	}))
}

// everything is a commit that writes to every table.
func everything(id string) *Commit {
	c := commitOf(opening(id, session, record.EventHeld), ordering("all", true))
	c.Claims, c.Charges, c.Documents = []Claim{{1}}, []Charge{{Account{Name: "purse"}, 5}}, record.Documents{"sha256:01": []byte("{}")}
	return c
}

func (s store) isEmpty(l *Ledger) {
	s.Helper()
	for _, table := range []string{"entries", "documents", "sessions", "actions", "claims", "settings", "spending"} {
		var rows int
		if s.must(l.db.QueryRow("SELECT count(*) FROM " + table).Scan(&rows)); rows > 0 {
			s.Errorf("%s has %d rows", table, rows)
		}
	}
}

func refusedCommit(s store) {
	l, c := s.open(), everything("a")
	c.Check = func(*Seen) error { return errRefused }
	s.same(l.Commit(c), errRefused)
	s.isEmpty(l)
}

func failedCommit(s store) {
	l, c := s.open(), everything("a")
	c.Appends = append(c.Appends, c.Appends[0]) // an id cannot be opened twice
	var failure *Error
	if err := l.Commit(c); !errors.As(err, &failure) || failure.Doubtful {
		s.Fatalf("got %v, want a certain failure", err)
	}
	s.isEmpty(l)
	s.must(l.Commit(everything("a")))
}

func checkSeesStore(s store) {
	first, next := everything("a"), everything("b")
	s.must(s.open().Commit(first))
	next.Appends = append(next.Appends, following(first.Appends[0], record.EventApproved))
	next.Claims = append(next.Claims, Claim{2})
	var seen *Seen
	next.Check = func(now *Seen) error {
		seen = now
		return nil
	}
	l := s.open()
	s.must(l.Commit(next))
	s.same(seen, &Seen{Epoch: 1, Appends: []Position{{1, 1, 0}, {1, 1, 0}, {1, 1, 1}}, Claims: []string{"a", ""}, Spent: []int64{5}})
	s.same(ok(l.Claimed([]Claim{{1}, {2}, {3}})), []string{"b", "b", ""})
}

func groupCommit(s store) {
	const callers = 20
	l, outsider := s.open(), s.open()
	queued := func() int {
		l.writer.mu.Lock()
		defer l.writer.mu.Unlock()
		return len(l.writer.queue)
	}
	var all sync.WaitGroup
	var results [callers]error
	var admitted int64
	leader := commitOf(opening("leader", session, record.EventRead))
	leader.Check = func(*Seen) error {
		for i := range callers {
			c := commitOf(opening(fmt.Sprint(i), session, record.EventRead))
			c.Check = func(seen *Seen) error {
				if visible := len(stored(outsider)); visible != 1 || seen.Appends[0].Watermark != 1+admitted {
					s.Errorf("after %d commits of the batch, the next saw %+v, and others saw %d entries", admitted, seen, visible)
				}
				if i%4 == 0 {
					return errRefused
				}
				admitted++
				return nil
			}
			all.Go(func() { results[i] = l.Commit(c) })
		}
		for queued() <= callers {
			runtime.Gosched()
		}
		return nil
	}
	s.must(l.Commit(leader))
	all.Wait()
	for i, err := range results {
		s.same([]any{err, ok(l.Step(fmt.Sprint(i)))}, map[bool][]any{true: {errRefused, 0}, false: {nil, 1}}[i%4 == 0])
	}
}

// race has 8 callers on each of 4 nodes commit at once, each in a session of its own, and counts those that pass.
func (s store) race(nodes []*Ledger, commit func(own Append) *Commit) int {
	var all sync.WaitGroup
	var passed atomic.Int32
	for i := range 8 * len(nodes) {
		id := rand.Text()
		c := commit(opening(id, record.Session{Principal: "agent", Name: id}, record.EventRead))
		all.Go(func() {
			if err := nodes[i%len(nodes)].Commit(c); err == nil {
				passed.Add(1)
			} else if !errors.Is(err, errRefused) {
				s.Error(err)
			}
		})
	}
	all.Wait()
	return int(passed.Load())
}

// onlyIf takes its time, so that a missing lock would show.
func onlyIf(holds func(*Seen) bool) func(*Seen) error {
	return func(seen *Seen) error {
		if !holds(seen) {
			return errRefused
		}
		time.Sleep(5 * time.Millisecond)
		return nil
	}
}

func oneRacerWins(s store) {
	nodes, held := []*Ledger{s.open(), s.open(), s.open(), s.open()}, opening("a", session, record.EventHeld)
	s.must(nodes[0].Commit(commitOf(held)))
	s.same(s.race(nodes, func(own Append) *Commit { return commitOf(own) }), 32)
	for prize, commit := range map[string]func(Append) *Commit{
		"claim": func(own Append) *Commit {
			return &Commit{Appends: []Append{own}, Claims: []Claim{{1}}, Check: onlyIf(func(seen *Seen) bool { return seen.Claims[0] == "" })}
		},
		"budget": func(own Append) *Commit {
			return &Commit{Appends: []Append{own}, Charges: []Charge{{Account{Name: "purse"}, 1}}, Check: onlyIf(func(seen *Seen) bool { return seen.Spent[0] == 0 })}
		},
		"step": func(own Append) *Commit {
			next := following(held, record.EventApproved)
			next.Session = own.Session
			return &Commit{Appends: []Append{next}, Check: onlyIf(func(seen *Seen) bool { return seen.Appends[0].Step == 1 })}
		},
		"epoch": func(Append) *Commit {
			return &Commit{Appends: []Append{ordering("all", true)}, Check: onlyIf(func(seen *Seen) bool { return seen.Epoch == 0 })}
		},
	} {
		if winners := s.race(nodes, commit); winners != 1 {
			s.Errorf("%d racers won the %s", winners, prize)
		}
	}
}

func authorityIsOrdered(s store) {
	dispatcher, halter := s.open(), s.open()
	halted := make(chan error, 1)
	c := commitOf(opening("a", session, record.EventRead))
	c.Check = func(*Seen) error {
		go func() { halted <- halter.Commit(commitOf(ordering("all", true))) }()
		time.Sleep(100 * time.Millisecond)
		if len(halted) > 0 {
			return errors.New("a halt was stored while a commit that had not seen it was under way")
		}
		return nil
	}
	s.must(errors.Join(dispatcher.Commit(c), <-halted))
}

func spendingWindows(s store) {
	l := s.open()
	hourly := func(after time.Duration) Account {
		return Account{Name: "hourly", At: noon.Add(after), Window: time.Hour}
	}
	c := commitOf(opening("a", session, record.EventRead))
	c.Charges = []Charge{{hourly(0), 3}, {hourly(30 * time.Minute), 50}, {hourly(30 * time.Minute), -10}, {Account{Name: "lifetime", At: noon}, 1 << 60}}
	s.must(l.Commit(c))
	for after, want := range map[time.Duration]int64{
		-24 * time.Hour: 43, 0: 43, time.Hour: 43, 61 * time.Minute: 40, 90 * time.Minute: 40, 91 * time.Minute: 0,
	} {
		s.same([]any{after, ok(l.Spent(hourly(after)))}, []any{after, want})
	}
	s.same(ok(l.Spent(Account{Name: "lifetime", At: noon.AddDate(50, 0, 0)})), int64(1<<60))
	s.same(ok(l.Spent(Account{Name: "Lifetime"})), int64(0))
}

func settingsSinceEpoch(s store) {
	l := s.open()
	s.same(ok(l.Glance(session)), Glance{})
	first, second, removal := ordering("a", 1), ordering("b", 2), ordering("a", nil)
	s.must(errors.Join(l.Commit(commitOf(first)), l.Commit(commitOf(second, removal))))
	for after, want := range map[int64][]record.Setting{
		0: {second.Entry.Settings[0], removal.Entry.Settings[0]}, 2: removal.Entry.Settings, 3: nil,
	} {
		settings, epoch, err := l.Settings(after)
		s.same([]any{settings, epoch, err}, []any{want, int64(3), nil})
	}
}
