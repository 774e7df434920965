package sandbox

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"
)

// The versions of Landlock that brought what is used here.
const (
	leastLandlock    = 2
	landlockTruncate = 3
	landlockScopes   = 6
	landlockSockets  = 9
)

const (
	mayRead   = unix.LANDLOCK_ACCESS_FS_READ_FILE
	mayWrite  = unix.LANDLOCK_ACCESS_FS_WRITE_FILE | unix.LANDLOCK_ACCESS_FS_TRUNCATE
	mayChange = mayWrite | unix.LANDLOCK_ACCESS_FS_REMOVE_DIR | unix.LANDLOCK_ACCESS_FS_REMOVE_FILE | unix.LANDLOCK_ACCESS_FS_REFER |
		unix.LANDLOCK_ACCESS_FS_MAKE_DIR | unix.LANDLOCK_ACCESS_FS_MAKE_REG | unix.LANDLOCK_ACCESS_FS_MAKE_SYM |
		unix.LANDLOCK_ACCESS_FS_MAKE_FIFO | unix.LANDLOCK_ACCESS_FS_MAKE_SOCK
)

var landlockVersion = sync.OnceValue(func() int {
	version, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	if errno != 0 {
		return 0
	}
	return int(version)
})

// ruleset is a Landlock ruleset, made by hand because it must bind one thread and the library binds them all.
// The zero value restricts nothing.
type ruleset struct {
	fd      uintptr
	handled uint64
}

func (l *layout) newRuleset() (ruleset, error) {
	if !l.has(landlock) {
		return ruleset{}, nil
	}
	attr := unix.LandlockRulesetAttr{Handled_access_fs: mayChange | unix.LANDLOCK_ACCESS_FS_MAKE_CHAR | unix.LANDLOCK_ACCESS_FS_MAKE_BLOCK}
	if landlockVersion() < landlockTruncate {
		attr.Handled_access_fs &^= unix.LANDLOCK_ACCESS_FS_TRUNCATE
	}
	if landlockVersion() >= landlockScopes {
		attr.Scoped = unix.LANDLOCK_SCOPE_SIGNAL | unix.LANDLOCK_SCOPE_ABSTRACT_UNIX_SOCKET
	}
	if landlockVersion() >= landlockSockets { // granted nowhere, which leaves the sockets that were made inside
		attr.Handled_access_fs |= unix.LANDLOCK_ACCESS_FS_RESOLVE_UNIX
	}
	if !l.has(namespaces) {
		attr.Handled_access_fs |= mayRead
	}
	fd, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, uintptr(unsafe.Pointer(&attr)), unsafe.Sizeof(attr), 0)
	if errno != 0 {
		return ruleset{}, lacking{fmt.Errorf("make a Landlock ruleset: %w", errno)}
	}
	r := ruleset{fd, attr.Handled_access_fs}
	// While the host's terminals are still in view: /dev/stderr may lead to the one that a command is handed.
	return r, r.allow("/dev/pts", mayWrite)
}

func (r ruleset) allow(path string, access uint64) error {
	if access &= r.handled; access == 0 {
		return nil
	}
	fd, err := unix.Open(path, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil //nolint:nilerr // what cannot be reached needs no rule
	}
	defer unix.Close(fd)
	rule := unix.LandlockPathBeneathAttr{Allowed_access: access, Parent_fd: int32(fd)}
	_, _, errno := unix.Syscall6(unix.SYS_LANDLOCK_ADD_RULE, r.fd, unix.LANDLOCK_RULE_PATH_BENEATH, uintptr(unsafe.Pointer(&rule)), 0, 0, 0)
	if errno != 0 && errno != unix.EBADFD {
		return fmt.Errorf("allow %s: %w", path, errno)
	}
	return nil
}

// allowPlaces lets commands change the free folders. It does not let them change the writable ones: the supervisor
// does that for them, so whatever slips past it fails.
func (r ruleset) allowPlaces(l *layout, free []string) (err error) {
	for _, dir := range free {
		err = errors.Join(err, r.allow(dir, mayRead|mayChange))
	}
	for _, dir := range slices.Concat(l.Write, l.private()) {
		err = errors.Join(err, r.allow(dir, mayRead|unix.LANDLOCK_ACCESS_FS_MAKE_SOCK))
	}
	for _, device := range append([]string{"/dev/pts", "/dev/ptmx"}, devices...) {
		err = errors.Join(err, r.allow(device, mayRead|mayWrite))
	}
	if l.has(namespaces) {
		return err
	}
	hidden := []string{"/dev"}
	for _, path := range l.Hide {
		if hidden = append(hidden, resolved(path)); withinAny(resolved(path), l.Write) {
			return lacking{fmt.Errorf("without user namespaces, %s cannot be hidden inside a writable folder", path)}
		}
	}
	return errors.Join(err, r.allowAround("/", hidden))
}

// allowAround lets all be read but the hidden paths. Landlock can only grant, so it grants their siblings.
func (r ruleset) allowAround(path string, hidden []string) error {
	if slices.Contains(hidden, path) {
		return nil
	}
	if !holdsAny(path, hidden) {
		return r.allow(path, mayRead)
	}
	entries, _ := os.ReadDir(path)
	var err error
	for _, entry := range entries {
		err = errors.Join(err, r.allowAround(filepath.Join(path, entry.Name()), hidden))
	}
	return err
}

func (r ruleset) enforce() error {
	if r.handled == 0 {
		return nil
	}
	if _, _, errno := unix.Syscall(unix.SYS_LANDLOCK_RESTRICT_SELF, r.fd, 0, 0); errno != 0 {
		return errno
	}
	return nil
}
