//go:build linux

package e2e

import (
	"bufio"
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/go-json-experiment/json"

	"writ/internal/host/sandbox"
	"writ/internal/host/sandbox/sandboxtest"
	"writ/internal/record"
)

// workbench is a user with a project folder, in which commands run.
type workbench struct {
	*user
	dir string
}

func newWorkbench(t *testing.T, config string) *workbench {
	sandboxtest.Require(t)
	t.Parallel()
	w := &workbench{user: newUser(t, "")}
	w.dir = filepath.Join(w.home, "project")
	if err := os.Mkdir(w.dir, 0o755); err != nil {
		t.Fatal(err)
	}
	w.configure("hold: 0s\n" + strings.ReplaceAll(config, "PROJECT", w.dir))
	t.Cleanup(func() { _ = sandbox.StopAll(filepath.Join(w.writHome(), "sandbox")) })
	return w
}

func (w *workbench) exec(script string, flags ...string) *exec.Cmd {
	cmd := w.command(append(append([]string{"exec"}, flags...), "--", "sh", "-c", script)...)
	cmd.Dir = w.dir
	return cmd
}

// expect runs a command, and checks its status and a part of what it prints.
func (w *workbench) expect(cmd *exec.Cmd, status int, text string) {
	w.t.Helper()
	if out, _ := cmd.CombinedOutput(); cmd.ProcessState.ExitCode() != status || !strings.Contains(string(out), text) {
		w.t.Fatalf("%q exited %d, and should exit %d saying %q:\n%s", cmd.Args[1:], cmd.ProcessState.ExitCode(), status, text, out)
	}
}

// byHand runs a script as the person would, and checks the words that it prints.
func (w *workbench) byHand(script, want string) {
	w.t.Helper()
	cmd := exec.Command("sh", "-c", script)
	cmd.Dir, cmd.Env = w.dir, w.env
	if out, _ := cmd.CombinedOutput(); strings.Join(strings.Fields(string(out)), " ") != want {
		w.t.Fatalf("%s should print %q:\n%s", script, want, out)
	}
}

type journalledAction struct {
	ID      string          `json:"id"`
	Status  string          `json:"status"`
	Changes []record.Change `json:"changes"`
	Remains []string        `json:"remains"`
}

func (w *workbench) newest() (a journalledAction) {
	w.t.Helper()
	err := json.Unmarshal([]byte(w.run("log", "--json", "-n", "1")), &a)
	if err == nil {
		err = json.Unmarshal([]byte(w.run("show", "--json", a.ID)), &a)
	}
	if err != nil {
		w.t.Fatal(err)
	}
	return a
}

// begin starts a script, and returns once it has printed a line. Calling resume gives it one.
func (w *workbench) begin(script string) (cmd *exec.Cmd, resume func()) {
	w.t.Helper()
	cmd = w.exec(script)
	stdin, _ := cmd.StdinPipe()
	stdout, _ := cmd.StdoutPipe()
	if err := cmd.Start(); err != nil {
		w.t.Fatal(err)
	}
	if _, err := bufio.NewReader(stdout).ReadString('\n'); err != nil {
		w.t.Fatal(err)
	}
	return cmd, func() { fmt.Fprintln(stdin) }
}

func TestExecPassesOnStreamsAndStatus(t *testing.T) {
	w := newWorkbench(t, "")
	var stdout, stderr bytes.Buffer
	cmd := w.exec("cat; echo problem >&2; exit 7")
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader("input"), &stdout, &stderr
	if _ = cmd.Run(); stdout.String() != "input" || stderr.String() != "problem\n" || cmd.ProcessState.ExitCode() != 7 || w.newest().Status != "done" {
		t.Fatal(&stdout, &stderr, cmd.ProcessState)
	}
	w.byHand(binary+" exec -- yes 2>/dev/null | head -1", "y")
	if action := w.newest(); action.Status == "running" || action.Status == "unknown" {
		t.Fatal(action)
	}
	w.byHand(binary+" exec -- no-such-program 2>/dev/null; echo $?", "125")
	w.expect(w.command("exec", "--", "true"), 125, "too wide to be a workspace")
}

func TestExecIsUndoneAndRedone(t *testing.T) {
	w := newWorkbench(t, "")
	w.byHand("mkdir src; echo one >src/a; echo secret >.env", "")
	w.expect(w.exec("echo two >src/a; mv src lib; rm .env; mkdir empty; ln -s lib link; exit 1"), 1, "")
	id := w.newest().ID
	w.expect(w.exec("ls"), 0, "empty")
	w.expect(w.command("show", id), 0, "-secret")
	w.expect(w.command("undo", "--last", "--dry-run"), 0, "created  "+w.dir+"/.env")
	w.byHand("ls -A", "empty lib link")
	w.run("undo", "--last")
	w.byHand("ls -A; cat src/a .env", ".env src one secret")
	w.run("undo", w.newest().ID)
	w.byHand("ls -A; cat link/a", "empty lib link two")
}

func TestExecSessionIsUndoneNewestFirst(t *testing.T) {
	w := newWorkbench(t, "")
	for range 3 {
		w.expect(w.exec("echo line >>log", "--session", "work"), 0, "")
	}
	w.expect(w.exec("touch other"), 0, "")
	w.run("undo", "--session", "work", "--dry-run")
	w.byHand("cat log", "line line line")
	w.run("undo", "--session", "work")
	w.byHand("ls", "other")
}

