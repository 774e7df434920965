package cli

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"writ/internal/engine"
	"writ/internal/frontend/api"
	"writ/internal/frontend/plain"
	"writ/internal/record"
	"writ/internal/spelling"
)

func init() { register(toolsCommand) }

func toolsCommand(a *app) *cobra.Command {
	cmd := a.onAPI(&cobra.Command{Use: "tools", Short: "List the tools that writ has pinned", Args: takes(0, 0)}, func(r run) error {
		tools, err := api.Tools.Do(r.ctx, r.client, api.ToolQuery{})
		if err != nil {
			return err
		}
		rows := [][]string{{"TOOL", "STATUS", "EFFECT", "TARGET"}}
		for _, tool := range tools.Items {
			r.data(tool)
			rows = append(rows, []string{tool.Tool, standing(tool), tool.Effect, tool.Target})
		}
		if !r.json && len(tools.Items) == 0 {
			r.line("No tools yet. A server's tools are pinned when an agent first lists them.")
		} else if !r.json {
			r.table("", rows)
		}
		return nil
	})
	cmd.AddCommand(toolsShowCommand(a), toolsAcceptCommand(a))
	return cmd
}

func standing(tool engine.PinnedTool) string {
	if tool.Unvouched && tool.Status == record.Pinned {
		return "registered"
	}
	return string(tool.Status)
}

// toolsNamed returns the tool of a name at each target that has one.
func (r run) toolsNamed(name string) (named []engine.PinnedTool, _ error) {
	tools, err := api.Tools.Do(r.ctx, r.client, api.ToolQuery{})
	var others []string
	for _, tool := range tools.Items {
		if others = append(others, tool.Tool); tool.Tool == name {
			named = append(named, tool)
		}
	}
	if err == nil && len(named) == 0 {
		err = fmt.Errorf("there is no tool %q%s", name, spelling.Hint(name, others))
	}
	return named, err
}

func toolsShowCommand(a *app) *cobra.Command {
	return a.onAPI(&cobra.Command{Use: "show SERVER.TOOL", Short: "Show a tool's definition, and how it has changed", Args: takes(1, 1)}, func(r run) error {
		tools, err := r.toolsNamed(r.args[0])
		for _, tool := range tools {
			if !r.data(tool) {
				r.definition(tool)
			}
		}
		return err
	})
}

// definition prints how the offered definition differs from the pinned one, or the pinned one if none is offered.
func (p *printer) definition(tool engine.PinnedTool) {
	p.line("%s  %s  at %s", tool.Tool, standing(tool), tool.Target)
	if tool.Offered != nil {
		p.line("digest %s", tool.OfferedDigest)
	}
	for line := range strings.Lines(plain.Definition(tool)) {
		p.write("  " + strings.TrimSuffix(line, "\n"))
	}
}

func toolsAcceptCommand(a *app) *cobra.Command {
	var digest string
	var yes bool
	cmd := &cobra.Command{
		Use: "accept SERVER.TOOL", Short: "Show how a tool's definition has changed, and trust it", Args: takes(1, 1), PreRunE: refuseInAgentShell,
	}
	cmd.Flags().StringVar(&digest, "digest", "", "accept only the definition with this digest")
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask, even on a terminal")
	return a.onAPI(cmd, func(r run) error {
		tools, err := r.toolsNamed(r.args[0])
		if err != nil {
			return err
		}
		tools = slices.DeleteFunc(tools, func(t engine.PinnedTool) bool {
			return t.Status == record.Pinned && !t.Unvouched || cmd.Flags().Changed("digest") && string(t.OfferedDigest) != digest
		})
		if len(tools) == 0 && cmd.Flags().Changed("digest") {
			return fmt.Errorf("no definition of %s with that digest is on offer; `writ tools show %[1]s` shows what is", r.args[0])
		} else if len(tools) == 0 {
			r.note("%s is already pinned as it is offered", r.args[0])
		}
		for _, tool := range tools {
			if err := r.accept(tool, yes || digest != ""); err != nil {
				return err
			}
		}
		return nil
	})
}

func (r run) accept(tool engine.PinnedTool, sure bool) error {
	if !r.json {
		if r.definition(tool); !sure && term.IsTerminal(int(os.Stdin.Fd())) && !r.confirm("Accept it?") {
			return errors.New("not accepted")
		}
	}
	accepted, err := api.Accept.Do(r.ctx, r.client, api.Acceptance{Tool: tool.Tool, Target: tool.Target, Digest: string(tool.OfferedDigest)})
	for _, tool := range accepted.Items {
		if !r.data(tool) {
			r.line("Accepted %s, as a %s.", tool.Tool, tool.Effect)
		}
	}
	return err
}

func (r run) confirm(question string) bool {
	_ = r.flush() // the last flush reports the error
	r.cmd.PrintErr(question, " [y/N] ")
	answers := make(chan string, 1)
	go func() {
		answer, _ := bufio.NewReader(os.Stdin).ReadString('\n') // no answer is a no
		answers <- strings.ToLower(strings.TrimSpace(answer))
	}()
	select {
	case answer := <-answers:
		return answer == "y" || answer == "yes"
	case <-r.ctx.Done():
		return false
	}
}
