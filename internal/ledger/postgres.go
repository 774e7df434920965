package ledger

import (
	"context"
	"database/sql"
	"errors"
	"hash/fnv"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
)

// presenceCheck is how often a node makes sure that the connection which shows it alive still stands.
const presenceCheck = time.Second

type postgres struct{}

var postgresTypes = strings.NewReplacer("SERIAL_KEY", "BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY", "BYTES", "BYTEA", "KEYED_ONLY", "")

func openPostgres(location string) (*sql.DB, dialect, error) {
	settings, err := pgx.ParseConfig(location)
	if err != nil {
		return nil, nil, err
	}
	if settings.ConnectTimeout == 0 {
		settings.ConnectTimeout = busyLimit
	}
	settings.RuntimeParams["lock_timeout"] = busyLimit.String()
	// A node that is paused in mid-commit must not keep the others waiting.
	settings.RuntimeParams["idle_in_transaction_session_timeout"] = busyLimit.String()
	db := stdlib.OpenDB(*settings)
	db.SetMaxOpenConns(8)
	db.SetMaxIdleConns(8)
	return db, &postgres{}, nil
}

func (*postgres) rewrite(statement string) string {
	parts := strings.Split(postgresTypes.Replace(statement), "?")
	for i := 1; i < len(parts); i++ {
		parts[i] = "$" + strconv.Itoa(i) + parts[i]
	}
	return strings.Join(parts, "")
}

// advisory maps a name onto PostgreSQL's advisory locks. A collision only makes two commits take turns.
func advisory(name string) int64 {
	h := fnv.New64a()
	h.Write([]byte(name))
	return int64(h.Sum64())
}

// holdLock takes a lock that lasts as long as the returned connection.
func holdLock(db *sql.DB, name string) (*sql.Conn, error) {
	conn, err := db.Conn(context.Background())
	if err != nil {
		return nil, err
	}
	if _, err := conn.ExecContext(context.Background(), "SELECT pg_advisory_lock($1)", advisory(name)); err != nil {
		discard(conn)
		return nil, err
	}
	return conn, nil
}

func (*postgres) exclusively(db *sql.DB, migrate func() error) error {
	conn, err := holdLock(db, "migration")
	if err != nil {
		return err
	}
	defer discard(conn)
	return migrate()
}

// begin takes the authority lock first and the rest in one order, so commits cannot deadlock. All share the
// authority lock but the one that changes authority.
func (*postgres) begin(w *writer, flush bool, keys lockKeys) error {
	start := "BEGIN ISOLATION LEVEL READ COMMITTED; "
	if !flush {
		start += "SET LOCAL synchronous_commit = off; "
	}
	lock := map[bool]string{true: "pg_advisory_xact_lock", false: "pg_advisory_xact_lock_shared"}[keys.authority]
	if _, err := w.conn.ExecContext(context.Background(), start+"SELECT "+lock+"("+strconv.FormatInt(advisory("authority")>>1, 10)+")"); err != nil {
		return err
	}
	locks := make([]int64, len(keys.names))
	for i, name := range keys.names {
		locks[i] = advisory(name)
	}
	slices.Sort(locks)
	return w.sql.exec("SELECT count(pg_advisory_xact_lock(k)) FROM unnest(CAST(? AS BIGINT[])) k", slices.Compact(locks))
}

func (*postgres) announce(db *sql.DB, node string) (func(), error) {
	conn, err := holdLock(db, "node "+node)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	left := make(chan struct{})
	go func() {
		defer close(left)
		for ctx.Err() == nil {
			select {
			case <-ctx.Done():
			case <-time.After(presenceCheck):
			}
			if conn != nil && (ctx.Err() != nil || conn.PingContext(ctx) != nil) {
				discard(conn)
				conn = nil
			}
			if conn == nil && ctx.Err() == nil {
				conn, _ = holdLock(db, "node "+node) // tried again at the next check
			}
		}
		if conn != nil {
			discard(conn)
		}
	}()
	return func() { cancel(); <-left }, nil
}

// liveness never says Dead: a lost connection does not prove that a process has ended.
func (*postgres) liveness(db *sql.DB, node string) (Liveness, error) {
	var free bool
	if err := db.QueryRow("SELECT pg_try_advisory_xact_lock_shared($1)", advisory("node "+node)).Scan(&free); err != nil {
		return Alive, errors.Join(errors.New("look for a node"), err)
	}
	if free {
		return Gone, nil
	}
	return Alive, nil
}

func (*postgres) snapshot() *sql.TxOptions {
	return &sql.TxOptions{Isolation: sql.LevelRepeatableRead, ReadOnly: true}
}
