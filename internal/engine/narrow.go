package engine

import (
	"encoding/hex"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"writ/internal/kernel"
	"writ/internal/ledger"
	"writ/internal/record"
	"writ/internal/ring"
)

// Narrow approves a pending action with other arguments, as a new revision of its ticket. The agent is told of
// them, and the action runs when it calls with exactly those.
func (e *Engine) Narrow(r Review, arguments jsontext.Value) (*record.Action, error) {
	a, err := e.reviewed(r)
	if err != nil {
		return nil, err
	}
	return e.update(a, func(a *record.Action) (*draft, error) {
		if err := r.checkDecidable(a); err != nil {
			return nil, err
		}
		d := e.next(a, "")
		if err := e.revise(d, arguments); err != nil {
			return nil, err
		}
		d.Resolution = kernel.Resolve(record.NarrowScope, a.Gate.Precedence, a.ID, d.Ticket)
		d.explain(withReason(r.By.Name+" changed its arguments", r.Reason))
		return d, e.addApproval(d, r)
	})
}

// revise writes the next revision of the action's ticket, for other arguments. It is gated in full when it is called.
func (e *Engine) revise(d *draft, arguments jsontext.Value) error {
	a := d.before
	if a.Operation != nil {
		arguments = withoutKey(arguments, a.Operation.DedupeKey)
	}
	args, err := record.Decode(arguments)
	if _, isObject := args.(map[string]any); err != nil || !isObject || a.Call.Undoes != "" {
		return Errorf(ErrInvalid, "the new arguments must be a JSON object, and those of an undo cannot be changed")
	}
	v, err := e.current()
	if err != nil {
		return err
	}
	t, err := e.toolOf(v, a)
	if err != nil {
		return err
	}
	p := &pass{call: &call{Request: Request{Arguments: arguments}, args: args}, tool: t, sent: arguments, vars: ruleVars(t, a.Call.Principal, args)}
	if a.Operation != nil {
		p.offerKey(a.Operation.DedupeKey)
	}
	facts := &ring.Facts{Now: d.Time, Standing: t.standing, Effect: a.Ticket.HasEffect()}
	decision := kernel.Decide(ring.Input{Facts: facts, Policy: t.policy, Vars: p.vars})
	if decision.Refuses() {
		return Errorf(ErrInvalid, "%s", decision.Reasons[0])
	}
	match := e.matchOf(a.Call.Principal, a.Call.Target, a.Call.Tool, args)
	call, ticket := a.Call, *a.Ticket
	if call.Match = hex.EncodeToString(match[:]); call.Match == a.Call.Match {
		return Errorf(ErrInvalid, "the arguments are the same; just approve it")
	}
	if err := e.checkUnclaimed(match, a.ID); err != nil {
		return err
	}
	ticket.Revision++
	ticket.Authorization.DecisionID = "AUTHZ-" + a.ID + "-" + strconv.Itoa(ticket.Revision)
	ticket.Parameters.Inputs.Arguments = d.attach(record.PayloadArguments, p.sent)
	if policy := decision.Finding(record.Policy); a.Call.Server != "" { // a command's rules need its adapter's preview
		ticket.Consent.Scope, ticket.Consent.Quorum = decision.Sources(), policy.Quorum
		if policy.HighRisk {
			ticket.Risk.Flags = record.Set(append([]string{kernel.HighRisk}, ticket.Risk.Flags...)...)
		}
	}
	ticket.Hash = ticket.Sum()
	call.Narrowed = true
	d.Call, d.Ticket, d.PlanHash, d.TicketStatus, d.claims = &call, &ticket, ticket.Plan().Sum(), record.ReadyForGating, []ledger.Claim{match}
	return nil
}

// checkUnclaimed refuses arguments that are those of another action which a retry must still find.
func (e *Engine) checkUnclaimed(match ledger.Claim, own string) error {
	pointed, err := e.Ledger.Claimed([]ledger.Claim{match})
	if err != nil || pointed[0] == "" || pointed[0] == own {
		return err
	}
	other, err := e.load(pointed[0])
	if err == nil && (kernel.Match{Prior: other, Now: e.now(), Window: e.Config().RepeatWindow}).Fate() != kernel.Fresh {
		return Errorf(ErrConflict, "with those arguments it is the same call as action %s, which is %s", other.ID, other.Status)
	}
	return err
}

// toolOf returns the tool that an action was gated as, under a view.
func (e *Engine) toolOf(v *view, a *record.Action) (*tool, error) {
	listed := unknownTool(a.Call.Tool)
	if pin := v.pins[a.Call.Target].Tools[a.Call.Tool]; pin.Definition != "" {
		var err error
		if listed, err = e.pinnedTool(a.Call.Tool, pin.Definition); err != nil {
			return nil, err
		}
	}
	return e.tool(v, a.Call.Server, a.Call.Target, listed), nil
}

// narrowed tells a caller that a reviewer has approved other arguments in place of its own.
func narrowed(a *record.Action) Result {
	arguments := a.Payload(record.PayloadArguments)
	if a.Operation != nil {
		arguments = withoutKey(arguments, a.Operation.DedupeKey)
	}
	next := "If that still serves the task, make the call with exactly those arguments, and it will run."
	if !a.Waiting() {
		next = "That version is now " + string(a.Status) + "."
	}
	return Result{Action: a, Status: Denied, Notice: notice("DENIED as you sent it, not run: a reviewer approved these arguments in place of yours: %s\n%s (action %s)", arguments, next, a.ID)}
}
