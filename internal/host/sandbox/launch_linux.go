package sandbox

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// serve runs one client's command, and ends it if the client goes away first.
func (k *keeper) serve(w *wire) {
	var r request
	if w.send(k.hello) != nil {
		return
	}
	files, err := w.receive(&r)
	if r.Leave {
		k.mu.Lock()
		k.leave()
	}
	if err != nil || len(files) != 3 {
		closeAll(files)
		return
	}
	t, answer, listeners, err := k.start(r, files)
	closeAll(files)
	if err != nil {
		answer = launched{Problem: err.Error(), NotFound: errors.Is(err, exec.ErrNotFound)}
	}
	_ = w.send(answer, listeners...) // a client that has gone is noticed below
	for _, fd := range listeners {
		_ = unix.Close(fd)
	}
	if err != nil {
		return
	}
	go func() {
		status := <-t.exited
		if t.finish() || r.Alone {
			killTagged(t.tag)
		}
		k.ports.prune()
		last := t.report()
		last.Exited, last.Status = true, status
		_ = w.send(last)
	}()
	for {
		var o order
		switch pipes, err := w.receive(&o); {
		case err != nil:
			t.abandon()
			return
		case o.Drain:
			for _, pipe := range pipes {
				go func() { _, _ = io.Copy(io.Discard, pipe); _ = pipe.Close() }()
			}
		case o.Kill:
			t.kill("")
		case o.Report:
			_ = w.send(t.report())
		default:
			_ = unix.Kill(-t.pid, o.Signal)
		}
	}
}

func (k *keeper) start(r request, streams []*os.File) (t *tree, answer launched, listeners []int, err error) {
	env := append(r.Env, k.redirections(r.Env)...)
	if k.has(namespaces) {
		if err := k.hide(); err != nil {
			return nil, answer, nil, err
		}
		var proxy []string
		if listeners, answer.HostPorts, proxy, err = k.ports.listenInside(r.HostPorts); err != nil {
			return nil, answer, nil, fmt.Errorf("listen for the proxy: %w", err)
		}
		env = append(env, proxy...)
	}
	if shown := lookup(env, "PWD"); shown == "" || versionOf(shown) != versionOf(r.Dir) {
		env = append(env, "PWD="+r.Dir)
	}
	env = (&exec.Cmd{Env: append(env, r.Set...)}).Environ() // the last value of each
	if !isDir(r.Dir) {
		return nil, answer, listeners, fmt.Errorf("the folder %s does not exist in the sandbox", r.Dir)
	}
	if answer.Executable, err = findProgram(r.Args[0], r.Dir, lookup(env, "PATH")); err != nil {
		return nil, answer, listeners, err
	}
	t = &tree{tag: leastTag + rand.Uint64N(leastTag), limits: r.Limits, exited: make(chan int, 1), written: map[string]bool{}}
	answer.Tag, answer.Digest, answer.EnvKeys = t.tag, k.digest(answer.Executable), envKeys(env)
	attr := &syscall.ProcAttr{Dir: r.Dir, Env: env, Sys: &syscall.SysProcAttr{Setsid: true}}
	for _, file := range streams {
		attr.Files = append(attr.Files, file.Fd())
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	if err := setTag(t.tag); err != nil {
		return nil, answer, listeners, fmt.Errorf("tag the command: %w", err)
	}
	k.onInside(func() {
		unix.Umask(r.Umask)
		t.pid, err = syscall.ForkExec(answer.Executable, r.Args, attr)
	})
	if err != nil {
		return nil, answer, listeners, fmt.Errorf("run %s: %w", answer.Executable, err)
	}
	k.trees[t.tag] = t
	return t, answer, listeners, nil
}

// findProgram is exec.LookPath for another process's folder and PATH.
func findProgram(name, dir, path string) (string, error) {
	if strings.Contains(name, "/") {
		if _, err := os.Stat(from(dir, name)); errors.Is(err, os.ErrNotExist) {
			return "", exec.ErrNotFound
		}
		return from(dir, name), nil
	}
	for _, folder := range slices.DeleteFunc(filepath.SplitList(path), func(folder string) bool { return !filepath.IsAbs(folder) }) {
		if found, err := exec.LookPath(filepath.Join(folder, name)); err == nil {
			return found, nil
		}
	}
	return "", exec.ErrNotFound
}

// digest remembers, as an interpreter can run to a hundred megabytes.
func (k *keeper) digest(path string) string {
	current := versionOf(path)
	k.mu.Lock()
	digest, known := k.digests[current]
	k.mu.Unlock()
	if !known {
		digest = digestFile(path)
		k.mu.Lock()
		defer k.mu.Unlock()
		if len(k.digests) > 10_000 {
			clear(k.digests)
		}
		k.digests[current] = digest
	}
	return digest
}
