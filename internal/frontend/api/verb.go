// Package api is every verb that people and programs use on writ. Each is declared once, and its HTTP handler,
// its client and its OpenAPI description all derive from that declaration.
package api

import (
	"context"
	"net/http"
	"reflect"

	"writ/internal/engine"
	"writ/internal/node"
	"writ/internal/record"
)

// Who may use a verb. An admin may use them all.
var (
	agents    = []record.Role{record.Agent}
	reviewers = []record.Role{record.Reviewer}
	actors    = []record.Role{record.Reviewer, record.Agent}
	overseers = []record.Role{record.Auditor, record.Reviewer}
	everyone  = []record.Role{record.Auditor, record.Reviewer, record.Agent}
)

// route is the part of a verb's declaration that has no types.
type route struct {
	name, method, path string
	roles              []record.Role
	summary            string
}

// caller is a principal at a node.
type caller struct {
	*node.Node
	by engine.Principal
}

// Verb is one operation. A field of In that is tagged path, query or header travels there; the rest is the body.
type Verb[In, Out any] struct {
	route
	handle func(context.Context, caller, In) (Out, error)
}

// None is the input of a verb that takes nothing.
type None struct{}

// endpoint is a verb with its types put aside.
type endpoint struct {
	route
	in, out reflect.Type
	serve   func(caller, *http.Request) (any, error)
}

var endpoints []endpoint

func declare[In, Out any](r route, handle func(context.Context, caller, In) (Out, error)) Verb[In, Out] {
	v := Verb[In, Out]{r, handle}
	endpoints = append(endpoints, endpoint{r, reflect.TypeFor[In](), reflect.TypeFor[Out](), func(c caller, request *http.Request) (any, error) {
		return v.run(request.Context(), c, func() (in In, err error) {
			err = readInput(request, &in)
			return in, err
		})
	}})
	return v
}

// run is the one way into a handler. It checks the role before it reads the input.
func (v Verb[In, Out]) run(ctx context.Context, c caller, input func() (In, error)) (out Out, err error) {
	if err := c.by.Require(v.roles...); err != nil {
		return out, err
	}
	in, err := input()
	if err != nil {
		return out, err
	}
	return v.handle(ctx, c, in)
}

// Do performs the verb through a client.
func (v Verb[In, Out]) Do(ctx context.Context, c *Client, in In) (out Out, err error) {
	if c.local.Node != nil {
		return v.run(ctx, c.local, func() (In, error) { return in, nil })
	}
	err = c.send(ctx, v.route, in, &out)
	return out, err
}

func invalid(format string, args ...any) error {
	return engine.Errorf(engine.ErrInvalid, format, args...)
}
