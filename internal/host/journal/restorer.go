package journal

import (
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
)

var errChanged = errors.New(changedSince)

// restorer takes the steps under one root. Each checks its path again at the last moment.
type restorer struct {
	*Journal
	path   string
	root   *os.Root
	failed map[string]error
	moved  map[string]string
	// modes are given to folders at the end, as a read-only folder cannot be filled.
	modes map[string]fs.FileMode
	// together says that files are flushed at the end, and not one by one.
	together bool
}

func (r *restorer) run(steps []Change) {
	if len(steps) == 0 {
		return
	}
	if err := r.openRoot(steps[0]); err != nil {
		for _, step := range steps {
			r.failed[step.Path] = err
		}
		return
	}
	defer r.root.Close()
	r.together = canFlushAll && len(steps) > fewFiles
	r.moved = movedFolders(steps)
	// A folder that holds one to be moved back can go only after that move.
	var late []Change
	holding := map[string]bool{}
	for _, step := range slices.Backward(steps) {
		switch {
		case step.Before.Coverage == leftOut && !step.After.exists():
			holding[filepath.Dir(step.Path)] = true
		case holding[step.Path] && !step.After.exists():
			holding[filepath.Dir(step.Path)], late = true, append(late, step)
		case step.Before.exists() && (!step.After.exists() || step.Before.Mode.IsDir() != step.After.Mode.IsDir()):
			r.try(step, r.remove)
		}
	}
	for _, step := range steps {
		if step.After.exists() && r.failed[step.Path] == nil {
			r.try(step, r.put)
		}
	}
	for _, step := range late {
		r.try(step, r.remove)
	}
	for _, name := range slices.Backward(slices.Sorted(maps.Keys(r.modes))) {
		if err := r.root.Chmod(name, r.modes[name]); err != nil {
			r.failed[filepath.Join(r.path, name)] = err
		}
	}
	if r.together {
		_ = flushAll(r.path) // the files are in place whether or not this works
	}
}

func (r *restorer) openRoot(first Change) (err error) {
	if parent := filepath.Dir(r.path); resolve(parent) != parent || resolve(r.path) != r.path {
		return errChanged
	}
	if first.Path == r.path && !first.Before.exists() {
		if err := os.Mkdir(r.path, 0o700); err != nil {
			return err
		}
	}
	r.root, err = os.OpenRoot(r.path)
	return err
}

func (r *restorer) try(step Change, take func(name string, step Change) error) {
	name := relative(r.path, step.Path)
	err := r.unlock(filepath.Dir(name))
	if err == nil {
		err = take(name, step)
	}
	if err != nil {
		r.failed[step.Path] = err
	}
}

// unlock lets a folder be written until the end.
func (r *restorer) unlock(name string) error {
	info, err := r.root.Lstat(name)
	if err != nil || !info.IsDir() {
		return errChanged
	}
	if _, known := r.modes[name]; known || info.Mode().Perm()&0o700 == 0o700 {
		return nil
	}
	r.modes[name] = info.Mode()
	return r.root.Chmod(name, info.Mode()|0o700)
}

// expect fails unless a path is as the plan found it.
func (r *restorer) expect(name string, want state) error {
	path := filepath.Join(r.path, name)
	n, err := lstat(path)
	if errors.Is(err, fs.ErrNotExist) && !want.exists() {
		return nil
	}
	if err != nil || !want.exists() || n.Mode.Type() != want.Mode.Type() {
		return errChanged
	}
	if !want.hasContent() {
		return nil
	}
	source, err := openContent(r.root, name, n.Mode)
	if err != nil {
		return err
	}
	defer source.Close()
	content, _, err := copyHashing(io.Discard, source, want.Size+1)
	if again, _ := lstat(path); err == nil && (content != want.Content || n.Mode != want.Mode || again.stamp != n.stamp) {
		return errChanged
	}
	return err
}

func (r *restorer) remove(name string, step Change) error {
	if err := r.expect(name, step.Before); err != nil {
		return err
	}
	err := r.root.Remove(name)
	if err == nil {
		delete(r.modes, name)
	}
	return err
}

func (r *restorer) put(name string, step Change) error {
	if from, found := r.moved[step.Path]; found {
		err := r.expect(name, step.Before)
		if err == nil {
			err = r.root.Rename(relative(r.path, from), name)
		}
		r.failed[from] = err
		return err
	}
	if step.After.Mode.IsDir() {
		return r.putFolder(name, step)
	}
	temporary := filepath.Join(filepath.Dir(name), temporaryPrefix+rand.Text())
	err := r.write(temporary, step.After)
	if step.Before.Mode.IsDir() {
		step.Before = state{}
	}
	if err == nil {
		err = r.expect(name, step.Before)
	}
	if err == nil {
		err = r.root.Rename(temporary, name)
	}
	if err != nil {
		_ = r.root.Remove(temporary)
	}
	return err
}

func (r *restorer) putFolder(name string, step Change) error {
	if !step.Before.Mode.IsDir() && name != "." {
		if err := r.root.Mkdir(name, 0o700); err != nil {
			return err
		}
		r.giveBack(name, step.After)
	}
	err := r.unlock(name)
	if err == nil {
		r.modes[name] = step.After.Mode
	}
	return err
}

func (r *restorer) write(name string, s state) error {
	if s.Mode&fs.ModeSymlink != 0 {
		target, err := r.text(s)
		if err == nil {
			err = r.root.Symlink(target, name)
		}
		r.giveBack(name, s)
		return err
	}
	file, err := r.root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	err = r.copyObject(file, s)
	r.giveBack(name, s)
	if err = errors.Join(err, file.Chmod(s.Mode)); err == nil && !r.together {
		err = file.Sync()
	}
	return errors.Join(err, file.Close())
}

// giveBack restores the owner and group, where the user may.
func (r *restorer) giveBack(name string, s state) {
	_ = r.root.Lchown(name, int(s.Owner), int(s.Group))
}
