package mcp

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"writ/internal/engine"
	wire "writ/internal/mcp"
	"writ/internal/record"
	"writ/internal/ring"
)

// Reviewer is the person at a stdio client, who can decide on a held call in the agent's own window.
type Reviewer struct {
	engine.Principal
	// Card describes an action, with every argument, in text that is safe to show.
	Card func(ctx context.Context, action string) (string, error)

	// asked holds the hashes of the tickets that the person has been asked about.
	asked sync.Map
}

const (
	// maxCard is the longest card that a dialog is trusted to show whole.
	maxCard = 16 << 10
	// maxTries bounds how often a person whose approval was turned away is asked again.
	maxTries = 3

	approve     = "approve"
	deny        = "deny"
	allowTool   = "allow this tool for this session"
	allowServer = "allow this server for this session"
)

// showsForms reports whether the client can put a form before its user. One that names no mode can.
func (s *session) showsForms() bool {
	modes := wire.AsObject(s.client.Capabilities).Object("elicitation")
	return modes != nil && (modes.Has("form") || !modes.Has("url"))
}

// review asks the client's user about a held action, once for each revision of its ticket.
func (j *job) review(a *record.Action) {
	s := j.first.session
	by := s.reviewer
	if by == nil || !s.showsForms() || a.Status != record.StatusPending ||
		!a.Ticket.Consent.Quorum.Admits(by.Name) || ring.CheckReviewer(by.Name, a.Call.Requesters) != nil {
		return
	}
	if _, asked := by.asked.LoadOrStore(a.Ticket.Hash, true); asked {
		return
	}
	if j.first.modern() { // the call has to end for the form to be shown, so it is not waiting meanwhile
		j.decided = s.interview(j.ctx, a, j.askLater)
		return
	}
	// The form may outlast the call's hold. An answer then counts for the agent's next try.
	s.stay()
	go func() {
		defer s.leave()
		ctx, cancel := context.WithCancel(s.parted)
		defer cancel()
		go s.cancelOnceDecided(ctx, a, cancel)
		s.interview(ctx, a, j.first.askLive)
	}()
}

func (s *session) cancelOnceDecided(ctx context.Context, a *record.Action, cancel func()) {
	for ledger, step := s.gateway.node.Ledger, a.Step; ; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(tick):
		}
		if now, err := ledger.Step(a.ID); err != nil || now == step {
			continue
		}
		if now, err := ledger.Action(a.ID); err == nil {
			if step = now.Step; now.Status != record.StatusPending || now.Ticket.Hash != a.Ticket.Hash {
				cancel()
			}
		}
	}
}

// interview reports whether the client came back. Only a form that was accepted with a decision counts, as
// headless agents decline every form by themselves.
func (s *session) interview(ctx context.Context, a *record.Action, ask func(context.Context, wire.Object) (wire.Object, error)) bool {
	card, err := s.reviewer.Card(ctx, a.ID)
	if err != nil || len(card) > maxCard || s.gateway.node.Engine.Shown(s.reviewer.Principal, a) != nil {
		return false
	}
	lead := "writ is holding this call for you to decide."
	for try := range maxTries {
		form := wire.Fields("message", lead+"\n\n"+card, "requestedSchema", decisionSchema(a))
		answers, err := ask(ctx, wire.Fields("inputRequests", wire.Fields("writ", wire.Fields("method", "elicitation/create", "params", form))))
		answer := answers.Object("writ")
		if err != nil || answer.Text("action") != "accept" {
			return try > 0
		}
		err = s.decide(a, answer.Object("content"))
		objection, turnedAway := errors.AsType[*ring.Objection](err)
		if !turnedAway {
			if err != nil && !errors.Is(err, engine.ErrConflict) {
				slog.Warn("a decision made in the agent's window was not taken", "action", a.ID, "error", err)
			}
			return true
		}
		lead = "writ did not take that approval: " + objection.Problem + "."
	}
	return false
}

// grantable says that one person's word is all that the action needs, so that a grant would skip no check.
func grantable(a *record.Action) bool {
	quorum := a.Ticket.Consent.Quorum
	return !engine.IsHighRisk(a) && quorum.People <= 1 && len(quorum.Groups) == 0
}

func decisionSchema(a *record.Action) jsontext.Value {
	text := func(title string) wire.Object { return wire.Fields("type", "string", "title", title) }
	decisions := []string{approve, deny}
	if grantable(a) {
		decisions = append(decisions, allowTool, allowServer)
	}
	fields := wire.Fields("decision", text("Decision").With("enum", decisions), "reason", text("Reason"))
	if engine.IsHighRisk(a) {
		fields = fields.With("confirm", text("To insist, type the tool's name"))
	}
	return wire.JSON(wire.Fields("type", "object", "properties", fields, "required", []string{"decision"}))
}

func (s *session) decide(a *record.Action, form wire.Object) (err error) {
	e, by := s.gateway.node.Engine, s.reviewer.Principal
	review := engine.Review{By: by, Action: a.ID, TicketHash: a.Ticket.Hash, Reason: form.Text("reason"), Confirm: form.Text("confirm")}
	grant := engine.GrantRequest{Scope: record.Scope{Principal: a.Session().Principal, Session: a.Session().Name}}
	switch decision := form.Text("decision"); {
	case decision == deny:
		_, err = e.Deny(review)
		return err
	case (decision == allowTool || decision == allowServer) && grantable(a):
		grant.Tool = engine.ToolGlob(a.Call.Name(), decision == allowServer)
	case decision != approve:
		return nil
	}
	// The grant comes first, so that it is there for the agent's next call.
	if grant.Tool != "" {
		if _, err = e.Grant(by, grant); err != nil {
			return err
		}
	}
	_, err = e.Approve(review)
	return err
}
