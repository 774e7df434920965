package journal

import (
	"io/fs"
	"math"
	"os"
	"path/filepath"
)

const withoutBlocking = 0

type folder string

func openFolder(path string) (folder, error) { return folder(path), nil }

func (folder) close() {}

func (f folder) names() ([]string, error) {
	file, err := os.Open(string(f))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return file.Readdirnames(-1)
}

func lstat(path string) (node, error) { return folder("").lstat(path) }

func (f folder) lstat(name string) (node, error) {
	n := node{name: name}
	info, err := os.Lstat(filepath.Join(string(f), name))
	if err != nil {
		return n, err
	}
	n.Mode, n.stamp = info.Mode(), stamp{modified: info.ModTime().UnixNano(), changed: info.ModTime().UnixNano()}
	switch n.Mode.Type() {
	case 0:
		n.Size = info.Size()
	case fs.ModeSymlink:
		n.Mode = fs.ModeSymlink
	case fs.ModeDir:
	default:
		n.Mode = fs.ModeIrregular
	}
	return n, nil
}

func hardLinked(string) bool { return true }

func freeSpace(string) uint64 { return math.MaxUint64 }

func syncFolder(string) error { return nil }

func mapFile(path string) (content []byte, release func(), err error) {
	content, err = os.ReadFile(path)
	return content, func() {}, err
}

const canFlushAll = false

func flushAll(string) error { return nil }
