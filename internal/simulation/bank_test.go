package simulation

import (
	"context"
	"fmt"

	"github.com/go-json-experiment/json"

	"writ/internal/adapter"
	"writ/internal/record"
)

// bank is the provider. Of its tools, pay has only its own word, ship has an observer, wire also honours a key,
// set has a pre-state and a definition that changes, mint has a budget, and refund undoes.
type bank struct{ balanceVersion, setRevision int }

func (b *bank) listing() *adapter.Listing {
	listing := new(adapter.Listing)
	for _, name := range []string{"pay", "ship", "wire", "set", "mint", "refund", "find", "peek"} {
		revision := 0
		if name == "set" {
			revision = b.setRevision
		}
		listing.Tools = append(listing.Tools, definition(name, revision))
	}
	return listing
}

func definition(name string, revision int) adapter.Tool {
	tool, _ := adapter.NewTool(name, fmt.Appendf(nil, `{"name":%q,"description":"revision %d","annotations":{"readOnlyHint":%t}}`,
		name, revision, name == "find" || name == "peek"))
	return tool
}

// way is one node's adapter to the bank.
type way struct {
	node       *node
	remembered *adapter.Listing
	firstPeek  *int
}

func (*way) Target() adapter.Target { return adapter.Target{Label: "bank", Identity: "bank"} }

func (a *way) Tools(_ context.Context, fresh bool) (*adapter.Listing, error) {
	if w := a.node.w; a.remembered == nil || fresh && (w.plant != staleListing || a.node == w.console) {
		a.remembered = w.bank.listing()
	}
	return a.remembered, nil
}

func (*way) Preview(context.Context, *adapter.Call) (adapter.Preview, error) {
	return adapter.Preview{}, nil
}

type arguments struct {
	Amount int    `json:"amount"`
	Key    string `json:"key"`
}

func parse(text []byte) (args arguments) {
	_ = json.Unmarshal(text, &args) // what is absent is zero
	return args
}

func (a *way) Dispatch(ctx context.Context, call *adapter.Call) adapter.Reply {
	n, w := a.node, a.node.w
	if call.DedupeKey == "" {
		return a.look(call)
	}
	defer w.model.senderStopped(call.Action)
	if !n.pause("send", call.Action) {
		return adapter.Reply{}
	}
	if ctx.Err() != nil && w.chance(50) || w.mishap(5) {
		return adapter.Reply{Outcome: adapter.NotSent, Cause: "the connection was refused"}
	}
	reply := w.perform(call)
	if w.plant == sendsTwice && w.chance(10) {
		w.perform(call)
	}
	if !n.pause("reply", call.Action) {
		return adapter.Reply{}
	}
	if ctx.Err() == nil && !w.mishap(12) {
		return reply
	}
	if w.plant == deniesSending {
		return adapter.Reply{Outcome: adapter.NotSent}
	}
	if w.chance(50) {
		n.spawn("late answer "+call.Action, func() { call.Late(reply) })
	}
	return adapter.Reply{Cause: "the connection was lost"}
}

// perform is the bank's side of an effect. It sometimes drops the request, and sometimes lies.
func (w *world) perform(call *adapter.Call) adapter.Reply {
	if w.mishap(6) {
		w.model.received(call, false, adapter.Lost)
		return adapter.Reply{Cause: "the request was dropped"}
	}
	lands, outcome := !w.mishap(10), adapter.Failed
	if lies := call.Tool.Name != "refund" && w.chance(6); lands != lies {
		outcome = adapter.Succeeded
	}
	w.model.received(call, lands, outcome)
	return adapter.Reply{Outcome: outcome, Result: record.Canonical(map[string]any{"for": call.Action})}
}

func (a *way) look(call *adapter.Call) adapter.Reply {
	n, w, key := a.node, a.node.w, parse(call.Arguments).Key
	if !n.pause(call.Tool.Name, key) || w.mishap(10) {
		return adapter.Reply{Cause: "the connection was lost"}
	}
	result := map[string]any{"version": w.bank.balanceVersion}
	switch {
	case call.Tool.Name == "find":
		result = map[string]any{"found": w.model.observed(key)}
	case w.plant == stalePreState:
		if a.firstPeek == nil {
			a.firstPeek = new(w.bank.balanceVersion)
		}
		result["version"] = *a.firstPeek
	}
	n.pause("answer of", call.Tool.Name, key)
	return adapter.Reply{Outcome: adapter.Succeeded, Result: record.Canonical(result)}
}
