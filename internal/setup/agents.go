package setup

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"writ/internal/setup/document"
)

// ErrUnknownAgent is returned for a name that Agents does not list.
var ErrUnknownAgent = errors.New("unknown agent")

// agent is a program whose settings list MCP servers.
type agent struct {
	name, title string
	format      document.Format
	// tables are the paths, within a file, of the objects that list servers.
	tables [][]string
	// user are the files that apply everywhere, and project those found in a project's folder.
	user, project []string
	// variable is how a reference that the agent expands begins, if it expands any.
	variable string
}

func knownAgents() []*agent {
	// Without a home the paths come out relative, and files skips them.
	home, _ := os.UserHomeDir()
	settings, _ := os.UserConfigDir()
	mcpServers := []string{"mcpServers"}
	var code []string
	for _, edition := range []string{"Code", "Code - Insiders"} {
		user := filepath.Join(settings, edition, "User")
		code = append(code, filepath.Join(user, "mcp.json"), filepath.Join(user, "settings.json"))
		profiles, _ := os.ReadDir(filepath.Join(user, "profiles"))
		for _, profile := range profiles {
			code = append(code, filepath.Join(user, "profiles", profile.Name(), "mcp.json"))
		}
	}
	return []*agent{{
		name: "claude", title: "Claude Code", format: document.JSON, variable: "${",
		tables:  [][]string{mcpServers, {"projects", "*", "mcpServers"}},
		user:    []string{filepath.Join(cmp.Or(os.Getenv("CLAUDE_CONFIG_DIR"), home), ".claude.json")},
		project: []string{".mcp.json"},
	}, {
		name: "codex", title: "Codex", format: document.TOML, tables: [][]string{{"mcp_servers"}},
		user:    []string{filepath.Join(cmp.Or(os.Getenv("CODEX_HOME"), filepath.Join(home, ".codex")), "config.toml")},
		project: []string{".codex/config.toml"},
	}, {
		name: "gemini", title: "Gemini CLI", format: document.JSON, variable: "$", tables: [][]string{mcpServers},
		user:    []string{filepath.Join(cmp.Or(os.Getenv("GEMINI_CLI_HOME"), home), ".gemini", "settings.json")},
		project: []string{".gemini/settings.json"},
	}, {
		name: "cursor", title: "Cursor", format: document.JSON, variable: "${", tables: [][]string{mcpServers},
		user:    []string{filepath.Join(home, ".cursor", "mcp.json")},
		project: []string{".cursor/mcp.json"},
	}, {
		name: "vscode", title: "VS Code", format: document.JSON, variable: "${", tables: [][]string{{"servers"}, {"mcp", "servers"}},
		user:    code,
		project: []string{".vscode/mcp.json", ".vscode/settings.json"},
	}, {
		name: "claude-desktop", title: "Claude Desktop", format: document.JSON, tables: [][]string{mcpServers},
		user: []string{filepath.Join(settings, "Claude", "claude_desktop_config.json")},
	}}
}

// Agents returns the names of the agents that writ can set up.
func Agents() (names []string) {
	for _, a := range knownAgents() {
		names = append(names, a.name)
	}
	return names
}

func chooseAgents(name string) ([]*agent, error) {
	chosen := slices.DeleteFunc(knownAgents(), func(a *agent) bool { return name != "" && a.name != name })
	if len(chosen) == 0 {
		return nil, fmt.Errorf("%w %q; choose from %s", ErrUnknownAgent, name, strings.Join(Agents(), ", "))
	}
	return chosen, nil
}

// files returns the places where the agent, started in dir, would look for servers.
func (a *agent) files(dir string) []string {
	files := slices.DeleteFunc(slices.Clone(a.user), func(path string) bool { return !filepath.IsAbs(path) })
	for _, folder := range projectFolders(dir) {
		for _, name := range a.project {
			files = append(files, filepath.Join(folder, name))
		}
	}
	return files
}

// projectFolders returns dir and, if it is in a git work tree, its parents up to the top of that.
func projectFolders(dir string) []string {
	for folders := []string{dir}; ; {
		last := folders[len(folders)-1]
		if _, err := os.Lstat(filepath.Join(last, ".git")); err == nil {
			return folders
		}
		if filepath.Dir(last) == last {
			return folders[:1]
		}
		folders = append(folders, filepath.Dir(last))
	}
}
