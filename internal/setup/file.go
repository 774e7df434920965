package setup

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

const (
	maxFile       = 128 << 20
	byteOrderMark = "\uFEFF"
)

// file is a settings file as it was read, and as it should become.
type file struct {
	// path has no symbolic links in it, so that replacing the file keeps them.
	path string
	// info is nil if there is no such file.
	info      fs.FileInfo
	mark      string
	old, text string
}

func readFile(path string) (*file, error) {
	real, err := filepath.EvalSymlinks(path)
	if errors.Is(err, fs.ErrNotExist) {
		return &file{path: path}, nil
	}
	f := &file{path: cmp.Or(real, path)}
	if err == nil {
		f.info, err = os.Stat(real)
	}
	if err != nil {
		return f, err
	}
	if !f.info.Mode().IsRegular() {
		return f, errors.New("it is not a regular file")
	}
	if f.info.Size() > maxFile {
		return f, fmt.Errorf("it is larger than %d MiB", maxFile>>20)
	}
	text, err := os.ReadFile(real)
	var marked bool
	if f.old, marked = strings.CutPrefix(string(text), byteOrderMark); marked {
		f.mark = byteOrderMark
	}
	f.text = f.old
	return f, err
}

func (f *file) changed() bool { return f.text != f.old }

func (f *file) readOnly() bool { return f.info != nil && f.info.Mode().Perm()&0o200 == 0 }

// unmoved fails if another program has written the file since it was read.
func (f *file) unmoved() error {
	now, err := readFile(f.path)
	if err == nil && now.old != f.old {
		err = fmt.Errorf("%s changed meanwhile; run this again", f.path)
	}
	return err
}

// write replaces the file in one step, keeping its mode and owner.
func (f *file) write() error {
	if !f.changed() {
		return nil
	}
	temp, err := os.CreateTemp(filepath.Dir(f.path), ".writ-*")
	if err != nil {
		return fmt.Errorf("write %s: %w", f.path, err)
	}
	defer os.Remove(temp.Name())
	_, err = temp.WriteString(f.mark + f.text)
	if f.info != nil {
		err = errors.Join(err, keepOwner(temp, f.info), temp.Chmod(f.info.Mode().Perm()))
	}
	if err = errors.Join(err, temp.Sync(), temp.Close()); err != nil {
		return fmt.Errorf("write %s: %w", f.path, err)
	}
	if err := f.unmoved(); err != nil {
		return err
	}
	return os.Rename(temp.Name(), f.path)
}
