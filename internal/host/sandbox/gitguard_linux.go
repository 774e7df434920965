package sandbox

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// gitRole is what git would do with a file.
type gitRole int

const (
	gitNothing gitRole = iota
	// gitConfig may be replaced by a version that names no new program.
	gitConfig
	// gitProgram is a hook, or a pointer to another repository's hooks and config.
	gitProgram
)

func roleInGit(path string) gitRole {
	for above := path; above != "/"; above = filepath.Dir(above) {
		if strings.EqualFold(filepath.Base(above), "hooks") && isGitDir(filepath.Dir(above)) && !isSample(path, above) {
			return gitProgram
		}
	}
	switch name := strings.ToLower(filepath.Base(path)); {
	case name == ".git" || name == "commondir" && isGitDir(filepath.Dir(path)):
		return gitProgram
	case (name == "config" || name == "config.worktree") && isGitDir(filepath.Dir(path)):
		return gitConfig
	}
	return gitNothing
}

func isSample(path, hooks string) bool {
	return filepath.Dir(path) == hooks && strings.HasSuffix(path, ".sample")
}

func isGitFolderName(path string) bool {
	return filepath.Base(path) == ".git" || filepath.Base(path) == "hooks"
}

func isGitDir(dir string) bool {
	return strings.EqualFold(filepath.Base(dir), ".git") || !holdsRefs(dir) && hasHead(dir)
}

// hasHead does not count a socket or a folder, whose making has not sealed anything.
func hasHead(dir string) bool {
	info, err := os.Lstat(filepath.Join(dir, "HEAD"))
	return err == nil && info.Mode()&(fs.ModeSocket|fs.ModeDir) == 0
}

// holdsRefs tells the folders in which HEAD, config and hooks are only the names of branches.
func holdsRefs(dir string) bool { return strings.Contains(dir, "/refs/remotes/") }

// nested are the folders in which a repository keeps those of its submodules and linked worktrees. A symlink there
// could lead git to a repository in the scratch area, where nothing is guarded.
var nested = []string{"modules", "worktrees"}

func redirectsRepository(c *change) bool {
	from := c.places[0]
	if moves := c.operation == opRename || c.operation == opLink; !moves && c.operation != opSymlink {
		return false
	}
	for above := c.target().path; above != "/"; above = filepath.Dir(above) {
		if slices.Contains(nested, strings.ToLower(filepath.Base(above))) && isGitDir(filepath.Dir(above)) {
			return c.operation == opSymlink || holdsSymlink(from.path)
		}
	}
	return false
}

func holdsSymlink(path string) bool {
	return exists(path) && filepath.WalkDir(path, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type() == fs.ModeSymlink {
			return refusal{path}
		}
		return err
	}) != nil
}

// sealGitDir reports whether a folder can become a repository.
func sealGitDir(dir string) bool {
	hooks := filepath.Join(dir, "hooks")
	if exists(hooks) {
		entries, err := os.ReadDir(hooks)
		if err != nil || resolved(hooks) != hooks ||
			slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return !isSample(filepath.Join(hooks, e.Name()), hooks) }) {
			return false
		}
	}
	for _, name := range []string{"config", "config.worktree"} {
		if file := filepath.Join(dir, name); exists(file) && !sealGitConfig(file, "") {
			return false
		}
	}
	return !exists(filepath.Join(dir, "commondir")) &&
		!slices.ContainsFunc(nested, func(name string) bool { return holdsSymlink(filepath.Join(dir, name)) })
}

// sealGitConfig reports whether a file adds only harmless settings to the current config. If so it puts a copy in
// the file's place, as the command may still have the original open or linked.
func sealGitConfig(file, current string) bool {
	text, err := readSmall(file)
	proposed, parseErr := parseGitConfig(text)
	info, statErr := os.Lstat(file)
	if errors.Join(err, parseErr, statErr) != nil || !info.Mode().IsRegular() {
		return false
	}
	before, _ := readSmall(current)
	existing, _ := parseGitConfig(before)
	if slices.ContainsFunc(proposed, func(s setting) bool { return !s.harmless() && !slices.Contains(existing, s) }) {
		return false
	}
	sealed := file + "." + rand.Text()
	defer os.Remove(sealed)
	return errors.Join(os.WriteFile(sealed, text, 0o600), os.Chmod(sealed, info.Mode().Perm())) == nil && os.Rename(sealed, file) == nil
}

// harmlessKeys name no program and no further config. Git keeps adding keys that do, so these are listed instead.
var harmlessKeys = strings.Fields(`
	user.name user.email user.useconfigonly user.signingkey author.* committer.* init.defaultbranch
	core.repositoryformatversion core.filemode core.bare core.logallrefupdates core.symlinks core.ignorecase core.precomposeunicode
	core.autocrlf core.eol core.safecrlf core.quotepath core.whitespace core.abbrev core.longpaths core.sparsecheckout*
	core.untrackedcache core.commentchar core.compression core.excludesfile core.sharedrepository
	extensions.objectformat extensions.refstorage extensions.worktreeconfig extensions.partialclone index.*
	branch.remote branch.pushremote branch.merge branch.rebase branch.description branch.sort branch.autosetup* branch.*merge-base
	remote.url remote.pushurl remote.fetch remote.push remote.tagopt remote.prune remote.mirror remote.pushdefault remote.promisor
	remote.partialclonefilter remote.gh-resolved submodule.url submodule.active submodule.branch
	pull.rebase pull.ff push.default push.autosetupremote push.followtags fetch.prune merge.ff merge.conflictstyle
	rebase.autostash rebase.autosquash rebase.updaterefs rerere.* commit.gpgsign commit.verbose tag.gpgsign tag.sort
	diff.renames diff.algorithm color.* advice.* status.* log.date gc.auto maintenance.auto lfs.repositoryformatversion`)

func (s setting) harmless() bool {
	// An address such as ext::COMMAND names a program.
	helper, _, found := strings.Cut(s.value, "::")
	namesHelper := found && !strings.ContainsAny(helper, "/[") && s.section != "user"
	return matchesAny(harmlessKeys, s.key()) && !namesHelper
}

// gitEntryPoints returns the hooks and config of a work tree's repository that lie outside their usual places.
func gitEntryPoints(root, home string) []string {
	dir := resolved(filepath.Join(root, ".git"))
	if common := commonGitDir(root); common != "" {
		dir = common
	}
	configs := []string{filepath.Join(dir, "config"), filepath.Join(home, ".gitconfig"), filepath.Join(home, ".config/git/config")}
	var points []string
	for i := 0; i < len(configs) && i < 50; i++ {
		included := gitPaths(configs[i], filepath.Dir(configs[i]), "include.path", "includeif.path")
		configs, points = append(configs, included...), append(points, included...)
	}
	folders := []string{filepath.Join(dir, "hooks")}
	for _, config := range configs {
		for _, hooks := range gitPaths(config, root, "core.hookspath") {
			if strings.HasSuffix(hooks, "/.husky/_") { // whose stubs run the scripts beside it
				hooks = filepath.Dir(hooks)
			}
			folders, points = append(folders, hooks), append(points, hooks)
		}
	}
	linked := []string{configs[0]}
	for _, folder := range folders {
		linked = append(linked, folder)
		entries, _ := os.ReadDir(folder)
		for _, entry := range entries {
			if entry.Type() == fs.ModeSymlink {
				linked = append(linked, filepath.Join(folder, entry.Name()))
			}
		}
	}
	for _, path := range linked {
		if actual := resolved(path); actual != path {
			points = append(points, actual)
		}
	}
	return points
}
