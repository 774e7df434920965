package journal

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"io/fs"
	"os"
	"strings"
	"sync"
)

func (j *Journal) objectPath(content digest) string {
	name := hex.EncodeToString(content[:])
	return j.path("objects", name[:2], name[2:])
}

var buffers = sync.Pool{New: func() any { return new([64 << 10]byte) }}

// copyHashing copies at most limit bytes, as a file may be growing.
func copyHashing(to io.Writer, from io.Reader, limit int64) (digest, int64, error) {
	buffer := buffers.Get().(*[64 << 10]byte)
	defer buffers.Put(buffer)
	sum := sha256.New()
	size, err := io.CopyBuffer(io.MultiWriter(sum, to), io.LimitReader(from, limit), buffer[:])
	return digest(sum.Sum(nil)), size, err
}

type linkTarget struct{ *strings.Reader }

func (linkTarget) Close() error { return nil }

// openContent opens a file, or a link's target as text. It never leaves the root.
func openContent(root *os.Root, name string, mode fs.FileMode) (io.ReadSeekCloser, error) {
	if mode&fs.ModeSymlink != 0 {
		target, err := root.Readlink(name)
		return linkTarget{strings.NewReader(target)}, err
	}
	return root.OpenFile(name, os.O_RDONLY|withoutBlocking, 0)
}

// save copies a path's content into the store unless it is there, and completes its node. A path that cannot be
// read is no error; a store that cannot be written is one.
func (j *Journal) save(root *os.Root, name string, n *node, durable bool) (added int64, err error) {
	source, err := openContent(root, name, n.Mode)
	if err == nil {
		defer source.Close()
		n.Content, n.Size, err = copyHashing(io.Discard, source, j.Limits.File)
	}
	if errors.Is(err, fs.ErrNotExist) {
		*n = node{name: n.name}
		return 0, nil
	} else if err != nil {
		n.Coverage, n.Content = unreadable, n.stampDigest()
		return 0, nil
	}
	if info, err := os.Lstat(j.objectPath(n.Content)); err == nil && info.Size() == n.Size {
		return 0, nil
	}
	if _, err := source.Seek(0, io.SeekStart); err != nil {
		return 0, err
	}
	first := n.Content
	err = writeFile(j.objectPath(first), durable, func(file *os.File) (err error) {
		if n.Content, n.Size, err = copyHashing(file, source, n.Size); err != nil || n.Content == first {
			return err
		}
		// The file was written between the two readings, so this copy goes under another name.
		return errors.Join(errRewritten, writeFile(j.objectPath(n.Content), durable, func(other *os.File) error {
			_, err := io.Copy(other, io.NewSectionReader(file, 0, n.Size))
			return err
		}))
	})
	if info, missing := os.Lstat(j.objectPath(n.Content)); errors.Is(err, errRewritten) && missing == nil && info.Size() == n.Size {
		err = nil
	}
	return n.Size, err
}

var errRewritten = errors.New("a file changed while it was being saved")

// stampDigest stands in for content that was not read, so that a change to it still shows, and so does a move.
func (n *node) stampDigest() digest {
	return sha256.Sum256(order.AppendUint64(order.AppendUint64(nil, uint64(n.modified)), n.inode))
}

// copyObject fails if the content is not what was saved.
func (j *Journal) copyObject(to io.Writer, s state) error {
	file, err := os.Open(j.objectPath(s.Content))
	if err != nil {
		return errDamaged
	}
	defer file.Close()
	content, _, err := copyHashing(to, file, s.Size)
	if err == nil && content != s.Content {
		return errDamaged
	}
	return err
}

func (j *Journal) text(s state) (string, error) {
	var text strings.Builder
	if !s.hasContent() {
		return "", nil
	}
	err := j.copyObject(&text, s)
	return text.String(), err
}
