package api

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"writ/internal/engine"
	"writ/internal/host/sandbox"
	"writ/internal/record"
)

// Veto is what a halt or a revocation met.
type Veto struct {
	Halted    *record.Scope `json:"halted,omitzero" jsonschema:"what a halt covers"`
	Withdrawn string        `json:"withdrawn,omitzero" jsonschema:"what a revocation withdrew, in words"`
	InFlight  []Line        `json:"in_flight" jsonschema:"the actions that were running, as they stand now"`
	Landed    []Line        `json:"landed" jsonschema:"the latest effects that had already happened"`
}

func (c caller) veto(withdrawn string, v engine.Veto, err error) (Veto, error) {
	visible := func(actions []*record.Action) (lines []Line) {
		for _, a := range actions {
			if c.by.Role != record.Agent || a.Call.Principal == c.by.Name {
				lines = append(lines, previewed(a))
			}
		}
		return lines
	}
	return Veto{Withdrawn: withdrawn, InFlight: visible(v.InFlight), Landed: visible(v.Landed)}, err
}

// HaltRequest says what to stop, and why.
type HaltRequest struct {
	record.Scope
	Reason string `json:"reason,omitzero"`
}

// Halt refuses every call in a scope, and cancels those in flight.
var Halt = declare(route{"halt", "POST", "/v1/halt", actors, "Stop everything, a principal or a session; an agent can stop only itself"},
	func(ctx context.Context, c caller, in HaltRequest) (Veto, error) {
		if c.by.Role == record.Agent {
			in.Principal = cmp.Or(in.Principal, c.by.Name)
		}
		met, err := c.Engine.Halt(ctx, c.by, in.Scope, in.Reason)
		if err == nil && in.Scope == (record.Scope{}) {
			if err = sandbox.StopAll(c.SandboxState()); err != nil {
				err = fmt.Errorf("everything is halted, but processes left in sandboxes could not be ended: %w", err)
			}
		}
		veto, err := c.veto("", met, err)
		veto.Halted = &in.Scope
		return veto, err
	})

// Resumed is what a resume lifted, and what still covers its scope.
type Resumed struct {
	Lifted []record.Stop `json:"lifted"`
	Left   []record.Stop `json:"left"`
}

// Resume lifts the halts and degraded modes within a scope.
var Resume = declare(route{"resume", "POST", "/v1/resume", reviewers, "Lift the halts and degraded modes within a scope"},
	func(_ context.Context, c caller, scope record.Scope) (Resumed, error) {
		lifted, left, err := c.Engine.Resume(c.by, scope)
		return Resumed{lifted, left}, err
	})

// Standstill is the halts and degraded modes in force.
type Standstill struct {
	Halts    []record.Stop `json:"halts"`
	Degraded []record.Stop `json:"degraded"`
}

// Stops lists the halts and degraded modes in force.
var Stops = declare(route{"stops", "GET", "/v1/halt", everyone, "List the halts and degraded modes in force"},
	func(_ context.Context, c caller, _ None) (Standstill, error) {
		visible := func(stops []record.Stop) []record.Stop {
			slices.SortFunc(stops, func(a, b record.Stop) int { return a.Since.Compare(b.Since) })
			return slices.DeleteFunc(stops, func(s record.Stop) bool {
				return c.by.Role == record.Agent && s.Scope.Principal != c.by.Name && s.Scope != record.Scope{}
			})
		}
		halts, degraded, err := c.Engine.Stops()
		return Standstill{visible(halts), visible(degraded)}, err
	})

// Revocation names what to withdraw.
type Revocation struct {
	ID     string `json:"id" jsonschema:"a token's id or name, a grant's id, or an approved action's id"`
	Reason string `json:"reason,omitzero"`
}

// Revoke withdraws a token, a grant or an approval.
var Revoke = declare(route{"revoke", "POST", "/v1/revoke", actors, "Withdraw a token, a grant or an approval, and cancel what runs on it"},
	func(ctx context.Context, c caller, in Revocation) (Veto, error) {
		return c.veto(c.Engine.Revoke(ctx, c.by, in.ID, in.Reason))
	})
