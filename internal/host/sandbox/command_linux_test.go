package sandbox

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"writ/internal/host/egress"
)

func TestCommandStreamsAndStatus(t *testing.T) {
	m := newMachine(t, 0)
	for _, unconfined := range []bool{false, true} {
		var out, problems bytes.Buffer
		c := Command{
			Args: []string{"sh", "-c", `cat; echo "$0$SET" > /dev/stderr; exit 3`, "\xff"}, Dir: m.work, Env: m.env, Set: []string{"SET=1"},
			Stdin: strings.NewReader(strings.Repeat("x", 1<<20)), Stdout: &out, Stderr: &problems, Policy: m.policy, Unconfined: unconfined,
		}
		p, err := Start(t.Context(), c)
		must(t, err)
		result := p.Wait()
		if result.Status != 3 || out.Len() != 1<<20 || problems.String() != "\xff1\n" {
			t.Errorf("status %d, %d bytes, and %q", result.Status, out.Len(), problems.String())
		}
		e := result.Envelope
		_, err = json.Marshal(e)
		must(t, err)
		if e.Enforcement.Confined == unconfined || !strings.HasPrefix(m.host("sha256sum "+e.Executable), *e.Digest) || !slices.Contains(e.EnvKeys, "SET") {
			t.Errorf("envelope: %+v", e)
		}
		c.Args = []string{"no-such-program"}
		if _, err := Start(t.Context(), c); !errors.Is(err, exec.ErrNotFound) {
			t.Errorf("a missing program gave %v", err)
		}
	}
}

// The supervisor stands in for the kernel, so the same script must leave the same files and say the same.
func TestCommandFileOperationsMatchTheKernel(t *testing.T) {
	const script = `set +e; exec 2>&1; umask 027
mkdir -p a/b/ c; mkdir a; echo 1 > a/f; echo 2 >> a/f; ln a/f hard; ln -s a/f soft; echo 3 >> soft; ln -s nowhere dangling; echo 4 > dangling
ln -s a/b deep; echo 5 > deep/../up; mv hard missing/; mv a/b c/; rmdir a; rm c; truncate -s 1 a/f; echo 6 > a; echo 7 > none/x
(set -C; echo 8 > a/f); (echo 9 > /dev/stdout) > log; mkfifo pipe; cat pipe & echo 10 > pipe; wait; rm pipe; ln -s loop loop; echo 11 > loop
touch "$(printf 'odd\377 name')"; cp -a a copy; chmod 500 copy; touch copy/x; mv -n log a/f; mkdir -m 700 d; (cd d; rmdir ../d; touch x)
find . -printf '%p %y %m %n %l\n' | sort; find . -type f | sort | while read -r f; do cat "$f"; done`
	for _, without := range []layer{0, namespaces} {
		m := newMachine(t, without)
		want := m.host("mkdir plain; chmod --reference work plain; cd plain; " + script)
		if got := m.run(script); got != want {
			t.Errorf("without %d:\n%s\nbut unconfined:\n%s", without, got, want)
		}
	}
}

func TestCommandWritesAreAttributed(t *testing.T) {
	m := newMachine(t, 0)
	m.host("cd work; touch old gone mode")
	m.run("(until test -e go; do sleep 0.01; done; echo x > background) &")
	p, _ := m.start(t.Context(), "echo x > go; until test -e person -a -e background; do sleep 0.01; done; mv old new; rm gone; chmod 700 mode; echo > /tmp/x; echo > ../no")
	m.await("go")
	if got, _ := p.Written(); !slices.Equal(got, []string{m.work + "/go"}) {
		t.Errorf("so far: %q", got)
	}
	m.host("touch work/person")
	result := p.Wait()
	if got := strings.ReplaceAll(strings.Join(result.Written, " "), m.work+"/", ""); got != "gone mode new old" || !result.Attributed {
		t.Errorf("written: %s", got)
	}
	if !slices.Equal(result.RefusedPaths, []string{m.home + "/no"}) {
		t.Errorf("refused: %q", result.RefusedPaths)
	}
}

