package audit_test

import (
	"context"
	"database/sql"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"writ/internal/adapter"
	"writ/internal/audit"
	"writ/internal/config"
	"writ/internal/engine"
	"writ/internal/ledger"
	"writ/internal/record"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// history returns a ledger file in which one action was held, approved, performed and reported.
func history(t *testing.T) []byte {
	path := filepath.Join(t.TempDir(), "ledger.db")
	store, settings := must(ledger.Open(path, "key")), must(config.Parse("writ.yaml", []byte("hold: 0s")))
	e := engine.New(engine.Options{Ledger: store, Config: func() *config.Config { return settings }})
	agent, admin := engine.Principal{Name: "agent", Role: record.Agent}, engine.Principal{Name: "admin", Role: record.Admin}
	must(0, e.Register(admin, "bank", []jsontext.Value{[]byte(`{"name":"pay"}`)}))
	request := engine.Request{Principal: agent, Session: "s", Server: "bank", Tool: "pay", Key: "k", Arguments: []byte(`{"amount":100}`)}
	id := must(e.Claim(t.Context(), request)).Action.ID
	must(e.Approve(engine.Review{By: admin, Action: id}))
	must(e.Claim(t.Context(), request))
	must(e.Report(agent, id, adapter.Reply{Outcome: adapter.Succeeded, Result: []byte(`"paid"`)}))
	must(0, e.Close(context.Background()))
	must(0, store.Close())
	return must(os.ReadFile(path))
}

func TestVerifyNamesWhatWasTamperedWith(t *testing.T) {
	clean := history(t)
	for _, c := range []struct{ tampering, fault string }{
		{"SELECT 1", ""},
		{"DELETE FROM entries WHERE step = 2", "COMMIT_GAP"},
		{"DELETE FROM entries WHERE step = 4", "COMMIT_GAP"},
		{"UPDATE entries SET seq = 100 WHERE step = 2", "COMMIT_DUP"},
		{"UPDATE entries SET body = (SELECT body FROM entries WHERE step = 1), payloads = NULL WHERE step = 3", "altered"},
		{"UPDATE entries SET body = x'01ff' WHERE step = 3", "damaged"},
		{"UPDATE entries SET payloads = CAST(substr(payloads, 1, length(payloads) - 2) || 'x\"' AS BLOB) WHERE step = 4", "result payload was altered"},
		{"UPDATE entries SET payloads = NULL WHERE step = 1", "payloads are missing"},
		{"UPDATE entries SET step = 0 WHERE step = 4", "filed under"},
		{"UPDATE actions SET status = 'denied'", "listing does not agree"},
		{"DELETE FROM actions", "not listed"},
		{"DELETE FROM claims", "could be repeated"},
		{"DELETE FROM sessions WHERE session LIKE 'agent%'", "head is missing"},
		{"UPDATE settings SET value = '{}' WHERE kind = 'pin'", "not what the authority chain set"},
		{"DELETE FROM settings", "is missing"},
		{"UPDATE documents SET body = replace(CAST(body AS TEXT), 'NON_IDEMPOTENT', 'IDEMPOTENT')", "manifest"},
		{`UPDATE documents SET body = '{"name":"other"}' WHERE CAST(body AS TEXT) = '{"name":"pay"}'`, "definition of pay"},
	} {
		path := filepath.Join(t.TempDir(), "ledger.db")
		must(0, os.WriteFile(path, clean, 0o600))
		db := must(sql.Open("sqlite", path))
		must(db.Exec(c.tampering))
		must(0, db.Close())
		store := must(ledger.Open(path, "key"))
		faults := strings.Join(must(audit.Verify(store)).Faults, "\n")
		must(0, store.Close())
		if !strings.Contains(faults, c.fault) || c.fault == "" && faults != "" {
			t.Errorf("after %s\nthe faults are %q, want %q", c.tampering, faults, c.fault)
		}
	}
}
