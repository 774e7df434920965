package cli

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"writ/internal/frontend/demo"
)

func init() { register(demoCommand) }

func demoCommand(*app) *cobra.Command {
	cmd := &cobra.Command{
		Use: "demo", Short: "Take a short tour, on real files in a temporary folder", Args: takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			self, err := os.Executable()
			if err != nil {
				return err
			}
			tour := &demo.Tour{Writ: self, Out: cmd.OutOrStdout()}
			if term.IsTerminal(int(os.Stdin.Fd())) && term.IsTerminal(int(os.Stdout.Fd())) {
				tour.Confirm = demoConfirmer(cmd.Context())
			}
			return tour.Run(cmd.Context())
		},
	}
	cmd.AddCommand(&cobra.Command{
		Use: "files FOLDER", Short: "Be the tour's file server", Hidden: true, Args: takes(1, 1),
		RunE: func(_ *cobra.Command, args []string) error { return demo.Serve(args[0], os.Stdin, os.Stdout) },
	})
	return cmd
}

func demoConfirmer(ctx context.Context) func(string) bool {
	lines := typedLines()
	return func(question string) bool {
		fmt.Printf("\n%s [Y/n] ", question)
		select {
		case line, open := <-lines:
			return open && (line == "" || strings.EqualFold(line[:1], "y"))
		case <-ctx.Done():
			return false
		}
	}
}
