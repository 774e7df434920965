//go:build outside

package e2e

import (
	"database/sql"
	"fmt"
	"path/filepath"
	"testing"

	_ "modernc.org/sqlite"

	"writ/internal/ledger/ledgertest"
)

func TestRacersMakeOneEffectOnPostgres(t *testing.T) { raceForOneEffect(t, ledgertest.Postgres(t)) }

func TestKilledAtRandomMomentsOnPostgres(t *testing.T) {
	killAtRandom(t, ledgertest.Postgres(t), 1, 20)
}

// Each ledger takes few kills, as all of it is verified after every one.
func TestKilledAThousandTimes(t *testing.T) {
	const ledgers, killsEach = 100, 10
	var effects, unknown int
	for seed := range uint64(ledgers) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			made, left := killAtRandom(t, "", seed, killsEach)
			effects, unknown = effects+made, unknown+left
		})
	}
	if t.Logf("%d effects; %d outcomes left unknown", effects, unknown); unknown == 0 {
		t.Error("no kill struck a call in flight")
	}
}

// lockLedger holds SQLite's write lock until the returned function is called.
func (b *till) lockLedger() (unlock func() error) {
	db, err := sql.Open("sqlite", filepath.Join(b.writHome(), "ledger.db"))
	if err == nil {
		_, err = db.Exec("PRAGMA busy_timeout = 5000; BEGIN IMMEDIATE")
	}
	if err != nil {
		b.t.Error(err)
	}
	return db.Close
}

func TestLockedLedger(t *testing.T) {
	t.Run("before the dispatch", func(t *testing.T) {
		t.Parallel()
		b := newTill(t, "")
		c := b.connect()
		unlock := b.lockLedger()
		if answer := c.call("pay", "rent", false); answer.tookEffect() || answer.text == "" || b.count("rent") > 0 {
			t.Fatalf("with no ledger, the call took effect %d times and got %q", b.count("rent"), answer.text)
		}
		_ = unlock()
		if answer := c.call("pay", "rent", false); answer.Status != "done" {
			t.Fatalf("the retry got %s", answer.text)
		}
		b.audit()
	})
	t.Run("before the outcome", func(t *testing.T) {
		t.Parallel()
		b, locked := newTill(t, ""), make(chan func() error, 1)
		b.meanwhile = func() { locked <- b.lockLedger() }
		c := b.connect()
		if answer := c.call("pay", "rent", false); answer.Status != "unknown" {
			t.Fatalf("an outcome that could not be recorded was answered with %s", answer.text)
		}
		_ = (<-locked)()
		if answer := c.call("pay", "rent", false); answer.Status != "done" {
			t.Fatalf("the retry got %s", answer.text)
		}
		b.audit()
	})
}
