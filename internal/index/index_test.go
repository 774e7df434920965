package index_test

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"writ/internal/adapter"
	"writ/internal/config"
	"writ/internal/engine"
	"writ/internal/index"
	"writ/internal/ledger"
	"writ/internal/record"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestTheIndexFollowsTheLedger(t *testing.T) {
	dir := t.TempDir()
	store := must(ledger.Open(filepath.Join(dir, "ledger.db"), "key"))
	defer store.Close()
	settings := must(config.Parse("writ.yaml", []byte("hold: 0s\nrules: [{tool: bank.wipe, then: deny}]")))
	e := engine.New(engine.Options{Ledger: store, Config: func() *config.Config { return settings }})
	defer e.Close(context.Background())
	x := must(index.Open(dir, store))
	defer x.Close()
	agent := engine.Principal{Name: "agent", Role: record.Agent}
	claim := func(session, tool string) *record.Action {
		return must(e.Claim(t.Context(), engine.Request{Principal: agent, Session: session, Server: "bank", Tool: tool, Key: session + tool})).Action
	}
	paid, wiped := claim("one", "pay"), claim("one", "wipe")
	must(0, x.CatchUp(t.Context()))
	between := time.Now()
	time.Sleep(record.IDTick)
	held := claim("two", "pay")
	must(e.Approve(engine.Review{By: engine.Principal{Name: "reviewer", Role: record.Reviewer}, Action: paid.ID}))
	claim("one", "pay")
	paid = must(e.Report(agent, paid.ID, adapter.Reply{Outcome: adapter.Succeeded})).Action
	if must(x.Behind()) == 0 {
		t.Fatal("the index claims to be current")
	}
	must(0, x.CatchUp(t.Context()))

	for _, c := range []struct {
		query index.Query
		want  []string
	}{
		{index.Query{}, []string{held.ID, wiped.ID, paid.ID}},
		{index.Query{Limit: 1, Before: held.ID}, []string{wiped.ID}},
		{index.Query{Tool: "*.pay"}, []string{held.ID, paid.ID}},
		{index.Query{Tool: "bank.pay", Status: record.StatusDone, Principal: "agent"}, []string{paid.ID}},
		{index.Query{Principal: "other"}, nil},
		{index.Query{Session: "one"}, []string{wiped.ID, paid.ID}},
		{index.Query{From: between}, []string{held.ID}},
		{index.Query{To: between, EffectsOnly: true}, []string{wiped.ID, paid.ID}},
		{index.Query{Name: record.ShortID(wiped.ID)}, []string{wiped.ID}},
		{index.Query{Name: paid.Receipt().ID}, []string{paid.ID}},
		{index.Query{Name: string(paid.Receipt().Digest)}, []string{paid.ID}},
		{index.Query{Name: string(held.PlanHash)[len("sha256:"):]}, []string{held.ID}},
		{index.Query{Name: held.Operation.DedupeKey}, []string{held.ID}},
	} {
		var got []string
		for _, s := range must(x.Search(c.query)) {
			got = append(got, s.ID)
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%+v found %v, want %v", c.query, got, c.want)
		}
	}

	counts := map[string]int64{}
	for _, tally := range must(x.Tallies(index.Hourly, time.Now().Add(-2*time.Hour))) {
		counts[string(tally.Metric)] += tally.Count
		counts[fmt.Sprint(tally.Metric, "/", tally.Label)] += tally.Count
	}
	for name, want := range map[string]int64{"calls/effect": 3, "blocks/rule_denies": 1, "latency": 1, "waiting": 1, "approved/default:ask bank.pay": 1, "irreversibility/IRREVERSIBLE": 3} {
		if counts[name] != want {
			t.Errorf("%s is %d, want %d", name, counts[name], want)
		}
	}
}
