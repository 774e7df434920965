package engine

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"writ/internal/adapter"
	"writ/internal/kernel"
	"writ/internal/ledger"
	"writ/internal/record"
	"writ/internal/ring"
	"writ/internal/ring/expr"
)

// pass is one attempt to decide a call: the facts gathered for it, and the decision that they led to.
type pass struct {
	*call
	*kernel.Decision
	view    *view
	tool    *tool
	at      time.Time
	mandate mandate
	preview adapter.Preview
	facts   ring.Facts

	// sent and vars are the arguments as they would be sent, with any idempotency key.
	sent jsontext.Value
	vars expr.Vars
	// preState is the exact form of what the action would start from.
	preState jsontext.Value
	matching
}

func (c *call) newPass(v *view, glance ledger.Glance) *pass {
	p := &pass{call: c, view: v, tool: c.tool(v, c.Server, c.target, c.listed), at: c.now(), sent: c.Arguments}
	p.mandate = v.mandate(c.Principal, p.at)
	incomplete := c.malformed
	if missing := p.tool.settings.Declare.Missing(); len(missing) > 0 && p.tool.manifest.HasEffect() {
		incomplete = cmp.Or(incomplete, "the config requires "+strings.Join(missing, ", ")+" to be declared for this tool; a person has to add that under `declare:`")
	}
	if undo, pins := p.tool.settings.Undo, v.pins[c.target].Tools; undo != nil && !p.claimed() && len(pins) > 0 && pins[undo.Tool] == (record.Pin{}) {
		incomplete = cmp.Or(incomplete, "the config undoes this tool with "+undo.Tool+", which its server does not have; a person has to correct that")
	}
	if incomplete == "" {
		var err error
		if p.preview, err = c.Via.Preview(c.ctx, &adapter.Call{Tool: c.listed, Arguments: c.Arguments, Origin: c.Origin}); err != nil {
			incomplete = err.Error()
		}
	}
	p.facts = ring.Facts{
		Now: p.at, Standing: p.tool.standing, Incomplete: incomplete, Effect: p.tool.manifest.HasEffect(),
		Contained: p.preview.Contained, Caution: p.preview.Caution, Opaque: p.preview.Opaque,
		Trail: glance.Trail, LastCall: glance.LastCall, Fingerprint: uint16(crc32.Update(crc32.ChecksumIEEE([]byte(c.Tool)), crc32.IEEETable, c.Arguments)),
		Directed: c.undoes != nil && c.Principal.Role != record.Agent,
	}
	v.addAuthority(&p.facts, p.tool, c.Principal, c.session)
	p.vars = ruleVars(p.tool, c.Principal.Name, c.args)
	maps.Copy(p.vars, p.preview.Vars)
	return p
}

func ruleVars(t *tool, principal string, args any) expr.Vars {
	return expr.Vars{"args": args, "tool": t.policy.Tool, "principal": principal, "commands": []any{}, "answers": map[string]any{}}
}

// addAuthority fills in the facts that an epoch decides.
func (v *view) addAuthority(facts *ring.Facts, t *tool, by Principal, session record.Session) {
	m, scope := v.mandate(by, facts.Now), record.Scope{Principal: session.Principal, Session: session.Name}
	facts.Requesters, facts.Ceilings, facts.Lapsed, facts.Grants = m.requesters, m.ceilings, m.lapsed, v.liveGrants(t, scope, facts.Now)
	facts.Halt, facts.Degraded = strings.Join(stopReasons(v.halts, scope, m.requesters), "; "), stopReasons(v.degraded, scope, m.requesters)
}

