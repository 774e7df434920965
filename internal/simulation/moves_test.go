package simulation

import (
	"context"
	"fmt"
	"slices"
	"time"

	"writ/internal/adapter"
	"writ/internal/config"
	"writ/internal/engine"
	"writ/internal/ledger"
	"writ/internal/record"
)

var (
	operator = engine.Principal{Name: "operator", Role: record.Admin}
	reviewer = engine.Principal{Name: "reviewer", Role: record.Reviewer}
)

// The two agents. One is local, and the other shows a token.
const localAgent, remoteAgent = "local", "remote"

// intent is one thing that an agent wants done once, and asks for again and again.
type intent struct {
	name, agent, session, tool, key, callID string
	amount                                  int
	// claimed says that the agent performs it itself.
	claimed bool
}

// caller is one request, and what the world was like when it was made.
type caller struct {
	// intent is nil for an undo.
	*intent
	by   engine.Principal
	bank bank
	sent bool
}

type move struct {
	weight int
	play   func(*world)
}

var (
	steadyMoves = []move{{160, (*world).call}, {30, (*world).resume}, {20, (*world).reconnect}}
	otherMoves  = []move{
		{40, (*world).adopt}, {40, (*world).approve}, {4, (*world).deny}, {4, (*world).revoke}, {10, (*world).resolve},
		{20, (*world).undo}, {20, (*world).recover}, {4, (*world).crash}, {8, (*world).partition}, {3, (*world).halt},
		{2, (*world).replaceToken}, {5, (*world).editRules}, {8, (*world).jumpClock}, {8, (*world).changeBalance}, {3, (*world).redefine},
		{6, (*world).accept}, {6, (*world).replaceGrant},
	}
)

// temper is an episode's own mix. Rare sequences come up far sooner when each episode overdoes a few things.
type temper struct {
	moves []func(*world)
	tools []string
	// mishaps scales how often the bank and the way to it fail.
	mishaps float64
}

func (w *world) newTemper() temper {
	t := temper{tools: []string{"pay", "ship", "wire", "set", "mint"}, mishaps: pick(w, 1.0, 3)}
	if w.chance(70) {
		t.tools = []string{pick(w, "pay", "ship", "ship", "wire", "wire", "set", "mint")}
	}
	moves := slices.Clone(steadyMoves)
	for _, m := range otherMoves {
		moves = append(moves, move{m.weight * pick(w, 1, 4, 4, 20) / 4, m.play})
	}
	t.moves = weighted(moves)
	return t
}

// weighted lists each move as many times as its weight.
func weighted(moves []move) (plays []func(*world)) {
	for _, m := range moves {
		plays = append(plays, slices.Repeat([]func(*world){m.play}, m.weight)...)
	}
	return plays
}

func (w *world) mishap(percent float64) bool { return w.chance(percent * w.mishaps) }

// adopt gives an agent something new to want. Few are wanted at once, so that requests collide.
func (w *world) adopt() {
	i := &intent{
		name: w.next("intent"), agent: pick(w, localAgent, remoteAgent), session: w.next("session"),
		tool: pick(w, w.tools...), amount: w.dice.IntN(100),
	}
	switch w.dice.IntN(5) {
	case 0:
		i.key = i.name
	case 1:
		i.key, i.claimed = i.name, i.tool != "set"
	case 2:
		i.callID = i.name
	}
	w.intents = append(w.intents[max(0, len(w.intents)-4):], i)
}

func (w *world) agent(name string) engine.Principal {
	if name == remoteAgent {
		return engine.Principal{Name: name, Role: record.Agent, Token: w.model.now.token}
	}
	return engine.Principal{Name: name, Role: record.Agent}
}

// call sends an intent to one node, or to several at once.
func (w *world) call() {
	if len(w.intents) == 0 {
		w.adopt()
	}
	i := pick(w, w.intents...)
	for range pick(w, 1, 1, 1, 2, 3) {
		wanted := i
		if i.tool == "mint" { // each is another, on one budget
			wanted = &intent{name: w.next("intent"), agent: i.agent, session: i.session, tool: i.tool}
		}
		n := pick(w, w.nodes...)
		n.spawn(w.next("call")+" "+fmt.Sprint(*wanted), func() { n.call(wanted) })
	}
}

