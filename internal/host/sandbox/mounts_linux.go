package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// What is mounted over a hidden folder, and over a hidden file.
const (
	emptyDir  = "/run/writ/empty"
	emptyFile = "/run/writ/blank"
)

var devices = []string{"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"}

const (
	inert    = unix.MOUNT_ATTR_NOSUID | unix.MOUNT_ATTR_NODEV
	readOnly = unix.MOUNT_ATTR_RDONLY
)

// mountPlan holds mounts that were made while the host's files were in reach, until they can be put in place.
type mountPlan struct {
	mounts []detached
	err    error
}

type detached struct {
	fd int
	at string
}

func (p *mountPlan) add(at string, fd int, err error) {
	if err != nil {
		p.err = errors.Join(p.err, fmt.Errorf("mount %s: %w", at, err))
	}
	p.mounts = append(p.mounts, detached{fd, at})
}

func (p *mountPlan) bind(source, at string, attributes uint64) {
	fd, err := unix.OpenTree(unix.AT_FDCWD, source, unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|unix.AT_RECURSIVE)
	if err == nil {
		err = unix.MountSetattr(fd, "", unix.AT_EMPTY_PATH|unix.AT_RECURSIVE, &unix.MountAttr{Attr_set: attributes})
	}
	p.add(at, fd, err)
}

func (p *mountPlan) fresh(kind, at string, attributes int, options ...string) {
	fd, err := newFilesystem(kind, attributes, options...)
	p.add(at, fd, err)
}

func newFilesystem(kind string, attributes int, options ...string) (int, error) {
	context, err := unix.Fsopen(kind, unix.FSOPEN_CLOEXEC)
	if err != nil {
		return 0, err
	}
	defer unix.Close(context)
	for _, option := range options {
		if key, value, valued := strings.Cut(option, "="); valued {
			err = errors.Join(err, unix.FsconfigSetString(context, key, value))
		} else {
			err = errors.Join(err, unix.FsconfigSetFlag(context, key))
		}
	}
	if err = errors.Join(err, unix.FsconfigCreate(context)); err != nil {
		return 0, err
	}
	return unix.Fsmount(context, unix.FSMOUNT_CLOEXEC, attributes)
}

// overlay shows the host's cache and keeps changes apart, so that builds start warm and cannot poison it.
func (l *layout) overlay(cache string) (int, error) {
	work := l.ownCopy(cache) + ".work-" + fingerprint(*l)
	if err := os.MkdirAll(work, 0o700); err != nil {
		return 0, err
	}
	options := []string{"userxattr"}
	for name, path := range map[string]string{"lowerdir": cache, "upperdir": l.ownCopy(cache), "workdir": work} {
		dir, err := os.Open(path) // by descriptor, as commas and colons mean something in these options
		if err != nil {
			return 0, err
		}
		defer dir.Close()
		options = append(options, fmt.Sprintf("%s=/proc/self/fd/%d", name, dir.Fd()))
	}
	return newFilesystem("overlay", inert, options...)
}

// mountAll makes the host read-only, and puts the writable and private folders on top of it.
func (k *keeper) mountAll() error {
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return lacking{fmt.Errorf("mount in a user namespace: %w", err)}
	}
	var plan mountPlan
	// Root could change the kernel's settings through a writable /proc, with no capability at all.
	plan.fresh("proc", "/proc", inert|readOnly, "hidepid=ptraceable")
	plan.fresh("tmpfs", "/run", inert, "mode=755")
	plan.fresh("tmpfs", "/dev", inert, "mode=755")
	plan.fresh("tmpfs", "/dev/shm", inert, "size=25%")
	plan.fresh("devpts", "/dev/pts", unix.MOUNT_ATTR_NOSUID, "ptmxmode=666")
	if plan.err != nil {
		return lacking{plan.err}
	}
	for _, device := range devices {
		if _, err := os.Stat(device); err == nil {
			plan.bind(device, device, readOnly)
		}
	}
	for _, dir := range k.hello.Private {
		if slices.Contains(k.Caches, dir) {
			if fd, err := k.overlay(dir); err == nil {
				plan.add(dir, fd, nil)
				continue
			}
		}
		plan.bind(k.ownCopy(dir), dir, inert)
	}
	for _, path := range k.Read {
		plan.bind(path, path, inert|readOnly)
	}
	for _, dir := range k.Write {
		plan.bind(dir, dir, inert)
	}
	if plan.err != nil {
		return plan.err
	}
	if err := unix.MountSetattr(unix.AT_FDCWD, "/", unix.AT_RECURSIVE, &unix.MountAttr{Attr_set: inert | readOnly}); err != nil {
		return lacking{fmt.Errorf("make the host read-only: %w", err)}
	}
	slices.SortStableFunc(plan.mounts, func(a, b detached) int { return cmp.Compare(len(a.at), len(b.at)) })
	for _, m := range plan.mounts {
		if err := m.attach(); err != nil {
			return fmt.Errorf("mount %s: %w", m.at, err)
		}
	}
	return errors.Join(
		os.MkdirAll(emptyDir, 0o755), os.WriteFile(emptyFile, nil, 0o400),
		os.Symlink("pts/ptmx", "/dev/ptmx"), os.Symlink("/proc/self/fd", "/dev/fd"), os.Symlink("/proc/self/fd/0", "/dev/stdin"),
		os.Symlink("/proc/self/fd/1", "/dev/stdout"), os.Symlink("/proc/self/fd/2", "/dev/stderr"),
		unix.MountSetattr(unix.AT_FDCWD, "/run", 0, &unix.MountAttr{Attr_set: readOnly}),
		unix.MountSetattr(unix.AT_FDCWD, "/dev", 0, &unix.MountAttr{Attr_set: readOnly}),
	)
}

