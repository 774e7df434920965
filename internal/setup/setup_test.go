package setup

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"writ/internal/config"
	"writ/internal/host/secret"
)

type machine struct {
	*testing.T
	home    string
	options Options
}

func newMachine(t *testing.T) *machine {
	home, _ := filepath.EvalSymlinks(t.TempDir())
	for _, name := range []string{"CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME", "XDG_CONFIG_HOME"} {
		t.Setenv(name, "")
	}
	for _, name := range []string{"HOME", "USERPROFILE", "AppData"} {
		t.Setenv(name, home)
	}
	m := &machine{t, home, Options{Dir: filepath.Join(home, "project"), Writ: "/bin/writ", Home: filepath.Join(home, "writ")}}
	m.options.ConfigFile = filepath.Join(m.options.Home, "writ.yaml")
	key, err := secret.OpenKey(filepath.Join(m.options.Home, "master.key"))
	m.must(err)
	m.options.Key = key
	return m
}

func (m *machine) must(err error) {
	m.Helper()
	if err != nil {
		m.Fatal(err)
	}
}

func (m *machine) write(name, text string) {
	path := filepath.Join(m.home, name)
	m.must(os.MkdirAll(filepath.Dir(path), 0o700))
	m.must(os.WriteFile(path, []byte(text), 0o600))
}

func (m *machine) read(name string) string {
	text, _ := os.ReadFile(filepath.Join(m.home, name))
	return string(text)
}

func (m *machine) edit(name, old, with string) {
	m.Helper()
	if !strings.Contains(m.read(name), old) {
		m.Fatalf("no %q in:\n%s", old, m.read(name))
	}
	m.write(name, strings.Replace(m.read(name), old, with, 1))
}

var accountDigest = regexp.MustCompile(`"[0-9a-f]{12}"`)

func (m *machine) expect(name, wanted string) {
	m.Helper()
	if got := accountDigest.ReplaceAllString(m.read(name), `"DIGEST"`); got != wanted {
		m.Fatalf("%s is\n%s\nwant\n%s", name, got, wanted)
	}
}

func (m *machine) apply(remove bool) *Plan {
	m.Helper()
	m.options.Remove = remove
	plan, err := NewPlan(m.options)
	m.must(err)
	m.must(plan.Apply(m.Context()))
	return plan
}

func (m *machine) install() *Plan { return m.apply(false) }
func (m *machine) remove() *Plan  { return m.apply(true) }

func (m *machine) secrets() map[string]string {
	contents, err := secret.NewVault(m.options.Home, m.options.Key).Read()
	m.must(err)
	return contents.Secrets
}

