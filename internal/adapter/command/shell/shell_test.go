package shell

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestCommands(t *testing.T) {
	t.Setenv("HOME", "/home/u")
	// A leading ? says that the line is opaque.
	for script, want := range map[string]string{
		`cd x && git push`:                               "cd x; git push",
		`git -C x --no-pager push origin`:                "git push origin -C x --no-pager",
		`git -c user.name=a commit`:                      "git commit -c user.name=a",
		`git -c alias.p=push p`:                          "?git p -c alias.p=push",
		`a | b; (c) & { d; } || if e; then f; fi`:        "a; b; c; d; e; f",
		"echo $(rm a) `rm b` <(rm c)":                    "?echo $(rm a) $(rm b) <(rm c); rm a; rm b; rm c",
		`X=$(rm a) make`:                                 "make; rm a",
		`env -i A=1 nice -n5 timeout -k 1 5 /bin/rm a`:   "rm a",
		`./env rm a`:                                     "env rm a; rm a",
		`env -S 'rm a'`:                                  "?env -S rm a; rm a",
		`bash -eo pipefail -lc 'sh -c "g\"i\"t p\\ush"'`: "git push",
		`eval 'rm' a; trap 'rm b' EXIT`:                  "rm a; trap rm b EXIT; rm b",
		`{rm,a} $'\x62' ~/c "$HOME"`:                     "rm a b /home/u/c /home/u",
		`sudo -u root rm a`:                              "sudo -u root rm a; rm a",
		`ls | xargs -n1 rm`:                              "?ls; xargs -n1 rm; rm",
		`find . -exec rm {} + -ok mv a b \;`:             "?find . -exec rm {} + -ok mv a b ;; rm {}; mv a b",
		"sh <<'E'\nrm a\nE":                              "rm a",
		"cat <<E\n$(rm a)\nE":                            "cat; rm a",
		`sh <<< 'rm a'`:                                  "rm a",
		`f() { rm a; }; f`:                               "rm a; f",
		`command -v rm`:                                  "command -v rm",
		`ls 2>&1 >out; >a`:                               "ls; :",
		`cat a | sh`:                                     "?cat a; sh",
		`sh script.sh`:                                   "?sh script.sh",
		`$X a`:                                           "?$X a",
		`PATH=. ls`:                                      "?ls",
		`export LD_PRELOAD=x; ls`:                        "?ls",
		`nice --novel rm`:                                "?nice --novel rm; rm",
		"rm a\necho 'unclosed":                           "?rm a",
		strings.Repeat("eval ", 99) + "rm":               "?",
		strings.Repeat("(", 500_000):                     "?",
	} {
		line := Read([]string{"sh", "-c", script}, t.TempDir())
		var commands []string
		for _, c := range line.Commands {
			commands = append(commands, strings.Join(append([]string{c.Name}, c.Args...), " "))
		}
		got := strings.Join(commands, "; ")
		if line.Opaque {
			got = "?" + got
		}
		if got != want {
			t.Errorf("%.80s\n got %.200s\nwant %s", script, got, want)
		}
	}
}

func TestPathsAreResolved(t *testing.T) {
	dir, _ := filepath.EvalSymlinks(t.TempDir())
	for link, target := range map[string]string{"link": "secret/inner", "loop": "loop/loop"} {
		if err := os.Symlink(target, filepath.Join(dir, link)); err != nil {
			t.Fatal(err)
		}
	}
	for _, script := range []string{
		"cat link/../key", "cd link && cat ../key", "cd elsewhere; cat secret/key", "echo >link/../key", "{ echo; } >secret/key",
		"env echo >secret/key", "sh -c echo >secret/key", "tar --file=secret/key loop", "git -C secret add key", "cd li*; cat ../key",
	} {
		line := Read([]string{"sh", "-c", script}, dir)
		if !slices.ContainsFunc(line.Commands, func(c Command) bool { return slices.Contains(c.Paths, dir+"/secret/key") }) {
			t.Errorf("%s: %v", script, line)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add(`env -C x sh -c 'find . -exec a {} +' <<E >b`)
	f.Fuzz(func(t *testing.T, script string) {
		if line := Read([]string{"sh", "-c", script}, t.TempDir()); len(line.Commands) > 2*maxCommands {
			t.Fatal(len(line.Commands))
		}
	})
}
