package api

import (
	"cmp"
	"context"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"writ/internal/adapter"
	"writ/internal/engine"
)

// maxWait bounds how long a request waits for a person.
const maxWait = 10 * time.Minute

// Patience is how long a request may be held.
type Patience struct {
	Wait Duration `json:"wait,omitzero" jsonschema:"how long to wait for a person or another caller's run: not at all by default, and up to 10m"`
}

func (p Patience) hold() (*time.Duration, error) {
	if time.Duration(p.Wait) > maxWait {
		return nil, invalid("wait can be %s at most", maxWait)
	}
	return new(time.Duration(p.Wait)), nil
}

// Intent is a call that its caller means to perform.
type Intent struct {
	Tool      string         `json:"tool" jsonschema:"SERVER.TOOL"`
	Arguments jsontext.Value `json:"arguments,omitzero"`
	Session   string         `json:"session,omitzero" jsonschema:"by default, one for each token"`
	Prompt    string         `json:"prompt,omitzero" jsonschema:"the user's own words"`
	Model     string         `json:"model,omitzero"`
	Key       string         `json:"-" header:"Idempotency-Key" jsonschema:"needed for an effect: the same for every retry, and new for each new action"`
	Patience
}

// Answer is an action, with what this one request came to.
type Answer struct {
	Action
	Proceed  bool          `json:"proceed" jsonschema:"the permission to perform the action, which only one request ever gets"`
	Replayed bool          `json:"replayed" jsonschema:"it ran earlier, and result is from then"`
	Outcome  engine.Status `json:"outcome" jsonschema:"done, replayed, pending, running, denied, failed or unknown"`
	Notice   string        `json:"notice,omitzero" jsonschema:"the outcome in words for a model"`
}

func (c caller) answer(r engine.Result, err error) (Answer, error) {
	action, err := c.describe(r.Action, err)
	if action.Result = r.Result; r.Proceed || r.Status == engine.Replayed {
		r.Notice = "" // it speaks of writ_repeat or of another caller's run, and the flags say it all
	}
	return Answer{action, r.Proceed, r.Status == engine.Replayed, r.Status, r.Notice}, err
}

// Claim asks for permission to perform an action.
var Claim = declare(route{"claim", "POST", "/v1/actions", agents, "Claim an action that the caller will perform"},
	func(ctx context.Context, c caller, in Intent) (Answer, error) {
		server, tool, err := engine.SplitToolName(in.Tool)
		hold, waitErr := in.hold()
		if err := cmp.Or(err, waitErr); err != nil {
			return Answer{}, err
		}
		return c.answer(c.Engine.Claim(ctx, engine.Request{
			Principal: c.by, Session: cmp.Or(in.Session, "token-"+c.by.Token), Prompt: in.Prompt, Key: in.Key, Model: in.Model,
			Server: server, Tool: tool, Arguments: in.Arguments, Hold: hold,
		}))
	})

// Outcome is a caller's word on the action that it performed.
type Outcome struct {
	Ref
	OK     *bool          `json:"ok"`
	Result jsontext.Value `json:"result,omitzero"`
}

// Report records how a claimed action ended.
var Report = declare(route{"report", "POST", "/v1/actions/{id}/result", agents, "Report the outcome of a claimed action"},
	func(_ context.Context, c caller, in Outcome) (Answer, error) {
		if in.OK == nil {
			return Answer{}, invalid(`"ok" must be true or false`)
		}
		reply := adapter.Reply{Outcome: adapter.Failed, Result: in.Result}
		if *in.OK {
			reply.Outcome = adapter.Succeeded
		}
		return c.answer(c.Engine.Report(c.by, in.ID, reply))
	})
