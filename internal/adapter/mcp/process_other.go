//go:build !unix

package mcp

import "os/exec"

func group(cmd *exec.Cmd) (stop func(force bool)) {
	return func(bool) { _ = cmd.Process.Kill() }
}
