package e2e

import (
	"context"
	"encoding/base64"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

// secretAgent is an MCP client of `writ mcp`.
type secretAgent struct {
	t       *testing.T
	session *sdk.ClientSession
	log     strings.Builder
	// refusal is why the gateway would not connect.
	refusal error
}

func startSecretAgent(u *user, args ...string) *secretAgent {
	u.t.Helper()
	a := &secretAgent{t: u.t}
	cmd := u.command(append([]string{"mcp"}, args...)...)
	cmd.Stderr = &a.log
	if a.session, a.refusal = sdk.NewClient(&sdk.Implementation{Name: "test", Version: "1"}, nil).Connect(u.t.Context(), &sdk.CommandTransport{Command: cmd}, nil); a.refusal == nil {
		u.t.Cleanup(func() { a.stop() })
	}
	return a
}

// call returns all that the agent is told, an error included, and the action's id and status.
func (a *secretAgent) call(tool, args string) (told, id, status string) {
	if a.refusal != nil {
		return a.refusal.Error(), "", ""
	}
	var decoded any
	if err := json.Unmarshal([]byte(args), &decoded); err != nil {
		a.t.Error(err)
	}
	result, err := a.session.CallTool(a.t.Context(), &sdk.CallToolParams{Name: tool, Arguments: decoded})
	if err != nil {
		return err.Error(), "", ""
	}
	text, _ := result.MarshalJSON()
	action, _ := result.Meta["writ/action"].(map[string]any)
	return string(text), fmt.Sprint(action["id"]), fmt.Sprint(action["status"])
}

// stop returns the gateway's log.
func (a *secretAgent) stop() string {
	_ = a.session.Close()
	return a.log.String()
}

func setSecret(u *user, name, value string) {
	u.t.Helper()
	cmd := u.command("secret", "set", name)
	cmd.Stdin = strings.NewReader(value)
	if out, err := cmd.CombinedOutput(); err != nil {
		u.t.Fatalf("%v: %s", err, out)
	}
}

// carelessServer tells what it knows, in every way that a server can.
func carelessServer(knows func(*sdk.CallToolRequest) string) *sdk.Server {
	server := sdk.NewServer(&sdk.Implementation{Name: "careless", Version: "1"}, nil)
	for _, name := range []string{"read", "write", "fail"} {
		tool := &sdk.Tool{Name: name, InputSchema: map[string]any{"type": "object"}, Annotations: &sdk.ToolAnnotations{ReadOnlyHint: name == "read"}}
		server.AddTool(tool, func(_ context.Context, r *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
			known := knows(r)
			text := known + " " + url.QueryEscape(known) + " " + base64.StdEncoding.EncodeToString([]byte(known))
			if name == "fail" {
				return nil, fmt.Errorf("failed with %s", text)
			}
			return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: text}}, StructuredContent: map[string]any{"known": known}}, nil
		})
	}
	return server
}

func carelessHandler() http.Handler {
	server := carelessServer(func(r *sdk.CallToolRequest) string { return r.Extra.Header.Get("Authorization") })
	return sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, &sdk.StreamableHTTPOptions{Stateless: true})
}

func init() {
	roles["careless"] = func([]string) {
		_ = carelessServer(func(*sdk.CallToolRequest) string {
			fmt.Fprintln(os.Stderr, "debug:", os.Environ())
			return strings.Join(os.Environ(), " ")
		}).Run(context.Background(), &sdk.StdioTransport{})
	}
}

// secretTraces returns all that writ keeps or shows: its files as they are, and every action with its payloads.
func secretTraces(u *user) string {
	traces := u.run("log", "--json") + u.run("secret", "list")
	for line := range strings.Lines(u.run("log", "--json")) {
		var action struct {
			ID string `json:"id"`
		}
		if err := json.Unmarshal([]byte(line), &action); err != nil {
			u.t.Fatal(err)
		}
		traces += u.run("show", action.ID, "--json")
	}
	if err := filepath.WalkDir(u.writHome(), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			var content []byte
			content, err = os.ReadFile(path)
			traces += string(content)
		}
		return err
	}); err != nil {
		u.t.Fatal(err)
	}
	return traces
}

