// Package ledger is the store that nodes share: one set of SQL, on SQLite or PostgreSQL.
// It keeps commits atomic and in order, and leaves every judgement to its caller.
package ledger

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"
)

// busyLimit is how long a commit waits for a lock before its action is refused.
const busyLimit = 5 * time.Second

// ErrNotFound means that the ledger holds no such thing.
var ErrNotFound = errors.New("not found")

// Liveness is what is known of another node.
type Liveness int

// The degrees of liveness.
const (
	Alive Liveness = iota
	// Gone means that the node has lost the ledger. It may only be paused, and may yet send.
	Gone
	// Dead means that the kernel says that its process has ended.
	Dead
)

// dialect is all that differs between the two databases.
type dialect interface {
	// rewrite adapts a statement or a migration.
	rewrite(statement string) string
	// exclusively runs migrations while no other node does.
	exclusively(db *sql.DB, migrate func() error) error
	// begin starts a transaction in which no one else can change what the keys name.
	begin(w *writer, flush bool, keys lockKeys) error
	// snapshot gives the options of a transaction that reads one moment.
	snapshot() *sql.TxOptions
	// announce marks this process as the node, until the returned function is called or the process ends.
	announce(db *sql.DB, node string) (leave func(), err error)
	liveness(db *sql.DB, node string) (Liveness, error)
}

// Ledger is one node's connection to the store. It is safe for concurrent use.
type Ledger struct {
	db       *sql.DB
	dialect  dialect
	id, node string
	read     statements
	writer   writer

	presence sync.Mutex
	leave    func()
}

// Open connects to a PostgreSQL URL or opens a SQLite file, and brings its format up to date.
// keyCheck stands for the master key: a store that was made under another key is refused, since its repeats
// could not be recognised.
func Open(location, keyCheck string) (*Ledger, error) {
	open := openSQLite
	if strings.HasPrefix(location, "postgres://") || strings.HasPrefix(location, "postgresql://") {
		open = openPostgres
	}
	db, d, err := open(location)
	if err != nil {
		return nil, fmt.Errorf("open ledger: %w", err)
	}
	l := &Ledger{db: db, dialect: d, node: strings.ToLower(rand.Text()[:12])}
	l.read = statements{on: db, dialect: d}
	l.writer = writer{db: db, dialect: d}
	if l.id, err = identify(db, d, keyCheck); err != nil {
		return nil, errors.Join(fmt.Errorf("open ledger: %w", err), db.Close())
	}
	return l, nil
}

// ID returns the store's id, which records call shard_id.
func (l *Ledger) ID() string { return l.id }

// Node returns this node's id, and makes sure that other nodes can see that it is alive.
func (l *Ledger) Node() (string, error) {
	l.presence.Lock()
	defer l.presence.Unlock()
	if l.leave == nil {
		leave, err := l.dialect.announce(l.db, l.node)
		if err != nil {
			return "", fmt.Errorf("announce node: %w", err)
		}
		l.leave = leave
	}
	return l.node, nil
}

// Liveness reports whether a node is still there.
func (l *Ledger) Liveness(node string) (Liveness, error) {
	if node == l.node {
		return Alive, nil
	}
	return l.dialect.liveness(l.db, node)
}

// Close ends this node.
func (l *Ledger) Close() error {
	l.writer.close()
	l.presence.Lock()
	defer l.presence.Unlock()
	if l.leave != nil {
		l.leave()
		l.leave = nil
	}
	return l.db.Close()
}

// statements prepares each statement once. They take no context: each is brief or bounded by busyLimit, and a
// commit must not be abandoned half way because one of its callers left.
type statements struct {
	on interface {
		PrepareContext(ctx context.Context, query string) (*sql.Stmt, error)
	}
	dialect  dialect
	prepared sync.Map
}

func (s *statements) prepare(query string) (*sql.Stmt, error) {
	if stmt, ok := s.prepared.Load(query); ok {
		return stmt.(*sql.Stmt), nil
	}
	stmt, err := s.on.PrepareContext(context.Background(), s.dialect.rewrite(query))
	if err != nil {
		return nil, err
	}
	if first, raced := s.prepared.LoadOrStore(query, stmt); raced {
		return first.(*sql.Stmt), stmt.Close()
	}
	return stmt, nil
}

func (s *statements) exec(query string, args ...any) error {
	stmt, err := s.prepare(query)
	if err == nil {
		_, err = stmt.Exec(args...)
	}
	return err
}

// each scans every row into the same destinations, and calls visit, if there is one, after each.
func (s *statements) each(query string, args, into []any, visit func() error) error {
	stmt, err := s.prepare(query)
	if err != nil {
		return err
	}
	rows, err := stmt.Query(args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := rows.Scan(into...); err != nil {
			return err
		}
		if visit != nil {
			if err := visit(); err != nil {
				return err
			}
		}
	}
	return rows.Err()
}

// one scans a query's only row, and leaves the destinations alone if there is none.
func (s *statements) one(query string, arg any, into ...any) error {
	return s.each(query, []any{arg}, into, nil)
}
