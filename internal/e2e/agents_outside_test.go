//go:build outside

package e2e

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

// realAgent is how to configure and run one agent with nothing but a model on loopback.
type realAgent struct {
	program, file string
	// settings has a %s for the entry of the server, which is called "acme".
	settings string
	// stdio has a %q for the command and one for its argument; http has one for the URL.
	stdio, http string
	env, args   func(model string) []string
}

var realAgents = []realAgent{{
	program: "claude", file: ".claude.json",
	settings: `{"mcpServers": {"acme": {%s}}}`,
	stdio:    `"type": "stdio", "command": %q, "args": [%q], "env": {}`,
	http:     `"type": "http", "url": %q, "headers": {"Authorization": "Bearer ${ACME_PASS}", "X-Api-Key": "written-in-the-file"}`,
	env: func(model string) []string {
		return []string{
			"ANTHROPIC_BASE_URL=" + model, "ANTHROPIC_API_KEY=dummy", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1", "DISABLE_AUTOUPDATER=1",
			"ENABLE_TOOL_SEARCH=false", // the script does not look for tools,
		}
	},
	args: func(string) []string { return []string{"-p", "Go ahead.", "--allowedTools", "mcp__acme"} },
}, {
	program: "codex", file: ".codex/config.toml",
	settings: "check_for_update_on_startup = false\nanalytics.enabled = false\nfeatures.plugins = false\nfeatures.apps = false\n\n" +
		"[mcp_servers.acme]\n%s\nrequired = true\nstartup_timeout_sec = 60\ndefault_tools_approval_mode = \"approve\"\n",
	stdio: "command = %q\nargs = [%q]",
	http:  "url = %q\nbearer_token_env_var = \"ACME_PASS\"\nhttp_headers = { X-Api-Key = \"written-in-the-file\" }",
	env:   func(string) []string { return []string{"MODEL_KEY=dummy"} },
	args: func(model string) []string {
		provider := fmt.Sprintf(`model_providers.scripted={name="scripted", base_url=%q, wire_api="responses", env_key="MODEL_KEY"}`, model)
		return []string{"exec", "--skip-git-repo-check", "-c", provider, "-c", "model_provider=scripted", "-m", "scripted", "Go ahead."}
	},
}, {
	program: "gemini", file: ".gemini/settings.json",
	settings: `{
  "general": {"enableAutoUpdate": false}, "privacy": {"usageStatisticsEnabled": false}, // nothing leaves loopback
  "security": {"auth": {"selectedType": "gemini-api-key"}},
  "mcpServers": {"acme": {%s}}
}`,
	stdio: `"command": %q, "args": [%q]`,
	http:  `"httpUrl": %q, "headers": {"Authorization": "Bearer $ACME_PASS", "X-Api-Key": "written-in-the-file"}`,
	env: func(model string) []string {
		return []string{"GOOGLE_GEMINI_BASE_URL=" + model, "GEMINI_API_KEY=dummy", "GEMINI_CLI_TRUST_WORKSPACE=true"}
	},
	args: func(string) []string {
		return []string{"--approval-mode", "yolo", "-m", "gemini-2.5-pro", "-p", "Go ahead."}
	},
}}

// start returns once the agent is running. wait fails the test unless it then finishes.
func (a realAgent) start(u *user, entry string, script modelScript) (wait func()) {
	u.t.Helper()
	u.saveFile(a.file, fmt.Sprintf(a.settings, entry))
	u.t.Log(u.run("init", a.program))
	model := serveModel(u.t, script)
	// The agent knows nothing of WRIT_HOME: init must have passed it on.
	return startOutside(u, append(a.env(model), "ACME_PASS=taken-from-the-shell"), append([]string{a.program}, a.args(model)...)...)
}

// startOutside runs another maker's program with a bare environment.
func startOutside(u *user, env []string, command ...string) (wait func()) {
	u.t.Helper()
	ctx, cancel := context.WithTimeout(u.t.Context(), 3*time.Minute)
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	var output strings.Builder
	cmd.Env, cmd.Dir = append(env, "PATH="+os.Getenv("PATH"), "HOME="+u.home), u.home
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &output, &output, 10*time.Second
	if err := cmd.Start(); err != nil {
		u.t.Fatal(err)
	}
	u.t.Cleanup(func() {
		cancel()
		_ = cmd.Wait() // wait has already reported, unless the test failed before it
		u.t.Logf("%s said:\n%s", command[0], &output)
	})
	return func() {
		u.t.Helper()
		if err := cmd.Wait(); err != nil {
			u.t.Fatalf("%s: %v", command[0], err)
		}
	}
}

type listedAction struct {
	ID     string `json:"id"`
	Tool   string `json:"tool"`
	Status string `json:"status"`
}