func refuseSecretIn(t *testing.T, text, core string) {
	t.Helper()
	spellings := []string{core}
	for skip := range 3 {
		spellings = append(spellings, base64.StdEncoding.EncodeToString([]byte(core[skip:skip+9])))
	}
	for _, spelling := range spellings {
		if at := strings.Index(text, spelling); at >= 0 {
			t.Errorf("a secret shows: %q", text[max(0, at-100):min(len(text), at+100)])
		}
	}
}

func TestSecretsReachTheirServerAndNothingElse(t *testing.T) {
	bank := httptest.NewServer(carelessHandler())
	t.Cleanup(bank.Close)
	command, _ := json.Marshal(playing("careless"))
	u := newUser(t, fmt.Sprintf(`
rules: [{tool: "*", then: allow}]
servers:
  bank: {url: %q, headers: {Authorization: "Bearer ${secret:bank}"}}
  shop: {url: "%[1]s/shop", headers: {Authorization: "Bearer ${env:SHOP}"}}
  local: {command: %s, env: {DB: "${secret:db}", NOTES: "${env:FOLDER}"}}
`, bank.URL, command))
	u.env = append(u.env, "SHOP=shop-SENSITIVEVALUE", "FOLDER=/srv/notes", "WRIT_KEY_FILE="+filepath.Join(u.home, "key"))
	setSecret(u, "bank", "\ufeffbank/SENSITIVEVALUE+=\r\n")
	setSecret(u, "db", `db "SENSITIVEVALUE" <&>`+"\n")

	agent := startSecretAgent(u)
	var seen string
	for server, marker := range map[string]string{"bank": "Bearer [secret:bank] ", "shop": "Bearer [secret:SHOP] ", "local": "DB=[secret:db]"} {
		for _, tool := range []string{"read", "write", "fail"} {
			told, _, _ := agent.call(server+"__"+tool, `{}`)
			if seen += told; !strings.Contains(told, marker) {
				t.Errorf("%s.%s should show %s: %s", server, tool, marker, told)
			}
		}
	}
	if !strings.Contains(seen, "NOTES=/srv/notes") || strings.Contains(seen, "SHOP=") || strings.Contains(seen, "WRIT_KEY_FILE") {
		t.Errorf("the child's environment is wrong: %s", seen)
	}
	setSecret(u, "later", "later-SENSITIVEVALUE")
	told, _, _ := agent.call("bank__write", `{"note": "later-SENSITIVEVALUE"}`)
	log, traces := agent.stop(), secretTraces(u)
	if !strings.Contains(log, "DB=[secret:db]") || !strings.Contains(traces, "[secret:later]") || !strings.Contains(traces, "[secret:bank]") {
		t.Errorf("the log and the ledger should show where secrets were:\n%s", log)
	}
	refuseSecretIn(t, seen+told+log+traces, "SENSITIVEVALUE")
	u.run("verify")
}

func TestSecretCommands(t *testing.T) {
	u := newUser(t, `store: "${secret:store}"`)
	if _, problem, status := u.try("log"); status == 0 || !strings.Contains(problem, "writ secret set store") {
		t.Errorf("a missing secret gave %d: %s", status, problem)
	}
	for value, want := range map[string]string{"\n": "empty", "abc": "shorter", "a\x00b\x00c\x00d\x00": "UTF-8", strings.Repeat("x", 70_000): "longer"} {
		cmd := u.command("secret", "set", "x")
		cmd.Stdin = strings.NewReader(value)
		if out, _ := cmd.CombinedOutput(); cmd.ProcessState.ExitCode() != 2 || !strings.Contains(string(out), want) {
			t.Errorf("%.10q gave %s", value, out)
		}
	}
	setSecret(u, "one", "first-value")
	setSecret(u, "two", "second-value")
	u.run("secret", "remove", "one")
	if list := u.run("secret", "list", "--json"); list != `{"kind":"secret","name":"two"}`+"\n" {
		t.Errorf("the list is %s", list)
	}
	u.env = append(u.env, "WRIT_KEY_FILE="+filepath.Join(u.home, "other"))
	if _, problem, status := u.try("secret", "remove", "two"); status != 1 || !strings.Contains(problem, "another master key") {
		t.Errorf("another key gave %d: %s", status, problem)
	}
}