func TestCommandScratchAndCachesLastAndArePrivate(t *testing.T) {
	m := newMachine(t, 0)
	m.host("mkdir .cache; echo host > .cache/warm")
	name := "/tmp/" + filepath.Base(m.home) + "-note"
	m.run("echo 1 > " + name + "; echo inside >> ~/.cache/warm; mkdir -p $npm_config_cache; echo 2 > $npm_config_cache/x")
	must(t, StopAll(m.policy.State))
	if got := m.run("cat " + name + " ~/.cache/warm $npm_config_cache/x"); got != "1\nhost\ninside\n2\n" {
		t.Errorf("the next keeper saw %q", got)
	}
	m.host("test ! -e " + name + " && ! grep inside .cache/warm")
}

func TestCommandServerOutlivesItsCommand(t *testing.T) {
	m := newMachine(t, 0)
	m.run("play serve tcp::0 & echo $! > /tmp/pid")
	_, port, _ := net.SplitHostPort(m.await("address"))
	url := "http://127.0.0.1:" + port
	if inside, outside := m.run("play get "+url), m.host("play get "+url); !strings.Contains(inside, "from inside") || !strings.Contains(outside, "from inside") {
		t.Errorf("the next command got %q, and the host %q", inside, outside)
	}
	m.run("kill $(cat /tmp/pid)")
	eventually(t, "the host has its port back", func() bool {
		listener, err := net.Listen("tcp", "127.0.0.1:"+port)
		return err == nil && listener.Close() == nil
	})
	m.run("rm address; play serve unix:own.sock &")
	m.run("play dial unix:" + m.await("address"))
}

func TestCommandGetsABrokenPipe(t *testing.T) {
	m := newMachine(t, 0)
	r, w := io.Pipe()
	must(t, r.Close())
	p, err := Start(t.Context(), Command{Args: []string{"yes"}, Dir: m.work, Env: m.env, Stdout: w, Policy: m.policy})
	must(t, err)
	if result := p.Wait(); result.Status != 141 || result.Cut != "" {
		t.Errorf("exited %d, cut %q", result.Status, result.Cut)
	}
}

func TestCommandInBackgroundMayKeepPrinting(t *testing.T) {
	m := newMachine(t, 0)
	m.run("(until test -e go; do sleep 0.01; done; seq 100000 && echo x > done) &")
	m.run("touch go")
	m.await("done")
}

func TestCommandReachesListedHostPortsOnly(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "from the host") }))
	defer server.Close()
	m := newMachine(t, 0)
	m.policy.Network = []string{server.Listener.Addr().String()}
	result, out := m.try("play get " + server.URL + "; play get http://unlisted.invalid/")
	if !strings.Contains(out, "from the host") || len(result.Connections) != 1 || result.Connections[0].Received == 0 ||
		!slices.Equal(result.RefusedHosts, []string{"unlisted.invalid:80"}) || result.Envelope.Network != "proxy" {
		t.Errorf("%+v\n%s", result, out)
	}
	if m.policy.Network = nil; m.works("play get " + server.URL) {
		t.Error("the port stayed open for a command that does not list it")
	}
}

func TestCommandUsesASecretWithoutHoldingIt(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, "known: ", r.Header.Get("Key") == "hunter2")
	}))
	defer server.Close()
	m := newMachine(t, 0)
	host := server.Listener.Addr().String()
	m.policy.Network, m.policy.Secrets = []string{host}, []egress.Secret{{Host: host, Header: "Key", Value: "hunter2"}}
	if out := m.run("env; play get " + server.URL); !strings.Contains(out, "known: true") || strings.Contains(out, "hunter2") {
		t.Error(out)
	}
}

func TestCommandCancelEndsItsTreeAndNoOther(t *testing.T) {
	for _, without := range []layer{0, namespaces} {
		m := newMachine(t, without)
		m.run("sleep 600 & echo $! > other")
		ctx, cancel := context.WithCancel(t.Context())
		p, _ := m.start(ctx, `(setsid sh -c 'trap "" TERM HUP; echo $$ > daemon; exec sleep 600' &); sleep 600`)
		daemon := m.await("daemon")
		cancel()
		if result := p.Wait(); result.Cut == "" || result.Status != 137 {
			t.Errorf("%+v", result)
		}
		if m.works("grep VmSize /proc/"+daemon+"/status") || !m.works("kill -0 $(cat other)") {
			t.Error("the wrong processes were ended")
		}
	}
}

