package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/spf13/cobra"

	"writ/internal/adapter/command"
	"writ/internal/config"
	"writ/internal/engine"
	"writ/internal/node"
	"writ/internal/record"
)

// exitNotRun tells writ's own refusal from any status of the command.
const exitNotRun = 125

func init() { register(execCommand) }

// execution is one run of `writ exec`.
type execution struct {
	command.Arguments
	cmd                        *cobra.Command
	principal, session, repeat string
}

func execCommand(a *app) *cobra.Command {
	x := new(execution)
	x.cmd = &cobra.Command{
		Use: "exec [--unconfined] -- COMMAND...", Short: "Run a command confined, so that it can be undone",
		Long: "Run a command confined, so that it can be undone.\n\nIts streams and status are passed on. The status is 125 if it did not run.",
	}
	flags := x.cmd.Flags()
	flags.SetInterspersed(false)
	flags.BoolVar(&x.Unconfined, "unconfined", false, "run it outside the sandbox, which needs approval")
	flags.StringSliceVar(&x.Network, "network", nil, "let it reach a `host` that the config does not list, which needs approval")
	flags.StringVar(&x.principal, "as", "agent", "the `principal` that runs it")
	flags.StringVar(&x.session, "session", "", "the session that it belongs to (default $WRIT_SESSION, else the calling process)")
	flags.StringVar(&x.repeat, "repeat", "", "run the command of an earlier `action` again on purpose")
	x.cmd.SetFlagErrorFunc(func(_ *cobra.Command, err error) error { return exitError{exitNotRun, err} })
	x.cmd.RunE = func(_ *cobra.Command, args []string) error {
		x.Command = args
		if err := x.check(); err != nil {
			return exitError{exitNotRun, err}
		}
		status := exitNotRun
		err := a.withNode(x.cmd, func(n *node.Node) (err error) {
			status, err = x.run(n)
			return err
		})
		if err == nil && status == 0 {
			return nil
		}
		return exitError{status, err}
	}
	return x.cmd
}

func (x *execution) check() (err error) {
	if x.Dir, err = os.Getwd(); err != nil {
		return fmt.Errorf("find the current folder: %w", err)
	}
	switch {
	case (len(x.Command) == 0) == (x.repeat == ""):
		return errors.New("give a command, as in `writ exec -- make test`, or else --repeat")
	case os.Getenv("WRIT_URL") != "":
		return errors.New("commands run on this machine, and cannot be judged by the server at $WRIT_URL; unset it")
	case slices.ContainsFunc(append([]string{x.Dir}, x.Command...), func(text string) bool { return !utf8.ValidString(text) }):
		return errors.New("the command and its folder must be UTF-8 to be recorded; a shell can spell other bytes, as in $'\\xe9'")
	}
	x.session = cmp.Or(x.session, os.Getenv("WRIT_SESSION"), os.Getenv("CODEX_THREAD_ID"), "shell-"+strconv.Itoa(os.Getppid()))
	return engine.CheckPrincipalName(x.principal)
}

func (x *execution) run(n *node.Node) (status int, err error) {
	by := engine.Principal{Name: x.principal, Role: record.Agent}
	if token := strings.TrimSpace(os.Getenv("WRIT_TOKEN")); token != "" {
		if by, err = n.Engine.Authenticate(token); err != nil {
			return exitNotRun, err
		}
	}
	// Until the command starts, a signal ends the wait. From then on it is the command's, and writ stays to record.
	ctx, cancel := context.WithCancel(context.WithoutCancel(x.cmd.Context()))
	defer cancel()
	stay, signals := context.AfterFunc(x.cmd.Context(), cancel), make(chan os.Signal, 4)
	runner := n.Runner()
	runner.Stdin, runner.Stdout, runner.Stderr, runner.Signals = os.Stdin, os.Stdout, os.Stderr, signals
	started := false
	runner.Starting = func() {
		stay()
		started = true
		signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT)
		signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // a reader that leaves must end the command, not writ
	}
	for repeat := x.repeat; ; {
		request := engine.Request{Principal: by, Tool: config.ExecTool, Arguments: record.Canonical(x.Arguments)}
		if repeat != "" {
			if request, err = n.Engine.Repeat(by, repeat); err != nil {
				return exitNotRun, err
			}
		}
		request.Via, request.Session, request.Waiting, request.HowToRepeat = runner, x.session, x.waiting, howToRepeat
		result, err := n.Engine.Call(ctx, request)
		if err != nil {
			return exitNotRun, err
		}
		ended := new(command.Result)
		if json.Unmarshal(result.Result, ended) != nil {
			ended = nil // it did not run
		}
		switch {
		case started && ended != nil:
			x.report(result.Action, ended)
			return ended.Status, nil
		case started && result.Status == engine.Unknown:
			return exitFailed, errors.New(strings.TrimPrefix(result.Notice, "writ: "))
		case ended != nil && ended.Sealed && x.repeat == "" && repeat != result.Action.ID:
			repeat = result.Action.ID // the run that it matched could have used the network, and did not
		default:
			return exitNotRun, notRun(result)
		}
	}
}

func (x *execution) waiting(result engine.Result) {
	if id := engine.ShortID(result.Action.ID); result.Status == engine.Pending {
		note(x.cmd, "waiting for `writ approve %s`, as %s", id, strings.Join(result.Action.Texts(record.PayloadReasons), "; "))
	} else {
		note(x.cmd, "waiting for the same command, which is running as action %s", id)
	}
}

func howToRepeat(id string) string { return "run `writ exec --repeat " + id + "`" }

func notRun(result engine.Result) error {
	if result.Notice != "" {
		return errors.New(strings.TrimPrefix(result.Notice, "writ: "))
	}
	return fmt.Errorf("not run: the same command has just run; to do it again on purpose, %s", howToRepeat(result.Action.ID))
}

// report says what the sandbox did to the command, and the way forward.
func (x *execution) report(action *record.Action, ended *command.Result) {
	if ended.Cut != "" {
		note(x.cmd, "the command was cut short: %s (action %s)", ended.Cut, engine.ShortID(action.ID))
	}
	if hosts := ended.RefusedHosts; len(hosts) > 0 {
		note(x.cmd, "the sandbox refused to reach %s. To ask for that, run it again with `writ exec --network %s -- ...`, or with --unconfined",
			strings.Join(hosts, ", "), strings.Join(hosts, ","))
	}
	if paths := ended.RefusedPaths; len(paths) > 0 && ended.Status != 0 {
		note(x.cmd, "the sandbox refused %s. To ask for that, run it again with `writ exec --unconfined -- ...`", strings.Join(paths[:min(len(paths), 5)], ", "))
	}
}
