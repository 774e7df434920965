// Package demo is a tour of writ. It drives the real binary as an agent and a person would, in a temporary folder.
package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"writ/internal/mcp"
)

const (
	file     = "orders.txt"
	original = "order 1: 2 notebooks\n"
	order    = "order 2: 40 office chairs"
)

const configText = `hold: 0s
servers:
  files:
    command: [%s, demo, files, .]
    tools:
      append_line:
        observe:
          tool: read_file
          args: '{"file": args.file}'
          happened: result.content[0].text.endsWith(args.line + "\n")
        undo: {tool: remove_line, args: args}
`

// Tour is one showing.
type Tour struct {
	// Writ is the path of the binary.
	Writ string
	Out  io.Writer
	// Confirm puts a question to the person. With none, the tour plays the person too.
	Confirm func(question string) bool

	ctx    context.Context
	folder string
	agent  *agent
	// err is the first thing that went otherwise than the tour says. Nothing runs after it.
	err error
}

// Run shows the tour, and fails if writ does not do as the tour says.
func (t *Tour) Run(ctx context.Context) (err error) {
	t.ctx = ctx
	if t.folder, err = os.MkdirTemp("", "writ-demo-"); err != nil {
		return err
	}
	defer os.RemoveAll(t.folder)
	if err := errors.Join(
		os.WriteFile(filepath.Join(t.folder, file), []byte(original), 0o600),
		os.WriteFile(filepath.Join(t.folder, "writ.yaml"), fmt.Appendf(nil, configText, mcp.JSON(t.Writ)), 0o600),
	); err != nil {
		return err
	}
	gateway := t.command("mcp")
	var log strings.Builder
	gateway.Stderr = &log
	if t.agent, err = startAgent(gateway); err == nil {
		t.play()
		err = errors.Join(t.err, t.agent.close())
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	} else if err != nil {
		return fmt.Errorf("%w\n%s", err, &log)
	}
	return nil
}

func (t *Tour) play() {
	t.say("An agent is connected through writ to a file server, in %s.", t.folder)
	t.say("Reads run at once.")
	t.call("done", "read_file", mcp.Fields("file", file))

	t.say("A write is held until a person decides.")
	write := mcp.Fields("file", file, "line", order)
	action := t.call("pending", "append_line", write)
	t.showFile(original)
	t.run("pending")

	if t.agrees("Approve it?") {
		t.run("approve", action)
		t.say("It is approved. The agent sends the call again, and it runs.")
		t.call("done", "append_line", write)
		t.say("The agent retries, as after a time-out. It gets the same result, and the write has run once.")
		t.call("replayed", "append_line", write)
		t.showFile(original + order + "\n")
		if t.agrees("Forty chairs are too many. Undo it?") {
			t.run("undo", action)
			t.showFile(original)
		}
	} else {
		t.run("deny", action, "--reason", "We have enough chairs.")
		t.say("The agent tries again, and is told why not. No one is asked twice.")
		t.call("denied", "append_line", write)
		t.showFile(original)
	}

	t.undoCommand()

	t.say("All of it is in the ledger, which can be verified.")
	t.run("log")
	t.run("verify")
	t.say("The folder is now removed. To put writ in front of your own agent, run `writ init`.")
}

// command prepares a writ that knows only the tour's folder: none of the user's settings, and no sign of an
// agent's shell, since all that it can approve is the tour's own write.
func (t *Tour) command(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.ctx, t.Writ, args...)
	cmd.Dir, cmd.Env = t.folder, []string{"WRIT_HOME=" + t.folder, "HOME=" + t.folder}
	return cmd
}

func (t *Tour) say(format string, args ...any) {
	if t.err == nil {
		fmt.Fprintf(t.Out, "\n"+format+"\n", args...)
	}
}

func (t *Tour) show(heading, text string) {
	fmt.Fprintf(t.Out, "\n  %s\n    %s\n", heading, strings.ReplaceAll(strings.TrimSpace(text), "\n", "\n    "))
}

func (t *Tour) agrees(question string) bool {
	if t.Confirm == nil || t.err != nil {
		t.say("%s With no terminal to ask on, the demo says yes.", question)
		return true
	}
	agreed := t.Confirm(question)
	t.err = t.ctx.Err()
	return agreed
}

// call makes the agent call a tool, and returns the action's id.
func (t *Tour) call(want, tool string, args mcp.Object) string {
	var got reply
	if t.err == nil {
		got, t.err = t.agent.call(tool, args)
	}
	if t.err != nil {
		return ""
	}
	t.show(fmt.Sprintf("agent: %s %s -> %s", tool, mcp.JSON(args), got.status), got.text)
	if got.status != want {
		t.err = fmt.Errorf("%s should have been %s", tool, want)
	}
	return got.action
}

func (t *Tour) run(args ...string) {
	if t.err != nil {
		return
	}
	output, err := t.command(args...).CombinedOutput()
	t.show("$ writ "+strings.Join(args[:min(2, len(args))], " "), string(output))
	if err != nil {
		t.err = fmt.Errorf("writ %s: %w", args[0], err)
	}
}

func (t *Tour) showFile(want string) {
	if t.err != nil {
		return
	}
	content, err := os.ReadFile(filepath.Join(t.folder, file))
	t.show("$ cat "+file, string(content))
	if t.err = err; err == nil && string(content) != want {
		t.err = fmt.Errorf("%s should hold %q", file, want)
	}
}
