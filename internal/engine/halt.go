package engine

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"writ/internal/ledger"
	"writ/internal/record"
)

const (
	// vetoPatience is how long a halt or a revocation waits to see how the work in flight ends.
	vetoPatience = 3 * time.Second
	// landedShown bounds the effects that it lists as already landed.
	landedShown = 20
)

func stopSetting(kind string, stop record.Stop) record.Setting {
	return setting(kind, string(record.Canonical(stop.Scope)), stop)
}

// stopReasons lists why a session is stopped. A stop on a principal covers those that act for it.
func stopReasons(stops map[string]record.Stop, scope record.Scope, requesters []string) []string {
	var reasons []string
	for _, stop := range stops {
		if slices.ContainsFunc(requesters, func(name string) bool {
			return stop.Scope.Contains(record.Scope{Principal: name, Session: scope.Session})
		}) {
			reasons = append(reasons, stop.Reason)
		}
	}
	return record.Set(reasons...)
}

// Veto is what a halt or a revocation met.
type Veto struct {
	// InFlight are the actions that were running, as they stand now.
	InFlight []*record.Action
	// Landed are the latest effects that had already happened, within the repeat window.
	Landed []*record.Action
}

// Halt refuses every call in a scope and cancels those in flight. An agent can halt only itself.
func (e *Engine) Halt(ctx context.Context, by Principal, scope record.Scope, reason string) (Veto, error) {
	if by.Role == record.Agent {
		if scope.Principal = cmp.Or(scope.Principal, by.Name); scope.Principal != by.Name {
			return Veto{}, Errorf(ErrForbidden, "an agent can halt only itself")
		}
	}
	if len(reason)+len(scope.Principal)+len(scope.Session) > maxReason {
		return Veto{}, Errorf(ErrInvalid, "a reason can be %d bytes long", maxReason)
	}
	stop := record.Stop{Scope: scope, By: by.Name, Reason: withReason("by "+by.Name, string(e.Scrub([]byte(reason)))), Since: e.now()}
	return e.veto(ctx, by, ledger.Filter{Principal: scope.Principal, Session: scope.Session}, func(*view) (amendment, error) {
		return amendment{settings: []record.Setting{stopSetting(record.KindHalt, stop)}}, nil
	})
}

// Resume lifts the halts and degraded modes within a scope. It returns those, and the ones that still cover it.
func (e *Engine) Resume(by Principal, scope record.Scope) (lifted, left []record.Stop, err error) {
	err = e.amend(by.Name, func(v *view) (change amendment, _ error) {
		lifted, left = nil, nil
		for kind, stops := range map[string]map[string]record.Stop{record.KindHalt: v.halts, record.KindDegraded: v.degraded} {
			for name, stop := range stops {
				if scope.Contains(stop.Scope) {
					lifted, change.settings = append(lifted, stop), append(change.settings, setting(kind, name, nil))
				} else if stop.Scope.Contains(scope) {
					left = append(left, stop)
				}
			}
		}
		return change, nil
	})
	return lifted, left, err
}

// Halted refuses a session that a halt covers. It is for requests that go to a server and are not tool calls.
func (e *Engine) Halted(by Principal, session string) error {
	v, err := e.current()
	if err != nil {
		return err
	}
	if reasons := stopReasons(v.halts, record.Scope{Session: session}, v.mandate(by, e.now()).requesters); len(reasons) > 0 {
		return Errorf(ErrForbidden, "writ is halted (%s)", sentence(reasons))
	}
	return nil
}

// Stops returns the halts and the spells of degraded mode that are in force.
func (e *Engine) Stops() (halts, degraded []record.Stop, err error) {
	v, err := e.current()
	if err != nil {
		return nil, nil, err
	}
	return slices.Collect(maps.Values(v.halts)), slices.Collect(maps.Values(v.degraded)), nil
}

