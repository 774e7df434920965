//go:build outside

package e2e

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
)

// strike is a kind of fault, and the boundaries that it can meet.
type strike struct {
	applies func(boundary) bool
	errno   syscall.Errno
	// lasts makes every later boundary fail too.
	lasts bool
}

var strikes = map[string]strike{
	"SIGKILL":      {applies: func(boundary) bool { return true }, errno: killHere},
	"an I/O error": {applies: boundary.onDisk, errno: syscall.EIO},
	"a full disk":  {applies: boundary.onDisk, errno: syscall.ENOSPC, lasts: true},
}

// after returns a decider that lets some boundaries pass and then strikes, and sets struck when it has.
func (s strike) after(passing int, struck *atomic.Bool) func(boundary) syscall.Errno {
	return func(b boundary) syscall.Errno {
		if !s.applies(b) {
			return 0
		}
		if passing--; passing == -1 || passing < 0 && s.lasts {
			struck.Store(true)
			return s.errno
		}
		return 0
	}
}

// Each fault strikes at the first boundary of a call, then the second, and so on to the gateway's exit.
func TestFaultAtEveryBoundary(t *testing.T) {
	for name, fault := range strikes {
		for _, tool := range []string{"ship", "wire"} {
			t.Run(name+" in "+tool, func(t *testing.T) {
				t.Parallel()
				b, endings := newTill(t, ""), map[string]int{}
				var struck atomic.Bool
				for n := 0; struck.Swap(false) || n == 0; n++ {
					ref := fmt.Sprint("at boundary ", n)
					if tool == "wire" {
						b.approveWire(ref)
					}
					victim := b.intercept(nil)
					victim.greet()
					victim.at(fault.after(n, &struck))
					if victim.call(tool, ref, false); struck.Load() {
						victim.at(nil) // the disk has room again
					}
					victim.quit()
					endings[b.retry(tool, ref)]++
				}
				if t.Log(endings); len(endings) < 2 {
					t.Error("the faults did not fall on both sides of the dispatch")
				}
			})
		}
	}
}

// retry asks again through a healthy gateway, audits, and says how things ended.
func (b *till) retry(tool, ref string) string {
	b.t.Helper()
	c := b.connect()
	answer := c.call(tool, ref, false)
	c.quit()
	b.audit()
	// Only an observer can settle an unknown outcome.
	if !answer.tookEffect() && (tool == "ship" || answer.Status != "unknown") {
		b.t.Fatalf("the retry of %q got %s\n%s", ref, answer.text, &c.stderr)
	}
	return fmt.Sprint(answer.Status, " with ", b.count(ref))
}

func TestKilledAtEveryBoundaryOfTheFirstStart(t *testing.T) {
	var struck atomic.Bool
	for n := 0; struck.Swap(false) || n == 0; n++ {
		t.Run(fmt.Sprint(n), func(t *testing.T) {
			b := newTill(t, "")
			victim := b.intercept(strikes["SIGKILL"].after(n, &struck))
			victim.greet().kill()
			b.retry("ship", "first")
		})
	}
}

func TestFlushesPerCall(t *testing.T) {
	b, events := newTill(t, ""), make(chan string, 100)
	b.meanwhile = func() { events <- "effect" }
	c := b.intercept(func(at boundary) syscall.Errno {
		if at.call == "flush" {
			events <- "flush"
		} else if strings.HasPrefix(at.target, "pipe:") {
			events <- "answer"
		}
		return 0
	})
	since := func() string {
		var order []string
		for len(events) > 0 {
			order = append(order, <-events)
		}
		return strings.Join(order, " ")
	}
	c.greet().call("pay", "the first, which also records the config", false)
	since()
	for tool, want := range map[string]string{"pay": "flush effect flush answer", "ship": "flush effect flush answer", "find": "answer"} {
		for n := range 10 {
			answer := c.call(tool, fmt.Sprint(tool, n), false)
			if got := since(); answer.Status != "done" || got != want {
				t.Fatalf("%s went %q, want %q; it got %s", tool, got, want, answer.text)
			}
		}
	}
}

// The test starts itself again in a namespace where it may mount a small disk.
func TestDiskReallyFills(t *testing.T) {
	const inside = "WRIT_TEST_MAY_MOUNT"
	if os.Getenv(inside) == "" {
		cmd := exec.Command("unshare", "--user", "--map-root-user", "--mount", os.Args[0], "-test.run=^"+t.Name()+"$")
		cmd.Env = append(os.Environ(), inside+"=1")
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
		return
	}
	b := newTill(t, "")
	config, err := os.ReadFile(filepath.Join(b.writHome(), "writ.yaml"))
	if err = errors.Join(err, syscall.Mount("tmpfs", b.writHome(), "tmpfs", 0, "size=2m")); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = syscall.Unmount(b.writHome(), syscall.MNT_DETACH) })
	b.configure(string(config))
	c, calls := b.connect(), 0
	for refused := 0; refused < 3; calls++ {
		if answer := c.call("ship", fmt.Sprint(calls), false); answer.text == "" || calls > 10_000 {
			t.Fatalf("the gateway died, or the disk never filled:\n%s", &c.stderr)
		} else if answer.Status == "" {
			refused++
		}
	}
	b.run("verify")
	if err := syscall.Mount("", b.writHome(), "", syscall.MS_REMOUNT, "size=64m"); err != nil {
		t.Fatal(err)
	}
	for n := range calls {
		if answer := c.call("ship", fmt.Sprint(n), false); !answer.tookEffect() {
			t.Errorf("with room again, call %d got %s", n, answer.text)
		}
	}
	b.audit()
}
