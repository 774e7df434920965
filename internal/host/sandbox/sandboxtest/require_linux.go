// Package sandboxtest lets the tests of the full sandbox stand aside on a kernel that cannot give it.
package sandboxtest

import (
	"errors"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

// Require skips the test unless the kernel has Landlock and gives this user namespaces. In CI it fails instead.
func Require(t testing.TB) {
	t.Helper()
	if err := probe(); err != nil && os.Getenv("CI") != "" {
		t.Fatal("the sandbox cannot be tested here: ", err)
	} else if err != nil {
		t.Skip("the sandbox cannot be tested here: ", err)
	}
}

// probe asks the kernel itself, so that a fault in the sandbox's own probe cannot skip its tests.
var probe = sync.OnceValue(func() error {
	if _, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION); errno != 0 {
		return errors.New("no Landlock")
	}
	cmd := exec.Command("/bin/sh", "-c", ":")
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags: unix.CLONE_NEWUSER, Unshareflags: unix.CLONE_NEWNS, UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
	}
	return cmd.Run()
})
