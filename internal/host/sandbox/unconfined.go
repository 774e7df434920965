package sandbox

import (
	"os"
	"os/exec"
	"slices"

	"writ/internal/host/egress"
)

type unconfined struct {
	cmd      *exec.Cmd
	alone    bool
	envelope Envelope
}

func startUnconfined(c Command, files stdio) (running, error) {
	cmd := exec.Command(c.Args[0], c.Args[1:]...)
	cmd.Dir, cmd.Env = c.Dir, append(append([]string{}, c.Env...), c.Set...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = files.in, files.out, files.err
	// A group of its own would keep the command from reading the terminal, as ssh and git do for a password.
	if !slices.ContainsFunc([]*os.File{files.in, files.out, files.err}, isTerminal) {
		ownGroup(cmd)
	}
	path, limits := from(c.Dir, cmd.Path), c.Policy.Limits
	limits.Memory, limits.Processes = -1, -1
	u := &unconfined{cmd, c.Alone, newEnvelope(path, digestFile(path), cmd.Env, limits)}
	u.envelope.saw("network connections", false)
	u.envelope.saw("which process wrote", false)
	return u, cmd.Start()
}

func (u *unconfined) signal(signal os.Signal) error { return signalGroup(u.cmd, signal) }

func (u *unconfined) kill() { _ = u.signal(os.Kill) }

func (u *unconfined) written() ([]string, bool) { return nil, false }

func (u *unconfined) connections() []egress.Connection { return nil }

func (u *unconfined) describe() Envelope { return u.envelope }

func (u *unconfined) release(pipes []*os.File) { closeAll(pipes) }

func (u *unconfined) wait() Result {
	_ = u.cmd.Wait() // the state says how it ended
	if u.alone {
		u.kill()
	}
	return Result{Status: statusOf(u.cmd.ProcessState), Envelope: u.envelope}
}
