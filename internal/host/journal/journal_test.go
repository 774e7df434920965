package journal

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestLaterEditsAreKeptAndNamed(t *testing.T) {
	b := newBench(t)
	b.sh("echo 1 >a; echo 1 >b; echo 1 >c")
	outcome := b.record("echo 2 >a; echo 2 >b; mkdir new; mv c new/c")
	b.sh("echo 3 >a; echo 3 >new/mine")
	b.undo(outcome.Handle, "a", "new")
	b.prints("cat a b c; ls new", "3 1 1 mine")
	b.sh("echo 2 >a; rm new/mine")
	b.undo(outcome.Handle)
	b.prints("cat a; ls", "1 a b c")
}

func TestAnEditAfterThePlanIsKept(t *testing.T) {
	b := newBench(t)
	b.sh("echo 1 >a; echo 1 >b")
	plan := must(b.Plan(b.record("echo 2 >a; rm b; echo 2 >c").Handle))[0]
	b.sh("echo 3 | tee a b c")
	r := &restorer{Journal: b.Journal, path: b.dir, failed: map[string]error{}}
	r.run(plan.Steps)
	if b.prints("cat a b c; ls -A", "3 3 3 a b c"); len(r.failed) != 3 {
		t.Fatal(r.failed)
	}
}

func TestWritesOfOthersAreKeptAndNamed(t *testing.T) {
	b := newBench(t)
	b.sh("mkdir src old; echo 1 | tee src/a src/theirs old/x; ln src/a twin")
	r := b.begin()
	r.began = time.Time{} // so that it is not brief
	b.sh("mkdir -p src; echo 2 | tee src/a src/theirs; mv old new")
	outcome := b.finish(r, NewWritten([]string{b.dir + "/src", b.dir + "/src/a", b.dir + "/old", b.dir + "/new"}))
	if len(outcome.Changes) != 6 || len(outcome.Remains) != 1 {
		t.Fatal(outcome)
	}
	b.undo(outcome.Handle, "src/theirs")
	b.prints("cat src/a twin src/theirs old/x", "1 1 2 1")
}

func TestABriefActionIsRecordedFromItsWrites(t *testing.T) {
	for script, paths := range map[string]string{
		"echo 2 >a/b/f":                    "a/b/f",
		"mv a z; echo 2 >z/b/f; mv z a":    "a z z/b/f",
		"echo 2 >c/linked":                 "c/linked",
		"ln a/b/f c/new; echo 2 >c/new":    "c/new",
		"rm a/b/f; rmdir a/b; echo 2 >a/b": "a/b a/b/f",
	} {
		b := newBench(t)
		b.sh("mkdir -p a/b c d; echo 1 | tee a/b/f c/linked; ln c/linked d/twin; sleep 0.03")
		var written []string
		for path := range strings.FieldsSeq(paths) {
			written = append(written, filepath.Join(b.dir, path))
		}
		r := b.begin()
		b.sh(script)
		r.began = time.Now().Add(time.Hour)
		b.undo(b.finish(r, NewWritten(written)).Handle)
		b.prints("cat a/b/f c/linked d/twin; ls c", "1 1 1 linked")
	}
}

func TestActionsInParallelAreUndoneAlone(t *testing.T) {
	b := newBench(t)
	first, second := b.begin(), b.begin()
	b.sh("touch a b")
	one, other := b.finish(first, NewWritten([]string{b.dir + "/a"})), b.finish(second, NewWritten([]string{b.dir + "/b"}))
	b.undo(one.Handle)
	b.prints("ls", "b")
	b.undo(other.Handle)
	b.prints("ls", "")
}

func TestUndoFollowsNoLink(t *testing.T) {
	b, outside := newBench(t), t.TempDir()
	b.sh("mkdir out in other; echo 1 | tee out/a out/b in/a; echo 2 | tee other/a " + outside + "/a")
	outcome := b.record("echo 2 | tee out/a in/a; rm out/b")
	b.sh("rm -r out in; ln -s other in; ln -s " + outside + " out")
	b.undo(outcome.Handle, "in/a", "out/a", "out/b")
	b.prints("cat other/a out/a; ls out/", "2 2 a")
}

func TestTheWorkspaceItselfComesBack(t *testing.T) {
	b := newBench(t)
	b.sh("mkdir d; echo 1 >d/a; echo 1 >\"$(printf 'caf\\351')\" || true")
	before := b.picture()
	b.undo(b.record("rm -r " + b.dir).Handle)
	b.expect(before)
}

func TestOnlyIgnoredDependencyFoldersAreLeftOut(t *testing.T) {
	b := newBench(t)
	b.sh(`mkdir -p node_modules web/node_modules web/dist dist build .venv notes
		printf 'node_modules/\r\n/dist\nbuild\nnotes\n.env\n' >.gitignore; echo '!build' >>.gitignore; echo '*' >.venv/.gitignore`)
	var leftOut []string
	for _, path := range must(b.Snapshot([]string{b.dir}, nil)).LeftOut {
		leftOut = append(leftOut, relative(b.dir, path))
	}
	if !slices.Equal(leftOut, []string{".venv", "dist", "node_modules", "web/node_modules"}) {
		t.Fatal(leftOut)
	}
	if outcome := b.record("touch node_modules/x"); outcome.Handle != "" || len(outcome.Remains) != 4 {
		t.Fatal(outcome)
	}
	b.sh("echo 1 | tee .env notes/a web/dist/a")
	b.undo(b.record("rm -r .env notes web/dist/a node_modules; echo dist >>.gitignore").Handle, "node_modules")
	b.prints("cat .env notes/a web/dist/a", "1 1 1")
}

