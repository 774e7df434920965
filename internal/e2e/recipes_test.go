//go:build outside

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// recipeUser follows one of the docs' examples, with the server taken from PATH and every call allowed.
func recipeUser(t *testing.T, example, program string) (*user, func(tool, args, status string) string) {
	text, err := os.ReadFile(filepath.Join("..", "..", "docs", "examples", example))
	if err == nil {
		_, err = exec.LookPath(program)
	}
	if err != nil {
		t.Fatal(err)
	}
	config := regexp.MustCompile(`command: .*`).ReplaceAllString(string(text), "command: ["+program+"]")
	u := newUser(t, strings.ReplaceAll(config, "settle: 5s", "settle: 1s")+"rules: [{tool: '*', then: allow}]\n")
	agent := startSecretAgent(u)
	return u, func(tool, args, want string) string {
		t.Helper()
		told, id, status := agent.call(tool, args)
		if status != want {
			t.Fatalf("%s %s should be %s: %s", tool, args, want, told)
		}
		if shown := u.run("show", id, "--json"); !strings.Contains(shown, `"receipt_verification_status":"VERIFIED"`) {
			t.Fatalf("%s was not observed: %s", tool, shown)
		}
		return id
	}
}

func TestRecipesForMemory(t *testing.T) {
	u, call := recipeUser(t, "memory.yaml", "mcp-server-memory")
	graph := func() string {
		text, _ := os.ReadFile(filepath.Join(u.home, "memory.jsonl"))
		return string(text)
	}
	const (
		api   = `{"name": "api", "entityType": "service", "observations": ["in Go"]}`
		db    = `{"name": "db", "entityType": "store", "observations": []}`
		cache = `{"name": "cache", "entityType": "store", "observations": ["small"]}`
		reads = `{"from": "api", "to": "db", "relationType": "reads"}`
	)
	call("create_entities", `{"entities": [`+api+`,`+db+`]}`, "done")
	call("create_relations", `{"relations": [`+reads+`]}`, "done")
	start := graph()
	for tool, args := range map[string]string{
		"create_entities":  `{"entities": [` + api + `,` + cache + `]}`,
		"create_relations": `{"relations": [` + reads + `, {"from": "api", "to": "db", "relationType": "writes"}]}`,
		"add_observations": `{"observations": [{"entityName": "api", "contents": ["in Go", "public"]}]}`,
	} {
		id := call(tool, args, "done")
		changed := graph()
		if u.run("undo", id); changed == start || graph() != start {
			t.Fatalf("%s and its undo gave\n%s\nand\n%s", tool, changed, graph())
		}
	}
	call("add_observations", `{"observations": [{"entityName": "nobody", "contents": ["x"]}]}`, "failed")

	out, problems, status := u.try("undo", call("delete_entities", `{"entityNames": ["api"]}`, "done"))
	if status != 1 || !strings.Contains(out+problems, "the relation api reads db") || !strings.Contains(graph(), "in Go") {
		t.Errorf("the partial undo exited %d: %s%s\n%s", status, out, problems, graph())
	}
	u.run("verify")
}

func TestRecipesForGit(t *testing.T) {
	u, call := recipeUser(t, "git.yaml", "mcp-server-git")
	repo := t.TempDir()
	git := func(args ...string) string {
		cmd := exec.Command("git", args...)
		cmd.Dir, cmd.Env = repo, u.env
		out, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("git %v: %s", args, out)
		}
		return strings.TrimSpace(string(out))
	}
	with := func(key, value string) string { return fmt.Sprintf(`{"repo_path": %q, %q: %q}`, repo, key, value) }
	git("init", "-b", "main")
	if err := os.WriteFile(filepath.Join(repo, "a"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	git("add", "a")
	call("git_commit", with("message", "Add a file"), "done")
	call("git_commit", with("message", "Add a"), "failed") // nothing is staged, though HEAD has these words
	call("git_create_branch", with("branch_name", "topic"), "done")
	call("git_create_branch", with("branch_name", "main"), "failed")
	for _, branch := range []string{"topic", "main", "topic", "main"} { // the preset keeps these from being replays
		if call("git_checkout", with("branch_name", branch), "done"); git("branch", "--show-current") != branch {
			t.Fatalf("%s is not checked out", branch)
		}
	}
	for _, target := range []string{"topic", git("rev-parse", "HEAD")} {
		if u.run("undo", call("git_checkout", with("branch_name", target), "done")); git("branch", "--show-current") != "main" {
			t.Fatalf("the checkout of %s was not undone", target)
		}
	}
	call("git_checkout", with("branch_name", "absent"), "failed")
	u.run("verify")
}