// Revoke withdraws a grant, a token by id or name, or an action's approval, and cancels what was running on it.
// It says in words what it withdrew.
func (e *Engine) Revoke(ctx context.Context, by Principal, id, reason string) (string, Veto, error) {
	tokens, err := e.Tokens(by)
	if err != nil {
		return "", Veto{}, err
	}
	if tokens = slices.DeleteFunc(tokens, func(t record.Token) bool { return t.ID != id && t.Name != id }); len(tokens) > 0 {
		var change amendment
		for _, token := range tokens {
			change.settings = append(change.settings, setting(record.KindToken, token.ID, nil))
		}
		veto, err := e.veto(ctx, by, ledger.Filter{Principal: tokens[0].Name}, func(*view) (amendment, error) { return change, nil })
		return "the token of " + tokens[0].Name + ", and any delegated from it", veto, err
	}
	if grant, exists := e.view.Load().grants[id]; exists && by.Require(record.Reviewer) == nil {
		veto, err := e.veto(ctx, by, ledger.Filter{Principal: grant.Scope.Principal, Session: grant.Scope.Session}, func(*view) (amendment, error) {
			return amendment{settings: []record.Setting{setting(record.KindGrant, id, nil)}}, nil
		})
		return "the grant for " + grant.Tool, veto, err
	}
	review := Review{By: by, Action: id, Reason: reason}
	a, err := e.reviewed(review)
	if errors.Is(err, ErrNotFound) {
		return "", Veto{}, Errorf(ErrNotFound, "there is no grant, token or action %.40q", id)
	}
	if err = cmp.Or(err, by.Require(record.Reviewer)); err != nil {
		return "", Veto{}, err
	}
	veto, err := e.veto(ctx, by, ledger.Filter{Suffix: a.ID}, func(*view) (change amendment, _ error) {
		a, err := e.Ledger.Action(a.ID)
		if err != nil {
			return change, err
		}
		if a.Status == record.StatusRunning {
			return amendment{settings: []record.Setting{setting(record.KindRevoked, a.ID, true)}}, nil
		}
		d, err := e.reject(a, review, "revoked its approval")
		return amendment{settings: []record.Setting{setting(record.KindRevoked, a.ID, nil)}, with: []*draft{d}}, err
	})
	return "the approval of action " + a.ID, veto, err
}

// veto narrows authority, and then watches how the affected work ends.
func (e *Engine) veto(ctx context.Context, by Principal, affected ledger.Filter, plan func(*view) (amendment, error)) (Veto, error) {
	var veto Veto
	running, ids := affected, []string{}
	running.Open, running.Status = true, record.StatusRunning
	collect := func(s ledger.Summary) error {
		ids = append(ids, s.ID)
		return nil
	}
	// Looking before and after misses neither what is cancelled at once, nor what started just in time.
	_ = e.Ledger.Each(running, collect) // a failed look must not hold up the veto
	if err := e.amend(by.Name, plan); err != nil {
		return veto, err
	}
	if err := e.Ledger.Each(running, collect); err != nil {
		return veto, err
	}
	ctx, cancel := context.WithTimeout(ctx, vetoPatience)
	defer cancel()
	for _, id := range record.Set(ids...) {
		a, err := e.load(id)
		for err == nil && a.Status == record.StatusRunning && a.Lease.Node != "" && e.await(ctx, a, e.view.Load()) {
			a, err = e.load(id)
		}
		if err != nil {
			return veto, err
		}
		veto.InFlight = append(veto.InFlight, a)
	}
	landed, err := e.landed(affected)
	for _, s := range landed {
		if a, loadErr := e.Ledger.Action(s.ID); loadErr == nil && !slices.Contains(ids, s.ID) {
			veto.Landed = append(veto.Landed, a)
		}
	}
	return veto, err
}

// landed lists the latest effects that are done, of those that a filter selects.
func (e *Engine) landed(f ledger.Filter) ([]ledger.Summary, error) {
	f.Effect, f.Status, f.Newest, f.Limit = true, record.StatusDone, true, landedShown
	f.After = record.IDAt(e.now().Add(-e.Config().RepeatWindow))
	return e.Ledger.List(f)
}
