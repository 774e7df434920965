package console

import (
	"context"
	"database/sql"
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"writ/internal/config"
	"writ/internal/engine"
	"writ/internal/frontend/api"
	"writ/internal/node"
	"writ/internal/record"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// fill runs statements that each draw on the numbers i from 1 to a million.
func fill(file string, statements ...string) {
	db := must(sql.Open("sqlite", file+"?_pragma=cache_size(-400000)&_pragma=synchronous(OFF)&_pragma=busy_timeout(10000)"))
	defer db.Close()
	for _, statement := range statements {
		must(db.Exec("WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 1000000) " + statement))
	}
}

// BenchmarkMillionActions draws pages over HTTP handlers. The actions on them went through the engine. A million
// older ones are rows written by SQL into the ledger's and the index's tables, with entries that hold nothing.
func BenchmarkMillionActions(b *testing.B) {
	home, ctx := b.TempDir(), b.Context()
	must(0, os.WriteFile(filepath.Join(home, "writ.yaml"), []byte("rules: [{tool: bank.pay, then: allow}]"), 0o600))
	n := must(node.OpenAt(home, "", must(config.Open("", home))))
	b.Cleanup(func() { _ = n.Close(context.Background()) })
	agent := api.Local(n, engine.Principal{Name: "bot", Role: record.Agent})
	var last api.Answer
	for i := range 150 {
		last = must(api.Claim.Do(ctx, agent, api.Intent{
			Tool: []string{"mail.send", "bank.pay", "bank.pay"}[i%3], Session: "s", Key: fmt.Sprint(i), Arguments: fmt.Appendf(nil, `{"to":"supplier","amount":%d}`, i),
		}))
		if last.Proceed {
			must(api.Report.Do(ctx, agent, api.Outcome{Ref: api.Ref{ID: last.ID}, OK: new(true)}))
		}
	}
	must(0, must(n.Index()).CatchUp(ctx))
	const id, session = "printf('%018d', i)", "printf('old-%05d', i / 200)"
	fill(filepath.Join(home, "ledger.db"),
		"INSERT INTO entries (seq, session, watermark, action, step, state_hash, body) SELECT i - 2000000, "+session+", i, "+id+", 1, x'', x'' FROM n",
		"INSERT INTO actions SELECT "+id+", 1, 'done', 0, 1, 'bank.pay', "+session+", i FROM n")
	fill(must(filepath.Glob(filepath.Join(home, "index-*.db")))[0],
		"INSERT INTO facets SELECT 100 + i, 'old.tool' || (i % 50), 'bot' || (i / 50), 'done', i % 2 FROM n WHERE i <= 200",
		"INSERT INTO actions SELECT "+id+", iif(i % 2, (SELECT id FROM facets WHERE tool = 'bank.pay' AND status = 'done'), 101 + i / 2 % 200), "+session+", i, i, '' FROM n",
		"INSERT INTO names SELECT CAST(printf('%08d', i) AS BLOB), "+id+" FROM n")

	server := api.NewServer(n, nil)
	Mount(ctx, server, n)
	token := must(n.Engine.SignIn(must(n.Engine.OfferSignIn(node.LocalUser()))))
	for _, page := range []struct{ name, path, shows string }{
		{"inbox", "/", "Decide these 50"},
		{"timeline", "/timeline?principal=bot&session=s", "Older actions"},
		{"search/all", "/search", "Older actions"},
		{"search/filters", "/search?tool=bank.*&status=done&principal=bot", "Older actions"},
		{"search/effects", "/search?effects=on", "Older actions"},
		{"search/hash", "/search?name=" + string(last.Ticket.Hash), last.ID},
		{"search/nothing", "/search?status=undone", "No action matches"},
	} {
		b.Run(page.name, func(b *testing.B) {
			for b.Loop() {
				w, r := httptest.NewRecorder(), httptest.NewRequest("GET", "http://localhost/console/view"+page.path, nil)
				r.Header.Set("Authorization", "Bearer "+token)
				if server.ServeHTTP(w, r); !strings.Contains(w.Body.String(), page.shows) {
					b.Fatal(w.Body)
				}
			}
		})
	}
}
