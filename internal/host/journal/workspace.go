package journal

import (
	"fmt"
	"os"
	"path/filepath"
)

// Workspace returns the folder that a command in dir may write by default: its git work tree, else dir itself.
// A work tree that takes in the home folder, as some people keep their settings, does not count.
func Workspace(dir string) (string, error) {
	dir = resolve(dir)
	home, err := os.UserHomeDir()
	home = resolve(home)
	tooWide := func(path string) bool {
		parent := filepath.Dir(path)
		return path == parent || err == nil && within(home, path) || parent == "/home" || parent == "/Users" || path == "/root"
	}
	if tooWide(dir) {
		return "", fmt.Errorf("%s is too wide to be a workspace; run the command in a project's folder, or name the folders under exec.sandbox.write", dir)
	}
	for path := dir; !tooWide(path); path = filepath.Dir(path) {
		if gitFolder(path) != "" {
			return path, nil
		}
	}
	return dir, nil
}
