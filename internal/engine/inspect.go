package engine

import (
	"context"
	"log/slog"

	"github.com/go-json-experiment/json"

	"writ/internal/ledger"
	"writ/internal/record"
)

// Recover settles what can be settled among the open actions that a principal may see: it is what "as soon as
// any node looks" means. With observe set, unknown outcomes get one look from their observers.
func (e *Engine) Recover(ctx context.Context, by Principal, observe bool) {
	unknown, err := e.sweep(by.limit(ledger.Filter{}))
	for _, a := range unknown {
		if err == nil && observe {
			_, err = e.investigate(ctx, ended(), a, nil)
		}
	}
	if err != nil { // a full disk must not keep people from reading the ledger
		slog.Warn("open actions could not be brought up to date", "error", err)
	}
}

// List returns the actions that match, of those that a principal may see.
func (e *Engine) List(by Principal, f ledger.Filter) ([]ledger.Summary, error) {
	if by.Role == record.Agent && f.Principal != "" && f.Principal != by.Name {
		return nil, nil
	}
	return e.Ledger.List(by.limit(f))
}

// Action returns one action, brought up to date if the ledger can be written.
func (e *Engine) Action(ctx context.Context, by Principal, id string) (*record.Action, error) {
	a, err := e.find(by, id)
	if err != nil {
		return nil, err
	}
	current, err := e.tidy(a)
	if err == nil {
		current, err = e.investigate(ctx, ended(), current, nil)
	}
	if err != nil {
		slog.Warn("an action could not be brought up to date", "action", a.ID, "error", err)
		return a, nil
	}
	return current, nil
}

// Manifest returns the manifest that an action was last gated under.
func (e *Engine) Manifest(a *record.Action) (*record.Manifest, error) {
	text, err := e.Ledger.Document(a.Call.Manifest)
	if err != nil {
		return nil, err
	}
	manifest := new(record.Manifest)
	return manifest, json.Unmarshal(text, manifest)
}

// Forensics returns the forensic row of each commit about an action.
func (e *Engine) Forensics(id string) ([]*record.Row, error) {
	history, err := e.Ledger.History(id)
	if err != nil {
		return nil, err
	}
	var rows []*record.Row
	a := new(record.Action)
	for _, stored := range history {
		after := a.After(stored.Entry, nil)
		if stored.Step > 0 {
			a = after
		}
		link, err := e.Ledger.Link(stored)
		if err != nil {
			return nil, err
		}
		manifest, err := e.Manifest(after)
		if err != nil {
			return nil, err
		}
		rows = append(rows, record.Forensic(e.Ledger.ID(), link, stored.Entry, after, manifest))
	}
	return rows, nil
}
