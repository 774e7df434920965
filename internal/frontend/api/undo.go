package api

import (
	"context"

	"github.com/go-json-experiment/json/jsontext"

	"writ/internal/engine"
	"writ/internal/record"
)

// UndoRequest names the action to take back.
type UndoRequest struct {
	Ref
	Patience
}

// Undo takes an effect back. The answer is the undo's own action.
var Undo = declare(route{"undo", "POST", "/v1/actions/{id}/undo", actors, "Undo an action; an agent's undo is gated like any call"},
	func(ctx context.Context, c caller, in UndoRequest) (Answer, error) {
		r, err := c.Engine.PlanUndo(c.by, in.ID)
		if err == nil {
			r.Hold, err = in.hold()
		}
		if err != nil {
			return Answer{}, err
		}
		return c.answer(c.Engine.Call(ctx, r))
	})

// UndoPlan is the call that would take an action back.
type UndoPlan struct {
	Undoes    string          `json:"undoes"`
	Tool      string          `json:"tool"`
	Arguments jsontext.Value  `json:"arguments"`
	Files     bool            `json:"files" jsonschema:"it only restores files from writ's journal"`
	Changes   []record.Change `json:"changes" jsonschema:"what the action changed"`
}

// PlanUndo says what an undo would do.
var PlanUndo = declare(route{"planUndo", "GET", "/v1/actions/{id}/undo", everyone, "Say what undoing an action would do"},
	func(ctx context.Context, c caller, in Ref) (UndoPlan, error) {
		action, err := c.describe(c.Engine.Action(ctx, c.by, in.ID))
		if err != nil {
			return UndoPlan{}, err
		}
		r, err := c.Engine.PlanUndo(c.by, action.ID)
		return UndoPlan{action.ID, record.ToolName(r.Server, r.Tool), r.Arguments, r.Server == "", action.Changes}, err
	})

// UndoScope selects effects to take back.
type UndoScope struct {
	Session   string `json:"-" query:"session"`
	Principal string `json:"-" query:"principal"`
	Last      bool   `json:"-" query:"last" jsonschema:"only the newest"`
}

// Undoable lists effects in the order in which to undo them.
var Undoable = declare(route{"undoable", "GET", "/v1/undoable", everyone, "List a session's effects that still stand, or the last one, newest first"},
	func(ctx context.Context, c caller, in UndoScope) (page Page[Line], _ error) {
		whose := c.by
		switch {
		case in.Session == "" && !in.Last:
			return page, invalid("give a session, or last")
		case in.Principal == "":
		case c.by.Role == record.Agent && in.Principal != c.by.Name:
			return page, nil
		default:
			whose = engine.Principal{Name: in.Principal, Role: record.Agent}
		}
		err := c.Engine.Undoable(whose, in.Session, func(a *record.Action) bool {
			page.Items = append(page.Items, previewed(a))
			return !in.Last && ctx.Err() == nil
		})
		if err == nil {
			err = ctx.Err()
		}
		return page, err
	})
