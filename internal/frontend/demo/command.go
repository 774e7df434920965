package demo

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

// undoCommand shows a command destroy a file, and an undo bring it back.
func (t *Tour) undoCommand() {
	if t.err != nil {
		return
	}
	// The tour's own folder is writ's home, which commands cannot see.
	project, err := os.MkdirTemp("", "writ-demo-project-")
	if t.err = err; err != nil {
		return
	}
	defer os.RemoveAll(project)
	const notes = "notes.txt"
	path := filepath.Join(project, notes)
	if t.err = os.WriteFile(path, []byte("the only copy\n"), 0o600); t.err != nil {
		return
	}
	remove := t.command("exec", "--", "rm", notes)
	remove.Dir, remove.Env = project, append(remove.Env, "PATH="+os.Getenv("PATH"))
	if output, err := remove.CombinedOutput(); err != nil {
		t.say("Where there is a sandbox, commands need no approval. Here, one did not run:")
		t.show("$ writ exec -- rm "+notes, string(output))
		return
	}
	t.say("A command needs no approval: it is confined to its project, and can be undone.")
	t.show("$ writ exec -- rm "+notes, "")
	t.run("undo", "--last")
	content, err := os.ReadFile(path)
	if t.show("$ cat "+notes, string(content)); err != nil {
		t.err = errors.Join(t.err, fmt.Errorf("the undo should have brought it back: %w", err))
	}
}
