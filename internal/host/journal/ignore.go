package journal

import (
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/bmatcuk/doublestar/v4"
)

// regenerated names the folders that tools fill by themselves. One is left out only if git ignores it too.
var regenerated = map[string]bool{
	"node_modules": true, "bower_components": true, ".pnpm-store": true, "vendor": true, "Pods": true,
	".venv": true, "venv": true, ".tox": true, ".nox": true, "__pycache__": true,
	".mypy_cache": true, ".pytest_cache": true, ".ruff_cache": true,
	"target": true, "build": true, "_build": true, "dist": true, ".gradle": true, ".dart_tool": true, ".zig-cache": true,
	".next": true, ".nuxt": true, ".svelte-kit": true, ".turbo": true, ".parcel-cache": true,
}

// ignorer reads git's files by itself: running git would run what the repository's config names.
type ignorer struct {
	mu       sync.Mutex
	patterns map[string][]string
	tracked  map[string][]string
}

// ignores reports whether git ignores a folder, and tracks nothing in it.
func (g *ignorer) ignores(path string) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.patterns == nil {
		g.patterns, g.tracked = map[string][]string{}, map[string][]string{}
	}
	// Virtual environments and some caches ignore themselves.
	ignored := slices.Equal(g.read(filepath.Join(path, ".gitignore")), []string{"*"})
	decided := ignored
	for dir := filepath.Dir(path); ; dir = filepath.Dir(dir) {
		name, repository := filepath.ToSlash(relative(dir, path)), gitFolder(dir)
		patterns := g.read(filepath.Join(dir, ".gitignore"))
		if repository != "" {
			patterns = slices.Concat(g.read(filepath.Join(repository, "info", "exclude")), patterns)
		}
		for _, pattern := range slices.Backward(patterns) {
			if pattern, negated := strings.CutPrefix(pattern, "!"); !decided && matchesFolder(pattern, name) {
				ignored, decided = !negated, true
			}
		}
		if repository != "" {
			return ignored && !g.tracks(repository, name+"/")
		}
		if dir == filepath.Dir(dir) {
			return ignored
		}
	}
}

func matchesFolder(pattern, name string) bool {
	if pattern = strings.TrimSuffix(pattern, "/"); !strings.Contains(pattern, "/") {
		pattern = "**/" + pattern
	}
	matched, _ := doublestar.Match(strings.TrimPrefix(pattern, "/"), name)
	return matched
}

func (g *ignorer) read(path string) []string {
	patterns, known := g.patterns[path]
	if !known {
		for line := range strings.Lines(strings.TrimPrefix(readSmall(path, 1<<20), "\ufeff")) {
			if line = strings.TrimRight(line, " \r\n"); line != "" && line[0] != '#' {
				patterns = append(patterns, line)
			}
		}
		g.patterns[path] = patterns
	}
	return patterns
}

func (g *ignorer) tracks(repository, prefix string) bool {
	paths, known := g.tracked[repository]
	if !known {
		eachStaged(readSmall(filepath.Join(repository, "index"), maxGitIndex), func(_, path string) { paths = append(paths, path) })
		g.tracked[repository] = paths
	}
	i, _ := slices.BinarySearch(paths, prefix)
	return i < len(paths) && strings.HasPrefix(paths[i], prefix)
}

// readSmall returns a regular file's text, or nothing.
func readSmall(path string, limit int64) string {
	file, err := os.OpenFile(path, os.O_RDONLY|withoutBlocking, 0)
	if err != nil {
		return ""
	}
	defer file.Close()
	var text strings.Builder
	if info, err := file.Stat(); err == nil && info.Mode().IsRegular() && info.Size() <= limit {
		text.Grow(int(info.Size()))
		_, _ = io.CopyN(&text, file, info.Size())
	}
	return text.String()
}
