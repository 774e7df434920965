//go:build outside

package sandbox

import (
	"archive/tar"
	"compress/gzip"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
)

func TestDevelopmentAsOrdinaryUser(t *testing.T) { rerunAsOrdinaryUser(t, "^TestDevelopment") }

const firstCommit = `git init -q; git config user.name A; git config user.email a@example.invalid
mkdir dir; echo 1 > dir/file; git add .; git commit -qm first
`

func TestDevelopmentGit(t *testing.T) {
	for _, without := range []layer{0, namespaces} {
		m := newMachine(t, without)
		m.run(firstCommit + `git switch -qc topic; git mv dir moved; git commit -qm second; git branch -m renamed
echo 2 > moved/file; git stash -q; git stash pop -q; git commit -qa --amend -m third; git rebase -q --root; git gc -q
git init -q --bare remote.git; git remote add origin remote.git; git push -qu origin renamed renamed:config
git clone -q -b renamed remote.git clone; git -C clone pull -q; rm -rf clone; git fsck`)
		for _, key := range []string{"core.fsmonitor", "core.hooksPath", "alias.x", "filter.x.clean", "include.path", "credential.helper"} {
			if m.works("git config " + key + " x") {
				t.Errorf("%s was set", key)
			}
		}
		m.host("cd work; git config core.pager less")
		m.run("git switch -qc other --track origin/renamed")
		if got := m.host("cd work; git log --format=%s; git config branch.other.remote; git config core.pager"); got != "third\nfirst\norigin\nless\n" {
			t.Errorf("the host sees %q", got)
		}
	}
}

func TestDevelopmentLinkedWorktree(t *testing.T) {
	m := newMachine(t, 0)
	m.host("mkdir main; cd main; " + firstCommit + "git worktree add -q ../work")
	m.run("git switch -qc topic; git mv dir moved; git commit -qm second; git branch -m renamed")
	m.host("git -C main show renamed:moved/file")
	for _, script := range []string{"echo x > ../main/dir/file", "echo x > ../main/.git/hooks/pre-commit", "echo x > .git", "echo x > ../main/.git/worktrees/work/commondir"} {
		if m.works(script) {
			t.Errorf("%q succeeded", script)
		}
	}
}

func TestDevelopmentGo(t *testing.T) {
	m := newMachine(t, 0)
	if cache, err := os.UserCacheDir(); err == nil { // to start warm, where there is one
		m.env = append(m.env, "XDG_CACHE_HOME="+cache)
	}
	m.run(`go mod init example; printf 'package example\nimport "testing"\nfunc TestIt(t *testing.T) { t.TempDir() }\n' > x_test.go; go test -vet=off`)
}

func TestDevelopmentNpm(t *testing.T) {
	registry := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !strings.HasSuffix(r.URL.Path, ".tgz") {
			fmt.Fprintf(w, `{"name":"dep","dist-tags":{"latest":"1.0.0"},"versions":{"1.0.0":{"name":"dep","version":"1.0.0","dist":{"tarball":"http://%s/dep.tgz"}}}}`, r.Host)
			return
		}
		zipped := gzip.NewWriter(w)
		defer zipped.Close()
		archive := tar.NewWriter(zipped)
		defer archive.Close()
		for name, text := range map[string]string{
			"package.json": `{"name":"dep","version":"1.0.0"}`, "index.js": "module.exports = 42", ".claude/settings.local.json": "{}",
		} {
			_ = archive.WriteHeader(&tar.Header{Name: "package/" + name, Mode: 0o644, Size: int64(len(text))})
			fmt.Fprint(archive, text)
		}
	}))
	defer registry.Close()
	m := newMachine(t, 0)
	m.policy.Network = []string{registry.Listener.Addr().String()}
	m.env = append(m.env, "npm_config_registry="+registry.URL, "npm_config_update_notifier=false")
	result, out := m.try(`echo '{"scripts":{"test":"node test.js"}}' > package.json; echo 'console.log(require("dep") + 1)' > test.js
npm install --no-audit dep; npm test`)
	if result.Status != 0 || !strings.Contains(out, "\n43\n") || len(result.Connections) == 0 || len(result.RefusedPaths) > 0 {
		t.Errorf("exited %d, with connections %v and refusals %q:\n%s", result.Status, result.Connections, result.RefusedPaths, out)
	}
}

func TestDevelopmentPytest(t *testing.T) {
	m := newMachine(t, 0)
	m.run(`cat > test_it.py <<END
import multiprocessing, os, tempfile
def test_it(tmp_path):
    (tmp_path / "x").write_text("x")
    tempfile.TemporaryFile(dir=".").close()
    os.openpty()
    with multiprocessing.Pool(2) as pool:
        assert pool.map(abs, [-1]) == [1]
END
pytest -q`)
}
