// Package journal records what an action changed under some folders, and takes it back.
//
// Its folder holds:
//
//	objects/  file contents, named by SHA-256
//	indexes/  for each watched folder, the tree last seen there; only a cache
//	open/     for each action under way, the trees that it started from
//	entries/  for each finished action, what it changed
//	locks/    for each watched folder, the lock that Exclusive takes
package journal

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

// Limits bound the journal.
type Limits struct {
	// File is the largest file that is saved. Bytes and Paths bound one watched folder.
	File, Bytes, Paths int64
	// Copies bounds the copies of all watched folders, and History what only past actions need.
	Copies, History int64
	// Age is how long an action can be undone, and how long an unused folder's copy is kept.
	Age time.Duration
}

// Journal is safe for concurrent use, by several processes too.
type Journal struct {
	Limits Limits
	home   string
}

// New returns the journal in writ's home. The home itself is never journalled.
func New(home string) *Journal {
	return &Journal{home: resolve(home), Limits: Limits{
		File: 2 << 30, Bytes: 8 << 30, Paths: 2_000_000, Copies: 16 << 30, History: 2 << 30, Age: 14 * 24 * time.Hour,
	}}
}

func resolve(path string) string {
	if absolute, err := filepath.Abs(path); err == nil {
		path = absolute
	}
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	return path
}

func (j *Journal) path(parts ...string) string {
	return filepath.Join(j.home, "journal", filepath.Join(parts...))
}

func folderKey(root string) string {
	sum := sha256.Sum256([]byte(root))
	return hex.EncodeToString(sum[:16])
}

// within reports whether a clean path is the folder or lies under it.
func within(path, folder string) bool {
	rest, found := strings.CutPrefix(path, folder)
	return found && (rest == "" || os.IsPathSeparator(rest[0]) || os.IsPathSeparator(folder[len(folder)-1]))
}

// outermost sorts resolved folders, and drops those that another one holds.
func outermost(folders []string) (roots []string) {
	for _, folder := range slices.Sorted(slices.Values(folders)) {
		if !slices.ContainsFunc(roots, func(root string) bool { return within(folder, root) }) {
			roots = append(roots, folder)
		}
	}
	return roots
}

// holdObjects keeps the sweep away until release is called.
func (j *Journal) holdObjects() (release func(), err error) {
	if err := os.MkdirAll(j.path(), 0o700); err != nil {
		return nil, err
	}
	lock := flock.New(j.path("lock"))
	return func() { _ = lock.Close() }, lock.RLock()
}

// Exclusive waits until no other caller, in any process, has these folders, which must be resolved.
func (j *Journal) Exclusive(ctx context.Context, folders []string) (release func(), err error) {
	if err := os.MkdirAll(j.path("locks"), 0o700); err != nil {
		return nil, err
	}
	var locks []*flock.Flock
	release = func() {
		for _, lock := range locks {
			_ = lock.Close()
		}
	}
	for _, root := range outermost(folders) {
		lock := flock.New(j.path("locks", folderKey(root)))
		locks = append(locks, lock)
		if _, err := lock.TryLockContext(ctx, 2*time.Millisecond); err != nil {
			release()
			return nil, fmt.Errorf("wait for %s: %w", root, err)
		}
	}
	return release, nil
}

// writeFile puts a whole file in place, or none. A durable one also outlasts a loss of power.
func writeFile(path string, durable bool, write func(*os.File) error) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := os.CreateTemp(filepath.Dir(path), temporaryPrefix)
	if err != nil {
		return err
	}
	if err = write(file); err == nil && durable {
		err = file.Sync()
	}
	if err = errors.Join(err, file.Close()); err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		_ = os.Remove(file.Name())
	} else if durable {
		err = syncFolder(filepath.Dir(path))
	}
	return err
}

const temporaryPrefix = ".writ-"
