//go:build unix

package journal

import (
	"io/fs"
	"math"
	"os"

	"golang.org/x/sys/unix"
)

// withoutBlocking keeps a named pipe, put where a file was, from stalling an open.
const withoutBlocking = unix.O_NONBLOCK

// folder is an open folder. Asking it of a name is several times quicker than asking for a path.
type folder int

func openFolder(path string) (folder, error) {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	return folder(fd), err
}

func (f folder) close() { _ = unix.Close(int(f)) }

func (f folder) names() (names []string, err error) {
	var buffer [16 << 10]byte
	for {
		n, err := unix.ReadDirent(int(f), buffer[:])
		if n <= 0 {
			return names, err
		}
		_, _, names = unix.ParseDirent(buffer[:n], -1, names)
	}
}

func lstat(path string) (node, error) { return folder(unix.AT_FDCWD).lstat(path) }

func (f folder) lstat(name string) (node, error) {
	var s unix.Stat_t
	err := unix.Fstatat(int(f), name, &s, unix.AT_SYMLINK_NOFOLLOW)
	n := node{name: name, stamp: stamp{s.Mtim.Nano(), s.Ctim.Nano(), s.Ino}}
	n.Owner, n.Group, n.Mode = s.Uid, s.Gid, fs.FileMode(s.Mode&0o777)
	switch s.Mode & unix.S_IFMT {
	case unix.S_IFREG:
		n.Size = s.Size
	case unix.S_IFDIR:
		n.Mode |= fs.ModeDir
	case unix.S_IFLNK:
		n.Mode, n.Size = fs.ModeSymlink, s.Size
		return n, err
	default:
		n.Mode |= fs.ModeIrregular
	}
	if s.Mode&unix.S_ISUID != 0 {
		n.Mode |= fs.ModeSetuid
	}
	if s.Mode&unix.S_ISGID != 0 {
		n.Mode |= fs.ModeSetgid
	}
	if s.Mode&unix.S_ISVTX != 0 {
		n.Mode |= fs.ModeSticky
	}
	return n, err
}

func hardLinked(path string) bool {
	var s unix.Stat_t
	return unix.Lstat(path, &s) == nil && s.Mode&unix.S_IFMT == unix.S_IFREG && s.Nlink > 1
}

// freeSpace is boundless if it is not known, as a write that fails is caught too.
func freeSpace(path string) uint64 {
	var s unix.Statfs_t
	if err := unix.Statfs(path, &s); err != nil || s.Blocks == 0 {
		return math.MaxUint64
	}
	return s.Bavail * uint64(s.Bsize)
}

func syncFolder(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return file.Sync()
}

// mapFile is for files that are replaced whole, and never written in place.
func mapFile(path string) (content []byte, release func(), err error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, nil, err
	}
	if info.Size() == 0 {
		return nil, func() {}, nil
	}
	content, err = unix.Mmap(int(file.Fd()), 0, int(info.Size()), unix.PROT_READ, unix.MAP_SHARED)
	return content, func() { _ = unix.Munmap(content) }, err
}
