package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"writ/internal/config"
	"writ/internal/engine"
	"writ/internal/frontend/api"
	gateway "writ/internal/frontend/mcp"
	"writ/internal/node"
	"writ/internal/record"
)

func init() { register(mcpCommand) }

// effectGrace is how long effects in flight get to finish after a signal. Past it their outcome is unknown.
const effectGrace = 10 * time.Second

func mcpCommand(a *app) *cobra.Command {
	var name, as string
	cmd := &cobra.Command{
		Use:   "mcp [SERVER...] | mcp [--name NAME] -- COMMAND...",
		Short: "Stand between an agent and MCP servers, over stdio",
		Example: "  writ mcp -- npx -y @modelcontextprotocol/server-filesystem ~/notes\n" +
			"  writ mcp              # every server in the config\n  writ mcp bank files",
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := engine.CheckPrincipalName(as); err != nil {
				return usageError("--as: %w", err)
			}
			if os.Getenv("WRIT_URL") != "" {
				return usageError("$WRIT_URL is set, and `writ mcp` would judge calls here and not there; give the agent $WRIT_URL/mcp as an HTTP server, or unset it")
			}
			return a.withNode(cmd, func(n *node.Node) error {
				servers, err := mcpServers(n.Config.Current(), name, args, cmd.ArgsLenAtDash())
				if err != nil {
					return usageError("%w", err)
				}
				return serveStdio(cmd.Context(), n, engine.Principal{Name: as, Role: record.Agent}, servers)
			})
		},
	}
	cmd.Flags().StringVar(&name, "name", "", "the `name` that rules and servers.NAME use for COMMAND (default: taken from the command)")
	cmd.Flags().StringVar(&as, "as", "agent", "the `principal` that the calls come from")
	return cmd
}

func serveStdio(ctx context.Context, n *node.Node, by engine.Principal, servers []*config.Server) error {
	// Writing to a client that has gone must not end writ with an effect unrecorded.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE, syscall.SIGHUP)
	n.Engine.Patrol()
	g := gateway.New(n)
	err := g.ServeStdio(ctx, gateway.Stdio{In: os.Stdin, Out: os.Stdout, Principal: by, Servers: servers, Reviewer: windowReviewer(n)})
	grace, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(effectGrace, cancel) })()
	return errors.Join(err, g.Close(grace))
}

// windowReviewer is the user of the agent that started writ. If a model started it from its shell there is none,
// as the model would be answering for itself. Claude Code marks its servers too, but ends AI_AGENT otherwise.
func windowReviewer(n *node.Node) *gateway.Reviewer {
	if strings.HasSuffix(os.Getenv("AI_AGENT"), "_agent") || os.Getenv("CODEX_THREAD_ID")+os.Getenv("GEMINI_CLI_IN_SHELL") != "" {
		return nil
	}
	person := node.LocalUser()
	return &gateway.Reviewer{Principal: person, Card: func(ctx context.Context, id string) (string, error) {
		action, err := api.Show.Do(ctx, api.Local(n, person), api.Ref{ID: id})
		var text strings.Builder
		p := newPrinter(&text)
		p.card(action)
		err = errors.Join(err, p.flush())
		return text.String(), err
	}}
}

func mcpServers(c *config.Config, name string, args []string, dash int) ([]*config.Server, error) {
	switch {
	case dash > 0:
		return nil, errors.New("give either the names of servers or, after --, a command; to name a command, use --name")
	case dash == 0 && len(args) == 0:
		return nil, errors.New("a command must follow --")
	case dash == 0:
		server, err := commandServer(c, name, args)
		return []*config.Server{server}, err
	case name != "":
		return nil, errors.New("--name goes with a command: writ mcp --name NAME -- COMMAND")
	}
	servers := gateway.Reachable(c)
	for _, arg := range args {
		if !c.Server(arg).Reachable() {
			return nil, fmt.Errorf("the config has no server %q with a command or a url; to run a command, put -- before it", arg)
		}
	}
	if len(servers) == 0 {
		return nil, errors.New("the config has no servers; add one under `servers:`, or run: writ mcp -- COMMAND")
	}
	return slices.DeleteFunc(servers, func(s *config.Server) bool { return len(args) > 0 && !slices.Contains(args, s.Name) }), nil
}

// commandServer describes a command as a server, with whatever else the config says under its name.
func commandServer(c *config.Config, name string, command []string) (*config.Server, error) {
	if name == "" {
		name = serverName(command)
	}
	if err := config.CheckName(name); err != nil {
		return nil, err
	}
	server := *c.Server(name)
	server.Command, server.URL, server.Literal = nil, "", true
	for _, word := range command {
		server.Command = append(server.Command, config.Template(word))
	}
	return &server, nil
}

var (
	launchers = regexp.MustCompile(`^(npx|npm|pnpm|pnpx|yarn|bunx?|deno|node|tsx|uvx?|pipx|python[\d.]*|go|docker|podman|env|exec|dlx|run|tool|x)$`)
	// affixes say only that a program is an MCP server.
	affixes     = regexp.MustCompile(`^((mcp|server)([-_]|$))+|([-_](mcp|server))+$`)
	nonName     = regexp.MustCompile(`[^A-Za-z0-9_-]+`)
	anonymous   = []string{"", ".", "index", "main", "cli", "dist", "build", "src", "bin"}
	takesOption = []string{"--from", "--with", "--directory", "--project", "--python", "-p", "--package", "-e", "--env", "--env-file", "-v", "--volume", "--mount", "--name", "--network"}
)

// serverName finds the word in a command that says what it serves, as "filesystem" in
// npx -y @modelcontextprotocol/server-filesystem@latest.
func serverName(command []string) string {
	for i, word := range command {
		word = filepath.ToSlash(word)
		word = strings.TrimSuffix(word, path.Ext(word))
		if strings.HasPrefix(word, "-") || i > 0 && slices.Contains(takesOption, command[i-1]) || launchers.MatchString(path.Base(word)) {
			continue
		}
		for _, part := range slices.Backward(strings.Split(word, "/")) {
			part, _, _ = strings.Cut(strings.TrimPrefix(part, "@"), "@")
			part, _, _ = strings.Cut(part, "=")
			if part = strings.Trim(nonName.ReplaceAllString(affixes.ReplaceAllString(part, ""), "-"), "-"); !slices.Contains(anonymous, part) {
				return part[:min(len(part), 64)]
			}
		}
		break
	}
	return "server"
}
