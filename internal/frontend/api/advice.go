package api

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"writ/internal/engine"
	"writ/internal/index"
	"writ/internal/record"
	"writ/internal/ring"
)

const (
	adviceSpan     = 30 * 24 * time.Hour
	advicePatience = 5 * time.Second
	// fewestToSuggest approvals and no denial earn a suggestion, which is drawn from the latest samples.
	fewestToSuggest = 5
	samples         = 50
)

// Asker is how people answered one rule's asks about one tool.
type Asker struct {
	Asker    string `json:"asker" jsonschema:"a rule's place, a default, or a ring's trigger"`
	Tool     string `json:"tool"`
	Asks     int    `json:"asks"`
	Approved int    `json:"approved"`
	// FalseAlarm is the report to Owner that people wave this one through.
	FalseAlarm bool   `json:"false_alarm"`
	Owner      string `json:"owner"`
	Suggestion string `json:"suggestion,omitzero" jsonschema:"a rule that would have allowed what was approved, and little else"`
}

// Advice says which asks were approved anyway.
var Advice = declare(route{"advice", "GET", "/v1/advice", overseers, "List how asks were answered in the last 30 days, with rules to suggest"},
	func(ctx context.Context, c caller, _ None) (page Page[Asker], _ error) {
		x, err := c.Index()
		if err != nil {
			return page, err
		}
		ctx, cancel := context.WithTimeout(ctx, advicePatience)
		defer cancel()
		if err := x.CatchUp(ctx); err != nil {
			return page, err
		}
		tallies, err := x.Tallies(index.Hourly, time.Now().Add(-adviceSpan))
		counts := map[index.Metric]map[string]int{index.Asks: {}, index.Approved: {}}
		for _, t := range tallies {
			if byLabel := counts[t.Metric]; byLabel != nil {
				byLabel[t.Label] += int(t.Count)
			}
		}
		for _, label := range slices.Sorted(maps.Keys(counts[index.Asks])) {
			a := Asker{Asks: counts[index.Asks][label], Approved: counts[index.Approved][label], Owner: c.Engine.Owner(nil)}
			a.Asker, a.Tool, _ = strings.Cut(label, " ")
			a.FalseAlarm = ring.FalseAlarm(a.Asks, a.Approved)
			if err == nil && a.Asker == ring.DefaultAsk && a.Approved == a.Asks && a.Asks >= fewestToSuggest {
				a.Suggestion, err = c.suggest(x, a.Tool)
			}
			for _, rule := range c.Config.Current().Rules {
				if rule.Compiled.ID == a.Asker {
					a.Asker = rule.Compiled.Where
				}
			}
			page.Items = append(page.Items, a)
		}
		return page, err
	})

func (c caller) suggest(x *index.Index, tool string) (string, error) {
	done, err := x.Search(index.Query{Tool: tool, Status: record.StatusDone, Limit: samples})
	var calls []map[string]any
	for _, s := range done {
		a, err := c.Ledger.Action(s.ID)
		if err != nil {
			return "", err
		}
		if args, _ := record.Decode(a.Payload(record.PayloadArguments)); args != nil && a.Approval != nil && s.Tool == tool {
			calls = append(calls, args.(map[string]any))
		}
	}
	if len(calls) < fewestToSuggest {
		return "", err
	}
	when := ring.Suggest(calls)
	if when == "" {
		return "", nil
	}
	return fmt.Sprintf("{tool: %s, when: '%s', then: allow}", record.Canonical(engine.ToolGlob(tool, false)), strings.ReplaceAll(when, "'", "''")), nil
}