var layouts = []struct{ name, file, before, after string }{
	{"comments", ".gemini/settings.json", `// mine
{
	"theme": "dark", /* keep */
	"mcpServers": {
		"files": {
			"command": "npx", // the runner
			"args": [
				"-y", // no prompt
				"server",
			],
			"trust": true // yes
		},
	},
} // end`, `// mine
{
	"theme": "dark", /* keep */
	"mcpServers": {
		"files": {
			"command": "/bin/writ", // the runner
			"args": [
				"mcp",
				"--name",
				"files",
				"--",
				"npx",
				"-y", // no prompt
				"server",
			],
			"trust": true, // yes
			"env": {"WRIT_HOME": "/w"}
		},
	},
} // end`},
	{"one line", "project/.mcp.json",
		`{"mcpServers":{"a b/é":{"command":"\u0061"},"b":{"command":"b","args":[],"env":{}}}}`,
		`{"mcpServers":{"a b/é":{"command":"/bin/writ", "args": ["mcp", "--name", "a-b-", "--", "a"], "env": {"WRIT_HOME": "/w"}},"b":{"command":"/bin/writ","args":["mcp", "--name", "b", "--", "b"],"env":{"WRIT_HOME": "/w"}}}}`},
	{"per project", ".claude.json",
		`{"n": 9007199254740993, "projects": {"/p": {"mcpServers": {"a": {"type": "stdio", "command": "a", "args": ["a"], "env": {"K": "v"}}}}}}`,
		`{"n": 9007199254740993, "projects": {"/p": {"mcpServers": {"a": {"type": "stdio", "command": "/bin/writ", "args": ["mcp", "--name", "a", "--", "a", "a"], "env": {"K": "v", "WRIT_ACCOUNT": "DIGEST", "WRIT_HOME": "/w"}}}}}}`},
	{"agent's references", "project/.vscode/mcp.json", `{"inputs": [], "servers": {"hub": {
  "type": "http",
  "url": "https://hub.example/mcp", // hosted
  "headers": {"Authorization": "Bearer ${input:token}"}
}}}`, `{"inputs": [], "servers": {"hub": {
  "type": "stdio",
   // hosted
  "args": ["mcp", "hub"],
  "command": "/bin/writ",
  "env": {"MCP_HUB_AUTHORIZATION": "Bearer ${input:token}", "WRIT_HOME": "/w"}
}}}`},
	{"tables", ".codex/config.toml", `model = "m" # mine

[mcp_servers.files] # notes
command = 'npx'
args = ["-y", 'server'] # why

[ mcp_servers . "files" . env ]
K = "v"

[mcp_servers.hub]
url = "https://hub.example/mcp"
bearer_token_env_var = "HUB_TOKEN"
tool_timeout_sec = 90

[mcp_servers.hub.http_headers]
X-Region = "eu"

[tui]
x = 1`, `model = "m" # mine

[mcp_servers.files] # notes
command = "/bin/writ"
args = ["mcp", "--name", "files", "--", "npx", "-y", 'server'] # why

[ mcp_servers . "files" . env ]
K = "v"
WRIT_ACCOUNT = "DIGEST"
WRIT_HOME = "/w"

[mcp_servers.hub]
tool_timeout_sec = 90
args = ["mcp", "hub"]
command = "/bin/writ"
env = {WRIT_HOME = "/w"}
env_vars = ["HUB_TOKEN"]


[tui]
x = 1`},
	{"dotted and inline", "project/.codex/config.toml", `mcp_servers.a.command = "a"
mcp_servers.a.env.K = "v"
mcp_servers.b = { command = "b", env = {} }
`, `mcp_servers.a.command = "/bin/writ"
mcp_servers.a.env.K = "v"
mcp_servers.a.env.WRIT_ACCOUNT = "DIGEST"
mcp_servers.a.env.WRIT_HOME = "/w"
mcp_servers.a.args = ["mcp", "--name", "a", "--", "a"]
mcp_servers.b = { command = "/bin/writ", env = {WRIT_HOME = "/w"}, args = ["mcp", "--name", "b", "--", "b"] }
`},
}

func TestWrapsInPlaceAndRestoresExactly(t *testing.T) {
	savings := map[string]func(string) string{
		"plain":   func(text string) string { return text },
		"windows": func(text string) string { return byteOrderMark + strings.ReplaceAll(text, "\n", "\r\n") },
	}
	for _, layout := range layouts {
		for saving, save := range savings {
			t.Run(layout.name+"/"+saving, func(t *testing.T) {
				m := newMachine(t)
				m.options.Env = map[string]string{"WRIT_HOME": "/w"}
				m.write(layout.file, save(layout.before))
				m.install()
				m.expect(layout.file, save(layout.after))
				if again := m.install(); again.Count(Unchanged) != len(again.Steps) {
					t.Errorf("a second run: %+v", again.Steps)
				}
				m.expect(layout.file, save(layout.after))
				m.options.Dir = m.home // wrapped projects are remembered
				m.remove()
				m.expect(layout.file, save(layout.before))
				m.expect("writ/writ.yaml", "")
			})
		}
	}
}

func TestRemoveKeepsLaterEdits(t *testing.T) {
	const file = ".cursor/mcp.json"
	m := newMachine(t)
	m.options.Env = map[string]string{"WRIT_HOME": "/w"}
	m.write(file, `{"mcpServers": {"a": {"command": "a", "args": ["x"]}, "b": {"url": "https://b.example", "headers": {"X-Api-Key": "sesame-street"}}}}`)
	m.install()
	m.edit(file, `"x"]`, `"x", /* new */ "y"]`)
	m.edit(file, `"WRIT_HOME": "/w"`, `"WRIT_HOME": "/w", "K": "v"`)
	m.edit(file, `"b": {`, `"c": {"command": "c"}, "renamed": {"timeout": 5,`)
	m.edit(file, `["mcp", "b"]`, `[ "mcp", "b" ]`)
	m.options.Writ = "/moved/writ"
	if m.install(); strings.Count(m.read(file), "/moved/writ") != 3 {
		t.Fatalf("not pointed at the moved writ: %s", m.read(file))
	}
	m.remove()
	m.expect(file, `{"mcpServers": {"a": {"command": "a", "args": ["x", /* new */ "y"], "env": { "K": "v"}}, "c": {"command": "c"}, `+
		`"renamed": {"timeout": 5, "headers": {"X-Api-Key": "sesame-street"}, "url": "https://b.example"}}}`)
}

