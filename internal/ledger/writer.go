package ledger

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"runtime"
	"slices"
	"sync"
	"time"

	"writ/internal/record"
)

// maxBatch bounds how many commits share a transaction.
const maxBatch = 256

var errYourTurn = errors.New("lead the next batch")

// writer does group commit. Whoever finds it idle writes the next batch, so a lone caller waits for no one.
type writer struct {
	db      *sql.DB
	dialect dialect

	mu    sync.Mutex
	queue []*pending

	// The rest belongs to the leader, which holds busy.
	busy sync.Mutex
	conn *sql.Conn
	sql  *statements
	mode string
}

// lockKeys names all that a batch reads and then writes.
type lockKeys struct {
	names     []string
	authority bool
}

func (w *writer) submit(p *pending) error {
	w.mu.Lock()
	w.queue = append(w.queue, p)
	leads := len(w.queue) == 1
	w.mu.Unlock()
	if !leads {
		if err := <-p.turn; !errors.Is(err, errYourTurn) {
			return err
		}
	}
	w.lead()
	return <-p.turn
}

func (w *writer) lead() {
	runtime.Gosched() // callers that are about to commit get to join this batch
	w.mu.Lock()
	batch := slices.Clone(w.queue[:min(len(w.queue), maxBatch)])
	w.mu.Unlock()

	refusals, err := w.write(batch)

	w.mu.Lock()
	if w.queue = slices.Delete(w.queue, 0, len(batch)); len(w.queue) > 0 {
		w.queue[0].turn <- errYourTurn
	}
	w.mu.Unlock()
	for i, p := range batch {
		if err != nil {
			p.turn <- err
		} else {
			p.turn <- refusals[i]
		}
	}
}

// write stores a batch, and returns what each commit's check said.
func (w *writer) write(batch []*pending) (refusals []error, err error) {
	w.busy.Lock()
	defer w.busy.Unlock()
	if refusals, err = w.stage(batch); err != nil {
		w.disconnect()
		return nil, &Error{Cause: err}
	}
	if err := w.sql.exec("COMMIT"); err != nil {
		w.disconnect()
		return nil, &Error{Cause: err, Doubtful: true}
	}
	return refusals, nil
}

func (w *writer) stage(batch []*pending) ([]error, error) {
	reused, start := w.conn != nil, time.Now()
	err := w.begin(batch)
	if err != nil && reused && time.Since(start) < busyLimit/2 { // no lock was in the way, so it went bad while idle
		w.disconnect()
		err = w.begin(batch)
	}
	if err != nil {
		return nil, err
	}
	tx := &transaction{sql: w.sql, heads: map[string]*head{}}
	refusals := make([]error, len(batch))
	for i, p := range batch {
		seen, err := tx.look(p)
		if err != nil {
			return nil, err
		}
		if refusals[i] = p.Check(seen); refusals[i] == nil {
			if err := tx.store(p); err != nil {
				return nil, err
			}
		}
	}
	return refusals, tx.storeHeads()
}

func (w *writer) begin(batch []*pending) (err error) {
	if w.conn == nil {
		if w.conn, err = w.db.Conn(context.Background()); err != nil {
			return err
		}
		w.sql, w.mode = &statements{on: w.conn, dialect: w.dialect}, ""
	}
	var keys lockKeys
	flush := false
	for _, p := range batch {
		flush = flush || p.Flush
		for i, a := range p.Appends {
			keys.names = append(keys.names, p.encoded[i].session, a.Entry.Action)
			keys.authority = keys.authority || a.Session == record.AuthoritySession
		}
		for _, claim := range p.Claims {
			keys.names = append(keys.names, string(claim[:]))
		}
		for _, charge := range p.Charges {
			keys.names = append(keys.names, charge.Account.Name)
		}
	}
	return w.dialect.begin(w, flush, keys)
}

// disconnect drops the connection, and with it whatever transaction was open.
func (w *writer) disconnect() {
	if w.conn != nil {
		discard(w.conn)
		w.conn = nil
	}
}

func (w *writer) close() {
	w.busy.Lock()
	defer w.busy.Unlock()
	w.disconnect()
}

// discard closes a connection for good, where Close would return it to the pool.
func discard(conn *sql.Conn) { _ = conn.Raw(func(any) error { return driver.ErrBadConn }) }