func (m detached) attach() error {
	defer unix.Close(m.fd)
	var source unix.Stat_t
	if err := unix.Fstat(m.fd, &source); err != nil {
		return err
	}
	// The way to a mount point can lead through the scratch area, where an earlier command may have left a symlink.
	at, err := makeWay(m.at, source.Mode&unix.S_IFMT == unix.S_IFDIR)
	if err != nil {
		return err
	}
	defer unix.Close(at)
	return unix.MoveMount(m.fd, "", at, "", unix.MOVE_MOUNT_F_EMPTY_PATH|unix.MOVE_MOUNT_T_EMPTY_PATH)
}

// makeWay opens a path without following symlinks, making what is missing and replacing what is a symlink.
func makeWay(path string, folder bool) (int, error) {
	how := &unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS}
	if fd, err := unix.Openat2(unix.AT_FDCWD, path, how); err == nil || path == "/" {
		return fd, err
	}
	parent, err := makeWay(filepath.Dir(path), true)
	if err != nil {
		return 0, err
	}
	defer unix.Close(parent)
	name := filepath.Base(path)
	_ = unix.Unlinkat(parent, name, 0)
	if folder {
		err = unix.Mkdirat(parent, name, 0o755)
	} else {
		err = unix.Mknodat(parent, name, unix.S_IFREG|0o600, 0)
	}
	if err != nil && !errors.Is(err, unix.EEXIST) {
		return 0, err
	}
	return unix.Openat2(parent, name, how)
}

// hide covers what must not be seen. It runs before each command, as a path may have appeared since the last, and a
// file that the host replaces loses the mount on it.
func (k *keeper) hide() error {
	paths, mask := k.Hide, versionOf(emptyDir).Dev
	if !k.has(landlock) || landlockVersion() < landlockSockets {
		paths = slices.Concat(paths, hostSockets())
	}
	for _, path := range paths {
		var stat unix.Stat_t
		if !k.fromHost(path) || unix.Stat(path, &stat) != nil || stat.Dev == mask || stat.Mode&unix.S_IFMT == unix.S_IFCHR {
			continue
		}
		cover := emptyFile
		if stat.Mode&unix.S_IFMT == unix.S_IFDIR {
			cover = emptyDir
		}
		if err := unix.Mount(cover, path, "", unix.MS_BIND, ""); err != nil && !errors.Is(err, unix.ENOENT) {
			return fmt.Errorf("hide %s: %w", path, err)
		}
	}
	return nil
}

// fromHost reports whether a path in the sandbox shows the host's file.
func (l *layout) fromHost(path string) bool {
	return !withinAny(path, covered) || withinAny(path, l.Read) || withinAny(path, l.Write) || withinAny(path, l.Caches)
}

func hostSockets() []string {
	table, _ := os.ReadFile("/proc/thread-self/net/unix")
	var paths []string
	for line := range strings.Lines(string(table)) {
		if _, path, named := strings.Cut(strings.TrimSuffix(line, "\n"), " /"); named {
			if info, err := os.Stat("/" + path); err == nil && info.Mode()&os.ModeSocket != 0 {
				paths = append(paths, "/"+path)
			}
		}
	}
	return paths
}
