package ledger

import (
	"context"
	"fmt"

	"github.com/go-json-experiment/json"

	"writ/internal/record"
)

// Stored is an entry as the ledger holds it.
type Stored struct {
	Seq       int64
	Session   record.Session
	Watermark int64
	StateHash record.Digest
	// Action and Step are what the entry is filed under.
	Action string
	Step   int
	// Body is the entry's canonical bytes.
	Body     []byte
	Entry    *record.Entry
	Payloads record.Payloads
	// Damage says why the row could not be decoded.
	Damage error
}

func (l *Ledger) entries(where string, args []any, visit func(*Stored) error) error {
	return l.scan("payloads", where, args, visit)
}

func (l *Ledger) scan(payloadColumn, where string, args []any, visit func(*Stored) error) error {
	var row Stored
	var session string
	var stateHash, body, payloads []byte
	into := []any{&row.Seq, &session, &row.Watermark, &row.Action, &row.Step, &stateHash, &body, &payloads}
	return l.read.each("SELECT seq, session, watermark, action, step, state_hash, body, "+payloadColumn+" FROM entries "+where, args, into, func() error {
		s := row
		s.Session, s.StateHash, s.Entry = unpackSession(session), unpackDigest(stateHash), new(record.Entry)
		if s.Body, s.Damage = unpackBody(body); s.Damage == nil {
			s.Damage = json.Unmarshal(s.Body, s.Entry)
		}
		if s.Damage == nil {
			s.Payloads, s.Damage = unpackPayloads(s.Entry.Payloads, payloads)
		}
		return visit(&s)
	})
}

// Steps visits the entries that changed an action, oldest first.
func (l *Ledger) Steps(id string, visit func(*Stored) error) error {
	return l.entries("WHERE action = ? AND step > 0 ORDER BY seq", []any{id}, visit)
}

// Action folds the entries that changed an action.
func (l *Ledger) Action(id string) (*record.Action, error) {
	action := new(record.Action)
	err := l.Steps(id, func(s *Stored) error {
		if s.Damage == nil && (s.Entry.Step != action.Step+1 || s.Entry.Action != id) {
			s.Damage = fmt.Errorf("step %d is missing", action.Step+1)
		}
		if s.Damage != nil {
			return fmt.Errorf("action %s: %w; run `writ verify`", id, s.Damage)
		}
		action = action.After(s.Entry, s.Payloads)
		return nil
	})
	if err == nil && action.Step == 0 {
		return nil, fmt.Errorf("action %s: %w", id, ErrNotFound)
	}
	return action, wrapRead(err)
}

// maxHistory bounds the entries that History returns. Only an agent that polls one action makes so many.
const maxHistory = 10_000

// History returns the entries about an action, notes included, oldest first.
func (l *Ledger) History(id string) ([]*Stored, error) {
	return l.collect("WHERE action = ? ORDER BY seq LIMIT ?", id, maxHistory)
}

// Link returns what ties a stored entry to its chain.
func (l *Ledger) Link(s *Stored) (*record.Link, error) {
	var prev []byte
	err := l.read.each("SELECT state_hash FROM entries WHERE session = ? AND watermark = ?", []any{packSession(s.Session), s.Watermark - 1}, []any{&prev}, nil)
	return &record.Link{Session: s.Session, Watermark: s.Watermark, Entry: record.Sum(s.Body), Prev: unpackDigest(prev)}, wrapRead(err)
}

// Entries visits every entry, in the order of their commits.
func (l *Ledger) Entries(visit func(*Stored) error) error {
	return l.entries("ORDER BY seq", nil, visit)
}

// Heads visits what each session says of the end of its chain.
func (l *Ledger) Heads(visit func(session record.Session, watermark int64, stateHash record.Digest) error) error {
	var session string
	var watermark int64
	var stateHash []byte
	return l.read.each("SELECT session, watermark, state_hash FROM sessions", nil, []any{&session, &watermark, &stateHash}, func() error {
		return visit(unpackSession(session), watermark, unpackDigest(stateHash))
	})
}

// Snapshot lets look read the ledger as it stood at one moment, while other nodes go on writing.
func (l *Ledger) Snapshot(look func(*Ledger) error) error {
	tx, err := l.db.BeginTx(context.Background(), l.dialect.snapshot())
	if err != nil {
		return wrapRead(err)
	}
	defer func() { _ = tx.Rollback() }() // it wrote nothing
	return look(&Ledger{id: l.id, read: statements{on: tx, dialect: l.dialect}})
}

// Latest returns the last entries of a session's chain, newest first.
func (l *Ledger) Latest(session record.Session, count int) ([]*Stored, error) {
	return l.collect("WHERE session = ? ORDER BY watermark DESC LIMIT ?", packSession(session), count)
}

func (l *Ledger) collect(where string, args ...any) ([]*Stored, error) {
	var list []*Stored
	err := l.entries(where, args, func(s *Stored) error {
		list = append(list, s)
		return s.Damage
	})
	return list, wrapRead(err)
}

// EntriesAfter returns some entries in the order of their numbers, without their payloads. On PostgreSQL a number
// that is missing may belong to a commit that has yet to land.
func (l *Ledger) EntriesAfter(seq int64, count int) (list []*Stored, err error) {
	err = l.scan("NULL", "WHERE seq > ? ORDER BY seq LIMIT ?", []any{seq, count}, func(s *Stored) error {
		list = append(list, s)
		return nil
	})
	return list, wrapRead(err)
}

// LastEntry returns the number of the newest entry. It moves with every commit.
func (l *Ledger) LastEntry() (seq int64, err error) {
	err = l.read.each("SELECT coalesce(max(seq), 0) FROM entries", nil, []any{&seq}, nil)
	return seq, wrapRead(err)
}
