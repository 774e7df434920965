package e2e

import (
	"strings"
	"testing"

	"writ/internal/host/sandbox/sandboxtest"
)

func TestDoctorTriesTheSandbox(t *testing.T) {
	sandboxtest.Require(t)
	u := newUser(t, "servers: {loose: {command: [cat]}}\nexec: {sandbox: {network: [registry.invalid], memory: 2 GiB}}\n")
	out := u.run("doctor")
	for _, want := range []string{"mount namespace", "ok      it cannot read writ's key", "registry.invalid", "loose", "Boundary  the sandbox"} {
		if !strings.Contains(out, want) {
			t.Errorf("no %q in:\n%s", want, out)
		}
	}
}

func TestDoctorNamesABadSandboxSetting(t *testing.T) {
	for setting, want := range map[string]string{
		"network: ['https://a.invalid']": "no scheme",
		"memory: lots":                   "not a size",
		"hide: [relative]":               "absolute",
		"secrets: [{host: a.invalid, header: K, value: v}]": "listed under network",
	} {
		if _, stderr, status := newUser(t, "exec: {sandbox: {"+setting+"}}\n").try("doctor"); status != 2 || !strings.Contains(stderr, want) {
			t.Errorf("%s: exited %d: %s", setting, status, stderr)
		}
	}
}
