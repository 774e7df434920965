package sandbox

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"writ/internal/host/egress"
)

// Policy says what a confined command may do. Commands with the same Name, Write, Read and Hide share a keeper.
type Policy struct {
	Name string
	// State is the folder for scratch areas, caches and the keepers' sockets. It is hidden.
	State string
	Write []string
	// Read keeps paths visible that the private /tmp and /run would cover.
	Read []string
	// Hide adds to the usual credential stores.
	Hide    []string
	Network []string
	Secrets []egress.Secret
	// Env names variables that pass the filter, as globs.
	Env    []string
	Limits Limits
}

// Limits bound a command and all that it starts. Zero is the default, and a negative value is no bound.
type Limits struct {
	// Time has no default.
	Time      time.Duration `json:"-"`
	Memory    int64         `json:"memory_bytes"`
	Output    int64         `json:"output_bytes"`
	Processes int           `json:"processes"`
}

func (l Limits) orDefaults() Limits {
	return Limits{cmp.Or(l.Time, -1), cmp.Or(l.Memory, defaultMemory()), cmp.Or(l.Output, 1<<30), cmp.Or(l.Processes, 2048)}
}

// Writable resolves the folders of Policy.Write, adds the git folder of any that is a linked worktree, and drops
// those that lie in another. A path that does not resolve is kept, and fails in Start.
func Writable(write []string) []string {
	var all []string
	for _, dir := range write {
		dir = resolved(dir)
		all = append(all, dir)
		if common := commonGitDir(dir); common != "" {
			all = append(all, common)
		}
	}
	return outermost(all)
}

// commonGitDir returns the git folder of a linked worktree or submodule. That folder must name the work tree in
// turn, or a .git file in a downloaded archive could open any repository to writing.
func commonGitDir(tree string) string {
	own := pointedAt(filepath.Join(tree, ".git"), "gitdir: ")
	if own == "" {
		return ""
	}
	if filepath.Base(filepath.Dir(own)) == "worktrees" && pointedAt(filepath.Join(own, "gitdir"), "") == filepath.Join(tree, ".git") {
		return filepath.Dir(filepath.Dir(own))
	}
	if slices.Contains(gitPaths(filepath.Join(own, "config"), own, "core.worktree"), tree) {
		return own
	}
	return ""
}

// pointedAt reads a file that holds one path.
func pointedAt(file, prefix string) string {
	text, err := readSmall(file)
	path, found := strings.CutPrefix(strings.TrimSpace(string(text)), prefix)
	if err != nil || !found {
		return ""
	}
	return resolved(from(filepath.Dir(file), path))
}

const maxSettings = 4 << 20

// readSmall reads a file of settings that a command may have replaced with a pipe or something huge.
func readSmall(file string) ([]byte, error) {
	info, err := os.Stat(file)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() || info.Size() > maxSettings {
		return nil, fmt.Errorf("%s is not a file of at most %d bytes", file, maxSettings)
	}
	return os.ReadFile(file)
}

func from(dir, path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}

// resolved follows the symlinks in as much of a path as exists.
func resolved(path string) string {
	if actual, err := filepath.EvalSymlinks(path); err == nil {
		return actual
	}
	if dir := filepath.Dir(path); dir != path {
		return filepath.Join(resolved(dir), filepath.Base(path))
	}
	return path
}

// within reports whether a clean path is dir or lies below it.
func within(path, dir string) bool {
	rest, found := strings.CutPrefix(path, dir)
	return found && (rest == "" || os.IsPathSeparator(rest[0]) || dir == "/")
}

func withinAny(path string, dirs []string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return within(path, dir) })
}

// holdsAny reports whether any of the paths is dir or lies below it.
func holdsAny(dir string, paths []string) bool {
	return slices.ContainsFunc(paths, func(path string) bool { return within(path, dir) })
}

func outermost(paths []string) []string {
	var kept []string
	for _, path := range paths {
		if !withinAny(path, kept) {
			kept = append(slices.DeleteFunc(kept, func(inner string) bool { return within(inner, path) }), path)
		}
	}
	return kept
}
