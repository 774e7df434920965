package ledger

import (
	"context"
	"crypto/rand"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/pressly/goose/v3"
)

//go:embed migrations/*.sql
var migrationFiles embed.FS

const formatTable = "format_versions"

// identify returns the store's id, after making or migrating the store if that is needed.
func identify(db *sql.DB, d dialect, keyCheck string) (id string, err error) {
	files, err := fs.Glob(migrationFiles, "migrations/*.sql")
	if err != nil {
		return "", err
	}
	var format int
	var storedCheck string
	look := func() error {
		return db.QueryRow("SELECT id, key_check, (SELECT max(version_id) FROM "+formatTable+") FROM store").Scan(&id, &storedCheck, &format)
	}
	if look() != nil || format < len(files) {
		err := d.exclusively(db, func() error {
			if err := migrate(db, d, files); err != nil {
				return err
			}
			_, err := db.Exec(d.rewrite("INSERT INTO store SELECT ?, ? WHERE NOT EXISTS (SELECT 1 FROM store)"), strings.ToLower(rand.Text()[:16]), keyCheck)
			return errors.Join(err, look())
		})
		if err != nil {
			return "", err
		}
	}
	if format > len(files) {
		return "", fmt.Errorf("it has format %d, and this writ knows only up to %d; upgrade writ", format, len(files))
	}
	if storedCheck != keyCheck {
		return "", errors.New("it was made with another master key; restore that key file, or name it in WRIT_KEY_FILE")
	}
	return id, nil
}

func migrate(db *sql.DB, d dialect, files []string) error {
	var steps []*goose.Migration
	for _, file := range files {
		version, err := goose.NumericComponent(file)
		if err != nil {
			return err
		}
		steps = append(steps, goose.NewGoMigration(version, &goose.GoFunc{RunTx: func(ctx context.Context, tx *sql.Tx) error {
			script, err := migrationFiles.ReadFile(file)
			if err == nil {
				_, err = tx.ExecContext(ctx, d.rewrite(string(script)))
			}
			return err
		}}, nil))
	}
	kind := goose.DialectSQLite3
	if _, ok := d.(*postgres); ok {
		kind = goose.DialectPostgres
	}
	provider, err := goose.NewProvider(kind, db, nil, goose.WithGoMigrations(steps...), goose.WithTableName(formatTable))
	if err == nil {
		_, err = provider.Up(context.Background())
	}
	return err
}
