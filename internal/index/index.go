// Package index makes the ledger quick to search and to chart. It is built behind the commit path, in a file of
// its own that can be deleted at any time, and no decision rests on it.
package index

import (
	"context"
	"database/sql"
	_ "embed"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"sync"
	"time"

	"writ/internal/ledger"
)

//go:embed schema.sql
var schema string

const (
	batchSize = 2000
	// gapPatience is how long a missing entry number may still turn out to be a slow commit.
	gapPatience = 30 * time.Second
)

// Index is one node's index of a ledger. It is safe for concurrent use.
type Index struct {
	db     *sql.DB
	ledger *ledger.Ledger
	// writing is held for a batch. Other processes are kept out by the transaction.
	writing sync.Mutex
}

// Open opens the index of a ledger, in a folder.
func Open(dir string, l *ledger.Ledger) (*Index, error) {
	file := url.URL{Path: filepath.ToSlash(filepath.Join(dir, "index-1-"+l.ID()+".db"))}
	db, err := sql.Open("sqlite", "file:"+file.EscapedPath()+"?_txlock=immediate&_pragma=busy_timeout(10000)&_pragma=journal_mode(WAL)&_pragma=synchronous(NORMAL)&_pragma=cache_size(-16000)")
	if err != nil {
		return nil, err
	}
	if _, err := db.Exec(schema); err != nil {
		return nil, errors.Join(fmt.Errorf("open the search index: %w", err), db.Close())
	}
	return &Index{db: db, ledger: l}, nil
}

// Close closes the file.
func (x *Index) Close() error { return x.db.Close() }

// Behind returns how many entries have yet to be indexed.
func (x *Index) Behind() (int64, error) {
	var seq int64
	if err := x.db.QueryRow("SELECT coalesce(max(seq), 0) FROM progress").Scan(&seq); err != nil {
		return 0, err
	}
	last, err := x.ledger.LastEntry()
	return max(0, last-seq), err
}

// CatchUp indexes new entries until there are none or ctx ends. What it has done by then is kept.
func (x *Index) CatchUp(ctx context.Context) error {
	for ctx.Err() == nil {
		if more, err := x.takeBatch(); err != nil {
			return fmt.Errorf("index the ledger: %w", err)
		} else if !more {
			break
		}
	}
	return nil
}

func (x *Index) takeBatch() (more bool, err error) {
	x.writing.Lock()
	defer x.writing.Unlock()
	tx, err := x.db.Begin()
	if err != nil {
		return false, err
	}
	defer func() { _ = tx.Rollback() }() // after a commit it does nothing
	var seq int64
	var stateHash string
	if err := tx.QueryRow("SELECT coalesce(max(seq), 0), coalesce(max(state_hash), '') FROM progress").Scan(&seq, &stateHash); err != nil {
		return false, err
	}
	entries, err := x.ledger.EntriesAfter(seq-1, batchSize)
	if err != nil {
		return false, err
	}
	if seq > 0 {
		if len(entries) == 0 || string(entries[0].StateHash) != stateHash { // the ledger has gone back, so start again
			_, err := tx.Exec("DELETE FROM progress; DELETE FROM actions; DELETE FROM names; DELETE FROM tallies")
			return true, errors.Join(err, tx.Commit())
		}
		entries = entries[1:]
	}
	b := newBatch(tx)
	for _, s := range entries {
		if s.Seq != seq+1 && time.Since(s.Entry.Time) < gapPatience {
			break
		}
		if more, seq, stateHash = true, s.Seq, string(s.StateHash); s.Damage == nil {
			b.add(s)
		}
	}
	if !more {
		return false, nil
	}
	b.exec("REPLACE INTO progress VALUES (1, ?, ?)", seq, stateHash)
	if err := b.finish(); err != nil {
		return false, err
	}
	return true, tx.Commit()
}
