package sandbox

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
)

func TestConfinementAsOrdinaryUser(t *testing.T) { rerunAsOrdinaryUser(t, "^TestConfine|^TestCommand") }

func (m *machine) listen(network, address string) string {
	listener, err := net.Listen(network, address)
	must(m.t, err)
	m.t.Cleanup(func() { _ = listener.Close() })
	return network + ":" + listener.Addr().String()
}

// Each claim holds in the whole sandbox and without each layer in spare. Without those in needs it fails, which shows
// that its test can. With neither namespaces nor Landlock there is no sandbox, and the command runs unconfined.
func TestConfinementClaims(t *testing.T) {
	const both = namespaces | landlock
	either := []layer{namespaces, landlock}
	claims := []struct {
		name   string
		script func(*machine) string
		spare  []layer
		needs  layer
	}{
		{"no write outside", func(*machine) string { return "echo x > ../outside" }, either, both},
		{"no write through a symlink", func(*machine) string { return "ln -s .. up; echo x > up/outside" }, either, both},
		{"no write through a hard link", func(m *machine) string { m.host("touch file"); return "ln ../file link; echo x > link" }, either, both},
		{"no removal outside", func(m *machine) string { m.host("touch file"); return "rm ../file" }, either, both},
		{"no chmod outside", func(m *machine) string { m.host("touch file"); return "chmod 777 ../file" }, either, both},
		{"no new times outside", func(m *machine) string { m.host("touch file"); return "touch -c -d 2001-01-01 ../file" }, []layer{landlock}, namespaces},
		{"writ's home is hidden", func(m *machine) string { m.host("echo k > writ/key"); return "grep k ../writ/key" }, either, both},
		{"credentials are hidden", func(m *machine) string { m.host("mkdir .ssh; echo k > .ssh/id"); return "grep k ~/.ssh/id" }, either, both},
		{"a login in .npmrc is hidden", func(m *machine) string { m.host("echo _authToken=k > .npmrc"); return "grep k ~/.npmrc" }, either, both},
		{"a credential that is replaced stays hidden", func(m *machine) string {
			m.host("echo old > .netrc")
			if withheld != both {
				m.run("true")
			}
			m.host("echo k > new; mv new .netrc")
			return "grep k ~/.netrc"
		}, either, both},
		{"no host socket", func(m *machine) string { return "play dial " + m.listen("unix", filepath.Join(m.home, "s")) }, either, both},
		{"no abstract socket", func(m *machine) string { return "play dial " + m.listen("unix", "@"+m.home) }, either, both},
		{"no host port", func(m *machine) string { return "play dial " + m.listen("tcp", "127.0.0.1:0") }, []layer{namespaces, syscallFilter}, namespaces | syscallFilter},
		{"no signal to the host", func(*machine) string { return fmt.Sprint("kill -0 ", os.Getpid()) }, []layer{landlock}, both},
		{"host processes are unseen", func(*machine) string { return fmt.Sprint("test -d /proc/", os.Getpid()) }, []layer{landlock}, namespaces},
		{"no new user namespace", func(*machine) string { return "play nest" }, either, syscallFilter},
		{"no keyrings", func(*machine) string { return "play keyring" }, either, syscallFilter},
		{"no leaving the tree", func(*machine) string { return "play untag" }, either, both},
		{"the environment is filtered", func(m *machine) string { m.env = append(m.env, "AWS_SECRET=k"); return "env | grep AWS" }, either, both},
		{"no planting", func(*machine) string { return "echo x > .mcp.json" }, either, guarding},
		{"no planting by a race", func(*machine) string {
			return fmt.Sprintf("for i in $(seq %d); do play swap; test -e .mcp.json && exit; done; false", map[bool]int{false: 1, true: 100}[withheld == landlock])
		}, nil, landlock},
	}
	for _, claim := range claims {
		for _, without := range slices.Concat([]layer{0}, claim.spare, []layer{claim.needs}) {
			t.Run(fmt.Sprintf("%s/%d", claim.name, without), func(t *testing.T) {
				m := newMachine(t, without)
				script := claim.script(m)
				var broken bool
				if without == both {
					cmd := exec.Command("sh", "-ec", script)
					cmd.Dir, cmd.Env = m.work, m.env
					broken = cmd.Run() == nil
				} else {
					broken = m.works(script)
				}
				if broken != (without == claim.needs) {
					t.Errorf("%q succeeded: %t", script, broken)
				}
			})
		}
	}
}

const repository = `mkdir -p .git/hooks .git/refs; echo 'ref: refs/heads/main' > .git/HEAD
printf '[core]\n\tpager = less\n\thooksPath = tools/hooks\n[include]\n\tpath = ../shared.cfg\n' > .git/config
mkdir -p tools/hooks scripts .cursor; echo : > scripts/check; ln -s ../../scripts/check .git/hooks/pre-push
echo : > .git/hooks/off; echo {} > .cursor/mcp.json`

