package ledger

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"
	_ "modernc.org/sqlite" // the driver
)

// checkpointPages is how long the write-ahead log grows before it is folded into the file, which costs flushes.
const checkpointPages = 16384

type sqlite struct{ path string }

var sqliteTypes = strings.NewReplacer("SERIAL_KEY", "INTEGER PRIMARY KEY", "BYTES", "BLOB", "KEYED_ONLY", "WITHOUT ROWID")

func openSQLite(path string) (*sql.DB, dialect, error) {
	pragmas := url.Values{"_pragma": {
		fmt.Sprintf("busy_timeout(%d)", busyLimit.Milliseconds()), fmt.Sprintf("wal_autocheckpoint(%d)", checkpointPages), "fullfsync(1)",
	}}
	db, err := sql.Open("sqlite", "file:"+(&url.URL{Path: filepath.ToSlash(path)}).EscapedPath()+"?"+pragmas.Encode())
	if err == nil {
		db.SetMaxOpenConns(5)
		db.SetMaxIdleConns(5)
	}
	return db, &sqlite{path}, err
}

func (*sqlite) rewrite(statement string) string { return sqliteTypes.Replace(statement) }

func (s *sqlite) exclusively(db *sql.DB, migrate func() error) error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	lock := flock.New(s.path + ".lock")
	defer lock.Close()
	if _, err := lock.TryLockContext(ctx, 5*time.Millisecond); err != nil {
		return err
	}
	// Entering WAL mode ignores the busy timeout, and another node may be looking at the new file just now.
	for {
		_, err := db.Exec("PRAGMA journal_mode = WAL")
		if err == nil {
			return migrate()
		}
		if !strings.Contains(err.Error(), "SQLITE_BUSY") || ctx.Err() != nil {
			return err
		}
		time.Sleep(5 * time.Millisecond)
	}
}

// begin needs no keys: SQLite has one writer at a time.
func (*sqlite) begin(w *writer, flush bool, _ lockKeys) error {
	if level := map[bool]string{true: "FULL", false: "NORMAL"}[flush]; level != w.mode {
		// A pragma takes effect when it is prepared, so it cannot be kept.
		if _, err := w.conn.ExecContext(context.Background(), "PRAGMA synchronous = "+level); err != nil {
			return err
		}
		w.mode = level
	}
	return w.sql.exec("BEGIN IMMEDIATE")
}

// A node holds the lock on a file of its name. The kernel releases it when, and only when, the process ends.
func (s *sqlite) nodeFile(node string) string {
	return filepath.Join(s.path+".nodes", filepath.Base(node))
}

func (s *sqlite) announce(_ *sql.DB, node string) (func(), error) {
	file := s.nodeFile(node)
	if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
		return nil, err
	}
	s.removeDeadNodes()
	lock := flock.New(file)
	if err := lock.Lock(); err != nil {
		return nil, err
	}
	return func() { _ = errors.Join(lock.Close(), os.Remove(file)) }, nil // a file left behind reads as dead
}

func (s *sqlite) removeDeadNodes() {
	files, _ := os.ReadDir(s.path + ".nodes") // this is only tidying
	for _, file := range files {
		// A new file may be that of a node that is just about to lock it.
		if info, err := file.Info(); err == nil && time.Since(info.ModTime()) > 24*time.Hour {
			if state, _ := s.liveness(nil, file.Name()); state == Dead {
				_ = os.Remove(s.nodeFile(file.Name()))
			}
		}
	}
}

func (s *sqlite) liveness(_ *sql.DB, node string) (Liveness, error) {
	lock := flock.New(s.nodeFile(node), flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	free, err := lock.TryRLock()
	if free || errors.Is(err, fs.ErrNotExist) {
		return Dead, nil
	}
	return Alive, err
}

func (*sqlite) snapshot() *sql.TxOptions { return nil }
