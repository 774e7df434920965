// Package cli is the command line. Each command is in a file of its own, and registers itself.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"writ/internal/config"
	"writ/internal/node"
)

// Exit statuses.
const (
	exitFailed = 1
	exitUsage  = 2
)

// app is what commands share.
type app struct {
	configFile string
	// running is set once a command's flags and arguments have been accepted.
	running bool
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
	return errors.Join(work(n), n.Close(cmd.Context()))
}

// Main runs the command line, and returns the exit status.
func Main() int {
	a := new(app)
	root := &cobra.Command{
		Use: "writ", Short: "Check, approve, record and undo what AI agents do", SilenceErrors: true, SilenceUsage: true,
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
	if !errors.As(err, &exit) && (!a.running || errors.As(err, new(*config.Error))) {
		exit.status = exitUsage
	}
	if exit.cause != nil {
		fmt.Fprintln(os.Stderr, "writ:", exit.cause)
	}
	return exit.status
}
