package sandbox

import (
	"os"
	"os/exec"
)

func ownGroup(*exec.Cmd) {}

func signalGroup(cmd *exec.Cmd, signal os.Signal) error { return cmd.Process.Signal(signal) }

func statusOf(state *os.ProcessState) int { return state.ExitCode() }

// unread is never reached: pipes have no deadlines here, so they are read to their end.
func unread(*os.File) int64 { return 0 }
