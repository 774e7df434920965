package journal

import (
	"crypto/rand"
	"encoding/hex"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

// growthUnit is what one byte of the file "growth" stands for. Appending lets processes count with no lock.
const growthUnit = 256 << 10

func (j *Journal) grew(bytes int64) {
	if bytes == 0 {
		return
	}
	if file, err := os.OpenFile(j.path("growth"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600); err == nil {
		_, _ = file.Write(make([]byte, 1+bytes/growthUnit)) // a missed count only delays the sweep to its daily turn
		_ = file.Close()
	}
}

func (j *Journal) lastSweep() string { return readSmall(j.path("swept"), 64) }

// sweepIfDue sweeps once a day, and whenever the journal has grown by an eighth of what history may take.
func (j *Journal) sweepIfDue() {
	swept, err := os.Stat(j.path("swept"))
	due := err != nil || time.Since(swept.ModTime()) > 24*time.Hour
	if growth, err := os.Stat(j.path("growth")); err == nil && growth.Size()*growthUnit > j.Limits.History/8 {
		due = true
	}
	if !due {
		return
	}
	lock := flock.New(j.path("lock"))
	defer lock.Close()
	if locked, _ := lock.TryLock(); !locked {
		return
	}
	if err := j.sweep(); err != nil {
		slog.Warn("old entries could not be cleared from the journal", "error", err)
	}
}

// sweep drops what is past the limits, oldest first, and then the objects that nothing needs.
func (j *Journal) sweep() error {
	if err := os.WriteFile(j.path("swept"), []byte(rand.Text()), 0o600); err != nil {
		return err
	}
	_ = os.Remove(j.path("growth"))
	needed := map[digest]bool{}
	const unbounded = 1 << 62
	err := errors.Join(j.retain("indexes", j.Limits.Copies, needed), j.retain("entries", j.Limits.History, needed), j.retain("open", unbounded, needed))
	if err != nil {
		return err
	}
	return filepath.WalkDir(j.path("objects"), func(path string, entry fs.DirEntry, err error) error {
		if errors.Is(err, fs.ErrNotExist) || err == nil && entry.IsDir() {
			return nil
		} else if err != nil {
			return err
		}
		if name, _ := hex.DecodeString(filepath.Base(filepath.Dir(path)) + entry.Name()); len(name) == len(digest{}) && needed[digest(name)] {
			return nil
		}
		return os.Remove(path)
	})
}

// retain keeps the newest files of a folder that fit in the budget, and at least one. It adds their objects to needed.
func (j *Journal) retain(folder string, budget int64, needed map[digest]bool) error {
	listed, err := os.ReadDir(j.path(folder))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	var files []fs.FileInfo
	for _, entry := range listed {
		if info, err := entry.Info(); err == nil {
			files = append(files, info)
		}
	}
	slices.SortFunc(files, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	for i, info := range files {
		path := j.path(folder, info.Name())
		if budget >= 0 && time.Since(info.ModTime()) < j.Limits.Age && !strings.HasPrefix(info.Name(), temporaryPrefix) {
			var added []digest
			err := eachState(folder, path, func(s state) {
				if s.hasContent() && !needed[s.Content] {
					needed[s.Content], added, budget = true, append(added, s.Content), budget-s.Size
				}
			})
			if err != nil && !errors.Is(err, errDamaged) {
				return err
			}
			if budget -= info.Size(); err == nil && (budget >= 0 || i == 0) {
				continue
			}
			for _, content := range added {
				delete(needed, content)
			}
		}
		if err := os.Remove(path); err != nil {
			return err
		}
	}
	return nil
}

func eachState(folder, path string, visit func(state)) error {
	if folder == "entries" {
		entry, err := readEntry(path)
		for i := 0; err == nil && i < len(entry.Changes); i++ {
			visit(entry.Changes[i].Before)
			visit(entry.Changes[i].After)
		}
		return err
	}
	trees, err := readTrees(path)
	for i := range trees {
		trees[i].each(func(n *node) { visit(n.state) })
	}
	return err
}
