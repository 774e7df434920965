package journal

import (
	"bufio"
	"encoding/gob"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"time"
)

const entryFormat = 1

// Entry is what one action changed.
type Entry struct {
	Format int
	Roots  []string
	// Began and Ended are zero for an undo.
	Began, Ended time.Time
	Changes      []Change
	// Repositories has the fingerprint that the action left, for each git repository that it added objects to.
	Repositories map[string]digest
	// LeftOut are the folders that are not journalled, and that the action wrote or may have.
	LeftOut []string
	// Interrupted says that the action's end was not seen, so that Changes holds all that has changed since.
	Interrupted bool
}

var handlePattern = regexp.MustCompile(`^[A-Za-z0-9_-]+$`)

func checkHandle(handle string) error {
	if !handlePattern.MatchString(handle) {
		return fmt.Errorf("%q names no entry in the journal", handle)
	}
	return nil
}

// writeEntry takes fingerprints from the snapshot after the action, if there is one.
func (j *Journal) writeEntry(handle string, entry *Entry, after *Snapshot) error {
	entry.Format, entry.Repositories = entryFormat, map[string]digest{}
	for _, c := range entry.Changes {
		repository := repositoryOf(c.Path)
		if _, known := entry.Repositories[repository]; !known && after != nil && isGitObject(c.Path) {
			entry.Repositories[repository] = j.fingerprint(after, repository)
		}
	}
	j.grew(int64(len(entry.Changes)) * 256)
	return writeFile(j.path("entries", handle), true, func(file *os.File) error { return gob.NewEncoder(file).Encode(entry) })
}

func readEntry(path string) (*Entry, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	entry := new(Entry)
	if err := gob.NewDecoder(bufio.NewReader(file)).Decode(entry); err != nil {
		return nil, fmt.Errorf("%w: %w", errDamaged, err)
	}
	if entry.Format != entryFormat {
		return nil, fmt.Errorf("entry %s was written by a newer writ", filepath.Base(path))
	}
	return entry, nil
}

// ownedByOthers returns the paths that are the own changes of actions which ran at the same time as this one.
func (j *Journal) ownedByOthers(entry *Entry) map[string]bool {
	owned := map[string]bool{}
	listed, _ := os.ReadDir(j.path("entries")) // what cannot be read explains nothing
	for _, file := range listed {
		if info, err := file.Info(); err != nil || info.ModTime().Before(entry.Began.Add(-time.Second)) {
			continue
		}
		other, err := readEntry(j.path("entries", file.Name()))
		if err != nil || other.Began.After(entry.Ended) || other.Ended.Before(entry.Began) {
			continue
		}
		for _, c := range other.Changes {
			owned[c.Path] = owned[c.Path] || !c.Foreign
		}
	}
	return owned
}

// Check says why an action cannot be undone from this journal, if it cannot.
func (j *Journal) Check(handle string) error {
	if err := checkHandle(handle); err != nil {
		return err
	}
	for _, folder := range []string{"open", "entries"} {
		if _, err := os.Stat(j.path(folder, handle)); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return fmt.Errorf("the journal on this machine does not hold %s: it keeps %.0f days and %d MiB of changes",
		handle, j.Limits.Age.Hours()/24, j.Limits.History>>20)
}

// entry returns what an action changed. The objects must be held.
func (j *Journal) entry(handle string) (*Entry, error) {
	if err := j.Check(handle); err != nil {
		return nil, err
	}
	entry, err := readEntry(j.path("entries", handle))
	if !errors.Is(err, fs.ErrNotExist) {
		return entry, err
	}
	before := new(Snapshot)
	if before.trees, err = readTrees(j.path("open", handle)); err != nil {
		return nil, err
	}
	now, err := j.snapshot(before.roots(), before, bounds{steady: true})
	if err != nil {
		return nil, err
	}
	return &Entry{Roots: now.roots(), Changes: now.changesSince(before), Interrupted: true}, nil
}