func TestCommandBounds(t *testing.T) {
	for word, c := range map[string]struct {
		limits Limits
		script string
	}{
		"ran past":  {Limits{Time: 50 * time.Millisecond}, "sleep 60"},
		"memory":    {Limits{Memory: 100 << 20}, "play fill"},
		"printed":   {Limits{Output: 1000}, "yes | head -c 10000000"},
		"processes": {Limits{Processes: 10}, "for i in $(seq 20); do sleep 60 & done; wait"},
	} {
		m := newMachine(t, 0)
		m.policy.Limits = c.limits
		if result, out := m.try(c.script); !strings.Contains(result.Cut, word) || len(out) > 1000 {
			t.Errorf("%s: cut %q after %d bytes", c.script, result.Cut, len(out))
		}
	}
}

func TestCommandsAtOnceShareOneKeeper(t *testing.T) {
	m := newMachine(t, 0)
	var group sync.WaitGroup
	instances := make([]string, 16)
	for i := range instances {
		group.Go(func() {
			result, _ := m.try(fmt.Sprint("touch ", i))
			if instances[i] = result.Envelope.Enforcement.Instance; len(result.Written) != 1 {
				t.Errorf("written: %q", result.Written)
			}
		})
	}
	group.Wait()
	if len(slices.Compact(instances)) != 1 {
		t.Errorf("keepers: %q", instances)
	}
}

func TestCommandSurvivesWhatBecomesOfItsKeeper(t *testing.T) {
	m := newMachine(t, 0)
	m.run("kill -TERM 1 || true; kill -KILL 1 || true; test ! -r /proc/1/environ")
	p, _ := m.start(t.Context(), "echo x > ready; sleep 600")
	m.await("ready")
	must(t, StopAll(m.policy.State))
	if result := p.Wait(); result.Cut == "" {
		t.Errorf("%+v", result)
	}
	m.run("true")
	m.host("rm -r work; mkdir work")
	m.run("echo x > again")
	m.await("again")
}

func TestCommandEnforcementIsReportedAsItIs(t *testing.T) {
	for without, confined := range map[layer]bool{0: true, namespaces: true, landlock: true, namespaces | landlock: false} {
		m := newMachine(t, without)
		e, err := Probe(m.policy)
		must(t, err)
		if e.Confined != confined || (len(e.Weaker) == 0) != (without == 0) || slices.Contains(e.Layers, "mount namespace") != (without&namespaces == 0) {
			t.Errorf("without %d: %+v", without, e)
		}
	}
}

func TestCommandPolicyErrorsNameTheCause(t *testing.T) {
	m := newMachine(t, 0)
	for dir, cause := range map[string]string{m.home + "/missing": "folder", m.home + "/writ": "hides", "/": "system"} {
		m.policy.Write = []string{dir}
		if _, err := Probe(m.policy); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%s: %v", dir, err)
		}
	}
}

func BenchmarkLaunch(b *testing.B) {
	m := newMachine(b, 0)
	launch := func() {
		p, err := Start(b.Context(), Command{Args: []string{"true"}, Dir: m.work, Env: m.env, Policy: m.policy})
		must(b, err)
		p.Wait()
	}
	b.Run("writ", func(b *testing.B) {
		for launch(); b.Loop(); {
			launch()
		}
	})
	b.Run("bubblewrap", func(b *testing.B) {
		for b.Loop() {
			must(b, exec.Command("bwrap", "--unshare-all", "--new-session", "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc",
				"--tmpfs", "/tmp", "--tmpfs", "/run", "--bind", m.work, m.work, "true").Run())
		}
	})
	b.Run("first", func(b *testing.B) {
		for b.Loop() {
			b.StopTimer()
			must(b, StopAll(m.policy.State))
			b.StartTimer()
			launch()
		}
	})
}

func BenchmarkCreateFiles(b *testing.B) {
	m := newMachine(b, 0)
	const script = `cd "$(mktemp -d -p .)"; for i in $(seq 5000); do echo x > $i; done`
	b.Run("confined", func(b *testing.B) {
		for b.Loop() {
			m.run(script)
		}
	})
	b.Run("unconfined", func(b *testing.B) {
		for b.Loop() {
			m.host(script)
		}
	})
}
