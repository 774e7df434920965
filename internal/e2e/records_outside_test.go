//go:build outside

package e2e

import (
	"os/exec"
	"strings"
	"testing"
)

func TestRecordsDigestsAreRecomputedInPython(t *testing.T) {
	shown := recordsOfEveryKind(newRepoScene(t, recordsDeclared))
	recompute := func(actions string) (string, error) {
		cmd := exec.Command("python3", "../../docs/check_digests.py")
		cmd.Stdin = strings.NewReader(actions)
		out, err := cmd.CombinedOutput()
		return string(out), err
	}
	if out, err := recompute(strings.Join(shown, "")); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	for digest, field := range map[string]string{
		"tool_manifest_digest": "observer", "ticket_hash": "goal", "snapshot_hash": "mrp_input_id", "plan_hash": "domain", "effect_receipt_digest": "effect_summary",
	} {
		if out, err := recompute(strings.ReplaceAll(shown[0], `"`+field+`":"`, `"`+field+`":"altered`)); err == nil || !strings.Contains(out, digest+" WRONG") {
			t.Errorf("a change to %s went unnoticed by %s: %s", field, digest, out)
		}
	}
}