func (n *node) call(i *intent) {
	w := n.w
	c := &caller{intent: i, by: w.agent(i.agent), bank: w.bank}
	r := engine.Request{
		Principal: c.by, Session: i.session, Key: i.key, CallID: i.callID, Server: "bank", Via: n.way, Tool: i.tool,
		Arguments: fmt.Appendf(nil, pick(w, `{"ref":%q,"amount":%d}`, `{ "amount": %[2]d, "ref": %[1]q }`), i.name, i.amount),
	}
	if !i.claimed {
		n.request(c, r, n.Call)
		return
	}
	result := n.request(c, r, n.Claim)
	if !result.Proceed || !n.pause("send", result.Action.ID) {
		return
	}
	id := result.Action.ID
	reply := w.perform(&adapter.Call{
		Tool: adapter.Tool{Name: i.tool}, Arguments: result.Action.Payload(record.PayloadArguments), Origin: c, Action: id, DedupeKey: result.Action.Operation.DedupeKey,
	})
	w.model.senderStopped(id)
	for range w.dice.IntN(3) {
		if via := pick(w, w.nodes...); reply.Outcome != adapter.Lost {
			via.spawn(w.next("report"), func() { _, _ = via.Report(c.by, id, reply) })
		}
	}
}

// request makes a call, sometimes waits for a person, and sometimes leaves before the answer.
func (n *node) request(c *caller, r engine.Request, call func(context.Context, engine.Request) (engine.Result, error)) engine.Result {
	w, name := n.w, n.w.next("answer")
	ctx, leave := context.WithCancel(context.Background())
	defer leave()
	if w.chance(10) {
		n.spawn("leave before "+name, leave)
	}
	holds := !n.holding && w.chance(60)
	if r.Origin = c; holds {
		n.holding, r.Hold = true, new(400*time.Millisecond+time.Microsecond)
	}
	result, err := call(ctx, r)
	if !n.pause(name) {
		return engine.Result{}
	}
	n.holding = n.holding && !holds
	w.note("  %s %v", result.Status, err)
	w.model.answered(c, result, err)
	return result
}

// review has a person act, through some node, on one of the latest actions that have a status.
func (w *world) review(verb string, act func(*node, *record.Action), statuses ...record.Status) {
	var among []*record.Action
	for _, id := range w.model.order[max(0, len(w.model.order)-12):] {
		if a := w.model.actions[id].Action; slices.Contains(statuses, a.Status) {
			among = append(among, a)
		}
	}
	if len(among) > 0 {
		n, a := pick(w, w.nodes...), pick(w, among...)
		n.spawn(w.next(verb)+" "+a.ID, func() { act(n, a) })
	}
}

func (w *world) approve() {
	w.review("approve", func(n *node, shown *record.Action) {
		manifest, err := w.console.Manifest(shown)
		w.must(err)
		w.model.approved(shown, manifest.DefinitionDigest)
		_, _ = n.Approve(engine.Review{By: reviewer, Action: shown.ID, TicketHash: shown.Ticket.Hash})
	}, record.StatusPending)
}

func (w *world) deny() {
	w.review("deny", func(n *node, a *record.Action) {
		if _, err := n.Deny(engine.Review{By: reviewer, Action: a.ID}); err == nil {
			w.model.actions[a.ID].withdrawn = true
		}
	}, record.StatusPending, record.StatusApproved)
}

func (w *world) revoke() {
	w.review("revoke", func(n *node, a *record.Action) {
		if _, _, err := n.Revoke(ended(), reviewer, a.ID, ""); err == nil {
			w.model.actions[a.ID].withdrawn = true
		}
	}, record.StatusApproved, record.StatusRunning)
}

// resolve is a careful person: one who looks at the bank only once the sender has stopped.
func (w *world) resolve() {
	w.review("resolve", func(n *node, a *record.Action) {
		if known := w.model.actions[a.ID]; known.stopped || known.sender != nil && known.sender.dead {
			_, _ = n.Resolve(engine.Review{By: reviewer, Action: a.ID, Reason: "looked"}, w.model.landed[a.Operation.DedupeKey])
		}
	}, record.StatusUnknown)
}

func (w *world) undo() {
	w.review("undo", func(n *node, a *record.Action) {
		c := &caller{by: pick(w, reviewer, w.agent(pick(w, localAgent, remoteAgent))), bank: w.bank}
		if r, err := n.PlanUndo(c.by, a.ID); err == nil {
			n.request(c, r, n.Call)
		}
	}, record.StatusDone)
}

