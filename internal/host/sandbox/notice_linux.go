package sandbox

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

// notice is struct seccomp_notif: a system call that waits for the supervisor.
type notice struct {
	id        uint64
	pid, _    uint32
	call, _   uint32
	_         uint64
	arguments [6]uint64
}

// errPass is the answer that leaves a call to the kernel, and so to the mounts and Landlock.
var errPass = errors.New("left to the kernel")

func ioctl(fd int, request uintptr, argument unsafe.Pointer) error {
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), request, uintptr(argument)); errno != 0 {
		return errno
	}
	return nil
}

func (n *notice) answer(listener int, err error) {
	response := struct {
		id    uint64
		_     int64
		errno int32
		flags uint32
	}{id: n.id}
	if errno, ok := errors.AsType[unix.Errno](err); ok {
		response.errno = -int32(errno)
	} else if errors.Is(err, errPass) {
		response.flags = unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE
	} else if err != nil {
		response.errno = -int32(unix.EPERM)
	}
	_ = ioctl(listener, unix.SECCOMP_IOCTL_NOTIF_SEND, unsafe.Pointer(&response)) // the caller may have been killed
}

// answerWith makes the call return a copy of a descriptor, and closes it.
func (n *notice) answerWith(listener, fd, openFlags int) {
	defer unix.Close(fd)
	add := struct {
		id                        uint64
		flags, source, _, fdFlags uint32
	}{id: n.id, source: uint32(fd), fdFlags: uint32(openFlags & unix.O_CLOEXEC), flags: unix.SECCOMP_ADDFD_FLAG_SEND}
	// A signal in mid-handover would count as the answer, and the call would return 0 with no descriptor.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var all, before unix.Sigset_t
	all.Val[0] = ^all.Val[0]
	_ = unix.PthreadSigmask(unix.SIG_SETMASK, &all, &before)
	defer unix.PthreadSigmask(unix.SIG_SETMASK, &before, nil) //nolint:errcheck // it fails only for a bad argument
	if err := ioctl(listener, unix.SECCOMP_IOCTL_NOTIF_ADDFD, unsafe.Pointer(&add)); err != nil {
		n.answer(listener, err)
	}
}

// text copies a string out of the caller. Only the copy is judged and used.
func (n *notice) text(address uint64) (string, error) {
	var buffer [unix.PathMax]byte
	for _, size := range []int{256, len(buffer)} {
		local := unix.Iovec{Base: &buffer[0]}
		local.SetLen(size)
		read, err := unix.ProcessVMReadv(int(n.pid), []unix.Iovec{local}, []unix.RemoteIovec{{Base: uintptr(address), Len: size}}, 0)
		if err != nil {
			break
		}
		if end := bytes.IndexByte(buffer[:read], 0); end >= 0 {
			return string(buffer[:end]), nil
		}
	}
	return "", errPass
}

// link reads where one of the caller's entries in /proc leads, if that is a path.
func (n *notice) link(entry string) (string, error) {
	target, err := os.Readlink("/proc/" + strconv.Itoa(int(n.pid)) + "/" + entry)
	if err != nil || !filepath.IsAbs(target) || strings.HasSuffix(target, " (deleted)") {
		return "", errPass
	}
	return target, nil
}

// absolute joins a path to the folder that the caller gave for it.
func (n *notice) absolute(dir int32, path string) (string, error) {
	if filepath.IsAbs(path) {
		return path, nil
	}
	entry := "cwd"
	if dir != unix.AT_FDCWD {
		entry = "fd/" + strconv.Itoa(int(dir))
	}
	base, err := n.link(entry)
	if path == "" {
		return base, err
	}
	return base + "/" + path, err
}

// place is a name in a folder that is held open, so that what is judged is what is changed.
type place struct {
	dir int
	// name keeps a final slash, which asks for a folder.
	name string
	path string
}

var ownDescriptor = regexp.MustCompile(`^/(?:dev|proc/self|proc/thread-self)/(fd/\d+|cwd)(/.*)?$`)

// locate resolves a path as the caller would, following a final symlink if asked.
func (n *notice) locate(path string, follow bool) (place, error) {
	for range 40 {
		if own := ownDescriptor.FindStringSubmatch(path); own != nil && (follow || own[2] != "") {
			target, err := n.link(own[1])
			if err != nil {
				return place{}, err
			}
			path = target + own[2]
		}
		dir, name := filepath.Split(strings.TrimRight(path, "/"))
		if name == "" {
			break
		}
		fd, dir, err := openFolder(dir)
		if err != nil {
			break
		}
		p := place{fd, name, filepath.Join(dir, name)}
		if strings.HasSuffix(path, "/") {
			p.name += "/"
		}
		if !follow || p.kind() != unix.S_IFLNK {
			return p, nil
		}
		_ = unix.Close(fd)
		if path, err = os.Readlink(p.path); err != nil {
			break
		} else if !filepath.IsAbs(path) {
			path = dir + "/" + path
		}
	}
	return place{}, errPass
}

func openFolder(path string) (fd int, actual string, err error) {
	how := &unix.OpenHow{Flags: unix.O_PATH | unix.O_DIRECTORY | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS}
	if fd, err = unix.Openat2(unix.AT_FDCWD, path, how); !errors.Is(err, unix.ELOOP) {
		return fd, filepath.Clean(path), err
	}
	// The links in /proc would lead to the keeper's own descriptors.
	how.Resolve = unix.RESOLVE_NO_MAGICLINKS
	if fd, err = unix.Openat2(unix.AT_FDCWD, path, how); err != nil {
		return 0, "", err
	}
	if actual, err = os.Readlink("/proc/self/fd/" + strconv.Itoa(fd)); err != nil {
		_ = unix.Close(fd)
	}
	return fd, actual, err
}

// kind returns the type of the file at a place, or 0 if there is none.
func (p place) kind() uint32 {
	var stat unix.Stat_t
	_ = unix.Fstatat(p.dir, strings.TrimSuffix(p.name, "/"), &stat, unix.AT_SYMLINK_NOFOLLOW)
	return stat.Mode & unix.S_IFMT
}
