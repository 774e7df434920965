package mcp

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	wire "writ/internal/mcp"
)

// Bounds on a server that never finishes.
const (
	maxRounds    = 64
	maxPages     = 10_000
	requestLimit = 10 * time.Minute
	// shedPause is the wait when a server asks for nothing but to be called again.
	shedPause = 100 * time.Millisecond
)

// Request relays a request that is not a tool's to perform.
func (u *Upstream) Request(ctx context.Context, method string, origin wire.Origin) (result wire.Object, err error) {
	if method == wire.CallTool || method == wire.ReadResource {
		return nil, errors.New(method + " goes through the engine")
	}
	ctx, cancel := context.WithTimeout(ctx, requestLimit)
	defer cancel()
	err = u.harmless(ctx, func(c *conn) (err error) {
		result, err = c.converse(ctx, exchange{method: method, params: origin.Params, origin: origin})
		return err
	})
	return result.WithMeta(result.Meta()), err
}

// harmless does something that has no effect, and does it once more if the server had forgotten the session.
func (u *Upstream) harmless(ctx context.Context, do func(*conn) error) error {
	for again := true; ; again = false {
		c, err := u.connection(ctx)
		if err == nil {
			err = do(c)
		}
		if !again || !errors.Is(err, errSessionGone) {
			return err
		}
	}
}

// converse makes a request, and makes it again with the client's answers for as long as the server asks for them.
func (c *conn) converse(ctx context.Context, x exchange) (wire.Object, error) {
	for round := range maxRounds {
		if answers := x.params.Get("inputResponses"); answers != nil && x.gate != nil {
			if err := x.gate(answers); err != nil {
				return nil, unfinished(round, notSent{err})
			}
		}
		this := x
		result, err := c.request(ctx, &this)
		if err != nil {
			return nil, unfinished(round, err)
		}
		if result.Text("resultType") != "input_required" {
			return result, nil
		}
		if x.origin.Ask == nil {
			return nil, errors.New("the server asked for input, and there is no client to give it")
		}
		answers, err := x.origin.Ask(ctx, c.scrub(result.WithMeta(result.Meta()).Without("requestState")))
		if wire.CodeOf(err) != 0 {
			answers, err = dismiss(result.Object("inputRequests"), err)
		}
		if err != nil {
			return nil, errors.New("the server's question got no answer: " + err.Error())
		}
		if x.params = x.params.Without("inputResponses", "requestState"); len(answers) > 0 {
			x.params = x.params.With("inputResponses", answers)
		} else {
			sleep(ctx, shedPause)
		}
		if result.Has("requestState") {
			x.params = x.params.With("requestState", result.Get("requestState"))
		}
	}
	return nil, fmt.Errorf("the server asked for input %d times over", maxRounds)
}

// dismiss answers for a client that would not show the server's forms. The server then ends the call in its own
// way, where silence would leave the outcome unknown.
func dismiss(requests wire.Object, refusal error) (answers wire.Object, _ error) {
	for _, request := range requests {
		if wire.AsObject(request.Value).Text("method") != "elicitation/create" {
			return nil, refusal
		}
		answers = answers.With(request.Name, wire.Fields("action", "cancel"))
	}
	return answers, nil
}

// unfinished says what an error means for the call as a whole: once a round has been made, the server may have acted.
func unfinished(round int, err error) error {
	switch code := wire.CodeOf(err); {
	case round > 0 && wasNotSent(err):
		return errors.New("the call stopped part of the way through: " + err.Error())
	case round == 0 && (code == wire.CodeHeaderMismatch || code == wire.CodeMissingCapability || code == wire.CodeVersion || code == wire.CodeURLRequired):
		return notSent{err}
	}
	return err
}

// List returns every page of a list.
func (u *Upstream) List(ctx context.Context, method, field string) (items []jsontext.Value, err error) {
	err = u.harmless(ctx, func(c *conn) (err error) {
		items, _, err = c.list(ctx, method, field)
		return err
	})
	return items, err
}

// list also returns what else the first page held. A server without the method has an empty list.
func (c *conn) list(ctx context.Context, method, field string) (items []jsontext.Value, rest wire.Object, _ error) {
	params, size := wire.Object{}, 0
	for page := 0; page < maxPages && size <= wire.MaxMessage; page++ {
		result, err := c.request(ctx, &exchange{method: method, params: params})
		if page == 0 && wire.CodeOf(err) == wire.CodeMethodNotFound {
			return nil, nil, nil
		} else if err != nil {
			return nil, nil, err
		}
		if page == 0 {
			rest = result.WithMeta(result.Meta()).Without(field, "nextCursor")
		}
		items, size = append(items, wire.AsList(result.Get(field))...), size+len(result.Get(field))
		if result.Text("nextCursor") == "" {
			return items, rest, nil
		}
		params = wire.Fields("cursor", result.Get("nextCursor"))
	}
	return nil, nil, fmt.Errorf("its %s runs past %d pages or %d MiB", method, maxPages, wire.MaxMessage>>20)
}