func TestExecUndoKeepsAPersonsEdits(t *testing.T) {
	w := newWorkbench(t, "")
	w.byHand("echo 1 | tee during later own", "1")
	cmd, resume := w.begin("echo 2 | tee later >own; echo ready; read go; sleep 0.2")
	w.byHand("echo 3 >during", "")
	if resume(); cmd.Wait() != nil {
		t.Fatal(cmd.ProcessState)
	}
	w.byHand("echo 3 >later", "")
	w.expect(w.command("undo", "--last", "--dry-run"), 1, "later has changed since")
	w.expect(w.command("undo", "--last"), 1, "during changed while the action ran")
	w.byHand("cat during later own", "3 3 1")
}

func TestExecThatIsInterruptedCanBeUndone(t *testing.T) {
	w := newWorkbench(t, "")
	w.byHand("echo 1 >a", "")
	for signal, status := range map[syscall.Signal]string{syscall.SIGTERM: "done", syscall.SIGKILL: "unknown"} {
		cmd, _ := w.begin("rm a; echo ready; read go")
		_ = cmd.Process.Signal(signal)
		_ = cmd.Wait()
		action := w.newest()
		if action.Status != status {
			t.Fatal(signal, action)
		} else if status == "unknown" {
			w.run("resolve", action.ID, "--happened", "--reason", "the file is gone")
		}
		w.run("undo", action.ID)
		w.byHand("cat a", "1")
	}
}

func TestExecThatIsCutShortIsPartial(t *testing.T) {
	w := newWorkbench(t, "exec: {sandbox: {output: 1KB}}")
	w.expect(w.exec("touch a; yes; sleep 60"), 137, "cut short")
	if action := w.newest(); action.Status != "failed" || len(action.Changes) != 1 {
		t.Fatal(action)
	}
	w.run("undo", "--last")
	w.byHand("ls", "")
}

func TestExecAsksBeforeLeavingTheSandbox(t *testing.T) {
	w := newWorkbench(t, "")
	const script = "echo 1 >>../outside && echo 1 >>inside"
	w.expect(w.exec(script), 2, "--unconfined")
	w.expect(w.exec("cd . && env git -C . push"), 125, "git push needs")
	w.expect(w.exec(script, "--unconfined"), 125, "PENDING")
	id := w.newest().ID
	w.run("approve", id)
	w.expect(w.exec(script, "--unconfined"), 0, "")
	w.expect(w.exec(script, "--unconfined"), 125, "writ exec --repeat "+id)
	w.expect(w.command("exec", "--repeat", id), 125, "PENDING")
	w.expect(w.command("undo", id), 0, "as it ran unconfined")
	w.byHand("cat ../outside; ls", "1")
}

func TestExecRulesSeeEveryCommand(t *testing.T) {
	w := newWorkbench(t, `rules:
  - {tool: exec, when: 'commands.exists(c, c.name == "rm")', then: deny}
  - {tool: exec, when: 'commands.exists(c, c.paths.exists(p, p.endsWith("/.env")))', then: deny}
  - {tool: exec, when: 'commands.all(c, c.name == "echo")', then: allow}`)
	w.byHand("touch .env; ln -s .env link", "")
	for _, script := range []string{"true | env A=1 sh -c 'rm a'", "echo $(/bin/rm a)", "cat link"} {
		w.expect(w.exec(script), 125, "DENIED")
	}
	w.expect(w.exec("echo rm", "--unconfined"), 0, "rm")
	w.expect(w.exec("echo $PATH", "--unconfined"), 125, "PENDING")
	w.expect(w.command("why", "exec", fmt.Sprintf(`{"command": ["nice", "rm"], "dir": %q}`, w.dir)), 0, "denies")
}

func TestExecAsksIfTheJournalCannotCoverAFile(t *testing.T) {
	w := newWorkbench(t, "")
	w.byHand("truncate -s 3G huge", "")
	w.expect(w.exec("rm huge"), 125, "huge is larger than")
	w.run("approve", w.newest().ID)
	w.expect(w.exec("rm huge"), 0, "")
	w.expect(w.command("undo", "--last"), 1, "huge is larger than")
}

func TestExecIsUndoneInTheDemo(t *testing.T) {
	w := newWorkbench(t, "")
	w.expect(w.command("demo"), 0, "$ cat notes.txt\n    the only copy")
}

func init() {
	roles["exec-fetch"] = func(args []string) {
		if response, err := http.Get(args[0]); err == nil {
			fmt.Println(response.Status, response.Body.Close())
		}
	}
}

func TestExecWithANetworkRepeatsOnlyWhatDidNotUseIt(t *testing.T) {
	server := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(server.Close)
	host := strings.Replace(server.URL, "http://127.0.0.1", "localhost", 1)
	w := newWorkbench(t, fmt.Sprintf("exec: {sandbox: {network: [%q], read: [%q]}}", host, filepath.Dir(playing("")[0])))
	for range 3 {
		w.expect(w.exec("echo line >>log"), 0, "")
	}
	w.byHand("cat log", "line line line")
	fetch := strings.Join(playing("exec-fetch", server.URL), " ")
	w.expect(w.exec(fetch), 0, "404")
	if action := w.newest(); len(action.Remains) != 1 || !strings.Contains(action.Remains[0], host) {
		t.Fatal(action)
	}
	w.expect(w.exec(fetch), 125, "REPLAYED")
	w.expect(w.exec("true", "--network", "localhost:9"), 125, "it would reach localhost:9")
	w.run("grant", "exec", "--when", `args.network == ["localhost:9"] && !args.unconfined`)
	w.expect(w.exec("echo again", "--network", "localhost:9"), 0, "again")
	w.expect(w.exec("echo again", "--network", "localhost:9", "--unconfined"), 125, "PENDING")
}