func TestRemoveWithoutARecord(t *testing.T) {
	const file, text = ".cursor/mcp.json", `{"mcpServers": {"a": {"command": "a", "args": ["x"]}, "own": {"command": "writ", "args": ["mcp"]}}}`
	m := newMachine(t)
	m.options.Writ, m.options.Env = filepath.Join(m.home, "bin", "writ"), map[string]string{"WRIT_HOME": "/w"}
	m.write(file, text)
	m.install()
	m.must(os.Remove(filepath.Join(m.options.Home, "init.sealed")))
	m.remove()
	m.expect(file, text)
}

func TestCredentialsGoToTheVaultOnly(t *testing.T) {
	m := newMachine(t)
	entry := `{"mcpServers": {"bank": {"url": "https://bank.example/mcp", "headers": {"Authorization": "Bearer %s", "Accept-Language": "english"}}}}`
	files := map[string]string{
		".claude.json": fmt.Sprintf(entry, "hunter2-first"), ".gemini/settings.json": fmt.Sprintf(entry, "hunter2-first"),
		".cursor/mcp.json":  fmt.Sprintf(entry, "hunter2-second"),
		"project/.mcp.json": `{"mcpServers": {"zap": {"type": "http", "url": "https://zap.example/s/hunter2aaaabbbbccccdddd1/mcp"}}}`,
	}
	for name, text := range files {
		m.write(name, text)
	}
	plan := m.install()
	seen := fmt.Sprint(plan.Steps) + m.read("writ/writ.yaml") + m.read("writ/init.sealed")
	for name := range files {
		seen += m.read(name)
	}
	if strings.Contains(seen, "hunter2") {
		t.Errorf("a credential is in the open:\n%s", seen)
	}
	c, err := config.Parse("writ.yaml", []byte(m.read("writ/writ.yaml")))
	m.must(err)
	var got []string
	for _, template := range []config.Template{c.Servers["bank"].Headers["Authorization"], c.Servers["bank-2"].Headers["Authorization"], c.Servers["zap"].URL} {
		text, _ := template.Expand(func(_, name string) (string, error) { return m.secrets()[name], nil })
		got = append(got, text)
	}
	if fmt.Sprint(got, len(c.Servers), len(m.secrets())) != "[Bearer hunter2-first Bearer hunter2-second https://zap.example/s/hunter2aaaabbbbccccdddd1/mcp] 3 3" {
		t.Errorf("got %q from:\n%s", got, m.read("writ/writ.yaml"))
	}

	m.options.Agent = "claude"
	if m.remove(); m.secrets()["bank-authorization"] == "" || !strings.Contains(m.read("writ/writ.yaml"), "  bank:") {
		t.Error("removed a server that another agent still uses")
	}
	m.options.Agent = ""
	if m.remove(); len(m.secrets()) > 0 {
		t.Errorf("secrets remain: %v", m.secrets())
	}
	for name, text := range files {
		m.expect(name, text)
	}
}

func TestWritsConfigKeepsItsLayout(t *testing.T) {
	for before, after := range map[string]string{
		"# only a comment\n":                                   "# only a comment\nservers:\n  hub:\n    url: \"https://hub.example\"\n",
		"\uFEFFhold:   1s # why\r\n":                           "\uFEFFhold:   1s # why\r\nservers:\r\n  hub:\r\n    url: \"https://hub.example\"\r\n",
		"servers: # all\n    # first\n    a: {command: [a]}\n": "servers: # all\n    hub:\n      url: \"https://hub.example\"\n    # first\n    a: {command: [a]}\n",
		"servers: {}\n":                                        "servers: {hub: {url: \"https://hub.example\"}, }\n",
		"servers:\n  hub:\n    timeout: 1m\n":                  "servers:\n  hub:\n    url: \"https://hub.example\"\n    timeout: 1m\n",
		"servers:\n  hub: {url: 'https://hub.example'}\n":      "servers:\n  hub: {url: 'https://hub.example'}\n",
	} {
		m := newMachine(t)
		m.write("writ/writ.yaml", before)
		m.write(".gemini/settings.json", `{"mcpServers": {"hub": {"httpUrl": "https://hub.example"}}}`)
		m.install()
		m.expect("writ/writ.yaml", after)
		m.remove()
		m.expect("writ/writ.yaml", before)
	}
}