func TestALeftOutFolderIsMovedBack(t *testing.T) {
	b := newBench(t)
	b.sh("echo node_modules >.gitignore; mkdir -p old/web/node_modules; echo 1 | tee old/a old/web/node_modules/x")
	before := b.picture()
	outcome := b.record("mv old new")
	after := b.picture()
	redo := b.undo(outcome.Handle)
	b.expect(before)
	b.undo(redo)
	b.expect(after)
	b.undo(b.record("sleep 0.02; rm -r new/web/node_modules; mkdir node_modules").Handle, "new/web/node_modules")
}

func TestWhatCannotBeCoveredIsKnownBeforehand(t *testing.T) {
	b := newBench(t)
	b.Limits.File = 8
	b.sh("echo 123456789 >big; echo 1 >small")
	if gaps := must(b.Snapshot([]string{b.dir}, nil)).Gaps; len(gaps) != 1 || !strings.Contains(gaps[0], "big is larger") {
		t.Fatal(gaps)
	}
	outcome := b.record("rm big small")
	if b.undo(outcome.Handle, "big"); len(outcome.Remains) != 1 {
		t.Fatal(outcome)
	}
	for _, limits := range []Limits{{File: 8, Bytes: 1, Paths: 9}, {File: 8, Bytes: 9, Paths: 0}} {
		b.Limits = limits
		if _, err := b.Snapshot([]string{b.dir}, nil); err == nil || !strings.Contains(err.Error(), "holds more than") {
			t.Fatal(limits, err)
		}
	}
}

func TestWritsHomeIsNotJournalled(t *testing.T) {
	b := newBench(t)
	b.Journal = New(filepath.Join(b.dir, "home"))
	if outcome := b.record("touch home/ledger a"); len(outcome.Changes) != 1 || len(outcome.Remains) != 0 {
		t.Fatal(outcome)
	}
}

func TestAnInterruptedActionGivesBackWhatIsMissing(t *testing.T) {
	b := newBench(t)
	b.sh("mkdir src; echo 1 | tee src/a b")
	r := b.begin()
	b.sh("rm -r src; echo 2 >b")
	if err := b.sweep(); err != nil {
		t.Fatal(err)
	}
	b.undo(r.handle, "b")
	b.prints("cat src/a b", "1 2")
}

func TestDamageIsNoticed(t *testing.T) {
	b := newBench(t)
	b.sh("echo 1 >a")
	outcome := b.record("echo 2 >a")
	b.sh(fmt.Sprintf("echo 9 >%s; : >%s", b.objectPath(outcome.Changes[0].Before.Content), b.path("indexes", folderKey(b.dir))))
	b.undo(outcome.Handle, "a")
	b.prints("cat a; ls -A", "2 a")
}

func TestHistoryIsBounded(t *testing.T) {
	b := newBench(t)
	b.Limits.History = 500_000
	var handles []string
	for range 12 {
		handles = append(handles, b.record("head -c 100000 /dev/urandom >a").Handle)
	}
	if objects := len(must(filepath.Glob(b.path("objects", "*", "*")))); objects > 6 {
		t.Fatal(objects, "objects are kept")
	}
	if _, err := b.Plan(handles[0]); err == nil || !strings.Contains(err.Error(), "does not hold") {
		t.Fatal(err)
	}
	b.undo(handles[11])
	b.undo(handles[10])

	snapshot := must(b.Snapshot([]string{b.dir}, nil))
	b.Limits.Age = time.Nanosecond
	if err := b.sweep(); err != nil || len(must(filepath.Glob(b.path("*", "*", "*")))) > 0 {
		t.Fatal("old objects are kept", err)
	}
	b.Limits.Age = time.Hour
	before, r := b.picture(), must(b.Begin("swept", snapshot))
	b.sh("rm a")
	b.undo(b.finish(r, nil).Handle)
	b.expect(before)
}

func TestDiff(t *testing.T) {
	b := newBench(t)
	b.sh("echo one >a")
	diff := must(b.Diff(b.record(`echo two >a; chmod 700 a; mkdir d; ln -s a l; printf '\0' >z`).Handle))
	for _, want := range []string{"-one\n+two\n", "to -rwx------", "created folder", "+link to a", "z (0 to 1 bytes)"} {
		if !strings.Contains(diff, want) {
			t.Errorf("no %q in\n%s", want, diff)
		}
	}
}

func TestWorkspace(t *testing.T) {
	home := resolve(t.TempDir())
	t.Setenv("HOME", home)
	if err := exec.Command("mkdir", "-p", home+"/.git", home+"/plain", home+"/project/.git", home+"/project/src").Run(); err != nil {
		t.Fatal(err)
	}
	if err := os.Symlink(home, home+"/plain/link"); err != nil {
		t.Fatal(err)
	}
	for dir, want := range map[string]string{
		"/": "", home: "", filepath.Dir(home): "", home + "/plain/link": "", home + "/plain": home + "/plain", home + "/project/src": home + "/project",
	} {
		if got, err := Workspace(dir); got != want || (err == nil) != (want != "") {
			t.Errorf("%s: %q, %v", dir, got, err)
		}
	}
}
