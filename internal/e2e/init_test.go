package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func (u *user) saveFile(name, text string) string {
	u.t.Helper()
	path := filepath.Join(u.home, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		u.t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		u.t.Fatal(err)
	}
	return path
}

// savedFile is empty if there is no such file.
func (u *user) savedFile(name string) string {
	text, _ := os.ReadFile(filepath.Join(u.home, name))
	return string(text)
}

func TestInitShowsMakesAndReversesTheChange(t *testing.T) {
	const file, text = ".cursor/mcp.json", `{"mcpServers": {"files\u001b[2J": {"command": "npx", "args": ["server"]}, "bank": {"url": "https://bank.example/mcp"}}}`
	u := newUser(t, "")
	u.saveFile(file, text)
	if out := u.run("init", "--dry-run"); !strings.Contains(out, "writ mcp --name files-2J -- npx") || strings.Contains(out, "\x1b") || u.savedFile(file) != text {
		t.Fatalf("a dry run said %q and left %s", out, u.savedFile(file))
	}
	if u.run("init", "codex"); u.savedFile(file) != text {
		t.Fatal("changed another agent's settings")
	}
	u.run("init")
	if wrapped := u.savedFile(file); strings.Count(wrapped, binary) != 2 || strings.Count(wrapped, u.writHome()) != 2 {
		t.Fatalf("the entries do not lead to this writ and its home: %s", wrapped)
	}
	u.run("check")

	plain := u.env
	u.env = append(u.env, "CLAUDECODE=1")
	if _, stderr, status := u.try("init", "--remove"); status != 1 || u.savedFile(file) == text {
		t.Fatalf("an agent took writ out: %d %s", status, stderr)
	}
	u.env = plain
	u.configure("broken: [")
	if u.run("init", "--remove"); u.savedFile(file) != text {
		t.Fatalf("not restored: %s", u.savedFile(file))
	}
}

func TestInitReportsBadInput(t *testing.T) {
	u := newUser(t, "")
	if _, stderr, status := u.try("init", "clod"); status != 2 || !strings.Contains(stderr, "claude, codex") {
		t.Errorf("an unknown agent: %d %s", status, stderr)
	}
	u.saveFile(".codex/config.toml", "[mcp_servers.a]\ncommand = npx\n")
	u.saveFile(".mcp.json", `{"mcpServers": {"a": {"command": "a"}}}`)
	if stdout, _, status := u.try("init"); status != 1 || !strings.Contains(stdout, "line 2") || !strings.Contains(u.savedFile(".mcp.json"), binary) {
		t.Errorf("one broken file among good ones: %d %s", status, stdout)
	}
}
