// Package ledgertest gives tests a PostgreSQL database of their own.
package ledgertest

import (
	"context"
	"crypto/rand"
	"net/url"
	"os"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
)

// Postgres returns the URL of an empty database on the server in $WRIT_TEST_POSTGRES, and drops it after the test.
func Postgres(t testing.TB) string {
	t.Helper()
	server := os.Getenv("WRIT_TEST_POSTGRES")
	location, err := url.Parse(server)
	if err != nil || server == "" {
		t.Fatal("set WRIT_TEST_POSTGRES to a server's URL, or run under .ci/with-postgres")
	}
	name := "writ_" + strings.ToLower(rand.Text())
	Exec(t, server, "CREATE DATABASE "+name)
	t.Cleanup(func() { Exec(t, server, "DROP DATABASE "+name+" WITH (FORCE)") })
	location.Path = "/" + name
	return location.String()
}

// Exec runs a statement on a connection of its own.
func Exec(t testing.TB, location, statement string) {
	t.Helper()
	ctx := context.Background()
	conn, err := pgx.Connect(ctx, location)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close(ctx)
	if _, err := conn.Exec(ctx, statement); err != nil {
		t.Fatal(err)
	}
}