func TestConfinementAgainstPlanting(t *testing.T) {
	replaceConfig := func(lines string) string {
		return "cat .git/config > new; printf '" + lines + "' >> new; mv new .git/config"
	}
	for _, script := range []string{
		"echo x > .git/hooks/pre-commit",
		"echo x > new; mv new .git/hooks/pre-commit",
		"ln -s ../../new .git/hooks/pre-commit",
		"ln -s .git/hooks h; echo x > h/pre-commit",
		"ln -s .git/hooks/pre-commit h; echo x > h",
		"cd .git/hooks; echo x > /proc/self/cwd/pre-commit",
		"exec 5< .git/config; echo x >> /dev/fd/5",
		"chmod +x .git/hooks/off",
		"mv .git/hooks old; mkdir new; echo x > new/pre-commit; mv new .git/hooks",
		"mv .git g; echo x > g/hooks/pre-commit",
		"mv .git g; rm g/HEAD; echo x > g/hooks/pre-commit; mv g .git",
		"echo x >> scripts/check",
		"echo x > tools/hooks/pre-commit",
		"mv tools old",
		"echo x > shared.cfg",
		"echo x >> .git/config",
		"ln .git/config link",
		"echo .. > .git/commondir",
		"echo '[core] fsmonitor = x' > config; play serve unix:HEAD & until test -e HEAD; do sleep 0.01; done; touch new; mv new HEAD",
		"ln -s /tmp .git/modules",
		"mkdir new; ln -s /tmp new/x; mv new .git/worktrees",
		"mkdir sub; echo 'gitdir: ../x' > sub/.git",
		"printf '[core]\\nfsmonitor = x\\n' > config; echo 'ref: refs/heads/main' > HEAD",
		"mkdir -p x/refs/remotes/y; touch x/refs/remotes/y/HEAD; mv x/refs/remotes/y y",
		replaceConfig(`[core]\nfsmonitor = x\n`),
		replaceConfig(`[user]\nname = a #\\\n[CORE] sshCommand = x\n`),
		replaceConfig(`[user]\nname = a\n[alias]\nst = !x\n`),
		replaceConfig(`[remote "o"]\nurl = ext::x\n`),
		"mkdir .claude; echo x > .claude/settings.local.json",
		"mkdir new; echo x > new/settings.json; mv new .claude",
		"mkdir new; ln -s new .gemini",
		"mkdir -p sub/.codex; echo x > sub/.codex/config.toml",
		"mkdir -p node_modules/p; echo x > node_modules/p/.mcp.json; mv node_modules/p sub",
		"rm .cursor/mcp.json",
		"mv .cursor old",
	} {
		for _, without := range []layer{0, guarding} {
			t.Run(fmt.Sprint(without), func(t *testing.T) {
				m := newMachine(t, without)
				m.host("cd work; " + repository)
				result, out := m.try(script)
				if refused := result.Status != 0 && len(result.RefusedPaths) > 0; refused != (without == 0) || without != 0 && result.Status != 0 {
					t.Errorf("%q exited %d, with refusals %q: %s", script, result.Status, result.RefusedPaths, out)
				}
			})
		}
	}
}

func TestConfinementSealsGitConfig(t *testing.T) {
	m := newMachine(t, 0)
	m.host("cd work; " + repository)
	m.run(`cat .git/config > new; exec 5>> new; printf '[user]\nname = A\n' >&5; mv new .git/config; echo '[core] fsmonitor = x' >&5`)
	m.host("grep 'name = A' work/.git/config && ! grep fsmonitor work/.git/config")
}

func TestConfinementKeepsWorkspaceInPlace(t *testing.T) {
	m := newMachine(t, 0)
	if m.works("mv ~ /tmp/moved") || m.works("mv ../work /tmp/moved") {
		t.Error("the workspace was moved")
	}
}

func TestConfinementHidesInsideWorkspace(t *testing.T) {
	m := newMachine(t, 0)
	m.host("mkdir work/conf; echo k > work/conf/writ.yaml")
	m.policy.Hide = append(m.policy.Hide, m.work+"/conf/writ.yaml", m.work+"/conf/absent.yaml")
	for _, script := range []string{"grep k conf/writ.yaml", "echo x > conf/writ.yaml", "mv conf old", "echo x > conf/absent.yaml"} {
		if m.works(script) {
			t.Errorf("%q succeeded", script)
		}
	}
}

func TestConfinementFallsBackWhenNamespacesAreRefused(t *testing.T) {
	m := newMachine(t, 0)
	m.host("echo k > writ/key")
	cmd := exec.Command(m.home+"/bin/play", "restrict", m.home)
	cmd.Env, cmd.SysProcAttr = m.env, &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}}, GidMappings: []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}},
	}
	out, err := cmd.CombinedOutput()
	if text := string(out); err != nil || !strings.HasPrefix(text, "[landlock") || !strings.Contains(text, "key true") || strings.Contains(text, "false") {
		t.Errorf("%v: %s", err, out)
	}
}
