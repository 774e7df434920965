package sandbox

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const keeperPatience = 30 * time.Second

// Probe says what a command under this policy would be confined by. It asks the keeper, starting it if need be.
func Probe(p Policy) (Enforcement, error) {
	l, err := newLayout(p, filterEnv(os.Environ(), p.Env))
	if err != nil {
		return Enforcement{}, err
	}
	w, hello, err := connect(l)
	if errors.Is(err, ErrUnavailable) {
		return Enforcement{Weaker: []string{"Commands run unconfined: " + err.Error() + "."}}, nil
	}
	if err == nil {
		w.close()
	}
	return hello.Enforcement, err
}

// StopAll ends every keeper that has its state in a folder, with all that their commands left running.
func StopAll(state string) error {
	areas, err := os.ReadDir(state)
	if errors.Is(err, os.ErrNotExist) {
		return nil
	}
	for _, entry := range areas {
		area, err := os.Open(filepath.Join(state, entry.Name()))
		if err != nil {
			return err
		}
		sockets, _ := filepath.Glob(socketIn(area, "*"))
		for _, socket := range sockets {
			if w, _, err := dial(socket); err == nil {
				_ = w.conn.SetDeadline(time.Now().Add(keeperPatience))
				_ = w.send(request{Leave: true}) // it may have left by itself
				_, _ = io.Copy(io.Discard, w.conn)
				w.close()
			}
		}
		_ = area.Close()
	}
	return err
}

// socketIn goes through the folder's descriptor, as a socket's address holds only 107 bytes.
func socketIn(area *os.File, identity string) string {
	return fmt.Sprintf("/proc/self/fd/%d/%s.sock", area.Fd(), identity)
}

// dial succeeds only once the keeper has counted the connection, after which it does not leave for being idle.
func dial(socket string) (*wire, greeting, error) {
	var hello greeting
	conn, err := net.Dial("unix", socket)
	if err != nil {
		return nil, hello, err
	}
	w := newWire(conn)
	if err = hello.read(w); err != nil {
		w.close()
	}
	return w, hello, err
}

func connect(l *layout) (*wire, greeting, error) {
	if err := os.MkdirAll(l.Area, 0o700); err != nil {
		return nil, greeting{}, err
	}
	area, err := os.Open(l.Area)
	if err != nil {
		return nil, greeting{}, err
	}
	defer area.Close()
	socket := socketIn(area, l.identity())
	if w, hello, err := dial(socket); err == nil {
		return w, hello, nil
	}
	if err := unix.Flock(int(area.Fd()), unix.LOCK_EX); err != nil {
		return nil, greeting{}, fmt.Errorf("lock %s: %w", l.Area, err)
	}
	defer unix.Flock(int(area.Fd()), unix.LOCK_UN) //nolint:errcheck // closing unlocks too, unless a fork is under way
	if w, hello, err := dial(socket); err == nil {
		return w, hello, nil
	}
	err = startKeeper(*l, socket)
	if errors.Is(err, ErrUnavailable) && l.has(namespaces) {
		lesser := *l
		lesser.Without |= namespaces
		err = startKeeper(lesser, socket)
	}
	if err != nil {
		return nil, greeting{}, err
	}
	return dial(socket)
}

func startKeeper(l layout, socket string) error {
	_ = os.Remove(socket) // a keeper that has left cannot reach it to tidy up
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: socket})
	if err != nil {
		return fmt.Errorf("make the sandbox's socket in %s: %w", l.Area, err)
	}
	listener.SetUnlinkOnClose(false)
	defer listener.Close()
	door, err := listener.File()
	if err != nil {
		return err
	}
	defer door.Close()
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	theirs := os.NewFile(uintptr(pair[1]), "keeper")
	defer theirs.Close()
	w, err := wireFrom(os.NewFile(uintptr(pair[0]), "starter"))
	if err != nil {
		return err
	}
	defer w.close()
	cmd := &exec.Cmd{
		Path: "/proc/self/exe", Args: []string{keeperName}, Dir: "/", Env: []string{"HOME=" + l.Home},
		ExtraFiles: []*os.File{theirs, door}, SysProcAttr: isolation(&l),
	}
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	_ = theirs.Close()
	go func() { _ = cmd.Wait() }()
	var hello greeting
	if err = w.send(l); err == nil {
		err = hello.read(w)
	}
	switch {
	case err != nil:
		_ = cmd.Process.Kill()
		return fmt.Errorf("start the sandbox's keeper: %w", err)
	case hello.Lacking != "":
		return fmt.Errorf("%w: %s", ErrUnavailable, hello.Lacking)
	case hello.Problem != "":
		return fmt.Errorf("set up the sandbox: %s", hello.Problem)
	}
	return nil
}

func (g *greeting) read(w *wire) error {
	_ = w.conn.SetDeadline(time.Now().Add(keeperPatience))
	_, err := w.receive(g)
	return errors.Join(err, w.conn.SetDeadline(time.Time{}))
}

// isolation leaves out the network namespace. One thread of the keeper enters that, and the rest stay on the host's
// network to pass on connections.
func isolation(l *layout) *syscall.SysProcAttr {
	attr := &syscall.SysProcAttr{Setsid: true}
	if !l.has(namespaces) {
		return attr
	}
	attr.Cloneflags = unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWIPC | unix.CLONE_NEWUTS
	if os.Geteuid() == 0 {
		attr.UidMappings, attr.GidMappings = everyID("uid_map"), everyID("gid_map")
		return attr
	}
	attr.UidMappings = []syscall.SysProcIDMap{{ContainerID: os.Geteuid(), HostID: os.Geteuid(), Size: 1}}
	attr.GidMappings = []syscall.SysProcIDMap{{ContainerID: os.Getegid(), HostID: os.Getegid(), Size: 1}}
	attr.AmbientCaps = []uintptr{unix.CAP_SYS_ADMIN, unix.CAP_NET_ADMIN, unix.CAP_SYS_PTRACE, unix.CAP_NET_BIND_SERVICE, unix.CAP_DAC_OVERRIDE}
	return attr
}

// everyID maps each id to itself, so that root can work in a folder that is another user's.
func everyID(file string) []syscall.SysProcIDMap {
	text, _ := os.ReadFile("/proc/self/" + file)
	var all []syscall.SysProcIDMap
	for line := range strings.Lines(string(text)) {
		var m syscall.SysProcIDMap
		if _, err := fmt.Sscan(line, &m.ContainerID, &m.HostID, &m.Size); err == nil {
			m.HostID = m.ContainerID
			all = append(all, m)
		}
	}
	return all
}
