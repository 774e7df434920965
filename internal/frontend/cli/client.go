package cli

import (
	"cmp"
	"context"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"writ/internal/frontend/api"
	"writ/internal/node"
)

// withClient runs a command's work on the API: that of $WRIT_URL if it is set, and otherwise in this process.
// The caller is the holder of $WRIT_TOKEN if that is set, and otherwise the person at this machine.
func (a *app) withClient(cmd *cobra.Command, work func(*api.Client) error) error {
	address, token := strings.TrimSpace(os.Getenv("WRIT_URL")), strings.TrimSpace(os.Getenv("WRIT_TOKEN"))
	if address != "" {
		client, err := api.Remote(address, token)
		if err != nil {
			return usageError("$WRIT_URL: %w", err)
		} else if token == "" {
			return usageError("$WRIT_URL is set, so $WRIT_TOKEN must be too; `writ token create` on the server makes a token")
		}
		return work(client)
	}
	return a.withNode(cmd, func(n *node.Node) (err error) {
		by := node.LocalUser()
		if token != "" {
			if by, err = n.Engine.Authenticate(token); err != nil {
				return err
			}
		}
		return work(api.Local(n, by))
	})
}

// run is one run of a command that uses the API.
type run struct {
	*printer
	ctx    context.Context
	cmd    *cobra.Command
	client *api.Client
	args   []string
}

// onAPI makes a command do its work through the API, and gives it --json.
func (a *app) onAPI(cmd *cobra.Command, work func(run) error) *cobra.Command {
	asJSON := cmd.Flags().Bool("json", false, "print JSON Lines")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return a.withClient(cmd, func(client *api.Client) error {
			p := newPrinter(cmd.OutOrStdout())
			p.json = *asJSON
			return cmp.Or(work(run{p, cmd.Context(), cmd, client, args}), p.flush())
		})
	}
	return cmd
}

// note keeps its place among the lines that were printed.
func (r run) note(format string, args ...any) {
	_ = r.flush() // the last flush reports the error
	note(r.cmd, format, args...)
}

// takes accepts from least to most arguments, and otherwise shows how the command is used.
func takes(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < least || len(args) > most {
			return usageError("usage: %s", cmd.UseLine())
		}
		return nil
	}
}

// refuseBlank refuses flags that were given empty, as an unset shell variable does: without them the command
// would cover more than was meant.
func refuseBlank(cmd *cobra.Command, names ...string) error {
	for _, name := range names {
		if flag := cmd.Flag(name); flag.Changed && flag.Value.String() == "" {
			return usageError("--%s is empty", name)
		}
	}
	return nil
}
