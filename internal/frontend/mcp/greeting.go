package mcp

import (
	"context"
	"strings"

	wire "writ/internal/mcp"
)

func (r *request) initialize() (wire.Object, error) {
	hello, err := r.hello()
	return hello.Rest.With("protocolVersion", r.client.Version).With("capabilities", hello.Capabilities).With("serverInfo", hello.Info), err
}

func (r *request) discover() (wire.Object, error) {
	hello, err := r.hello()
	result := hello.Rest.With("supportedVersions", wire.Versions).With("capabilities", hello.Capabilities.Without("tasks"))
	return result.WithMeta(result.Meta().With(wire.MetaServerInfo, hello.Info)), err
}

// hello is a lone server's own, or else stands for them all.
func (r *request) hello() (hello wire.Hello, _ error) {
	hellos, err := gather(r.ctx, r.session, func(_ context.Context, _ *backend, _ *way, hello wire.Hello) (wire.Hello, error) { return hello, nil })
	if err != nil {
		return hello, err
	}
	if len(hellos) == 1 {
		hello = hellos[0]
	} else {
		hello = r.combine(hellos)
	}
	if hello.Info.Kind() != '{' {
		hello.Info = wire.Self
	}
	// Accepting a definition changes the list, whatever the server does.
	if hello.Capabilities.Has("tools") || len(hellos) != 1 {
		hello.Capabilities = hello.Capabilities.With("tools", hello.Capabilities.Object("tools").With("listChanged", true))
	}
	return hello, nil
}

func (s *session) combine(hellos []wire.Hello) (all wire.Hello) {
	var instructions []string
	for i, hello := range hellos {
		if hello.Version == "" { // it may yet come up, with anything
			changing := wire.Fields("listChanged", true)
			hello.Capabilities = wire.Fields("prompts", changing, "resources", changing)
		}
		all.Capabilities = union(all.Capabilities, hello.Capabilities)
		if text := hello.Rest.Text("instructions"); text != "" {
			instructions = append(instructions, "For the tools named "+s.backends[i].prefix+"*:\n"+text)
		}
	}
	if instructions != nil {
		all.Rest = wire.Fields("instructions", strings.Join(instructions, "\n\n"))
	}
	return all
}

// union returns the capabilities that either has.
func union(a, b wire.Object) wire.Object {
	for _, member := range b {
		if inner := a.Object(member.Name); inner != nil {
			a = a.With(member.Name, union(inner, wire.AsObject(member.Value)))
		} else if !a.True(member.Name) {
			a = a.With(member.Name, member.Value)
		}
	}
	return a
}
