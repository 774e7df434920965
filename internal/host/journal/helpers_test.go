package journal

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// bench is a workspace with a journal of its own.
type bench struct {
	*Journal
	t       *testing.T
	dir     string
	actions int
}

func newBench(t *testing.T) *bench {
	b := &bench{Journal: New(t.TempDir()), t: t, dir: resolve(t.TempDir())}
	t.Cleanup(func() { _ = exec.Command("chmod", "-R", "u+rwx", b.dir).Run() })
	return b
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (b *bench) sh(script string) string {
	b.t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = b.dir
	cmd.Env = []string{
		"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1",
		"GIT_AUTHOR_NAME=test", "GIT_AUTHOR_EMAIL=test@example.com", "GIT_COMMITTER_NAME=test", "GIT_COMMITTER_EMAIL=test@example.com",
	}
	out, err := cmd.CombinedOutput()
	if err != nil {
		b.t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return string(out)
}

func (b *bench) handle() string {
	b.actions++
	return fmt.Sprint("action", b.actions)
}

func (b *bench) begin() *Recording {
	return must(b.Begin(b.handle(), must(b.Snapshot([]string{b.dir}, nil))))
}

func (b *bench) finish(r *Recording, written *Written) Outcome {
	b.t.Helper()
	outcome, _, err := r.Finish(written)
	if err != nil {
		b.t.Fatal(err)
	}
	return outcome
}

func (b *bench) record(script string) Outcome {
	b.t.Helper()
	r := b.begin()
	b.sh(script)
	return b.finish(r, nil)
}

// undo checks that exactly the given paths are kept, and returns its own handle.
func (b *bench) undo(handle string, kept ...string) string {
	b.t.Helper()
	as := b.handle()
	plan, err := b.Undo(b.t.Context(), handle, as)
	if err != nil {
		b.t.Fatal(err)
	}
	var paths []string
	for _, conflict := range plan.Conflicts {
		paths = append(paths, relative(b.dir, conflict.Path))
	}
	if slices.Sort(paths); !slices.Equal(paths, kept) {
		b.t.Fatalf("the undo kept %v, not %q", plan.Conflicts, kept)
	}
	return as
}

// picture describes the workspace with none of the journal's code.
func (b *bench) picture() map[string]string {
	picture := map[string]string{}
	err := filepath.Walk(b.dir, func(path string, info fs.FileInfo, err error) error {
		if err != nil {
			return err
		}
		content, _ := os.Readlink(path)
		if info.Mode().IsRegular() {
			content = string(must(os.ReadFile(path)))
		}
		picture[relative(b.dir, path)] = fmt.Sprintf("%v %s", info.Mode(), content)
		return nil
	})
	if err != nil {
		b.t.Fatal(err)
	}
	return picture
}

func (b *bench) expect(want map[string]string) {
	b.t.Helper()
	got, all := b.picture(), maps.Clone(want)
	maps.Copy(all, got)
	for path := range all {
		if got[path] != want[path] {
			b.t.Fatalf("%q is %.80q, not %.80q", path, got[path], want[path])
		}
	}
}

func (b *bench) prints(script, want string) {
	b.t.Helper()
	if got := strings.Join(strings.Fields(b.sh(script)), " "); got != want {
		b.t.Fatalf("%s prints %q, not %q", script, got, want)
	}
}
