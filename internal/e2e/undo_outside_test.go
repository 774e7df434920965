//go:build outside && linux

package e2e

import (
	"bufio"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
)

func TestSandboxedFilesystemServerIsUndoneCallByCall(t *testing.T) {
	w := newWorkbench(t, fmt.Sprintf("servers: {files: {command: [mcp-server-filesystem, PROJECT, /], sandbox: {write: [PROJECT], read: [%q]}}}", os.Getenv("WRIT_TEST_NPM")))
	cmd := w.command("mcp", "files")
	stdin, _ := cmd.StdinPipe()
	stdout, _ := cmd.StdoutPipe()
	if cmd.Stderr = t.Output(); cmd.Start() != nil {
		t.Fatal("writ did not start")
	}
	defer func() { _, _ = stdin.Close(), cmd.Wait() }()
	answers := bufio.NewScanner(stdout)
	fmt.Fprintln(stdin, `{"jsonrpc":"2.0","id":"hello","method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"test","version":"1"}}}`)
	answers.Scan()
	fmt.Fprintln(stdin, `{"jsonrpc":"2.0","method":"notifications/initialized"}`)

	const files = 8
	for i := range files + 1 {
		path := fmt.Sprintf("%s/%d", w.dir, i)
		if i == files {
			path = w.home + "/outside"
		}
		fmt.Fprintf(stdin, `{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":"write_file","arguments":{"path":%q,"content":"new"}}}`+"\n", i, path)
	}
	actions := map[int]journalledAction{}
	for len(actions) <= files && answers.Scan() {
		var answer struct {
			ID     *int `json:"id"`
			Result struct {
				Meta map[string]journalledAction `json:"_meta"`
			} `json:"result"`
		}
		if err := json.Unmarshal(answers.Bytes(), &answer); err != nil {
			t.Fatal(err, answers.Text())
		} else if answer.ID != nil {
			actions[*answer.ID] = answer.Result.Meta["writ/action"]
		}
	}
	if actions[files].Status != "failed" || !strings.Contains(w.run("show", actions[0].ID), "+new") {
		t.Fatal(actions)
	}
	for _, i := range []int{5, 0, 2} {
		w.run("undo", actions[i].ID)
	}
	w.byHand("ls; ls ../outside 2>/dev/null", "1 3 4 6 7")
}

func TestGitWorkInTheSandboxIsUndone(t *testing.T) {
	w := newWorkbench(t, "")
	w.byHand(`git config --global user.name test; git config --global user.email test@example.com
		git init -qb main ../origin; cd ../origin; mkdir src; echo 1 >src/a; git add .; git commit -qm first; git worktree add -qb work ../project`, "")
	w.expect(w.exec("git switch -qc topic && git mv src lib && git commit -qm second"), 0, "")
	w.byHand("touch -t 200001010000 lib/a", "")
	w.expect(w.exec("git status"), 0, "nothing to commit")
	w.run("undo", "--last")
	w.byHand("git fsck; git status -s; git branch --format='%(refname:short)'; git log --format=%s; ls", "main work first src")
}
