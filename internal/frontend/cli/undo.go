package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"writ/internal/adapter/journalled"
	"writ/internal/engine"
	"writ/internal/frontend/api"
	"writ/internal/record"
)

func init() { register(undoCommand) }

func undoCommand(a *app) *cobra.Command {
	var scope api.UndoScope
	var dryRun bool
	cmd := &cobra.Command{
		Use: "undo ID|--last|--session S", Short: "Take effects back, newest first", Args: takes(0, 1), ValidArgsFunction: a.completeID(record.StatusDone),
	}
	cmd.Flags().BoolVar(&scope.Last, "last", false, "the newest effect that still stands")
	cmd.Flags().StringVar(&scope.Session, "session", "", "every effect of this session")
	cmd.Flags().StringVar(&scope.Principal, "principal", "", "with --last or --session: only this principal's")
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "say what would be done, and do nothing")
	return a.onAPI(cmd, func(r run) error {
		if err := refuseBlank(cmd, "principal", "session"); err != nil {
			return err
		}
		actions, err := r.toUndo(scope)
		if err != nil {
			return err
		}
		var restores map[string]journalled.Restore
		if dryRun {
			if restores, err = r.planRestores(actions); err != nil {
				return err
			}
		}
		var left []error
		for _, action := range actions {
			if err := cmp.Or(r.ctx.Err(), r.flush()); err != nil {
				return errors.Join(append(left, fmt.Errorf("stopped before %s: %w", engine.ShortID(action.ID), err))...)
			}
			if err := r.undo(action, dryRun, restores[action.ID]); err != nil {
				left = append(left, fmt.Errorf("%s %s: %s", engine.ShortID(action.ID), visible(action.Tool), visible(err.Error())))
			}
		}
		if len(left) > 0 {
			return fmt.Errorf("could not undo %d of %s:\n%w", len(left), count(len(actions), "action", "actions"), errors.Join(left...))
		}
		return nil
	})
}

// toUndo returns the actions that the command line names, newest first.
func (r run) toUndo(scope api.UndoScope) ([]api.Line, error) {
	if len(r.args) == 1 && scope == (api.UndoScope{}) {
		action, err := api.Show.Do(r.ctx, r.client, api.Ref{ID: r.args[0]})
		return []api.Line{action.Line}, err
	}
	if len(r.args) == 1 || !scope.Last && scope.Session == "" {
		return nil, usageError("give an action's ID, or else --last or --session")
	}
	page, err := api.Undoable.Do(r.ctx, r.client, scope)
	switch {
	case err != nil:
		return nil, err
	case len(page.Items) == 0:
		return nil, errors.New("there is nothing to undo; `writ log --effects` lists what was done")
	case slices.ContainsFunc(page.Items, func(a api.Line) bool { return a.Principal != page.Items[0].Principal }):
		return nil, usageError("several principals have a session %q; say whose with --principal", scope.Session)
	}
	return page.Items, nil
}

func (r run) undo(action api.Line, dryRun bool, restore journalled.Restore) error {
	ref, name := api.Ref{ID: action.ID}, engine.ShortID(action.ID)+" "+action.Tool
	plan, err := api.PlanUndo.Do(r.ctx, r.client, ref)
	if err != nil {
		return err
	}
	if dryRun && plan.Files {
		return r.restorePlan(name, plan, restore)
	}
	if dryRun {
		r.undoPlan(name, plan)
		return nil
	}
	if !plan.Files {
		if err := r.refuseBorrowedAuthority(); err != nil {
			return err
		}
	}
	undo, err := api.Undo.Do(r.ctx, r.client, api.UndoRequest{Ref: ref})
	if err != nil {
		return err
	}
	undone := undo.Status == record.StatusDone && (undo.Outcome == engine.Done || undo.Replayed)
	if !r.data(undo) && (undone || len(undo.Changes) > 0) {
		r.line("%s %s, by action %s.", map[bool]string{true: "Undid", false: "Undid part of"}[undone], name, engine.ShortID(undo.ID))
		if r.changes("changes", undo.Changes); plan.Files {
			r.beyondJournal(undo)
		}
	}
	if !undone {
		return fmt.Errorf("its undo %s is %s: %s", engine.ShortID(undo.ID), undo.Outcome, obstacle(undo))
	}
	return nil
}

func (p *printer) undoPlan(name string, plan api.UndoPlan) {
	if !p.data(plan) {
		p.line("Would undo %s, by calling %s.", name, plan.Tool)
		p.value("arguments", plan.Arguments)
	}
}

// obstacle says why an undo did not finish.
func obstacle(undo api.Answer) string {
	switch {
	case len(undo.Remains) > 0:
		return "what remains: " + strings.Join(undo.Remains, "; ")
	case undo.Outcome == engine.Pending:
		return "once a person approves it, undo again"
	case undo.Outcome == engine.Failed && undo.Result != nil:
		return fmt.Sprintf("%s answered %.500s", undo.Tool, undo.Result)
	}
	return strings.TrimPrefix(cmp.Or(undo.Notice, "`writ show "+engine.ShortID(undo.ID)+"` says why"), "writ: ")
}
