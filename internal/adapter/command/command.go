// Package command offers the tool "exec", which runs a program in the sandbox and journals what it changes.
package command

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"writ/internal/adapter"
	"writ/internal/adapter/command/shell"
	"writ/internal/adapter/journalled"
	"writ/internal/host/egress"
	"writ/internal/host/journal"
	"writ/internal/host/sandbox"
)

var tools = journalled.Builtin("exec", `{
	"name": "exec",
	"description": "Run a command",
	"inputSchema": {
		"type": "object",
		"properties": {
			"command": {"type": "array", "items": {"type": "string"}, "minItems": 1},
			"dir": {"type": "string"},
			"unconfined": {"type": "boolean"},
			"network": {"type": "array", "items": {"type": "string"}}
		},
		"required": ["command"],
		"additionalProperties": false
	}
}`)

// Arguments are those of the tool.
type Arguments struct {
	Command []string `json:"command"`
	Dir     string   `json:"dir"`
	// Unconfined asks for the way out of the sandbox, and Network for hosts that the config does not list.
	Unconfined bool     `json:"unconfined"`
	Network    []string `json:"network"`
}

// Runner runs one command for one caller.
type Runner struct {
	Journal *journal.Journal
	// Policy returns the sandbox's policy as the config now has it, and the names of the secrets in it.
	Policy         func() (sandbox.Policy, []string, error)
	Env            []string
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// Signals are passed on to the command. Starting, if set, is told just before it starts.
	Signals  <-chan os.Signal
	Starting func()

	// command and folders are what Preview last described, which is what Dispatch runs.
	command sandbox.Command
	folders journalled.Folders
}

// Target implements adapter.Adapter.
func (*Runner) Target() adapter.Target {
	host, _ := os.Hostname() // nodes that share a store have folders of the same name
	return adapter.Target{Label: "command", Identity: "command " + host}
}

// Tools implements adapter.Adapter.
func (*Runner) Tools(context.Context, bool) (*adapter.Listing, error) { return tools, nil }

// Preview implements adapter.Adapter.
func (r *Runner) Preview(_ context.Context, call *adapter.Call) (adapter.Preview, error) {
	args, err := parse(call)
	if err != nil {
		return adapter.Preview{}, err
	}
	policy, secrets, err := r.Policy()
	if err != nil {
		return adapter.Preview{}, err
	}
	line := shell.Read(args.Command, args.Dir)
	unconfined := whyUnconfined(args, line)
	if len(policy.Write) == 0 {
		workspace, err := journal.Workspace(args.Dir)
		if err == nil {
			policy.Write = []string{workspace}
		} else if unconfined == "" {
			return adapter.Preview{}, err
		}
	}
	unlisted := slices.DeleteFunc(slices.Clone(args.Network), func(host string) bool { return slices.Contains(policy.Network, host) })
	policy.Network = slices.Concat(policy.Network, unlisted)
	var enforcement sandbox.Enforcement
	if unconfined == "" {
		if enforcement, err = sandbox.Probe(policy); err != nil {
			return adapter.Preview{}, err
		} else if !enforcement.Confined {
			unconfined = "this machine has no sandbox"
		}
	}
	r.command = sandbox.Command{
		Args: args.Command, Dir: args.Dir, Env: r.Env, Stdin: r.Stdin, Stdout: r.Stdout, Stderr: r.Stderr, Policy: policy, Unconfined: unconfined != "",
	}
	r.folders.Journal, r.folders.Paths = r.Journal, sandbox.Writable(policy.Write)
	p := r.folders.Preview(enforcement, policy.Network)
	if unconfined != "" {
		p.Caution, secrets = "it would run unconfined: "+unconfined, nil
	} else if len(unlisted) > 0 {
		p.Contained, p.Caution = false, strings.TrimSuffix("it would reach "+strings.Join(unlisted, ", ")+"; "+p.Caution, "; ")
	}
	p.Opaque, p.Secrets = line.Opaque, secrets
	p.Vars = map[string]any{
		"commands": commandValues(line),
		"args":     map[string]any{"command": values(args.Command), "dir": args.Dir, "unconfined": unconfined != "", "network": values(args.Network)},
	}
	return p, nil
}

func parse(call *adapter.Call) (args Arguments, err error) {
	if err := json.Unmarshal(call.Arguments, &args); err != nil || len(args.Command) == 0 {
		return args, errors.New(`the arguments must be like {"command": ["ls", "-l"], "dir": "/project"}`)
	}
	if _, err := egress.ParseList(args.Network); err != nil {
		return args, fmt.Errorf("network: %w", err)
	}
	if args.Dir, err = filepath.Abs(cmp.Or(args.Dir, ".")); err == nil {
		args.Dir, err = filepath.EvalSymlinks(args.Dir)
	}
	return args, err
}

// whyUnconfined says why a line would leave the sandbox, if it would. Some programs are of no use without the
// credentials and sockets that it hides.
func whyUnconfined(args Arguments, line shell.Line) string {
	if args.Unconfined {
		return "it asks to"
	}
	for _, c := range line.Commands {
		if c.Name == "git" && len(c.Args) > 0 && c.Args[0] == "push" {
			return "git push needs what the sandbox hides"
		} else if c.Name == "gh" || c.Name == "docker" || c.Name == "ssh" {
			return c.Name + " needs what the sandbox hides"
		}
	}
	return ""
}

func commandValues(line shell.Line) []any {
	commands := make([]any, len(line.Commands))
	for i, c := range line.Commands {
		commands[i] = map[string]any{"name": c.Name, "program": c.Program, "args": values(c.Args), "paths": values(c.Paths)}
	}
	return commands
}

func values(texts []string) []any {
	list := make([]any, len(texts))
	for i, text := range texts {
		list[i] = text
	}
	return list
}
