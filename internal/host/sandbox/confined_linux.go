package sandbox

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"writ/internal/host/egress"
)

const fionread = unix.TIOCINQ

// confined is a command as the process that asked for it sees it. The proxy runs here, so that no secret enters
// the keeper and no connection outlives the record of it.
type confined struct {
	wire     *wire
	proxy    *egress.Proxy
	tag      uint64
	envelope Envelope
	asking   sync.Mutex
	// reports is closed when the command has ended.
	reports chan report
}

func startConfined(c Command, files stdio) (running, error) {
	list, err := egress.ParseList(c.Policy.Network)
	if err != nil {
		return nil, err
	}
	if c.Dir, err = filepath.Abs(c.Dir); err != nil {
		return nil, err
	}
	env := filterEnv(c.Env, c.Policy.Env)
	l, err := newLayout(c.Policy, env, c.Dir, c.Args[0])
	if err != nil {
		return nil, err
	}
	if len(list) > 0 { // only then, as some versions of Node print a warning for it
		env = append(env, "NODE_USE_ENV_PROXY=1")
	}
	w, hello, err := connect(l)
	if err != nil {
		return nil, err
	}
	answer, listeners, err := launch(w, files, request{
		Args: c.Args, Env: env, Set: c.Set, Dir: resolved(c.Dir), Umask: umaskOf(os.Getpid()), Limits: c.Policy.Limits,
		HostPorts: list.HostPorts(), Alone: c.Alone,
	})
	defer closeAll(listeners)
	if err != nil {
		w.close()
		return nil, err
	}
	p := &confined{wire: w, proxy: egress.New(list, c.Policy.Secrets), tag: answer.Tag, reports: make(chan report, 1)}
	for i, file := range listeners {
		if listener, err := net.FileListener(file); err == nil && i == 0 {
			p.proxy.Serve(listener)
		} else if err == nil {
			p.proxy.Forward(listener, answer.HostPorts[i-1])
		}
	}
	e := newEnvelope(answer.Executable, answer.Digest, answer.EnvKeys, c.Policy.Limits)
	e.Hidden, e.Writable, e.Private, e.Enforcement, e.Network = l.Hide, l.Write, hello.Private, hello.Enforcement, "none"
	if len(listeners) > 0 && len(list) > 0 {
		e.Network, e.Endpoints = "proxy", c.Policy.Network
		for _, secret := range c.Policy.Secrets {
			e.Secrets = append(e.Secrets, secret.Header+" for "+secret.Host)
		}
	}
	e.saw("outgoing connections", true)
	e.saw("connections to ports that it listened on", false)
	p.envelope = e
	return p, nil
}

func launch(w *wire, files stdio, r request) (launched, []*os.File, error) {
	var answer launched
	if err := w.send(r, int(files.in.Fd()), int(files.out.Fd()), int(files.err.Fd())); err != nil {
		return answer, nil, fmt.Errorf("reach the sandbox's keeper: %w", err)
	}
	// With no answer the command may have started, so that is no error here: wait reports the loss.
	listeners, _ := w.receive(&answer)
	switch {
	case answer.NotFound:
		return answer, listeners, &exec.Error{Name: r.Args[0], Err: exec.ErrNotFound}
	case answer.Problem != "":
		return answer, listeners, errors.New(answer.Problem)
	}
	return answer, listeners, nil
}

func (p *confined) signal(signal os.Signal) error {
	return p.wire.send(order{Signal: signal.(syscall.Signal)})
}

// kill needs no check: a keeper that cannot be reached is noticed by wait.
func (p *confined) kill() { _ = p.wire.send(order{Kill: true}) }

func (p *confined) connections() []egress.Connection { return p.proxy.Take() }

func (p *confined) describe() Envelope { return p.observing(true) }

func (p *confined) observing(writers bool) Envelope {
	e := p.envelope
	e.saw("which process wrote", writers)
	return e
}

// release leaves the pipes to the keeper: what runs on in the background would die if nobody read its output.
func (p *confined) release(pipes []*os.File) {
	defer p.wire.close()
	for _, pipe := range pipes {
		// Fd would make the pipe blocking, and cost the keeper a thread. Control fails for one that is closed.
		if raw, err := pipe.SyscallConn(); err == nil {
			_ = raw.Control(func(fd uintptr) { _ = p.wire.send(order{Drain: true}, int(fd)) })
		}
	}
	closeAll(pipes)
}

func (p *confined) written() ([]string, bool) {
	p.asking.Lock()
	defer p.asking.Unlock()
	_ = p.wire.send(order{Report: true})
	r := <-p.reports
	return r.Written, r.Complete
}

func (p *confined) wait() Result {
	defer close(p.reports)
	var r report
	for !r.Exited {
		r = report{}
		if _, err := p.wire.receive(&r); err != nil {
			killTagged(p.tag)
			r = report{Exited: true, Status: 128 + int(unix.SIGKILL), Cut: "its sandbox was stopped"}
		} else if !r.Exited {
			p.reports <- r
		}
	}
	result := Result{Status: r.Status, Cut: r.Cut, RefusedPaths: r.Refused, Written: r.Written, Attributed: r.Complete, Envelope: p.observing(r.Complete)}
	result.Connections, result.RefusedHosts = p.proxy.Close()
	slices.Sort(result.RefusedHosts)
	return result
}

// defaultMemory leaves a quarter of the machine's to the rest of it.
func defaultMemory() int64 {
	var info unix.Sysinfo_t
	if unix.Sysinfo(&info) != nil {
		return -1
	}
	return int64(info.Totalram) * int64(info.Unit) / 4 * 3
}
