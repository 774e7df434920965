package e2e

import (
	"os"
	"strings"
	"testing"
)

func TestDemoPlaysBothPartsAndLeavesNothing(t *testing.T) {
	u, temp := newUser(t, ""), t.TempDir()
	u.env = append(u.env, "TMPDIR="+temp, "CLAUDECODE=1", "WRIT_CONFIG=absent.yaml", "WRIT_URL=not-a-url", "WRIT_TOKEN=x", "WRIT_KEY_FILE="+u.home+"/key")
	out := u.run("demo")
	rest := out
	for _, want := range []string{"-> pending", "$ writ approve", "-> done", "-> replayed", "notebooks\n    order 2: 40 office chairs\n\n", "$ writ undo", "notebooks\n\n", "undone", "$ writ verify"} {
		var found bool
		if _, rest, found = strings.Cut(rest, want); !found {
			t.Fatalf("%q is not in its place:\n%s", want, out)
		}
	}
	for _, folder := range []string{temp, u.home} {
		if left, _ := os.ReadDir(folder); len(left) > 0 {
			t.Errorf("the demo left %v", left)
		}
	}
}
