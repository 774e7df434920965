//go:build unix

package sandbox

import (
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/sys/unix"
)

func ownGroup(cmd *exec.Cmd) { cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} }

func signalGroup(cmd *exec.Cmd, signal os.Signal) error {
	if number, ok := signal.(syscall.Signal); ok && cmd.SysProcAttr != nil {
		return syscall.Kill(-cmd.Process.Pid, number)
	}
	return cmd.Process.Signal(signal)
}

func statusOf(state *os.ProcessState) int { return shellStatus(state.Sys().(syscall.WaitStatus)) }

func shellStatus(status syscall.WaitStatus) int {
	if status.Signaled() {
		return 128 + int(status.Signal())
	}
	return status.ExitStatus()
}

// unread returns how many bytes wait in a pipe.
func unread(pipe *os.File) int64 {
	var n int
	if raw, err := pipe.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { n, _ = unix.IoctlGetInt(int(fd), fionread) })
	}
	return int64(n)
}
