package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"writ/internal/config"
	"writ/internal/host/secret"
	"writ/internal/setup"
)

func init() { register(initCommand) }

func initCommand(a *app) *cobra.Command {
	var options setup.Options
	var dryRun, yes bool
	cmd := &cobra.Command{
		Use:       "init [AGENT]",
		Short:     "Put writ in front of an agent's MCP servers, or take it out again",
		Long:      "Put writ in front of the MCP servers in your own settings and this project's.\nAGENT is one of " + strings.Join(setup.Agents(), ", ") + "; the default is all.",
		ValidArgs: setup.Agents(),
		Args:      takes(0, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := refuseInAgentShell(cmd, args); err != nil && !dryRun {
				return err
			}
			options.Agent = strings.Join(args, "")
			if err := a.locateForInit(&options); err != nil {
				return err
			}
			plan, err := setup.NewPlan(options)
			if errors.Is(err, setup.ErrUnknownAgent) {
				return exitError{exitUsage, err}
			} else if err != nil {
				return err
			}
			out := cmd.OutOrStdout()
			printInitPlan(out, plan)
			switch {
			case len(plan.Steps) == 0:
				fmt.Fprintln(out, "Found no MCP servers in your settings or this project's.")
			case plan.Count(setup.Changed) == 0:
				fmt.Fprintln(out, "Nothing to change.")
			case dryRun:
				fmt.Fprintln(out, "Nothing was changed: this was a dry run.")
			case !yes && term.IsTerminal(int(os.Stdin.Fd())) && !(run{printer: newPrinter(out), ctx: cmd.Context(), cmd: cmd}).confirm("Make these changes?"):
				return errors.New("nothing was changed")
			default:
				if err := plan.Apply(cmd.Context()); err != nil {
					return err
				}
				fmt.Fprintln(out, "Done. Restart the agents that are running.")
				if !options.Remove {
					fmt.Fprintln(out, "`writ pending` lists the calls that wait for you; `writ init --remove` reverses this.")
				}
			}
			if plan.Count(setup.Broken) > 0 {
				return errors.New("some settings could not be read, and are as they were")
			}
			return nil
		},
	}
	cmd.Flags().BoolVar(&options.Remove, "remove", false, "take writ out again")
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "show the change, and do not make it")
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask, even on a terminal")
	return cmd
}

// locateForInit fills in where things are. It opens no ledger, so that a broken writ can still be taken out.
func (a *app) locateForInit(o *setup.Options) (err error) {
	if o.Dir, err = os.Getwd(); err != nil {
		return err
	}
	if o.Home, err = config.Home(); err != nil {
		return err
	}
	named := cmp.Or(a.configFile, os.Getenv("WRIT_CONFIG"))
	o.ConfigFile, _ = filepath.Abs(cmp.Or(named, filepath.Join(o.Home, "writ.yaml")))
	keyFile, _ := filepath.Abs(cmp.Or(os.Getenv("WRIT_KEY_FILE"), filepath.Join(o.Home, "master.key")))
	o.Env = map[string]string{}
	if cmp.Or(os.Getenv("WRIT_HOME"), os.Getenv("XDG_STATE_HOME")) != "" {
		o.Env["WRIT_HOME"] = o.Home
	}
	if named != "" {
		o.Env["WRIT_CONFIG"] = o.ConfigFile
	}
	if os.Getenv("WRIT_KEY_FILE") != "" {
		o.Env["WRIT_KEY_FILE"] = keyFile
	}
	if o.Writ, err = lastingPath(); err != nil {
		return err
	}
	if !o.Remove {
		if strings.HasPrefix(strings.TrimPrefix(o.Writ, os.TempDir()+string(filepath.Separator)), "go-build") || strings.Contains(filepath.ToSlash(o.Writ), "/go-build/") {
			return errors.New("this writ is a temporary build that agents would not find later; `go install` it first")
		}
		// With a broken config, no wrapped server would start.
		if _, err := config.Open(a.configFile, o.Home); err != nil {
			return err
		}
	}
	if err := os.MkdirAll(o.Home, 0o700); err != nil {
		return err
	}
	o.Key, err = secret.OpenKey(keyFile)
	return err
}

// lastingPath prefers the writ on PATH, which a package manager keeps as a link while versions come and go.
func lastingPath() (string, error) {
	self, err := os.Executable()
	if link, lookErr := exec.LookPath("writ"); err == nil && lookErr == nil {
		running, _ := os.Stat(self)
		if linked, _ := os.Stat(link); os.SameFile(running, linked) {
			return link, nil
		}
	}
	return self, err
}

func printInitPlan(out io.Writer, plan *setup.Plan) {
	line := func(indent int, text string) { fmt.Fprintf(out, "%*s%s\n", indent, "", visible(text)) }
	prefixes := map[setup.Outcome]string{setup.Left: "LEFT AS IT IS: ", setup.Broken: "CANNOT BE READ: "}
	for i, step := range plan.Steps {
		if i == 0 || step.Place != plan.Steps[i-1].Place {
			line(0, step.Place)
		}
		line(2, strings.TrimPrefix(step.Server+": ", ": ")+prefixes[step.Outcome]+step.Detail)
		for _, note := range step.Notes {
			line(4, note)
		}
	}
}
