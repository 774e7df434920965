package mcp

import (
	"context"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	wire "writ/internal/mcp"
)

// items returns each server's part of a list.
func (s *session) items(ctx context.Context, method, capability, field string) ([][]jsontext.Value, error) {
	return gather(ctx, s, func(ctx context.Context, _ *backend, w *way, hello wire.Hello) ([]jsontext.Value, error) {
		if !hello.Capabilities.Has(capability) {
			return nil, nil
		}
		return w.List(ctx, method, field)
	})
}

// list relays a lone server's pages as they are, and makes one page of several servers'.
func (r *request) list(capability, field string) (wire.Object, error) {
	if len(r.backends) == 1 && r.backends[0].covers(contentMethods[capability]) == nil {
		return r.forward(r.backends[0], r.Params)
	}
	if r.Params.Text("cursor") != "" {
		return nil, errCursor
	}
	parts, err := r.items(r.ctx, r.Method, capability, field)
	for i, part := range parts {
		if r.backends[i].covers(contentMethods[capability]) != nil {
			parts[i] = nil
		}
		for k := 0; field == "prompts" && k < len(part); k++ {
			prompt := wire.AsObject(part[k])
			part[k] = wire.JSON(prompt.With("name", r.backends[i].prefix+prompt.Text("name")))
		}
	}
	return wire.Fields(field, slices.Concat(parts...)), err
}

func (s *session) prompt(named wire.Object) (*backend, wire.Object, error) {
	b, name := s.owner(named.Text("name"))
	if b == nil {
		return nil, nil, wire.Faultf(wire.CodeInvalidParams, "writ: unknown prompt %.200q", named.Text("name"))
	}
	return b, named.With("name", name), nil
}

func (j *job) getPrompt() (wire.Object, error) {
	b, params, err := j.first.prompt(j.first.Params)
	if err != nil {
		return nil, err
	}
	return j.first.relay(j.ctx, b, j.origin(params))
}

func (r *request) complete() (wire.Object, error) {
	ref := r.Params.Object("ref")
	var b *backend
	var err error
	if ref.Text("type") == "ref/prompt" {
		b, ref, err = r.prompt(ref)
	} else {
		b, err = r.holder(r.ctx, ref.Text("uri"))
	}
	if err != nil {
		return nil, err
	}
	return r.forward(b, r.Params.With("ref", ref))
}

// holder finds the server that a resource belongs to: the only one with resources, else the one that lists it,
// else the one whose template, or failing that whose other resources, it has most in common with.
// It is never found by trying, which would show one server's URIs to another.
func (s *session) holder(ctx context.Context, uri string) (*backend, error) {
	if uri == "" {
		return nil, wire.Faultf(wire.CodeInvalidParams, `writ: the request needs a "uri"`)
	}
	if len(s.backends) == 1 {
		return s.backends[0], nil
	}
	capable, err := s.having(ctx, func(capabilities wire.Object) bool { return capabilities.Has("resources") })
	if len(capable) == 1 && !slices.ContainsFunc(s.backends, func(b *backend) bool { return b.missing.Load() }) || err != nil {
		return append(capable, nil)[0], err
	}
	var best *backend
	bestScore := 0
	consider := func(method, field string, score func(wire.Object) int) {
		parts, _ := s.items(ctx, method, "resources", field) // it fails only if ctx has ended
		for i, part := range parts {
			for _, item := range part {
				if score := score(wire.AsObject(item)); score > bestScore {
					best, bestScore = s.backends[i], score
				}
			}
		}
	}
	scheme, _, _ := strings.Cut(uri, ":")
	exact := len(uri) + 3
	consider("resources/list", "resources", func(resource wire.Object) int {
		if listed := resource.Text("uri"); listed == uri {
			return exact
		} else if strings.HasPrefix(listed, scheme+":") {
			return 1
		}
		return 0
	})
	if bestScore < exact {
		consider("resources/templates/list", "resourceTemplates", func(template wire.Object) int {
			if fixed, _, _ := strings.Cut(template.Text("uriTemplate"), "{"); strings.HasPrefix(uri, fixed) {
				return 2 + len(fixed)
			}
			return 0
		})
	}
	if best == nil {
		fault := wire.Faultf(wire.CodeResourceNotFound, "writ: no server has the resource %.200q", uri)
		return nil, &wire.Fault{Object: fault.With("data", wire.Fields("uri", uri))}
	}
	return best, nil
}

func (s *session) having(ctx context.Context, wanted func(capabilities wire.Object) bool) ([]*backend, error) {
	found, err := gather(ctx, s, func(_ context.Context, b *backend, _ *way, hello wire.Hello) (*backend, error) {
		if !wanted(hello.Capabilities) {
			b = nil
		}
		return b, nil
	})
	return slices.DeleteFunc(found, func(b *backend) bool { return b == nil }), err
}
