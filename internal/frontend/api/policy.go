package api

import (
	"cmp"
	"context"

	"github.com/go-json-experiment/json/jsontext"

	"writ/internal/config"
	"writ/internal/engine"
	"writ/internal/record"
)

// Check holds the config against the pinned tools.
var Check = declare(route{"check", "GET", "/v1/check", overseers, "Check the config against the pinned tools"},
	func(_ context.Context, c caller, _ None) (engine.Audit, error) {
		audit, err := c.Engine.Check()
		// A running node keeps its last good config, so only the file can show a broken edit.
		if _, broken := config.OpenFile(c.Config.Path(), true); broken != nil {
			audit.Problems = append(audit.Problems, broken.Error())
		}
		return audit, err
	})

// Question is a call to judge without making it.
type Question struct {
	Tool      string         `json:"tool" jsonschema:"SERVER.TOOL"`
	Arguments jsontext.Value `json:"arguments,omitzero"`
	Principal string         `json:"principal,omitzero" jsonschema:"the caller if it is an agent, and otherwise agent by default"`
	Session   string         `json:"session,omitzero"`
}

// Explanation is what would become of a call.
type Explanation struct {
	Tool     string    `json:"tool"`
	Decision string    `json:"decision" jsonschema:"allow, ask or deny"`
	Reasons  []string  `json:"reasons"`
	Pinned   bool      `json:"pinned" jsonschema:"false if writ has not seen the tool, and took it for an external write"`
	Checks   []Verdict `json:"checks"`
}

// Verdict is one ring's part in a decision.
type Verdict struct {
	Ring   string           `json:"ring"`
	State  record.RingState `json:"state"`
	Reason string           `json:"reason"`
}

var ringNames = map[record.RingID]string{
	record.Integrity: "integrity", record.Policy: "policy", record.Drift: "drift", record.Oversight: "oversight", record.Pace: "pace",
}

// Why explains a decision without acting.
var Why = declare(route{"why", "POST", "/v1/why", everyone, "Explain what would become of a call, without acting"},
	func(ctx context.Context, c caller, in Question) (Explanation, error) {
		r, err := c.hypothesis(in)
		if err != nil {
			return Explanation{}, err
		}
		decision, pinned, err := c.Engine.Why(ctx, r)
		if err != nil {
			return Explanation{}, err
		}
		e := Explanation{Tool: in.Tool, Decision: "allow", Reasons: decision.Reasons, Pinned: pinned}
		if decision.Refuses() {
			e.Decision = "deny"
		} else if decision.Escalates() {
			e.Decision = "ask"
		}
		for _, finding := range decision.Findings {
			e.Checks = append(e.Checks, Verdict{ringNames[finding.Ring], finding.State, finding.Reason})
		}
		return e, nil
	})

func (c caller) hypothesis(in Question) (r engine.Request, err error) {
	r = engine.Request{Principal: c.by, Session: in.Session, Arguments: in.Arguments}
	if c.by.Role != record.Agent {
		r.Principal = engine.Principal{Name: cmp.Or(in.Principal, "agent"), Role: record.Agent}
	} else if in.Principal != "" && in.Principal != c.by.Name {
		return r, engine.Errorf(engine.ErrForbidden, "an agent can ask only about itself")
	}
	if in.Tool == config.ExecTool {
		r.Tool, r.Via = in.Tool, c.Runner()
		return r, c.by.Require(record.Admin) // judging a command reads the folders that it names
	}
	r.Server, r.Tool, err = engine.SplitToolName(in.Tool)
	return r, err
}
