package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/spf13/cobra"

	"writ/internal/config"
	"writ/internal/host/sandbox"
	"writ/internal/node"
)

func init() { register(doctorCommand) }

// diagnosis is what this machine and set-up enforce.
type diagnosis struct {
	Home    string              `json:"home"`
	Config  string              `json:"config"`
	Sandbox sandbox.Enforcement `json:"sandbox"`
	Trials  []sandbox.Trial     `json:"trials"`
	Network []string            `json:"network"`
	// Unconfined are the stdio servers that run with all of the user's rights.
	Unconfined []string `json:"unconfined_servers"`
	// Boundary is "sandbox" or "none". Server is the one that $WRIT_URL names.
	Boundary string `json:"boundary"`
	Server   string `json:"server,omitempty"`
}

func doctorCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{Use: "doctor", Short: "Show what this machine and set-up really enforce", Args: takes(0, 0)}
	asJSON := cmd.Flags().Bool("json", false, "print JSON")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return a.withNode(cmd, func(n *node.Node) error {
			d, err := diagnose(cmd, n)
			if err != nil {
				return err
			}
			if *asJSON {
				err = json.MarshalWrite(cmd.OutOrStdout(), d)
				fmt.Fprintln(cmd.OutOrStdout())
			} else {
				d.print(cmd.OutOrStdout())
			}
			if d.Sandbox.Confined && d.Boundary == "none" {
				return errors.New("the sandbox started, but failed a trial")
			}
			return err
		})
	}
	return cmd
}

func diagnose(cmd *cobra.Command, n *node.Node) (diagnosis, error) {
	current := n.Config.Current()
	d := diagnosis{Home: n.Home, Config: n.Config.Path(), Network: current.Exec.Sandbox.Network, Boundary: "none"}
	if address, err := url.Parse(strings.TrimSpace(os.Getenv("WRIT_URL"))); err == nil {
		d.Server = address.Host
	}
	for name, server := range current.Servers {
		if len(server.Command) > 0 && server.Sandbox == nil {
			d.Unconfined = append(d.Unconfined, name)
		}
	}
	slices.Sort(d.Unconfined)
	policy, err := n.SandboxPolicy(config.ExecTool, current.Exec.Sandbox)
	if err != nil {
		return d, err
	}
	if d.Sandbox, d.Trials, err = sandbox.Try(cmd.Context(), policy, n.KeyFile); err != nil {
		return d, fmt.Errorf("try the sandbox: %w", err)
	}
	if d.Sandbox.Confined && !slices.ContainsFunc(d.Trials, func(t sandbox.Trial) bool { return !t.Held }) {
		d.Boundary = "sandbox"
	}
	return d, nil
}

func (d diagnosis) print(w io.Writer) {
	line := func(label string, text ...string) {
		fmt.Fprintf(w, "%-10s%s\n", label, visible(strings.Join(text, " ")))
	}
	line("Home", d.Home)
	if _, err := os.Stat(d.Config); err == nil {
		line("Config", d.Config)
	} else {
		line("Config", "the defaults, as there is no", d.Config)
	}
	line("Sandbox", cmp.Or(strings.Join(d.Sandbox.Layers, ", "), "none"))
	for _, trial := range d.Trials {
		line(map[bool]string{true: "  ok", false: "  FAILED"}[trial.Held], trial.Claim)
	}
	for _, weakness := range d.Sandbox.Weaker {
		line("  weaker", weakness)
	}
	if d.Sandbox.Confined {
		line("Network", "listed for commands:", cmp.Or(strings.Join(d.Network, ", "), "nothing"))
	}
	if len(d.Unconfined) > 0 {
		line("Servers", "not confined, as they have no `sandbox:`:", strings.Join(d.Unconfined, ", "))
	}
	if d.Boundary == "sandbox" {
		line("Boundary", "the sandbox, for what runs through `writ exec` or in a server with `sandbox:`.")
		line("", "An agent's own shell and file tools are outside it, and can do all that you can.")
	} else {
		line("Boundary", "none on this machine: an agent with a shell can do all that you can, to writ's files too.")
	}
	if d.Server != "" {
		line("", "The server at", d.Server, "is a boundary for its own tools if it runs under another account.")
	}
}
