package console

import (
	"fmt"
	"slices"

	"writ/internal/engine"
	"writ/internal/frontend/api"
	"writ/internal/frontend/plain"
	"writ/internal/ledger"
	"writ/internal/record"
)

// Bounds on the open actions that are counted, those that are listed, and those that one decision covers.
const (
	mostCounted = 5000
	mostListed  = 50
	mostAlike   = 20
)

// row is an action in a list.
type row struct {
	ledger.Summary
	Preview  string
	Approved []string
	Current  bool
}

func (v visit) rows(list []ledger.Summary) (rows []row, _ error) {
	const previewLength = 120
	for _, s := range list {
		a, err := v.node.Ledger.Action(s.ID)
		if err != nil {
			return nil, err
		}
		arguments := a.Payload(record.PayloadArguments)
		preview := fmt.Sprintf("%.*s", previewLength, []byte(arguments))
		if len(preview) < len(arguments) {
			preview += "…"
		}
		rows = append(rows, row{Summary: ledger.Summarise(a), Preview: preview, Approved: a.Approvers()})
	}
	return rows, nil
}

// waiting lists all that awaits a person, oldest first. Unlike api.Pending it loads no action and calls no
// observer, so open pages can ask it every second.
func (v visit) waiting() ([]ledger.Summary, []engine.PinnedTool, error) {
	open, err := v.node.Engine.List(v.by, ledger.Filter{Open: true, Limit: mostCounted})
	if err != nil {
		return nil, nil, err
	}
	tools, err := api.Tools.Do(v.ctx, v.client, api.ToolQuery{Withheld: true})
	return slices.DeleteFunc(open, func(s ledger.Summary) bool {
		return s.Status == record.StatusApproved || s.Status == record.StatusRunning
	}), tools.Items, err
}

// like picks the held calls to one tool from one session.
func like(waiting []ledger.Summary, tool string, session record.Session) []ledger.Summary {
	return slices.DeleteFunc(slices.Clone(waiting), func(s ledger.Summary) bool {
		return s.Status != record.StatusPending || s.Tool != tool || s.Session != session
	})
}

type inbox struct {
	Held     [][]row
	Doubtful []row
	Withheld []engine.PinnedTool
	Unlisted int
	// ID and State tell an open page whether its card is still true.
	ID, State string
	Card      *card
}

func (v visit) inbox() (any, error) {
	waiting, withheld, err := v.waiting()
	if err != nil {
		return nil, err
	}
	rows, err := v.rows(waiting[:min(len(waiting), mostListed)])
	if err != nil {
		return nil, err
	}
	page := inbox{Withheld: withheld, Unlisted: len(waiting) - len(rows), ID: v.id}
	if page.ID == "" && len(rows) > 0 {
		// One that the reviewer has seconded must not stand in the way of the rest.
		page.ID = rows[max(0, slices.IndexFunc(rows, func(r row) bool {
			return r.Status == record.StatusPending && !slices.Contains(r.Approved, record.Root(v.by.Name))
		}))].ID
	}
	if err := v.choose(&page, waiting); err != nil {
		return nil, err
	}
	for _, r := range rows {
		r.Current = r.ID == page.ID
		group := slices.IndexFunc(page.Held, func(g []row) bool { return g[0].Tool == r.Tool && g[0].Session == r.Session })
		switch {
		case r.Status != record.StatusPending:
			page.Doubtful = append(page.Doubtful, r)
		case group < 0:
			page.Held = append(page.Held, []row{r})
		default:
			page.Held[group] = append(page.Held[group], r)
		}
	}
	return page, nil
}

func (v visit) choose(page *inbox, waiting []ledger.Summary) (err error) {
	if page.ID == "" {
		return nil
	}
	if v.live {
		a, err := v.node.Ledger.Action(page.ID)
		if err == nil {
			page.State = state(a.ID, a.Status, a.Ticket, a.Incident, len(a.Approvals)+len(a.Receipts))
		}
		return err
	}
	c, err := v.card(page.ID)
	if err != nil {
		return err
	}
	c.Alike = len(like(waiting, c.Tool, c.session()))
	page.Card, page.ID, page.State = c, c.ID, state(c.ID, c.Status, c.Ticket, c.Incident, len(c.Approvals)+len(c.Receipts))
	return nil
}

// state changes whenever a card would, and not when an agent merely asks again.
func state(id string, status record.Status, ticket *record.Ticket, incident *record.Incident, records int) string {
	var hash record.Digest
	if ticket != nil {
		hash = ticket.Hash
	}
	return fmt.Sprintf("%s %s %s %t %d", id, status, hash, incident != nil, records)
}

// alike gathers the cards that one decision can cover. High-risk ones are left to come alone.
func (v visit) alike() (any, error) {
	var cards []*card
	if v.live {
		return cards, nil
	}
	first, err := v.card(v.id)
	if err != nil {
		return nil, err
	}
	waiting, _, err := v.waiting()
	group := like(waiting, first.Tool, first.session())
	for _, s := range group[:min(len(group), mostAlike)] {
		c, err := v.card(s.ID)
		if err != nil {
			return nil, err
		}
		if c.Decidable() && !c.HighRisk {
			cards = append(cards, c)
		}
	}
	return cards, err
}

type withheldTool struct {
	engine.PinnedTool
	Diff   string
	MayAct bool
}

func (v visit) tool() (any, error) {
	tools, err := api.Tools.Do(v.ctx, v.client, api.ToolQuery{Withheld: true})
	for _, t := range tools.Items {
		if t.Tool == v.form.Get("tool") && t.Target == v.form.Get("target") {
			return withheldTool{t, plain.Definition(t), v.mayAct()}, nil
		}
	}
	if err == nil {
		err = engine.Errorf(engine.ErrNotFound, "that tool is no longer withheld")
	}
	return nil, err
}

func (v visit) mayAct() bool { return v.by.Require(record.Reviewer) == nil }
