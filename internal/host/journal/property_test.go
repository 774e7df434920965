package journal

import (
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

// meddle makes random changes among few names, so that they collide. Those that the system refuses do nothing.
func (b *bench) meddle(random *rand.Rand, count int) {
	names := []string{"a", "b", "c", "a.b", "two words\n", "build"}
	path := func() string {
		path := b.dir
		for range 1 + random.IntN(3) {
			path = filepath.Join(path, names[random.IntN(len(names))])
		}
		return path
	}
	for range count {
		target := path()
		switch random.IntN(12) {
		case 0, 1, 2:
			_ = os.MkdirAll(filepath.Dir(target), 0o755)
			_ = os.WriteFile(target, []byte(strings.Repeat(fmt.Sprint(random.IntN(10)), random.IntN(3))), 0o644)
		case 3:
			_ = os.MkdirAll(target, 0o750)
		case 4:
			_ = os.RemoveAll(target)
		case 5, 6:
			_ = os.Rename(target, path())
		case 7:
			_ = os.Symlink(names[random.IntN(len(names))], target)
		case 8:
			_ = os.Chmod(target, []fs.FileMode{0o700, 0o755, 0o555, 0o775 | fs.ModeSetgid, 0o777 | fs.ModeSticky}[random.IntN(5)])
		case 9:
			_ = os.Link(target, path())
		default: // the same size and modification time, and other content
			if info, err := os.Lstat(target); err == nil && info.Mode().IsRegular() {
				_ = os.WriteFile(target, []byte(strings.Repeat(fmt.Sprint(random.IntN(10)), int(info.Size()))), 0)
				_ = os.Chtimes(target, time.Time{}, info.ModTime())
			}
		}
	}
}

func TestUndoRestoresAnyTreeExactly(t *testing.T) {
	for seed := range uint64(30) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			b, random := newBench(t), rand.New(rand.NewPCG(seed, 1))
			b.meddle(random, 30)
			pictures, handles := []map[string]string{b.picture()}, []string(nil)
			for range 4 {
				if seed%2 == 0 {
					time.Sleep(25 * time.Millisecond) // lets stamps settle, so that the index is relied on
				}
				r := b.begin()
				b.meddle(random, 25)
				if handle := b.finish(r, nil).Handle; handle != "" {
					pictures, handles = append(pictures, b.picture()), append(handles, handle)
				}
			}
			b.expect(pictures[len(handles)])
			newestFirst := slices.Clone(handles)
			slices.Reverse(newestFirst)
			plans := must(b.Plan(newestFirst...))
			for i, handle := range slices.Backward(handles) {
				if foreseen := plans[len(handles)-1-i]; !slices.Equal(foreseen.Steps, must(b.Plan(handle))[0].Steps) || foreseen.Conflicts != nil {
					t.Fatal("the dry run of all actions foresaw other steps, or", foreseen.Conflicts)
				}
				handles[i] = b.undo(handle)
				b.expect(pictures[i])
			}
			for i, handle := range handles {
				b.undo(handle)
				b.expect(pictures[i+1])
			}
		})
	}
}

func TestUndoLosesNoLaterEdit(t *testing.T) {
	for seed := range uint64(30) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			b, random := newBench(t), rand.New(rand.NewPCG(seed, 2))
			b.meddle(random, 30)
			r := b.begin()
			b.meddle(random, 30)
			handle, after := b.finish(r, nil).Handle, b.picture()
			b.meddle(random, 15)
			edited := b.picture()
			planned := must(b.Plan(handle))[0]
			b.expect(edited)
			done := must(b.Undo(t.Context(), handle, "undo"))
			if !slices.Equal(planned.Steps, done.Steps) || !slices.Equal(planned.Conflicts, done.Conflicts) {
				t.Fatalf("the dry run foresaw %v, and the undo met %v", planned.Conflicts, done.Conflicts)
			}
			now := b.picture()
			for path, content := range edited {
				if content != after[path] && now[path] != content {
					t.Errorf("%q was edited to %q, and is now %q", path, content, now[path])
				}
			}
			if len(done.Steps) > 0 {
				b.undo("undo")
			}
			b.expect(edited)
		})
	}
}
