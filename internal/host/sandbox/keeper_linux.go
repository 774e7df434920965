package sandbox

import (
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"os/signal"
	"runtime"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

const (
	keeperName = "writ-sandbox-keeper"
	idleTime   = 2 * time.Minute
	patrolGap  = 100 * time.Millisecond
)

// Main turns this process into a keeper if it was started as one, and otherwise returns. It must run first.
func Main() {
	if len(os.Args) != 1 || os.Args[0] != keeperName {
		return
	}
	runtime.LockOSThread() // the first thread stands for the process, so it must not become the confined one
	if keep() != nil {
		os.Exit(1)
	}
	os.Exit(0)
}

// keeper starts and watches the commands of one layout. With namespaces it is their process 1.
type keeper struct {
	layout
	hello greeting
	// inside runs functions on the confined thread, whose confinement all commands inherit.
	inside chan func()
	ports  ports
	area   *os.File

	mu       sync.Mutex
	trees    map[uint64]*tree
	clients  int
	lastUsed time.Time
	digests  map[version]string
}

// lacking is a failure that says that the kernel will not provide a layer.
type lacking struct{ error }

func keep() error {
	closeInherited()
	starter, err := wireFrom(os.NewFile(3, "starter"))
	if err != nil {
		return err
	}
	file := os.NewFile(4, "door")
	door, err := net.FileListener(file)
	if err = errors.Join(err, file.Close()); err != nil {
		return err
	}
	k := &keeper{inside: make(chan func()), trees: map[uint64]*tree{}, digests: map[version]string{}, lastUsed: time.Now()}
	if _, err := starter.receive(&k.layout); err != nil {
		return err
	}
	if err := k.setUp(); errors.As(err, new(lacking)) {
		return starter.send(greeting{Lacking: err.Error()})
	} else if err != nil {
		return starter.send(greeting{Problem: err.Error()})
	}
	if err := starter.send(k.hello); err != nil {
		return err
	}
	starter.close()
	go k.reap()
	go k.accept(door)
	go func() {
		for range time.Tick(time.Second) { // less often, as the kernel's table of sockets is slow to read
			k.ports.prune()
		}
	}()
	for range time.Tick(patrolGap) {
		k.patrol()
	}
	return nil
}

// closeInherited closes what the starter's own parent left open, which commands must not get.
func closeInherited() {
	entries, _ := os.ReadDir("/proc/self/fd")
	for _, entry := range entries {
		fd, _ := strconv.Atoi(entry.Name())
		if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); fd > 4 && err == nil && flags&unix.FD_CLOEXEC == 0 {
			_ = unix.Close(fd)
		}
	}
}

func (k *keeper) setUp() (err error) {
	// Signals are caught rather than ignored, as commands would inherit the ignoring.
	signal.Notify(make(chan os.Signal, 1))
	if k.area, err = os.Open(k.Area); err != nil {
		return err
	}
	if landlockVersion() < leastLandlock {
		k.Without |= landlock
	}
	if !k.has(namespaces) && !k.has(landlock) {
		return lacking{errors.New("the kernel offers neither user namespaces nor Landlock")}
	}
	k.hello.Private = k.private()
	for _, dir := range k.hello.Private {
		if k.has(namespaces) {
			dir = k.ownCopy(dir)
		}
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return err
		}
	}
	rules, err := k.newRuleset()
	if err != nil {
		return err
	}
	if k.has(namespaces) {
		if err := k.mountAll(); err != nil {
			return err
		}
	}
	watch := newSupervisor(k)
	if err := errors.Join(
		rules.allowPlaces(&k.layout, watch.free), unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0), unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0),
	); err != nil {
		return err
	}
	ready := make(chan error)
	go func() {
		runtime.LockOSThread()
		var err error
		watch.listener, err = k.confineThread(rules)
		ready <- err
		for work := range k.inside {
			work()
		}
	}()
	if err := <-ready; err != nil {
		return lacking{err}
	}
	go watch.run(ready)
	k.hello.Enforcement = k.enforcement()
	return <-ready
}

