// Package e2e tests the built binary as its users drive it.
package e2e

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// binary is the writ under test.
var binary string

// roles are the programs that the test binary can stand in for, such as mock servers.
// A test file adds its own in init, and starts one with playing.
var roles = map[string]func(args []string){}

func playing(role string, args ...string) []string {
	self, _ := os.Executable()
	return append([]string{self, "play", role}, args...)
}

func TestMain(m *testing.M) {
	if len(os.Args) > 2 && os.Args[1] == "play" {
		roles[os.Args[2]](os.Args[3:])
		return
	}
	dir, err := os.MkdirTemp("", "writ-e2e-")
	if err == nil {
		defer os.RemoveAll(dir)
		binary, err = filepath.Join(dir, "writ"), os.Chmod(dir, 0o755)
	}
	if out, buildErr := exec.Command("go", "build", "-o", binary, "writ/cmd/writ").CombinedOutput(); err != nil || buildErr != nil {
		fmt.Fprintln(os.Stderr, "build writ:", err, buildErr, string(out))
		os.Exit(1)
	}
	m.Run()
}

// user is an account with an empty environment and a home of its own.
type user struct {
	t    *testing.T
	home string
	env  []string
}

func newUser(t *testing.T, config string) *user {
	t.Helper()
	u := &user{t: t, home: t.TempDir()}
	u.env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + u.home, "WRIT_HOME=" + u.writHome()}
	if config != "" {
		u.configure(config)
	}
	return u
}

func (u *user) writHome() string { return filepath.Join(u.home, "writ") }

func (u *user) configure(config string) {
	u.t.Helper()
	if err := errors.Join(os.MkdirAll(u.writHome(), 0o700), os.WriteFile(filepath.Join(u.writHome(), "writ.yaml"), []byte(config), 0o600)); err != nil {
		u.t.Fatal(err)
	}
}

func (u *user) command(args ...string) *exec.Cmd {
	cmd := exec.Command(binary, args...)
	cmd.Env, cmd.Dir = u.env, u.home
	return cmd
}

func (u *user) try(args ...string) (stdout, stderr string, status int) {
	u.t.Helper()
	var out, problems bytes.Buffer
	cmd := u.command(args...)
	cmd.Stdout, cmd.Stderr = &out, &problems
	if err := cmd.Run(); err != nil && !errors.As(err, new(*exec.ExitError)) {
		u.t.Fatal(err)
	}
	return out.String(), problems.String(), cmd.ProcessState.ExitCode()
}

// run fails the test unless the command succeeds.
func (u *user) run(args ...string) string {
	u.t.Helper()
	stdout, stderr, status := u.try(args...)
	if status != 0 {
		u.t.Fatalf("writ %q exited %d:\n%s%s", args, status, stdout, stderr)
	}
	return stdout
}