func (w *world) recover() {
	n, observe := pick(w, w.nodes...), w.chance(80)
	n.spawn(w.next("recover"), func() {
		open, _ := n.List(operator, ledger.Filter{Open: true, Newest: true, Limit: 6})
		for _, s := range open {
			if observe {
				_, _ = n.Action(context.Background(), operator, s.ID)
			}
		}
		if !observe {
			n.Recover(context.Background(), w.agent(localAgent), false)
		}
	})
}

func (w *world) crash() {
	i := w.dice.IntN(nodeCount)
	w.note("%s crashes", w.nodes[i].name)
	w.model.tally["crashes"]++
	w.nodes[i].kill()
	w.nodes[i] = w.start()
}

func (w *world) partition() {
	n := pick(w, w.nodes...)
	n.cutOff, n.wasCutOff = true, true
	w.note("%s is cut off", n.name)
}

func (w *world) reconnect() {
	w.note("all nodes reconnect")
	for _, n := range w.nodes {
		n.cutOff = false
	}
}

func (w *world) halt() {
	if w.model.now.halted == nil {
		w.model.now.halted = &record.Scope{Principal: pick(w, "", localAgent, remoteAgent)}
		w.note("halt %v", *w.model.now.halted)
		_, err := w.console.Halt(ended(), operator, *w.model.now.halted, "")
		w.must(err)
	}
}

func (w *world) resume() {
	_, _, err := w.console.Resume(operator, record.Scope{})
	w.must(err)
	w.note("resume")
	w.model.now.halted = nil
}

func (w *world) replaceToken() {
	if old := w.model.now.token; old != "" {
		_, _, err := w.console.Revoke(ended(), operator, old, "")
		w.must(err)
	}
	token, _, err := w.console.CreateToken(operator, engine.TokenRequest{Name: remoteAgent, Role: record.Agent})
	w.must(err)
	w.note("the token is replaced")
	w.model.now.token = token.ID
}

// replaceGrant withdraws the standing consent, and mostly gives another.
func (w *world) replaceGrant() {
	now := &w.model.now
	if now.grant.ID != "" {
		_, _, err := w.console.Revoke(ended(), operator, now.grant.ID, "")
		w.must(err)
	}
	if now.grant = (record.Grant{}); w.chance(70) {
		var err error
		now.grant, err = w.console.Grant(reviewer, engine.GrantRequest{
			Tool: "bank." + pick(w, w.tools...), Scope: record.Scope{Principal: pick(w, "", localAgent)}, Lifetime: time.Minute, Count: 1 + w.dice.IntN(3),
		})
		w.must(err)
	}
	w.note("the grant is now %+v", now.grant)
}

func (w *world) editRules() {
	now := &w.model.now
	now.allowUpTo, now.denyOver = 30+w.dice.IntN(50), 85+w.dice.IntN(30)
	w.note("allow up to %d, deny over %d", now.allowUpTo, now.denyOver)
	var err error
	if w.config, err = config.Parse("writ.yaml", fmt.Appendf(nil, configText, repeatWindow, now.allowUpTo, now.denyOver, mintBudget)); err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) jumpClock() {
	w.jump(pick(w, -2*time.Minute, -time.Second, 90*time.Second, 90*time.Second, 11*time.Minute, 31*time.Minute, 31*time.Minute))
}

func (w *world) jump(by time.Duration) {
	w.note("the clock jumps %v", by)
	w.jumped += by
	w.model.jumps += by.Abs()
}

func (w *world) changeBalance() {
	w.note("the balance changes")
	w.bank.balanceVersion++
}

func (w *world) redefine() {
	w.note("set is redefined")
	w.bank.setRevision++
}

// accept has a person trust the bank's tools as they are now, and the nodes hear that the list has changed.
func (w *world) accept() {
	for _, n := range w.nodes {
		n.way.remembered = nil
	}
	_, err := w.console.Tools(context.Background(), operator, "bank", w.console.way)
	w.must(err)
	pins, err := w.console.Pins(operator)
	w.must(err)
	for _, pin := range pins {
		if pin.OfferedDigest != "" {
			w.must(w.console.Accept(operator, pin.Target, pin.Tool, pin.OfferedDigest))
		}
	}
}