// confineThread puts the calling thread in the sandbox, and returns where its system calls are announced.
func (k *keeper) confineThread(rules ruleset) (listener int, err error) {
	if err := unix.Unshare(unix.CLONE_FS); err != nil { // for a umask of its own
		return 0, fmt.Errorf("unshare: %w", err)
	}
	if k.has(namespaces) {
		if err := k.ports.enterNetwork(k); err != nil {
			return 0, fmt.Errorf("make a network namespace: %w", err)
		}
	}
	if err := errors.Join(keepCapabilities(0), unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), rules.enforce()); err != nil {
		return 0, fmt.Errorf("drop privileges: %w", err)
	}
	return installFilter(&k.layout)
}

// keepCapabilities leaves the calling thread the extra ones and, if it is root's, those over files.
func keepCapabilities(extra uint32) error {
	if os.Geteuid() == 0 {
		extra |= 1<<unix.CAP_CHOWN | 1<<unix.CAP_DAC_OVERRIDE | 1<<unix.CAP_FOWNER | 1<<unix.CAP_NET_BIND_SERVICE
	}
	header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	var sets [2]unix.CapUserData
	if err := unix.Capget(&header, &sets[0]); err != nil {
		return err
	}
	kept := sets[0].Permitted & extra
	sets = [2]unix.CapUserData{{Effective: kept, Permitted: kept}}
	return unix.Capset(&header, &sets[0])
}

func (k *keeper) enforcement() Enforcement {
	e := Enforcement{Confined: true, Instance: rand.Text()}
	if k.has(namespaces) {
		e.Layers = []string{"user namespace", "mount namespace", "network namespace", "pid namespace", "ipc namespace"}
	} else {
		e.Weaker = append(e.Weaker,
			"User namespaces are not available, so commands have no network at all, not even loopback or listed hosts, and must use $TMPDIR for /tmp.",
			"They can list the host's processes and the names of hidden files, and change the modes, times and attributes of files outside the writable folders.")
		if landlockVersion() < landlockScopes {
			e.Weaker = append(e.Weaker, "They can signal your other processes.")
		}
	}
	if k.has(landlock) {
		e.Layers = append(e.Layers, fmt.Sprintf("landlock %d", landlockVersion()))
	} else {
		e.Weaker = append(e.Weaker, "Landlock is not available, so a program that races the check on purpose could plant a git hook or an agent's settings.")
	}
	if k.has(syscallFilter) {
		e.Layers = append(e.Layers, "seccomp")
	}
	return e
}

func (k *keeper) onInside(work func()) {
	done := make(chan struct{})
	k.inside <- func() { work(); close(done) }
	<-done
}

func (k *keeper) accept(door net.Listener) {
	for {
		conn, err := door.Accept()
		if err != nil {
			time.Sleep(patrolGap) // out of descriptors, for now
			continue
		}
		k.count(1)
		go func() {
			defer k.count(-1)
			defer conn.Close()
			k.serve(newWire(conn))
		}()
	}
}

func (k *keeper) count(change int) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.clients, k.lastUsed = k.clients+change, time.Now()
}

// patrol holds commands to their bounds, and leaves if there is no more to do.
func (k *keeper) patrol() {
	k.checkTrees()
	var area unix.Stat_t
	deleted := unix.Fstat(int(k.area.Fd()), &area) == nil && area.Nlink == 0
	k.mu.Lock()
	defer k.mu.Unlock()
	if deleted || k.clients == 0 && len(k.trees) == 0 && time.Since(k.lastUsed) > idleTime {
		k.leave()
	}
}

// leave is called with the lock held, so that nothing more starts.
func (k *keeper) leave() {
	for tag := range k.trees {
		killTagged(tag)
	}
	os.Exit(0)
}