func TestAnEditedUpstreamStays(t *testing.T) {
	m := newMachine(t)
	m.write("writ/writ.yaml", "servers:\n  a: {command: [a]}\n")
	m.write(".gemini/settings.json", `{"mcpServers": {"hub": {"httpUrl": "https://hub.example"}}}`)
	m.install()
	m.edit("writ/writ.yaml", "  a:", "    timeout: 1m\n  a:")
	edited := m.read("writ/writ.yaml")
	if plan := m.remove(); plan.Count(Left) != 1 {
		t.Errorf("not said: %+v", plan.Steps)
	}
	m.expect("writ/writ.yaml", edited)
}

func TestWhatCannotBeWrappedIsLeftAndSaid(t *testing.T) {
	for entry, why := range map[string]string{
		`{"type": "sse", "url": "https://a.example"}`:        "SSE",
		`{"url": "https://a.example/sse"}`:                   "SSE",
		`{"type": "ws", "url": "wss://a.example"}`:           "transport",
		`{"url": "https://a.example", "headersHelper": "h"}`: "headersHelper",
		`{"url": "a.example"}`:                               "http://",
		`{"command": "npx -y server"}`:                       "holds arguments",
		`{"command": "a", "args": "x"}`:                      "not a list",
		`{"command": "a", "sandboxEnabled": true}`:           "sandbox",
		`{}`:                               "no command",
		`{"command": "a", "command": "b"}`: "duplicate",
		`{"command": "a"`:                  "line ",
	} {
		m := newMachine(t)
		text := `{"mcpServers": {"a": ` + entry + `}}`
		m.write(".claude.json", text)
		if plan := m.install(); plan.Count(Left)+plan.Count(Broken) != 1 || !strings.Contains(plan.Steps[0].Detail, why) {
			t.Errorf("%s: %+v", entry, plan.Steps)
		}
		m.expect(".claude.json", text)
		m.expect("writ/writ.yaml", "")
	}
}

func TestLinksAndModesSurvive(t *testing.T) {
	m := newMachine(t)
	m.write("dotfiles/claude", `{"mcpServers": {"a": {"command": "a"}}}`)
	target, link := filepath.Join(m.home, "dotfiles", "claude"), filepath.Join(m.home, ".claude.json")
	m.must(os.Symlink(target, link))
	m.must(os.Chmod(target, 0o440))
	if plan := m.install(); plan.Count(Left) != 1 {
		t.Errorf("a read-only file: %+v", plan.Steps)
	}
	m.must(os.Chmod(target, 0o640))
	m.install()
	info, _ := os.Stat(target)
	if _, err := os.Readlink(link); err != nil || info.Mode() != 0o640 || !strings.Contains(m.read("dotfiles/claude"), "writ") {
		t.Errorf("link: %v, mode %v, text %s", err, info.Mode(), m.read("dotfiles/claude"))
	}
}

func TestAFileSavedMeanwhileIsNotOverwritten(t *testing.T) {
	m := newMachine(t)
	m.write(".claude.json", `{"mcpServers": {"a": {"command": "a"}}}`)
	plan, err := NewPlan(m.options)
	m.must(err)
	m.write(".claude.json", `{"newer": true}`)
	if err := plan.Apply(t.Context()); err == nil || !strings.Contains(err.Error(), "changed meanwhile") {
		t.Errorf("got %v", err)
	}
	m.expect(".claude.json", `{"newer": true}`)
}

func TestFindsEachAgentsFiles(t *testing.T) {
	m := newMachine(t)
	settings, _ := os.UserConfigDir()
	settings, _ = filepath.Rel(m.home, settings)
	m.write("project/.git", "")
	m.options.Dir = filepath.Join(m.home, "project", "deep", "inside")
	for _, name := range []string{settings + "/Claude/claude_desktop_config.json", "project/.cursor/mcp.json", "project/deep/.gemini/settings.json"} {
		m.write(name, `{"mcpServers": {"a": {"command": "a"}}}`)
	}
	m.write(settings+"/Code/User/profiles/1/mcp.json", `{"servers": {"a": {"command": "a"}}}`)
	m.write(settings+"/Code/User/settings.json", `{"mcp": {"servers": {"a": {"command": "a"}}}}`)
	m.write(".mcp.json", `{"mcpServers": {"outside-the-project": {"command": "a"}}}`)
	if plan := m.install(); plan.Count(Changed) != 5 {
		t.Errorf("%+v", plan.Steps)
	}
}
