//go:build outside

package e2e

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

func init() {
	// It takes the same arguments as the clients in testdata.
	roles["official-client"] = func(args []string) {
		must := func(err error) {
			if err != nil {
				log.Fatal(err)
			}
		}
		ctx, server := context.Background(), exec.Command(args[3], args[4:]...)
		server.Stderr = os.Stderr
		session, err := sdk.NewClient(&sdk.Implementation{Name: "test", Version: "1"}, nil).Connect(ctx, &sdk.CommandTransport{Command: server}, nil)
		must(err)
		listed, err := session.ListTools(ctx, nil)
		must(err)
		if !slices.ContainsFunc(listed.Tools, func(tool *sdk.Tool) bool { return tool.Name == args[0] }) {
			log.Fatal(args[0], " is not listed")
		}
		var arguments map[string]any
		must(json.Unmarshal([]byte(args[1]), &arguments))
		result, err := session.CallTool(ctx, &sdk.CallToolParams{Name: args[0], Arguments: arguments})
		must(err)
		text, err := json.Marshal(result)
		must(err)
		must(os.WriteFile(args[2], text, 0o600))
		must(session.Close())
	}
}

func TestOfficialClientsWaitForApproval(t *testing.T) {
	scripts, _ := filepath.Abs("testdata/clients")
	clients := map[string][]string{
		"typescript": {"node", filepath.Join(scripts, "client.cjs")},
		"python":     {"python3", filepath.Join(scripts, "client.py")},
		"go":         playing("official-client"),
	}
	// HOME stands for the user's home. The effect is a file there, if the tool leaves one.
	servers := []struct{ command, tool, arguments, answer, effect string }{
		{"mcp-server-filesystem HOME", "write_file", `{"path": "HOME/note", "content": "hello"}`, "Successfully wrote", "note"},
		{"mcp-server-memory", "create_entities", `{"entities": [{"name": "walnut", "entityType": "tree", "observations": []}]}`, "walnut", "memory.jsonl"},
		{"mcp-server-everything", "toggle-subscriber-updates", `{}`, "Started", ""},
		{"mcp-server-git", "git_create_branch", `{"repo_path": "HOME", "branch_name": "topic"}`, "Created branch", ".git/refs/heads/topic"},
	}
	for language, client := range clients {
		for _, server := range servers {
			name := strings.Fields(server.command)[0]
			t.Run(language+"/"+name, func(t *testing.T) {
				u := newUser(t, "")
				startOutside(u, nil, "git", "init", "-q")()
				startOutside(u, nil, "git", "-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "-qm", "Start", "--allow-empty")()
				env := []string{
					"WRIT_HOME=" + u.writHome(), "MEMORY_FILE_PATH=" + filepath.Join(u.home, "memory.jsonl"),
					"NODE_PATH=" + filepath.Join(os.Getenv("WRIT_TEST_NPM"), "node_modules"),
				}
				wait := startOutside(u, env, slices.Concat(client,
					[]string{server.tool, strings.ReplaceAll(server.arguments, "HOME", u.home), "result.json", binary, "mcp", "--name", name, "--"},
					strings.Fields(strings.ReplaceAll(server.command, "HOME", u.home)))...)
				id := u.heldCall(name + "." + server.tool)
				if u.savedFile(server.effect) != "" || u.savedFile("result.json") != "" {
					t.Fatal("it ran before it was approved")
				}
				u.run("approve", id)
				wait()
				if result := u.savedFile("result.json"); !strings.Contains(result, server.answer) || !strings.Contains(result, `"status":"done"`) {
					t.Errorf("the client got %s", result)
				}
				if server.effect != "" && u.savedFile(server.effect) == "" {
					t.Errorf("%s was not made", server.effect)
				}
				u.expectDoneOnce(name + "." + server.tool)
			})
		}
	}
}

func TestInitKeepsTwinServersApart(t *testing.T) {
	u := newUser(t, "rules: [{tool: memory.*, then: allow}]\n")
	files := map[string]string{"work": ".cursor/mcp.json", "play": ".mcp.json"}
	for store, file := range files {
		u.saveFile(file, fmt.Sprintf(`{"mcpServers": {"memory": {"command": "mcp-server-memory", "env": {"MEMORY_FILE_PATH": %q}}}}`, filepath.Join(u.home, store)))
	}
	u.run("init")
	for store, file := range files {
		var settings map[string]map[string]struct {
			Command string            `json:"command"`
			Args    []string          `json:"args"`
			Env     map[string]string `json:"env"`
		}
		if err := json.Unmarshal([]byte(u.savedFile(file)), &settings); err != nil {
			t.Fatal(err)
		}
		entry := settings["mcpServers"]["memory"]
		var env []string
		for name, value := range entry.Env {
			env = append(env, name+"="+value)
		}
		const entity = `{"entities": [{"name": "walnut", "entityType": "tree", "observations": []}]}`
		startOutside(u, env, append(playing("official-client", "create_entities", entity, "result.json", entry.Command), entry.Args...)...)()
		if !strings.Contains(u.savedFile(store), "walnut") {
			t.Errorf("the %s store was not written: %s", store, u.savedFile("result.json"))
		}
	}
}
