// Package shell finds every program that a command line would run, so that rules can judge each one.
package shell

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Past these limits a line is opaque.
const (
	maxDepth    = 16
	maxCommands = 10_000
	maxScript   = 1 << 20
)

// Command is one program with its arguments.
type Command struct {
	// Name is Program without its folder.
	Name, Program string
	// Args has the global flags of git and its like moved to the end, so that the subcommand comes first.
	Args []string
	// Paths are the operands and redirections, each resolved as if it were a path.
	Paths []string
}

// Line is what is known of a command line before it runs.
type Line struct {
	Commands []Command
	// Opaque says that the line may run something that Commands does not show.
	Opaque bool
}

// word is one argument. One that is not known before the run holds its source text.
type word struct {
	text    string
	unknown bool
}

// reader follows a line in the order in which it would run.
type reader struct {
	Line
	// dirs are the folders that the line may be in: a cd can fail, or be skipped.
	dirs  []string
	home  string
	depth int
}

// Read takes a program and its arguments, to be run in dir.
func Read(argv []string, dir string) Line {
	r := &reader{dirs: []string{dir}}
	r.home, _ = os.UserHomeDir()
	words := make([]word, len(argv))
	for i, text := range argv {
		words[i].text = text
	}
	r.run(words, nil)
	return r.Line
}

// run notes a command, and whatever that would run in turn.
func (r *reader) run(words []word, in *redirections) {
	if len(words) == 0 {
		return
	}
	if r.depth++; r.depth > maxDepth || len(r.Commands) >= maxCommands {
		r.depth, r.Opaque = r.depth-1, true
		return
	}
	defer func() { r.depth-- }()
	program, args := words[0].text, words[1:]
	name := strings.TrimSuffix(filepath.Base(program), ".exe")
	r.Opaque = r.Opaque || slices.ContainsFunc(words, func(w word) bool { return w.unknown })
	// A wrapper at any other path may be anything at all, so it is shown as well as looked through.
	standard := program == name || slices.Contains(systemFolders, filepath.Dir(program))
	at := len(r.Commands)
	if r.lookThrough(name, args, in) && standard {
		return
	}
	command := Command{Name: name, Program: program, Args: texts(r.subcommandFirst(name, args))}
	for _, arg := range command.Args {
		if _, value, assigns := strings.Cut(arg, "="); strings.HasPrefix(arg, "-") || name == "dd" {
			if arg = value; !assigns {
				continue
			}
		}
		command.Paths = append(command.Paths, r.resolve(arg)...)
	}
	if in != nil {
		command.Paths = append(command.Paths, in.paths...)
	}
	r.Commands = slices.Insert(r.Commands, at, command)
	if name == "cd" || name == "pushd" {
		r.enter(args)
	}
}

var systemFolders = []string{"/bin", "/usr/bin", "/usr/local/bin", "/opt/homebrew/bin"}

func texts(words []word) []string {
	list := make([]string, len(words))
	for i, w := range words {
		list[i] = w.text
	}
	return list
}

func (r *reader) enter(args []word) {
	const maxDirs = 16
	target := r.home
	if len(args) > 0 {
		target = args[len(args)-1].text
	}
	if target == "-" {
		return
	}
	for _, dir := range r.resolve(target) {
		if len(r.dirs) == maxDirs {
			r.Opaque = true
		} else if !slices.Contains(r.dirs, dir) {
			r.dirs = append(r.dirs, dir)
		}
	}
}

// resolve returns where a path leads from each folder that the line may be in.
func (r *reader) resolve(path string) (paths []string) {
	const maxPath = 4096
	if path == "" || len(path) > maxPath {
		return nil
	}
	if filepath.IsAbs(path) {
		return []string{followLinks(path)}
	}
	for _, dir := range r.dirs {
		paths = append(paths, followLinks(dir+string(filepath.Separator)+path))
	}
	return paths
}

// followLinks resolves as much of a path as exists, a link to nothing included.
func followLinks(path string) string {
	links := 40
	var follow func(resolved, path string) string
	follow = func(resolved, path string) string {
		if volume := filepath.VolumeName(path); filepath.IsAbs(path) {
			resolved, path = volume+string(filepath.Separator), path[len(volume):]
		}
		for name := range strings.SplitSeq(filepath.ToSlash(path), "/") {
			next := filepath.Join(resolved, name)
			if target, err := os.Readlink(next); err == nil && links > 0 {
				links--
				next = follow(resolved, target)
			}
			resolved = next
		}
		return resolved
	}
	return follow("", path)
}
