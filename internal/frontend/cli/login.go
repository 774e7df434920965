package cli

import (
	"bufio"
	"cmp"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"writ/internal/host/secret"
	"writ/internal/node"
	"writ/internal/spelling"
)

func init() { register(loginCommand, logoutCommand) }

func loginCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use: "login SERVER", Short: "Sign in to a server that uses OAuth", Args: takes(1, 1), PreRunE: refuseInAgentShell,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := refuseRemote(); err != nil {
				return err
			}
			return a.withNode(cmd, func(n *node.Node) error {
				servers := n.Config.Current().Servers
				server := servers[args[0]]
				if server == nil {
					return usageError("%s has no server named %q%s", n.Config.Path(), args[0], spelling.Hint(args[0], slices.Sorted(maps.Keys(servers))))
				}
				if server.URL == "" {
					return usageError("%s has no url; give a command its credentials with `env:` and `writ secret set`", server.Name)
				}
				if err := n.Login(cmd.Context(), server, sendToProvider, typedLines()); err != nil {
					return err
				}
				fmt.Fprintf(cmd.OutOrStdout(), "Signed in to %s.\n", server.Name)
				return nil
			})
		},
	}
}

func logoutCommand(*app) *cobra.Command {
	return &cobra.Command{
		Use: "logout SERVER", Short: "Forget the sign-in to a server", Args: takes(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return changeVault(cmd, func(c *secret.Contents) error { return removeNamed(c.Logins, "sign-in", args[0]) })
		},
	}
}

func sendToProvider(address string) {
	fmt.Printf("Open this address to sign in:\n\n  %s\n\nIf the browser is on another machine, paste here the address that it ends at.\n", visible(address))
	openBrowser(address)
}

// openBrowser does its best, since the address is on the screen too. The opener may outlive this process.
func openBrowser(address string) {
	opener := strings.Fields(os.Getenv("BROWSER"))
	if len(opener) == 0 && term.IsTerminal(int(os.Stdout.Fd())) {
		opener = strings.Fields(cmp.Or(map[string]string{"darwin": "open", "windows": "rundll32 url.dll,FileProtocolHandler"}[runtime.GOOS], "xdg-open"))
	}
	if len(opener) > 0 {
		if browser := exec.Command(opener[0], append(opener[1:], address)...); browser.Start() == nil {
			go func() { _ = browser.Wait() }()
		}
	}
}

// typedLines reads stdin aside, so that waiting for a line can be interrupted.
func typedLines() <-chan string {
	lines := make(chan string)
	go func() {
		defer close(lines)
		for input := bufio.NewScanner(os.Stdin); input.Scan(); {
			lines <- strings.TrimSpace(input.Text())
		}
	}()
	return lines
}
