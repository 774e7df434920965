//go:build unix

package mcp

import (
	"os/exec"
	"syscall"
)

// group gives a command its own process group, so that a Ctrl-C meant for the agent does not cut an effect short,
// and so that what a launcher such as npx starts can be ended with it.
func group(cmd *exec.Cmd) (stop func(force bool)) {
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = new(syscall.SysProcAttr)
	}
	cmd.SysProcAttr.Setpgid = !cmd.SysProcAttr.Setsid
	return func(force bool) {
		signal := syscall.SIGTERM
		if force {
			signal = syscall.SIGKILL
		}
		_ = syscall.Kill(-cmd.Process.Pid, signal)
	}
}
