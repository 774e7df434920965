package cli

import (
	"errors"
	"strings"

	"github.com/go-json-experiment/json"

	"writ/internal/adapter/journalled"
	"writ/internal/frontend/api"
)

// diff prints what an action did to files. An action is worth showing even if the journal has dropped it.
func (r run) diff(action api.Action) {
	if len(action.Changes) == 0 {
		return
	}
	patch, err := api.Diff.Do(r.ctx, r.client, api.Ref{ID: action.ID})
	if err != nil {
		r.field("diff", "none, as %v", err)
	} else if patch.Diff != "" {
		r.line("")
	}
	for line := range strings.Lines(patch.Diff) {
		r.line("%s", strings.ReplaceAll(strings.TrimSuffix(line, "\n"), "\t", "    "))
	}
}

func (r run) planRestores(actions []api.Line) (map[string]journalled.Restore, error) {
	var sequence api.Sequence
	for _, action := range actions {
		sequence.IDs = append(sequence.IDs, action.ID)
	}
	planned, err := api.PlanRestores.Do(r.ctx, r.client, sequence)
	return planned.Restores, err
}

// restorePlan fails if the undo would.
func (p *printer) restorePlan(name string, plan api.UndoPlan, restore journalled.Restore) error {
	if !p.data(struct {
		api.UndoPlan
		Restore journalled.Restore `json:"restore"`
	}{plan, restore}) {
		p.line("Would undo %s, from the journal.", name)
		p.changes("changes", restore.Changes)
		p.list("left out", restore.LeftOut)
	}
	if len(restore.Kept) > 0 {
		return errors.New("what would remain: " + strings.Join(restore.Kept, "; "))
	}
	return nil
}

// beyondJournal prints what an undo of files does not reach.
func (r run) beyondJournal(undo api.Answer) {
	original, err := api.Show.Do(r.ctx, r.client, api.Ref{ID: undo.Undoes})
	var outcome struct {
		Kept []string `json:"kept"`
	}
	if err == nil && json.Unmarshal(undo.Result, &outcome) == nil && len(outcome.Kept) == 0 && original.Undoes == "" {
		r.list("remains", original.Remains)
	}
}
