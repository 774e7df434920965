package node

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"writ/internal/adapter"
	"writ/internal/adapter/mcp"
	"writ/internal/config"
	wire "writ/internal/mcp"
	"writ/internal/record"
)

// Connect opens the way to a server, for calls that writ makes by itself.
func (n *Node) Connect(server *config.Server) (adapter.Adapter, error) {
	_, via, err := n.ConnectFor(wire.Client{}, server)
	return via, err
}

// ConnectFor opens the way to a server for one MCP client. Tools are called through the adapter, and all else
// goes to the upstream. Closing the adapter, which is an io.Closer, closes both.
func (n *Node) ConnectFor(client wire.Client, server *config.Server) (*mcp.Upstream, adapter.Adapter, error) {
	options := mcp.Options{Name: server.Name, Client: client, Scrub: n.Scrub, Secrets: secretsOf(server)}
	var err error
	if options.Target, err = n.target(server); err != nil {
		return nil, nil, err
	}
	if server.URL != "" {
		options.Endpoint = func() (mcp.Endpoint, error) { return n.endpoint(server) }
	} else {
		options.Start = func() (*mcp.Process, error) { return n.start(server) }
	}
	options.Target.Preset = server.Preset()
	if n.isSecondAccount(server, options.Target) {
		options.Target.Identity += "\x00" + server.Name
	}
	// writ cannot tell which of its own variables were meant for the command, so `writ init` sums them up in one.
	if account := os.Getenv("WRIT_ACCOUNT"); server.Literal && account != "" {
		options.Target.Identity += "\x00" + account
	}
	if server.Sandbox != nil {
		return n.connectConfined(options, server)
	}
	upstream := mcp.New(options)
	return upstream, upstream, nil
}

// isSecondAccount reports whether an earlier server in the config is at the same place with other credentials or
// settings. Their effects land apart, so a call to one is no repeat of a call to the other. The first keeps its
// identity, so that adding a second forgets nothing.
func (n *Node) isSecondAccount(server *config.Server, target adapter.Target) bool {
	for _, other := range n.Config.Current().Servers {
		if other.Name == server.Name || cmp.Or(cmp.Compare(other.At.Line, server.At.Line), cmp.Compare(other.At.Column, server.At.Column)) > 0 ||
			maps.Equal(other.Env, server.Env) && maps.Equal(other.Headers, server.Headers) && reflect.DeepEqual(other.OAuth, server.OAuth) {
			continue
		}
		// The engine fills in the folder that a server without one was run in.
		same := *other
		same.Dir = cmp.Or(same.Dir, server.Dir)
		if place, err := n.target(&same); err == nil && place.Identity == target.Identity {
			return true
		}
	}
	return false
}

func (n *Node) target(server *config.Server) (adapter.Target, error) {
	switch {
	case server.URL != "":
		return n.urlTarget(server)
	case len(server.Command) > 0:
		return n.commandTarget(server)
	}
	return adapter.Target{}, errors.New("the config gives it no command and no url")
}

func (n *Node) start(server *config.Server) (*mcp.Process, error) {
	cmd, err := n.serverCommand(server)
	if err != nil {
		return nil, err
	}
	return mcp.Start(cmd)
}

func (n *Node) serverCommand(server *config.Server) (*exec.Cmd, error) {
	dir, err := filepath.Abs(server.Dir)
	if err != nil {
		return nil, err
	}
	words := make([]string, len(server.Command))
	for i, word := range server.Command {
		if server.Literal {
			words[i] = string(word)
		} else if words[i], err = n.Expand(word); err != nil {
			return nil, err
		}
	}
	if filepath.Base(words[0]) != words[0] && !filepath.IsAbs(words[0]) {
		words[0] = filepath.Join(dir, words[0])
	}
	cmd := exec.Command(words[0], words[1:]...)
	cmd.Dir, cmd.Env = dir, slices.Clone(n.ChildEnv())
	for name, template := range server.Env {
		value, err := n.Expand(template)
		if err != nil {
			return nil, fmt.Errorf("env %s: %w", name, err)
		}
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	return cmd, cmd.Err
}

func (n *Node) commandTarget(server *config.Server) (adapter.Target, error) {
	cmd, err := n.serverCommand(server)
	if err != nil {
		return adapter.Target{}, err
	}
	// Version managers put the same program behind a new link in every shell.
	program, err := filepath.EvalSymlinks(cmd.Path)
	if err != nil {
		return adapter.Target{}, err
	}
	identity := record.Canonical([]any{program, filepath.Base(cmd.Path), cmd.Args[1:], cmd.Dir, server.Sandbox})
	return adapter.Target{Label: "stdio:" + string(n.Scrub([]byte(filepath.Base(cmd.Path)))), Identity: string(identity), Dir: cmd.Dir}, nil
}

func (n *Node) urlTarget(server *config.Server) (adapter.Target, error) {
	address, err := n.Expand(server.URL)
	if err != nil {
		return adapter.Target{}, err
	}
	u, err := url.Parse(address)
	if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return adapter.Target{}, errors.New("its url must start with http:// or https://")
	}
	return adapter.Target{Label: string(n.Scrub([]byte(u.Scheme + "://" + u.Host))), Identity: address}, nil
}

func (n *Node) endpoint(server *config.Server) (mcp.Endpoint, error) {
	address, err := n.Expand(server.URL)
	if err != nil {
		return mcp.Endpoint{}, err
	}
	header := http.Header{}
	for name, template := range server.Headers {
		value, err := n.Expand(template)
		if err != nil {
			return mcp.Endpoint{}, fmt.Errorf("header %s: %w", name, err)
		}
		header.Set(name, strings.TrimSpace(value))
	}
	return mcp.Endpoint{URL: address, Header: header, Transport: n.authorised(server, mcp.Transport)}, nil
}

// secretsOf names the secrets that a server is given.
func secretsOf(server *config.Server) []string {
	var names []string
	templates := slices.Concat([]config.Template{server.URL}, slices.Collect(maps.Values(server.Env)), slices.Collect(maps.Values(server.Headers)))
	if !server.Literal {
		templates = append(templates, server.Command...)
	}
	for _, template := range templates {
		_, _ = template.Expand(func(kind, name string) (string, error) {
			if kind == "secret" {
				names = append(names, name)
			}
			return "", nil
		})
	}
	return record.Set(names...)
}
