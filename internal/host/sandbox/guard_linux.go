package sandbox

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// agentSettings are the files and folders from which agents take hooks and MCP servers, in any folder.
var agentSettings = strings.Fields(`
	.mcp.json .claude/settings.json .claude/settings.local.json .claude/hooks .claude/agents .claude/skills .claude/commands
	.codex/config.toml .codex/hooks.json .codex/hooks .codex/rules .gemini/settings.json .gemini/hooks .gemini/policies
	.cursor/mcp.json .cursor/hooks.json .cursor/hooks .cursor/cli.json .vscode/mcp.json`)

// startupFiles are run by the host from the home folder, which matters if that is writable.
var startupFiles = strings.Fields(`
	.profile .bashrc .bash_profile .bash_login .bash_logout .bash_aliases .zshenv .zshrc .zprofile .zlogin .config/fish
	.gitconfig .config/git .config/autostart .config/systemd .config/environment.d .claude/plugins .local/bin`)

// refusal is a change that would plant something for the host to run.
type refusal struct{ path string }

func (r refusal) Error() string { return "refused " + r.path }

// guard judges changes to the writable folders.
type guard struct {
	*layout
	// pinned are paths that are protected for what leads to them, not for their names.
	pinned []string
	hidden []string
}

func newGuard(l *layout) *guard {
	g := &guard{layout: l}
	for _, path := range l.Hide {
		g.hidden = append(g.hidden, path, resolved(path))
	}
	return g
}

// survey finds the paths that the host would run things from by way of a symlink or of git's config.
func (g *guard) survey() {
	pins := slices.Clone(g.hidden)
	pin := func(path string, onlyIfLinked bool) {
		if actual := resolved(path); actual != path || !onlyIfLinked {
			pins = append(pins, path, actual)
		}
	}
	if withinAny(g.Home, g.Write) {
		for _, file := range startupFiles {
			pin(filepath.Join(g.Home, file), false)
		}
	}
	for _, root := range g.Write {
		for _, setting := range agentSettings {
			if top, _, _ := strings.Cut(setting, "/"); exists(filepath.Join(root, top)) {
				pin(filepath.Join(root, setting), true)
			}
		}
		for _, path := range gitEntryPoints(root, g.Home) {
			pin(path, false)
		}
	}
	g.pinned = slices.DeleteFunc(pins, func(path string) bool { return !withinAny(path, g.Write) || slices.Contains(g.Write, path) })
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, unix.ENOTDIR)
}

func (g *guard) judge(c *change) error {
	from, to := c.places[0], c.target()
	// To move the way to a mount would be to move the mount out from under its rules.
	if c.operation == opRename && slices.ContainsFunc(c.places, func(p place) bool { return holdsAny(p.path, slices.Concat(g.Write, g.Read)) }) {
		return unix.EBUSY
	}
	if withinAny(from.path, g.Write) != withinAny(to.path, g.Write) {
		return unix.EXDEV
	}
	if !g.has(guarding) || !withinAny(to.path, g.Write) {
		return nil
	}
	if redirectsRepository(c) {
		return refusal{to.path}
	}
	var allowed bool
	switch c.operation {
	case opMkdir:
		allowed = to.kind() != 0 || !g.protected(to.path) && (roleInGit(to.path) != gitProgram || isGitFolderName(to.path))
	case opRemove:
		allowed = to.kind() == 0 || g.mayLose(to.path)
	case opChmod:
		allowed = to.kind() == unix.S_IFDIR || !g.protected(to.path) && roleInGit(to.path) != gitProgram
	case opRename:
		return g.judgeRename(c)
	case opLink:
		if g.protected(from.path) || roleInGit(from.path) != gitNothing {
			return refusal{from.path}
		}
		fallthrough
	default:
		allowed = g.mayPlace(to.path) && (c.operation != opSymlink && c.operation != opLink || !g.leadsToProtected(to.path))
	}
	if !allowed {
		return refusal{to.path}
	}
	return nil
}

func (g *guard) judgeRename(c *change) error {
	from, to := c.places[0], c.target()
	switch kind := from.kind(); {
	case kind == 0:
		return unix.ENOENT
	case c.flags&unix.RENAME_EXCHANGE != 0:
		return unix.EINVAL // as on the file systems that cannot do it
	case !g.mayLose(from.path) || g.leadsToProtected(from.path):
		return refusal{from.path}
	case g.protected(to.path) || g.leadsToProtected(to.path):
	case roleInGit(to.path) == gitConfig:
		if kind == unix.S_IFREG && sealGitConfig(from.path, to.path) {
			return nil
		}
	case kind == unix.S_IFDIR && strings.EqualFold(filepath.Base(to.path), ".git"):
		if sealGitDir(from.path) {
			return nil
		}
	case g.mayPlace(to.path) && (kind != unix.S_IFDIR || !g.smuggles(from.path, to.path)):
		return nil
	}
	return refusal{to.path}
}

// mayPlace reports whether a path may be given any content.
func (g *guard) mayPlace(path string) bool {
	if g.protected(path) || roleInGit(path) != gitNothing {
		return false
	}
	// A file named HEAD makes a repository of its folder.
	dir := filepath.Dir(path)
	return filepath.Base(path) != "HEAD" || isGitDir(dir) || holdsRefs(dir) || sealGitDir(dir)
}

// mayLose lets git's files go, so that a clone can be deleted. An agent's settings hold writ's own hook.
func (g *guard) mayLose(path string) bool {
	return !g.protected(path) && (filepath.Base(path) != "HEAD" || !slices.Contains(g.Write, filepath.Dir(path)))
}

func (g *guard) protected(path string) bool {
	if withinAny(path, g.pinned) {
		return true
	}
	inner := g.inner(path)
	return strings.Contains(inner, "/.") && !vendored(inner) &&
		slices.ContainsFunc(agentSettings, func(setting string) bool { return strings.Contains(inner, "/"+setting+"/") })
}

// leadsToProtected reports whether replacing a folder, or linking it elsewhere, would change a protected path.
func (g *guard) leadsToProtected(path string) bool {
	name := strings.ToLower(filepath.Base(path)) + "/"
	return holdsAny(path, g.pinned) ||
		!vendored(g.inner(path)) && slices.ContainsFunc(agentSettings, func(setting string) bool { return strings.HasPrefix(setting, name) })
}

// inner returns a path from its writable folder's name on, between slashes and in lower case, for some file
// systems do not tell case apart.
func (g *guard) inner(path string) string {
	for _, root := range g.Write {
		if within(path, root) {
			path = path[strings.LastIndexByte(root, '/'):]
			break
		}
	}
	return strings.ToLower(path) + "/"
}

// vendored paths are exempt, as published packages often carry their authors' settings by mistake.
func vendored(inner string) bool {
	return strings.Contains(inner, "/node_modules/") || strings.Contains(inner, "/site-packages/")
}

// smuggles reports whether moving a folder would bring something out of a place that is exempt from a rule.
func (g *guard) smuggles(from, to string) bool {
	fromRefs := strings.Contains(g.inner(from), "/refs/")
	if !fromRefs && (!vendored(g.inner(from)) || vendored(g.inner(to))) {
		return false
	}
	return filepath.WalkDir(from, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && (g.protected(to+path[len(from):]) || fromRefs && entry.Name() == "HEAD" ||
			!entry.IsDir() && g.leadsToProtected(to+path[len(from):])) {
			return refusal{path}
		}
		return err
	}) != nil
}
