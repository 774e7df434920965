package sandbox

import (
	"errors"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// supervisor performs commands' changes to the writable folders, one at a time. That is how it knows whose each
// change is, and how it can refuse a name that does not exist yet, which neither a mount nor Landlock can.
type supervisor struct {
	*keeper
	listener int
	guard    *guard
	// free are the private folders that commands change by themselves. A right to one would extend to any writable
	// folder inside it, so such a folder is among the supervised.
	free, supervised []string
	// latest is the tree that wrote last.
	latest *tree
}

func newSupervisor(k *keeper) *supervisor {
	s := &supervisor{keeper: k, guard: newGuard(&k.layout), supervised: slices.Clone(k.Write)}
	for _, dir := range k.hello.Private {
		if holdsAny(dir, k.Write) {
			s.supervised = append(s.supervised, dir)
		} else {
			s.free = append(s.free, dir)
		}
	}
	if k.has(namespaces) {
		s.free = append(s.free, "/dev/shm")
	}
	return s
}

func (s *supervisor) run(ready chan<- error) {
	runtime.LockOSThread()
	// It may do to files no more than a command could.
	ready <- errors.Join(unix.Unshare(unix.CLONE_FS), keepCapabilities(1<<unix.CAP_SYS_PTRACE))
	// Only for speed, and only since Linux 6.6: caller and supervisor take turns on one processor.
	_ = unix.IoctlSetInt(s.listener, unix.SECCOMP_IOCTL_NOTIF_SET_FLAGS, unix.SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP)
	for {
		n := new(notice)
		if ioctl(s.listener, unix.SECCOMP_IOCTL_NOTIF_RECV, unsafe.Pointer(n)) != nil {
			continue
		}
		if n.call == unix.SYS_LISTEN {
			s.ports.publish(int(n.pid), int(int32(n.arguments[0])), int(int32(n.arguments[1])))
			n.answer(s.listener, errPass)
		} else if err := s.handle(n); !errors.Is(err, errAnswered) {
			n.answer(s.listener, err)
		}
	}
}

var errAnswered = errors.New("already answered")

func (s *supervisor) handle(n *notice) error {
	c := &change{notice: n}
	defer func() {
		for _, p := range c.places {
			_ = unix.Close(p.dir)
		}
	}()
	if err := c.decode(); err != nil {
		return err
	}
	if !slices.ContainsFunc(c.places, func(p place) bool { return !withinAny(p.path, s.free) || withinAny(p.path, s.Write) }) {
		return errPass
	}
	t := s.treeOf(int(n.pid))
	if t == nil || t.isKilled() {
		return unix.EPERM
	}
	for _, p := range c.places {
		if !withinAny(p.path, s.supervised) {
			return s.outside(t, c, p)
		}
	}
	if t != s.latest { // the host may have changed its git config since
		s.latest = t
		s.guard.survey()
	}
	err := s.guard.judge(c)
	if err == nil {
		err = s.perform(t, c)
	}
	if refused, ok := errors.AsType[refusal](err); ok {
		t.wasRefused(refused.path)
	} else if errors.Is(err, unix.EROFS) {
		t.wasRefused(c.target().path)
	} else if err == nil {
		s.note(t, c)
	}
	return err
}

// outside deals with a change that reaches beyond the supervised folders, and notes what the kernel will refuse.
func (s *supervisor) outside(t *tree, c *change, p place) error {
	if len(c.places) > 1 && withinAny(c.target().path, slices.Concat(s.supervised, s.free)) || withinAny(p.path, s.free) {
		return unix.EXDEV // on which mv copies
	}
	kind := p.kind()
	needless := c.operation == opMkdir && kind != 0 || c.operation == opRemove && kind == 0 || kind == unix.S_IFCHR ||
		within(p.path, "/proc") || within(p.path, "/dev/pts") || strings.Contains(p.path, "/__pycache__")
	if needless {
		return errPass
	}
	if t.wasRefused(p.path); c.operation == opChmod && !s.has(namespaces) {
		return unix.EACCES
	}
	return errPass
}

func (s *supervisor) note(t *tree, c *change) {
	for _, p := range c.places {
		if withinAny(p.path, s.Write) && (c.operation != opLink || p == c.target()) {
			t.wrote(p.path)
		}
	}
}

func (s *supervisor) perform(t *tree, c *change) error {
	from, to, mode := c.places[0], c.target(), uint32(c.number)
	if c.operation == opMkdir || c.operation == opMknod || c.operation == opOpen && c.flags&unix.O_CREAT != 0 {
		unix.Umask(umaskOf(int(c.pid)))
	}
	// With a final slash, these would follow a symlink that has not been judged.
	if strings.HasSuffix(from.name, "/") && (c.operation == opOpen || c.operation == opTruncate || c.operation == opLink) {
		return errPass
	}
	switch c.operation {
	case opOpen:
		return s.open(t, c)
	case opTruncate:
		fd, err := unix.Openat(to.dir, to.name, unix.O_WRONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
		if err != nil {
			return err
		}
		defer unix.Close(fd)
		return unix.Ftruncate(fd, int64(c.number))
	case opMkdir:
		return unix.Mkdirat(to.dir, to.name, mode)
	case opMknod:
		return unix.Mknodat(to.dir, to.name, mode, 0)
	case opSymlink:
		return unix.Symlinkat(c.linkText, to.dir, to.name)
	case opLink:
		return unix.Linkat(from.dir, from.name, to.dir, to.name, 0)
	case opRename:
		return unix.Renameat2(from.dir, from.name, to.dir, to.name, uint(c.flags))
	case opRemove:
		return unix.Unlinkat(to.dir, to.name, c.flags)
	default: // Landlock has no say in modes, so the caller can set them itself
		s.note(t, c)
		return errPass
	}
}

func (s *supervisor) open(t *tree, c *change) error {
	to, flags := c.target(), c.flags|unix.O_NOFOLLOW|unix.O_CLOEXEC|unix.O_NOCTTY
	switch {
	case c.flags&unix.O_TMPFILE == unix.O_TMPFILE:
		return unix.EOPNOTSUPP // on which its users make a named file
	case c.flags&unix.O_PATH != 0:
		return errPass
	case to.kind() == unix.S_IFIFO && c.flags&unix.O_EXCL == 0:
		return s.openPipe(c)
	}
	fd, err := unix.Openat(to.dir, to.name, flags, uint32(c.number))
	if err != nil {
		return err
	}
	s.note(t, c)
	c.answerWith(s.listener, fd, c.flags)
	return errAnswered
}

// openPipe waits for a reader without holding up the rest.
func (s *supervisor) openPipe(c *change) error {
	pipe, err := unix.Openat(c.target().dir, c.target().name, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	go func() {
		defer unix.Close(pipe)
		// A caller that is signalled, but not killed, waits on; one that is killed is noticed here.
		for ioctl(s.listener, unix.SECCOMP_IOCTL_NOTIF_ID_VALID, unsafe.Pointer(&c.id)) == nil {
			fd, err := unix.Open("/proc/self/fd/"+strconv.Itoa(pipe), c.flags&(unix.O_ACCMODE|unix.O_APPEND)|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
			if err == nil {
				_ = unix.SetNonblock(fd, c.flags&unix.O_NONBLOCK != 0)
				c.answerWith(s.listener, fd, c.flags)
				return
			}
			if !errors.Is(err, unix.ENXIO) || c.flags&unix.O_NONBLOCK != 0 {
				c.answer(s.listener, err)
				return
			}
			time.Sleep(5 * time.Millisecond)
		}
	}()
	return errAnswered
}