// decide gates the call, with the approval that it has, if any.
func (p *pass) decide(approval *record.Approval) error {
	p.facts.Approval = approval
	budgets := slices.Clip(p.tool.policy.Budgets)
	for _, grant := range p.tool.policy.Grants {
		if uses := grant.Uses(); uses != nil {
			budgets = append(budgets, uses)
		}
	}
	for _, budget := range budgets {
		spent, err := p.Ledger.Spent(p.account(budget))
		if err != nil {
			return err
		}
		if p.facts.Spent == nil {
			p.facts.Spent = map[string]int64{}
		}
		p.facts.Spent[budget.ID] = spent
	}
	p.Decision = kernel.Decide(ring.Input{Facts: &p.facts, Policy: p.tool.policy, Vars: p.vars})
	return nil
}

// decideAction is decide for a call that gets a ticket. The pre-state is read only for a call that could run.
func (p *pass) decideAction(approval *record.Approval) error {
	if err := p.decide(approval); err != nil || p.Refuses() {
		return err
	}
	p.preState = p.preview.PreState
	if before := p.tool.settings.Before; before != nil {
		var err error
		if p.preState, err = p.readPreState(before); err != nil {
			p.facts.Incomplete = fmt.Sprintf("the state that %s would change could not be read: %v", p.tool.policy.Tool, err)
			return p.decide(approval)
		}
	}
	return nil
}

// account names the share of a budget that the call draws on. Delegates spend from their root's share.
func (p *pass) account(budget *ring.Budget) ledger.Account {
	root := record.Root(p.Principal.Name)
	share := map[string]string{ring.PerPrincipal: root, ring.PerSession: root + " " + p.Session}[budget.Per]
	return ledger.Account{Name: accountName(budget.ID, share), At: p.at, Window: budget.Window}
}

func accountName(budget, share string) string { return budget + " " + share }

func (p *pass) charges() []ledger.Charge {
	var charges []ledger.Charge
	for _, charge := range p.Finding(record.Policy).Charges {
		charges = append(charges, ledger.Charge{Account: p.account(charge.Budget), Amount: charge.Amount})
	}
	return charges
}

func (p *pass) identity() record.Identity {
	identity := p.view.config.Identity
	identity.Model = cmp.Or(p.Model, identity.Model)
	return identity
}

// inscribe writes the gating pass into an entry about the action. The ticket is nil for a read that has none.
func (p *pass) inscribe(d *draft, ticket *record.Ticket) {
	d.Time, d.session, d.Code = p.at, p.session, cmp.Or(d.Code, p.Code)
	d.Call = &record.Call{
		Principal: p.Principal.Name, Session: p.Session, Server: p.Server, Tool: p.Tool, Target: p.target,
		Manifest: p.tool.manifest.Digest, Match: p.matchText(),
	}
	var ticketID record.Nullable
	if ticket != nil {
		ticketID, d.Call.Requesters = record.Nullable(ticket.ID), p.mandate.requesters
	}
	if p.repeats != nil {
		d.Call.Repeats = p.repeats.ID
	}
	if p.undoes != nil {
		d.Call.Undoes = p.undoes.ID
	}
	if d.Step > 1 {
		d.Call.Session = d.before.Call.Session // an action stays in the session that opened it
		d.Call.Narrowed = d.before.Call.Narrowed
	}
	d.Gate = p.Gate("MRP-"+d.Action+"-"+strconv.Itoa(d.Step), "action:"+d.Action, ticketID)
	d.Resolution = kernel.Resolve(p.Outcome, p.Precedence, d.Action, ticket)
	d.Turn = &record.Turn{
		Identity: p.identity(), Config: p.view.config.Version, DegradedReasons: p.facts.Degraded, QuorumSources: p.Sources(),
		Baseline: record.Baseline{RI: ring.GlobalBaseline, Quality: "low", Locale: record.Nullable(p.tool.settings.Declare.Locale)},
	}
	d.attach(record.PayloadFacts, record.Canonical(&p.facts))
	if len(p.Reasons) > 0 || d.Step > 1 {
		d.explain(p.Reasons...)
	}
	if p.joined == "" {
		d.mark = p.Mark()
	}
}

func (p *pass) documents() record.Documents {
	return record.Documents{p.tool.manifest.Digest: p.tool.manifestText}
}
