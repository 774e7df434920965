//go:build outside

package journal

import "testing"

func newRepository(t *testing.T) *bench {
	b := newBench(t)
	b.sh("git init -q; echo 1 >a; git add a; git commit -qm first")
	return b
}

func TestGitCommitIsUndoneExactly(t *testing.T) {
	b := newRepository(t)
	before := b.picture()
	outcome := b.record("git switch -qc topic; git mv a b; git commit -qm second; git gc -q")
	after := b.picture()
	redo := b.undo(outcome.Handle)
	b.expect(before)
	b.undo(redo)
	b.expect(after)
}

func TestGitStatusIsOfNoSubstance(t *testing.T) {
	b := newRepository(t)
	commit := b.record("echo 2 >a; git commit -qam second")
	if status := b.record("touch -t 200001010000 a; git status"); status.Handle != "" || len(status.Changes) != 1 {
		t.Fatal(status)
	}
	b.undo(commit.Handle)
	b.prints("git log --format=%s; git status -s; cat a", "first 1")
}

func TestGitKeepsObjectsThatLaterWorkNeeds(t *testing.T) {
	b := newRepository(t)
	commit := b.record("echo 2 >a; git commit -qam second")
	b.sh("git branch mine")
	b.undo(commit.Handle)
	b.prints("git fsck; git log --format=%s; git show mine:a", "first 2")
}

func TestGitIsNeverHalfUndone(t *testing.T) {
	b := newRepository(t)
	add := b.record("echo 2 >b; git add b; git tag marked")
	b.sh("echo 3 >c; git add c; git commit -qm mine")
	b.undo(add.Handle, ".git", ".git/index")
	b.prints("git fsck; git tag; git show HEAD:b", "marked 2")
}

func TestGitTrackedBuildFolderIsJournalled(t *testing.T) {
	b := newRepository(t)
	b.sh("mkdir build; echo build >.gitignore; echo 1 >build/x; git add -f build/x")
	b.undo(b.record("rm -r build").Handle)
	b.prints("cat build/x", "1")
}
