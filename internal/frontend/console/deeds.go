package console

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"writ/internal/engine"
	"writ/internal/frontend/api"
	"writ/internal/record"
)

// deeds are what forms do. Each passes its fields to a verb of the API, and words the answer.
var deeds = map[string]func(visit) (receipt, error){
	"approve": visit.approve, "deny": visit.deny, "narrow": visit.narrow, "together": visit.together,
	"resolve": visit.resolve, "undo": visit.undo, "accept": visit.accept,
	"grant": visit.grant, "revoke": visit.revoke, "halt": visit.halt, "resume": visit.resume, "sign-out": visit.signOut,
}

func (v visit) typed(name string) string { return strings.TrimSpace(v.form.Get(name)) }
func (v visit) ref() api.Ref             { return api.Ref{ID: v.form.Get("id")} }

// decision binds to the ticket that was shown. With no hash it would bind to whichever is the latest, so it gets
// one that no ticket has.
func (v visit) decision() api.Decision {
	return api.Decision{Ref: v.ref(), TicketHash: cmp.Or(v.form.Get("ticket"), "none"), Reason: v.typed("reason"), Confirm: v.typed("confirm")}
}

func decided(how string, a api.Action) receipt {
	done := receipt{Detail: fmt.Sprintf("%s %s (%s).", how, a.Tool, record.ShortID(a.ID)), Next: "/"}
	if a.Status == record.StatusPending {
		done.Detail += " It still needs another person."
	}
	return done
}

func (v visit) approve() (receipt, error) {
	a, err := api.Approve.Do(v.ctx, v.client, v.decision())
	done := decided("Approved", a)
	if allow := v.form.Get("allow"); err == nil && allow != "" {
		if grant, err := api.Grant.Do(v.ctx, v.client, api.Like(a, allow == "server")); err != nil {
			done.Detail += " No grant was made: " + v.explain(err)
		} else {
			done.Detail += " This session may now call " + grant.Tool + " without asking."
		}
	}
	return done, err
}

func (v visit) deny() (receipt, error) {
	a, err := api.Deny.Do(v.ctx, v.client, v.decision())
	return decided("Denied", a), err
}

func (v visit) narrow() (receipt, error) {
	arguments := jsontext.Value(v.form.Get("arguments"))
	if err := arguments.Compact(); err != nil {
		return receipt{}, engine.Errorf(engine.ErrInvalid, "the arguments are not JSON: %s", strings.TrimPrefix(err.Error(), "jsontext: "))
	}
	a, err := api.Narrow.Do(v.ctx, v.client, api.Revision{Decision: v.decision(), Arguments: arguments})
	return decided("Approved your version of", a), err
}

// together decides each ticked card on its own ticket, so one that has changed holds up no other.
func (v visit) together() (receipt, error) {
	verb, how, ticked := api.Deny, "Denied", v.form["card"]
	if v.form.Get("answer") == "approve" {
		verb, how = api.Approve, "Approved"
	}
	if len(ticked) == 0 || len(ticked) > mostAlike {
		return receipt{}, engine.Errorf(engine.ErrInvalid, "tick from 1 to %d requests", mostAlike)
	}
	var refusals []string
	for _, card := range ticked {
		id, ticket, _ := strings.Cut(card, " ")
		if _, err := verb.Do(v.ctx, v.client, api.Decision{Ref: api.Ref{ID: id}, TicketHash: cmp.Or(ticket, "none"), Reason: v.typed("reason")}); err != nil {
			refusals = append(refusals, err.Error())
		}
	}
	detail := fmt.Sprintf("%s %d of %d.", how, len(ticked)-len(refusals), len(ticked))
	if len(refusals) > 0 {
		return receipt{}, engine.Errorf(engine.ErrConflict, "%s Not the rest: %s", detail, strings.Join(refusals, "; "))
	}
	return receipt{Detail: detail, Next: "/"}, nil
}

func (v visit) resolve() (receipt, error) {
	happened := map[string]*bool{"yes": new(true), "no": new(false)}[v.form.Get("happened")]
	a, err := api.Resolve.Do(v.ctx, v.client, api.Finding{Ref: v.ref(), Happened: happened, Reason: v.typed("reason")})
	return decided("Resolved", a), err
}

// undo leads to the undo's own card, which names what was restored and what remains.
func (v visit) undo() (receipt, error) {
	undo, err := api.Undo.Do(v.ctx, v.client, api.UndoRequest{Ref: v.ref()})
	done := receipt{Detail: "Undone.", Next: "/actions/" + undo.ID}
	if undo.Status != record.StatusDone {
		done.Detail = "The undo is not complete: its status is " + string(undo.Status) + "."
	} else if len(undo.Remains) > 0 {
		done.Detail = "Undone, but something remains."
	}
	return done, err
}

func (v visit) accept() (receipt, error) {
	_, err := api.Accept.Do(v.ctx, v.client, api.Acceptance{Tool: v.form.Get("tool"), Target: v.form.Get("target"), Digest: v.form.Get("digest")})
	return receipt{Detail: "Accepted " + v.form.Get("tool") + ".", Next: "/"}, err
}

func (v visit) grant() (_ receipt, err error) {
	r := api.GrantRequest{Tool: v.typed("tool"), When: v.typed("when"), Principal: v.typed("principal"), Session: v.typed("session")}
	if err := r.Expires.Set(v.typed("expires")); err != nil {
		return receipt{}, err
	}
	if count := v.typed("count"); count != "" {
		if r.Count, err = strconv.Atoi(count); err != nil || r.Count < 1 {
			return receipt{}, engine.Errorf(engine.ErrInvalid, "the number of calls must be 1 or more, or left empty")
		}
	}
	_, err = api.Grant.Do(v.ctx, v.client, r)
	return receipt{Detail: "Granted " + r.Tool + "."}, err
}

func (v visit) revoke() (receipt, error) {
	veto, err := api.Revoke.Do(v.ctx, v.client, api.Revocation{ID: v.form.Get("id")})
	return receipt{Detail: "Withdrew " + veto.Withdrawn + "."}, err
}

func (v visit) halt() (receipt, error) {
	scope := record.Scope{Principal: v.typed("principal"), Session: cmp.Or(v.form.Get("linked session"), v.typed("session"))}
	veto, err := api.Halt.Do(v.ctx, v.client, api.HaltRequest{Scope: scope, Reason: v.typed("reason")})
	done := receipt{Detail: "Halted."}
	for _, a := range veto.InFlight {
		done.Detail += fmt.Sprintf(" In flight: %s (%s), %s.", a.Tool, record.ShortID(a.ID), a.Status)
	}
	return done, err
}

func (v visit) resume() (receipt, error) {
	_, err := api.Resume.Do(v.ctx, v.client, record.Scope{Principal: v.form.Get("principal"), Session: v.form.Get("session")})
	return receipt{Detail: "Resumed."}, err
}

// signOut goes to the engine, as the API gives an auditor no verb that changes anything.
func (v visit) signOut() (receipt, error) {
	_, _, err := v.node.Engine.Revoke(v.ctx, v.by, v.by.Token, "")
	return receipt{Detail: "Signed out."}, err
}
