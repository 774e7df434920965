package engine

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"writ/internal/adapter"
	"writ/internal/config"
	"writ/internal/record"
)

// observe asks an action's observer once.
func (e *Engine) observe(ctx context.Context, a *record.Action, via adapter.Adapter, settings *config.Tool, result jsontext.Value) (*sighting, error) {
	via, err := e.readingWay(a.Call.Server, a.Call.Target, via)
	if err != nil {
		return nil, err
	}
	vars := recipeVars(a, result)
	if proof := settings.Receipt; result != nil && proof != nil && proof.Reference.Expr != nil {
		vars["reference"], _ = proof.Reference.Value(vars) // null if the result has none
	}
	evidence, seen, err := e.readBack(ctx, via, a.Call.Server, a.Call.Principal, settings.Observe.Step, vars)
	if err != nil {
		return nil, err
	}
	vars["result"] = seen
	happened, err := settings.Observe.Happened.Holds(vars)
	if err != nil {
		return nil, fmt.Errorf("judge what %s returned: %w", settings.Observe.Tool, err)
	}
	// An observer that is itself failing must not be taken to say "not there", unless the recipe allows for that.
	if object, _ := seen.(map[string]any); object["isError"] == true && !happened && !strings.Contains(settings.Observe.Happened.Source, "isError") {
		return nil, fmt.Errorf("%s reported an error: %.300s", settings.Observe.Tool, evidence)
	}
	return &sighting{by: record.ByObserver, happened: happened, evidence: evidence}, nil
}

// watchFor asks the observer until it finds the effect, or finds it absent once the settling time is over.
// It returns nil if it learns neither before patience ends. unsure is called, once, if the first look is not final.
func (e *Engine) watchFor(ctx, patience context.Context, a *record.Action, via adapter.Adapter, result jsontext.Value, since time.Time, unsure func()) *sighting {
	settings := e.settingsOf(a)
	if settings.Observe == nil {
		return nil
	}
	for pause := 50 * time.Millisecond; ; pause = min(2*pause, 2*time.Second) {
		left := since.Add(settings.Observe.SettleTime()).Sub(e.now())
		seen, err := e.observe(ctx, a, via, settings, result)
		if err == nil && (seen.happened || left <= 0) {
			return seen
		}
		if unsure != nil && left > 0 {
			unsure()
			unsure = nil
		}
		if left <= 0 || !sleep(patience, min(pause, left)) {
			if err != nil {
				slog.Warn("an observer could not say whether an effect happened", "action", a.ID, "error", err)
			}
			return nil
		}
	}
}

// observeAfter adds the observer's word to the tool's. If that takes more than one look, the tool's answer is
// stored meanwhile, and the action is returned as it then stands.
func (e *Engine) observeAfter(a *record.Action, via adapter.Adapter, n news) (*record.Action, news) {
	if n.Outcome == adapter.NotSent {
		return a, n
	}
	n.sighting = e.watchFor(e.life, e.life, a, via, n.Result, e.now(), func() {
		if interim := n; n.answered() {
			interim.awaitObserver = true
			a, _ = e.settle(a, interim) // if this fails, the final commit carries the answer
		}
	})
	return a, n
}
