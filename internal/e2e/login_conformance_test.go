//go:build outside

package e2e

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

func init() {
	roles["signing-in"] = func(args []string) {
		if err := signInAndList(args[0], args[1], args[2]); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
	}
}

// signInAndList is the client that the conformance suite runs: a person at `writ login`, and then an agent.
func signInAndList(writ, home, server string) error {
	var given map[string]string
	_ = json.Unmarshal([]byte(os.Getenv("MCP_CONFORMANCE_CONTEXT")), &given)
	config := fmt.Sprintf("servers: {s: {url: %q, oauth: {client_id: %q, client_secret: %q}}}", server, given["client_id"], given["client_secret"])
	if err := os.WriteFile(filepath.Join(home, "writ.yaml"), []byte(config), 0o600); err != nil {
		return err
	}
	command := func(args ...string) *exec.Cmd {
		cmd := exec.Command(writ, args...)
		cmd.Env, cmd.Stderr = []string{"WRIT_HOME=" + home}, os.Stderr
		return cmd
	}
	login := command("login", "s")
	out, err := login.StdoutPipe()
	if err = errors.Join(err, login.Start()); err != nil {
		return err
	}
	for lines := bufio.NewScanner(out); lines.Scan(); {
		if address := strings.TrimSpace(lines.Text()); strings.HasPrefix(address, "http://") {
			if page, err := http.Get(address); err != nil || page.Body.Close() != nil {
				_ = login.Process.Kill()
			}
		}
	}
	if err := login.Wait(); err != nil {
		return err
	}
	session, err := sdk.NewClient(&sdk.Implementation{Name: "test", Version: "1"}, nil).Connect(context.Background(), &sdk.CommandTransport{Command: command("mcp")}, nil)
	if err != nil {
		return err
	}
	_, err = session.ListTools(context.Background(), nil)
	return errors.Join(err, session.Close())
}

func TestLoginPassesTheConformanceSuite(t *testing.T) {
	for scenario := range strings.FieldsSeq(`
		metadata-default metadata-var1 metadata-var2 metadata-var3 metadata-issuer-mismatch resource-mismatch pre-registration
		scope-from-www-authenticate scope-from-scopes-supported scope-omitted-when-undefined offline-access-scope offline-access-not-supported
		token-endpoint-auth-basic token-endpoint-auth-post token-endpoint-auth-none
		iss-supported iss-not-advertised iss-supported-missing iss-wrong-issuer iss-unexpected iss-normalized
		2025-03-26-oauth-metadata-backcompat 2025-03-26-oauth-endpoint-fallback`) {
		t.Run(scenario, func(t *testing.T) {
			u := newUser(t, "# the client fills this in")
			suite := exec.Command("conformance", "client", "--scenario", "auth/"+scenario, "--command", strings.Join(playing("signing-in", binary, u.writHome()), " "))
			suite.Env, suite.Dir = u.env, u.home
			if out, err := suite.CombinedOutput(); err != nil {
				t.Errorf("%v: %s", err, out)
			}
		})
	}
}
