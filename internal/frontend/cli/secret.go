package cli

import (
	"context"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"writ/internal/config"
	"writ/internal/host/secret"
	"writ/internal/node"
	"writ/internal/spelling"
)

func init() { register(secretCommand) }

func secretCommand(*app) *cobra.Command {
	cmd := &cobra.Command{
		Use: "secret set|list|remove", Short: "Keep the values that the config names as ${secret:NAME}", Args: takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	list := &cobra.Command{Use: "list", Short: "List the names of secrets and sign-ins", Args: takes(0, 0), RunE: listSecrets}
	list.Flags().Bool("json", false, "print JSON Lines")
	cmd.AddCommand(list,
		&cobra.Command{Use: "set NAME", Short: "Store a secret, read from stdin", Args: takes(1, 1), PreRunE: refuseInAgentShell, RunE: setSecret},
		&cobra.Command{Use: "remove NAME", Short: "Remove a secret", Args: takes(1, 1), PreRunE: refuseInAgentShell, RunE: removeSecret})
	return cmd
}

func setSecret(cmd *cobra.Command, args []string) error {
	name := args[0]
	if config.CheckName(strings.ReplaceAll(name, ".", "_")) != nil || name[0] == '.' {
		// The name is not repeated, as it may be NAME=VALUE.
		return usageError("a secret's name is 1 to 64 letters, digits, '_', '-' or '.'; the value goes on stdin")
	}
	value, err := readSecret(cmd.Context(), name)
	if err != nil {
		return err
	}
	return changeVault(cmd, func(c *secret.Contents) error {
		c.Secrets[name] = value
		return nil
	})
}

func readSecret(ctx context.Context, name string) (string, error) {
	text, err := readUnseen(ctx, "Value of "+name+": ")
	value := strings.TrimSpace(strings.TrimPrefix(string(text), "\ufeff"))
	switch {
	case err != nil:
		return "", fmt.Errorf("read the value: %w", err)
	case len(text) > secret.MaxLength:
		return "", usageError("the value is longer than %d KiB", secret.MaxLength>>10)
	case value == "":
		return "", usageError("the value is empty; give it on stdin")
	case !utf8.ValidString(value) || strings.ContainsRune(value, 0):
		return "", usageError("the value is not UTF-8 text, so no header or variable could carry it")
	case len(value) < secret.MinLength:
		return "", usageError("the value is shorter than %d bytes, so scrubbing it would mangle ordinary text", secret.MinLength)
	}
	return value, nil
}

// readUnseen reads all of a pipe, or one line from a terminal with its echo off.
func readUnseen(ctx context.Context, prompt string) ([]byte, error) {
	read := func() ([]byte, error) { return io.ReadAll(io.LimitReader(os.Stdin, secret.MaxLength+1)) }
	stdin := int(os.Stdin.Fd())
	if state, err := term.GetState(stdin); err == nil {
		fmt.Fprint(os.Stderr, prompt)
		defer fmt.Fprintln(os.Stderr)
		defer func() { _ = term.Restore(stdin, state) }() // an interrupt would leave the echo off
		read = func() ([]byte, error) { return term.ReadPassword(stdin) }
	}
	var text []byte
	done := make(chan error, 1)
	go func() {
		var err error
		text, err = read()
		done <- err
	}()
	select {
	case err := <-done:
		return text, err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

func removeSecret(cmd *cobra.Command, args []string) error {
	return changeVault(cmd, func(c *secret.Contents) error { return removeNamed(c.Secrets, "secret", args[0]) })
}

func removeNamed[T any](from map[string]T, kind, name string) error {
	if _, known := from[name]; !known {
		return fmt.Errorf("there is no %s named %q%s", kind, name, spelling.Hint(name, slices.Sorted(maps.Keys(from))))
	}
	delete(from, name)
	return nil
}

// refuseRemote keeps a person who works on a remote writ from changing this machine's secrets by mistake.
func refuseRemote() error {
	if strings.TrimSpace(os.Getenv("WRIT_URL")) != "" {
		return usageError("secrets and sign-ins stay on one machine, and $WRIT_URL names another; run this there, or unset it")
	}
	return nil
}

func localVault() (*secret.Vault, error) {
	if err := refuseRemote(); err != nil {
		return nil, err
	}
	return node.OpenVault()
}

func changeVault(cmd *cobra.Command, change func(*secret.Contents) error) error {
	vault, err := localVault()
	if err != nil {
		return err
	}
	return vault.Update(cmd.Context(), change)
}

func listSecrets(cmd *cobra.Command, _ []string) error {
	vault, err := localVault()
	if err != nil {
		return err
	}
	stored, err := vault.Read()
	if err != nil {
		return err
	}
	p := newPrinter(cmd.OutOrStdout())
	p.json, _ = cmd.Flags().GetBool("json")
	type entry struct {
		Kind string `json:"kind"`
		Name string `json:"name"`
	}
	show := func(kind string, names []string) {
		for _, name := range names {
			if !p.data(entry{kind, name}) {
				p.line("%-6s  %s", kind, name)
			}
		}
	}
	show("secret", slices.Sorted(maps.Keys(stored.Secrets)))
	show("login", slices.Sorted(maps.Keys(stored.Logins)))
	return p.flush()
}
