// Package cli is the command line. Each command is in a file of its own, and registers itself.
package cli

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/signal"
	"runtime/debug"
	"sync/atomic"
	"syscall"

	"github.com/spf13/cobra"

	"writ/internal/config"
	"writ/internal/engine"
	"writ/internal/node"
)

// Exit statuses.
const (
	exitFailed = 1
	exitUsage  = 2
)

// gcPercent spends memory on speed: the live heap is small, so by default it would be collected very often.
const gcPercent = 400

// app is what commands share.
type app struct {
	configFile string
	// running is set once a command's flags and arguments have been accepted.
	running bool
	// node, once one is open, knows the secrets that messages must not show.
	node atomic.Pointer[node.Node]
}

// Write prints a log record or an error.
func (a *app) Write(message []byte) (int, error) {
	text := message
	if n := a.node.Load(); n != nil {
		text = n.Scrub(text)
	}
	_, err := fmt.Fprintln(os.Stderr, "writ:", visibleLines(string(text)))
	return len(message), err
}

var commands []func(*app) *cobra.Command

func register(build ...func(*app) *cobra.Command) { commands = append(commands, build...) }

// exitError ends the program with a status. Its cause, if any, is printed.
type exitError struct {
	status int
	cause  error
}

func (e exitError) Error() string { return fmt.Sprint(e.cause) }

func usageError(format string, args ...any) error {
	return exitError{exitUsage, fmt.Errorf(format, args...)}
}

// withNode runs a command's work on a local node.
func (a *app) withNode(cmd *cobra.Command, work func(*node.Node) error) error {
	n, err := node.Open(a.configFile)
	if err != nil {
		return err
	}
	a.node.Store(n)
	return errors.Join(work(n), n.Close(cmd.Context()))
}

func version() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		return info.Main.Version
	}
	return "unknown"
}

// Main runs the command line, and returns the exit status.
func Main() int {
	a := new(app)
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
	log.SetFlags(0)
	log.SetOutput(a) // slog's default handler writes here too
	root := &cobra.Command{
		Use: "writ", Short: "Check, approve, record and undo what AI agents do", SilenceErrors: true, SilenceUsage: true,
		Version:          version(),
		PersistentPreRun: func(*cobra.Command, []string) { a.running = true },
	}
	root.PersistentFlags().StringVar(&a.configFile, "config", "", "config `file` (default $WRIT_CONFIG, else writ.yaml in $WRIT_HOME)")
	for _, build := range commands {
		root.AddCommand(build(a))
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	err := root.ExecuteContext(ctx)
	if err == nil {
		return 0
	}
	exit := exitError{exitFailed, err}
	if !errors.As(err, &exit) && (!a.running || errors.Is(err, engine.ErrInvalid) || errors.As(err, new(*config.Error))) {
		exit.status = exitUsage
	}
	if exit.cause != nil {
		fmt.Fprint(a, exit.cause)
	}
	return exit.status
}
