package sandbox

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"writ/internal/host/sandbox/sandboxtest"
)

// roles are small programs that the tests run in the sandbox, as `play ROLE ARG`.
var roles = map[string]func(arg string) error{
	"dial": func(address string) error {
		network, address, _ := strings.Cut(address, ":")
		_, err := net.Dial(network, address)
		return err
	},
	"get": func(url string) error {
		response, err := http.Get(url)
		if err != nil {
			return err
		}
		return response.Write(os.Stdout)
	},
	"serve": func(address string) error {
		network, address, _ := strings.Cut(address, ":")
		listener, err := net.Listen(network, address)
		if err == nil {
			err = os.WriteFile("address", []byte(listener.Addr().String()), 0o600)
		}
		if err != nil {
			return err
		}
		return http.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "from inside") }))
	},
	"nest": func(string) error {
		return (&exec.Cmd{Path: "/bin/sh", Args: []string{"sh", "-c", ":"}, SysProcAttr: &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWUSER}}).Run()
	},
	"keyring": func(string) error {
		_, err := unix.KeyctlGetKeyringID(unix.KEY_SPEC_THREAD_KEYRING, true)
		return err
	},
	// restrict plays a machine without user namespaces. It is started in one of its own, whose limit it then lowers.
	"restrict": func(home string) error {
		if err := os.WriteFile("/proc/sys/user/max_user_namespaces", []byte("0"), 0); err != nil {
			return err
		}
		e, trials, err := Try(context.Background(), Policy{Hide: []string{home + "/writ"}}, home+"/writ/key")
		fmt.Println(e.Layers, len(e.Weaker) > 0, trials)
		return err
	},
	"untag": func(string) error { return setTag(1) },
	"fill": func(string) error {
		kept := bytes.Repeat([]byte{1}, 200<<20)
		time.Sleep(time.Minute)
		return fmt.Errorf("kept %d bytes", len(kept))
	},
	// swap changes a path while it is being opened, to have one judged and the other opened.
	"swap": func(string) error {
		path := []byte("xmcp.json\x00\x00\x00")
		word := (*uint32)(unsafe.Pointer(&path[0]))
		free, guarded := *word&^0xffff|'/'|'/'<<8, *word&^0xff|'.'
		go func() {
			for {
				atomic.StoreUint32(word, free)
				atomic.StoreUint32(word, guarded)
			}
		}()
		dir := unix.AT_FDCWD
		for range 2000 {
			if fd, _, errno := unix.Syscall6(unix.SYS_OPENAT, uintptr(dir), uintptr(unsafe.Pointer(&path[0])), unix.O_CREAT|unix.O_WRONLY, 0o600, 0, 0); errno == 0 {
				_ = unix.Close(int(fd))
			}
		}
		return nil
	},
}

func TestMain(m *testing.M) {
	Main()
	if filepath.Base(os.Args[0]) == "play" {
		if err := roles[os.Args[1]](os.Args[len(os.Args)-1]); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		return
	}
	m.Run()
}

// machine is a home folder with a workspace in it.
type machine struct {
	t          testing.TB
	home, work string
	env        []string
	policy     Policy
}

func newMachine(t testing.TB, without layer) *machine {
	sandboxtest.Require(t)
	t.Helper()
	home, err := os.MkdirTemp("", "writ-") // short, for the sockets in it
	must(t, err)
	home = resolved(home)
	self, err := os.Executable()
	must(t, err)
	m := &machine{t: t, home: home, work: filepath.Join(home, "work")}
	m.env = []string{"HOME=" + home, "PATH=" + filepath.Join(home, "bin") + ":" + os.Getenv("PATH")}
	m.policy = Policy{State: filepath.Join(home, "writ", "sandbox"), Write: []string{m.work}, Read: []string{self}, Hide: []string{filepath.Join(home, "writ")}}
	m.host("mkdir -p work bin writ && ln -s " + self + " bin/play")
	withheld = without
	t.Cleanup(func() {
		withheld = 0
		must(t, StopAll(m.policy.State))
		m.host("chmod -R u+rwx .")
		must(t, os.RemoveAll(home))
	})
	return m
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// host runs a script in the home folder, outside the sandbox.
func (m *machine) host(script string) string {
	m.t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir, cmd.Env = m.home, m.env
	out, err := cmd.CombinedOutput()
	if err != nil {
		m.t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return string(out)
}

func (m *machine) start(ctx context.Context, script string) (*Process, *bytes.Buffer) {
	m.t.Helper()
	out := new(bytes.Buffer)
	p, err := Start(ctx, Command{Args: []string{"sh", "-ec", script}, Dir: m.work, Env: m.env, Stdout: out, Stderr: out, Policy: m.policy})
	must(m.t, err)
	return p, out
}

func (m *machine) try(script string) (Result, string) {
	m.t.Helper()
	p, out := m.start(m.t.Context(), script)
	result := p.Wait()
	return result, out.String()
}

func (m *machine) works(script string) bool {
	m.t.Helper()
	result, _ := m.try(script)
	return result.Status == 0
}

func (m *machine) run(script string) string {
	m.t.Helper()
	result, out := m.try(script)
	if result.Status != 0 || result.Cut != "" {
		m.t.Fatalf("%s\nexited %d, cut %q, refused %q:\n%s", script, result.Status, result.Cut, result.RefusedPaths, out)
	}
	return out
}

// await returns a file of the workspace once it has content.
func (m *machine) await(name string) string {
	m.t.Helper()
	var text []byte
	eventually(m.t, name+" is written", func() bool {
		text, _ = os.ReadFile(filepath.Join(m.work, name))
		return len(text) > 0
	})
	return strings.TrimSpace(string(text))
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting until " + what)
		}
	}
}

// rerunAsOrdinaryUser runs tests again as another user. One who is not root has just run them as an ordinary user.
func rerunAsOrdinaryUser(t *testing.T, tests string, env ...string) {
	if os.Geteuid() != 0 {
		t.Skip("already an ordinary user")
	}
	const id = 54321
	dir, err := os.MkdirTemp("", "writ-user-")
	must(t, err)
	defer os.RemoveAll(dir)
	program, err := os.ReadFile("/proc/self/exe")
	must(t, err)
	must(t, os.Chmod(dir, 0o755))
	must(t, os.WriteFile(filepath.Join(dir, "test"), program, 0o755))
	cmd := exec.Command(filepath.Join(dir, "test"), "-test.run="+tests, "-test.skip=OrdinaryUser")
	cmd.Dir, cmd.Env = dir, append([]string{"PATH=" + os.Getenv("PATH")}, env...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: id, Gid: id}}
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
}
