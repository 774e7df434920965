package engine

import (
	"context"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"writ/internal/adapter"
	"writ/internal/config"
	"writ/internal/record"
)

// maxRegistered bounds the tools of one caller's server.
const maxRegistered = 1000

// undescribed stands for a caller's tool that no one has described: a non-idempotent write of any arguments.
var undescribed, _ = adapter.NewTool("", jsontext.Value(`{"description":"a tool that its caller performs"}`))

func unknownTool(name string) adapter.Tool {
	return adapter.Tool{Name: name, Definition: undescribed.Definition, Digest: undescribed.Digest, Builtin: true}
}

// callerTools is the target of effects that callers perform themselves. It can send nothing.
type callerTools struct {
	server  string
	listing adapter.Listing
}

func (c *callerTools) Target() adapter.Target {
	return adapter.Target{Label: "caller:" + c.server, Identity: "caller:" + c.server}
}

func (c *callerTools) Tools(context.Context, bool) (*adapter.Listing, error) { return &c.listing, nil }

func (*callerTools) Preview(context.Context, *adapter.Call) (adapter.Preview, error) {
	return adapter.Preview{}, nil
}

func (*callerTools) Dispatch(context.Context, *adapter.Call) adapter.Reply {
	return adapter.Reply{Outcome: adapter.NotSent, Cause: "only its caller can perform this tool"}
}

func (p *pass) claimed() bool {
	_, performs := p.Via.(*callerTools)
	return performs
}

// SplitToolName takes SERVER.TOOL apart.
func SplitToolName(name string) (server, tool string, err error) {
	server, tool, _ = strings.Cut(name, ".")
	if config.CheckName(server) != nil || tool == "" {
		return "", "", Errorf(ErrInvalid, "the tool %.100q must be written SERVER.TOOL", name)
	}
	return server, tool, nil
}

// Claim gates an action that the caller will perform. Only one request ever gets Proceed for it, and must then
// Report before the tool's timeout. r.Via is not used.
func (e *Engine) Claim(ctx context.Context, r Request) (Result, error) {
	v, err := e.current()
	if err != nil {
		return Result{}, err
	}
	via := &callerTools{server: r.Server}
	listed := unknownTool(r.Tool)
	if pin := v.pins[e.targetID(via)].Tools[r.Tool]; pin.Definition != "" {
		if listed, err = e.pinnedTool(r.Tool, pin.Definition); err != nil {
			return Result{}, err
		}
	}
	via.listing.Tools, r.Via = []adapter.Tool{listed}, via
	r.HowToRepeat = func(string) string { return "claim it under a new key" }
	if r.Key == "" && r.CallID == "" && r.repeats == nil && e.tool(v, r.Server, e.targetID(via), listed).manifest.HasEffect() {
		return Result{}, Errorf(ErrInvalid, "%s has side effects, so it needs an Idempotency-Key: the same for every retry of one action, and new for each new one", record.ToolName(r.Server, r.Tool))
	}
	return e.Call(ctx, r)
}

// Report records the outcome of a claimed action, as its caller's word and not as something observed.
func (e *Engine) Report(by Principal, id string, reply adapter.Reply) (Result, error) {
	a, err := e.find(Principal{Name: by.Name, Role: record.Agent}, id)
	if err == nil {
		a, err = e.tidy(a)
	}
	if err != nil {
		return Result{}, err
	}
	reply = e.scrubbed(reply)
	claim := a.Receipt().Claim
	switch {
	case a.Lease == nil || a.Lease.Node != "":
		return Result{}, Errorf(ErrConflict, "action %s is %s, and was never given to its caller to perform", a.ID, a.Status)
	case a.Operation == nil:
		a, err = e.endRead(a, reply)
	case claim != nil && claim.Happened != (reply.Outcome != adapter.Failed):
		return Result{}, Errorf(ErrConflict, "action %s was already reported with the opposite outcome", a.ID)
	case claim == nil:
		n := news{Reply: reply}
		if !isClosed(a) {
			a, n = e.observeAfter(a, nil, n)
		}
		a, err = e.settle(a, n)
	}
	if err != nil {
		return Result{}, err
	}
	return resultOf(a), nil
}

// Register describes tools that a caller performs, as MCP tool objects. What an agent registers is checked
// against its schema, but its annotations count only once a person accepts it, so it cannot lower a tool's risk.
// A changed definition waits for a person too, and the pinned one applies meanwhile.
func (e *Engine) Register(by Principal, server string, definitions []jsontext.Value) error {
	if err := config.CheckName(server); err != nil {
		return Errorf(ErrInvalid, "server %v", err)
	}
	v, err := e.current()
	if err != nil {
		return err
	}
	via := &callerTools{server: server}
	if len(definitions)+len(v.pins[e.targetID(via)].Tools) > 2*maxRegistered || len(definitions) > maxRegistered {
		return Errorf(ErrInvalid, "a server can have %d tools", maxRegistered)
	}
	for _, text := range definitions {
		var named struct {
			Name string `json:"name"`
		}
		err := json.Unmarshal(text, &named)
		listed, digestErr := adapter.NewTool(named.Name, text)
		if err != nil || digestErr != nil || named.Name == "" || len(named.Name) > maxName {
			return Errorf(ErrInvalid, "each tool must be an object with a name")
		}
		if err := v.withinCeiling(by, record.ToolName(server, named.Name)); err != nil {
			return err
		}
		via.listing.Tools = append(via.listing.Tools, listed)
	}
	if err := e.sight(server, via, &via.listing, true); err != nil || by.Role == record.Agent {
		return err
	}
	return e.repin(by.Name, e.targetID(via), func(_ *view, pins record.Pins) error {
		for _, listed := range via.listing.Tools {
			if pin := pins.Tools[listed.Name]; pin.Unvouched || pin.Definition != listed.Digest {
				pins.Tools[listed.Name] = record.Pin{Definition: listed.Digest, Revision: pin.Revision + 1}
			}
		}
		return nil
	})
}