func (u *user) listedActions(command, tool string) (actions []listedAction) {
	u.t.Helper()
	for line := range strings.Lines(u.run(command, "--json")) {
		var action listedAction
		if err := json.Unmarshal([]byte(line), &action); err != nil {
			u.t.Fatal(err)
		}
		if action.Tool == tool {
			actions = append(actions, action)
		}
	}
	return actions
}

// heldCall waits for a call to be held, and returns its id.
func (u *user) heldCall(tool string) string {
	u.t.Helper()
	for deadline := time.Now().Add(90 * time.Second); time.Now().Before(deadline); time.Sleep(200 * time.Millisecond) {
		if held := u.listedActions("pending", tool); len(held) > 0 {
			return held[0].ID
		}
	}
	u.t.Fatalf("no call of %s was held", tool)
	return ""
}

func (u *user) expectDoneOnce(tool string) {
	u.t.Helper()
	if actions := u.listedActions("log", tool); len(actions) != 1 || actions[0].Status != "done" {
		u.t.Errorf("the log has %+v", actions)
	}
	u.run("verify")
}

func TestRealAgentsWaitForApproval(t *testing.T) {
	for _, agent := range realAgents {
		t.Run(agent.program, func(t *testing.T) {
			u := newUser(t, "")
			var result atomic.Value
			wait := agent.start(u, fmt.Sprintf(agent.stdio, "mcp-server-filesystem", u.home), modelScript{
				tool: "acme.write_file", arguments: map[string]any{"path": filepath.Join(u.home, "note"), "content": "hello"},
				again: func(results []string) bool {
					result.Store(strings.Join(results, "\n"))
					return len(results) == 0
				},
			})
			id := u.heldCall("acme.write_file")
			if u.savedFile("note") != "" {
				t.Fatal("written before it was approved")
			}
			u.run("approve", id)
			wait()
			if u.savedFile("note") != "hello" || !strings.Contains(fmt.Sprint(result.Load()), "Successfully wrote") {
				t.Errorf("the file holds %q, and the model was told %v", u.savedFile("note"), result.Load())
			}
			u.expectDoneOnce("acme.write_file")
			// Agents write to their own settings, so only the entry can be compared.
			if u.run("init", "--remove"); strings.Contains(u.savedFile(agent.file), binary) || !strings.Contains(u.savedFile(agent.file), "mcp-server-filesystem") {
				t.Errorf("not restored: %s", u.savedFile(agent.file))
			}
		})
	}
}

func TestRealAgentsCallAgainAfterApprovalOverHTTP(t *testing.T) {
	for _, agent := range realAgents {
		t.Run(agent.program, func(t *testing.T) {
			var payments atomic.Int32
			bank := sdk.NewServer(&sdk.Implementation{Name: "bank"}, nil)
			sdk.AddTool(bank, &sdk.Tool{Name: "pay", Description: "Pay."}, func(context.Context, *sdk.CallToolRequest, struct{}) (*sdk.CallToolResult, any, error) {
				return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: fmt.Sprint("payment number ", payments.Add(1))}}}, nil, nil
			})
			handler := sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return bank }, &sdk.StreamableHTTPOptions{Stateless: true})
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if r.Header.Get("Authorization") != "Bearer taken-from-the-shell" || r.Header.Get("X-Api-Key") != "written-in-the-file" {
					t.Errorf("the server got the headers %v", r.Header)
				}
				handler.ServeHTTP(w, r)
			}))
			t.Cleanup(server.Close)

			u := newUser(t, "hold: 0s\n")
			var told atomic.Value
			approved, release := context.WithCancel(t.Context())
			defer release()
			toldPending := make(chan struct{}, 8)
			wait := agent.start(u, fmt.Sprintf(agent.http, server.URL), modelScript{
				tool: "acme.pay", arguments: map[string]any{},
				again: func(results []string) bool {
					if told.Store(results); len(results) == 1 {
						toldPending <- struct{}{}
						<-approved.Done()
					}
					return len(results) < 2
				},
			})
			id := u.heldCall("acme.pay")
			select {
			case <-toldPending:
			case <-time.After(time.Minute):
				t.Fatal("the model was not told that the call is pending")
			}
			if payments.Load() != 0 {
				t.Fatal("paid before it was approved")
			}
			u.run("approve", id)
			release()
			wait()
			results := told.Load().([]string)
			if len(results) != 2 || !strings.Contains(results[0], "again") || !strings.Contains(results[1], "payment number 1") || payments.Load() != 1 {
				t.Errorf("%d payments; the model was told %q", payments.Load(), results)
			}
			u.expectDoneOnce("acme.pay")
		})
	}
}
