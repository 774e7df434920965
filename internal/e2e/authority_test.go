package e2e

import (
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"writ/internal/record"
)

var repoEdit = repoFile{"a", "generated"}

const repoAllowsAll = `rules: [{tool: "repo.*", then: allow}]`

func repoRefuses(u *user, words string, args ...string) {
	u.t.Helper()
	if stdout, stderr, status := u.try(args...); status != 1 || !strings.Contains(stderr, words) {
		u.t.Errorf("writ %q exited %d, want 1 and %q:\n%s%s", args, status, words, stdout, stderr)
	}
}

func TestAuthorityFromApprovalThroughRevocationToRollback(t *testing.T) {
	s := newRepoScene(t, "")
	agent, queued := s.agent(s.user, "builder", "--tools", "repo.write"), repoFile{"b", "generated"}
	first, second := s.approved(agent, "write", repoEdit), s.approved(agent, "write", queued)
	s.expectWrites(0)

	agent.expect("done", "write", repoEdit)
	written := s.expectReceipts(first, record.EffectPending, record.EffectConfirmed)
	ticket, receipt := written.Ticket, written.Receipts[1]
	if authz := ticket.Authorization; authz.Principal != "builder" || authz.Target != written.Approval.Scope.Target || !strings.HasPrefix(authz.Scope, "ceiling:") ||
		!slices.Equal(authz.Operations, []string{"repo.write"}) || !slices.Equal(ticket.Parameters.Bounds.Secrets, []string{"repo"}) ||
		ticket.Tooling.CompensationSemantics != "repo.put" || string(written.Evidence["pre_state"]) != `"baseline"` {
		t.Errorf("the ticket does not bind caller, target, permission, secret, pre-state and way back: %s", record.Canonical(ticket))
	}
	if receipt.Claim.By != record.ByTool || receipt.Observation.By != record.ByObserver || receipt.Verification != record.Verified ||
		receipt.PostState == "" || receipt.PreState != ticket.Parameters.Inputs.PreState {
		t.Errorf("the receipt does not bind an independent read: %s", record.Canonical(receipt))
	}

	s.run("revoke", second)
	agent.expect("denied", "write", queued)
	if seen := s.expectReceipts(second, record.EffectFailed).Receipts[0].Observation; seen.By != record.ByWrit || seen.Happened {
		t.Errorf("the denial has no evidence that nothing was sent: %+v", seen)
	}
	s.expectWrites(1)

	s.run("undo", first)
	repoRefuses(s.user, "nothing to undo", "undo", first)
	undone := s.expectReceipts(first, record.EffectPending, record.EffectConfirmed, record.EffectCompensated)
	if files := s.expectWrites(2); files["a"] != "baseline" || files["b"] != "baseline" || undone.Receipts[1].Digest != receipt.Digest {
		t.Errorf("the rollback left %v, and the receipt %s", files, record.Canonical(undone.Receipts[1]))
	}
}

func TestAuthorityRejectsMissingPermission(t *testing.T) {
	s := newRepoScene(t, "rules: [{tool: repo.put, then: deny}]")
	agent := s.agent(s.user, "builder")
	repoRefuses(agent.user, "role", "approve", agent.expect("pending", "write", repoEdit).id)
	repoRefuses(s.user, "nothing to approve", "approve", agent.expect("denied", "put", repoEdit).id)
	agent.expect("pending", "write", repoEdit)
	s.expectWrites(0)
}

func TestAuthorityRejectsAnotherCaller(t *testing.T) {
	s := newRepoScene(t, "")
	builder := s.agent(s.user, "builder")
	id := s.approved(builder, "write", repoEdit)
	for _, other := range []*repoAgent{s.agent(s.user, "other"), s.agent(builder.user, "delegate")} {
		if other.expect("pending", "write", repoEdit).id == id {
			t.Error("another caller joined the approved action")
		}
	}
	s.expectWrites(0)
	builder.expect("done", "write", repoEdit)
}

func TestAuthorityRejectsAnotherTarget(t *testing.T) {
	s, elsewhere := newRepoScene(t, ""), newRepository(t)
	agent := s.agent(s.user, "builder")
	s.approved(agent, "write", repoEdit)
	agent.expect("pending", "write", repoFile{"b", repoEdit.Text})
	s.configure(elsewhere.config(""))
	s.gateway = s.serveAPI().url
	s.agent(s.user, "builder").expect("pending", "write", repoEdit)
	s.expectWrites(0)
	s.repo = elsewhere
	s.expectWrites(0)
}

func TestAuthorityRejectsWidening(t *testing.T) {
	s := newRepoScene(t, repoAllowsAll)
	reader := s.agent(s.user, "reader", "--tools", "repo.read")
	repoRefuses(reader.user, "role", "token", "create", "boss", "--role", "admin")
	for _, agent := range []*repoAgent{reader, s.agent(reader.user, "delegate", "--tools", "repo.*")} {
		agent.expect("done", "read", repoFile{Path: "a"})
		agent.expect("denied", "write", repoEdit)
	}
	s.expectWrites(0)
}

func TestAuthorityRejectsAnExpiredApproval(t *testing.T) {
	s := newRepoScene(t, "approval_lifetime: 4s")
	agent := s.agent(s.user, "builder")
	id := s.approved(agent, "write", repoEdit)
	time.Sleep(time.Until(s.action(id).Approval.Expires))
	agent.expect("pending", "write", repoEdit)
	if status := s.expectReceipts(id, record.EffectFailed).Status; status != record.StatusExpired {
		t.Errorf("the approved action is %s", status)
	}
	s.expectWrites(0)
}

func TestAuthorityKeepsASecretAHandle(t *testing.T) {
	s := newRepoScene(t, repoAllowsAll)
	const handle = "${secret:repo}"
	answer := s.agent(s.user, "builder").expect("done", "write", repoFile{"a", handle})
	if text := s.expectWrites(1)["a"]; text != handle {
		t.Errorf("an argument was expanded to %q", text)
	}
	if seen := answer.text + s.run("show", answer.id, "--json"); !strings.Contains(answer.text, "Bearer ") || strings.Contains(seen, repoSecret) {
		t.Errorf("want the echoed header, less its secret: %s", seen)
	}
	err := filepath.WalkDir(s.writHome(), func(path string, _ fs.DirEntry, err error) error {
		if text, _ := os.ReadFile(path); strings.Contains(string(text), repoSecret) {
			t.Errorf("%s holds the secret", path)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestAuthorityRejectsAnEffectWithoutDispatch(t *testing.T) {
	s := newRepoScene(t, "")
	agent := s.agent(s.user, "builder")
	id := s.approved(agent, "write", repoEdit)
	response, err := (&http.Client{Transport: agent}).Post(s.gateway+"/v1/actions/"+id+"/result", "application/json", strings.NewReader(`{"ok":true}`))
	if err != nil {
		t.Fatal(err)
	}
	if response.Body.Close(); response.StatusCode != http.StatusConflict {
		t.Errorf("a report of the effect got %s", response.Status)
	}
	repoRefuses(s.user, "nothing to resolve", "resolve", id, "--happened", "--reason", "it looks so")
	s.expectReceipts(id)
	s.expectWrites(0)
}

func TestAuthorityRejectsAMissingWayBack(t *testing.T) {
	s := newRepoScene(t, repoAllowsAll)
	agent := s.agent(s.user, "builder")
	if answer := agent.expect("denied", "write", repoFile{"absent", "text"}); !strings.Contains(answer.text, "could not be read") {
		t.Errorf("a write with no baseline to restore was told %s", answer.text)
	}
	s.configure(strings.Replace(s.repo.config(repoAllowsAll), "tool: put", "tool: restore", 1))
	if answer := agent.expect("denied", "write", repoEdit); !strings.Contains(answer.text, "restore") {
		t.Errorf("a write whose undo tool does not exist was told %s", answer.text)
	}
	s.expectWrites(0)
	id := agent.expect("done", "put", repoEdit).id
	repoRefuses(s.user, "does not know how to undo", "undo", id)
	if class := s.expectReceipts(id, record.EffectPending, record.EffectConfirmed).Ticket.IrreversibilityClass(); class != "IRREVERSIBLE" {
		t.Errorf("an effect with no way back is declared %s", class)
	}
	s.expectWrites(1)
}

func TestAuthorityRejectsAChangedPreState(t *testing.T) {
	s := newRepoScene(t, "")
	agent := s.agent(s.user, "builder")
	id := s.approved(agent, "write", repoEdit)
	s.repo.mu.Lock()
	s.repo.files["a"] = "edited meanwhile"
	s.repo.mu.Unlock()
	agent.expect("pending", "write", repoEdit)
	if a := s.expectReceipts(id); a.Code != record.TOCTOUViolation || a.Ticket.Revision != 2 || a.Approval != nil {
		t.Errorf("got %s, revision %d, approval %+v", a.Code, a.Ticket.Revision, a.Approval)
	}
	s.expectWrites(0)
	s.run("approve", id)
	agent.expect("done", "write", repoEdit)
}

func TestAuthorityRejectsReuseOfAnApproval(t *testing.T) {
	s := newRepoScene(t, "")
	agent, again := s.agent(s.user, "builder"), repoFile{"b", "generated"}
	used, revoked := s.approved(agent, "write", repoEdit), s.approved(agent, "write", again)
	agent.expect("done", "write", repoEdit)
	agent.expect("replayed", "write", repoEdit)
	agent.expect("pending", "writ_repeat", map[string]string{"id": used})
	s.run("revoke", revoked)
	repoRefuses(s.user, "nothing to approve", "approve", revoked)
	agent.expect("denied", "write", again)
	agent.expect("denied", "writ_repeat", map[string]string{"id": revoked})
	s.expectWrites(1)
}

func TestAuthorityRejectsDispatchAfterRevocation(t *testing.T) {
	s := newRepoScene(t, "hold: 1m")
	parent := s.agent(s.user, "builder")
	waiting := s.agent(parent.user, "delegate").start("write", repoEdit)
	for deadline := time.Now().Add(time.Minute); s.run("pending", "--json") == "" && time.Now().Before(deadline); {
		time.Sleep(20 * time.Millisecond)
	}
	s.run("revoke", "builder")
	s.configure(s.repo.config(repoAllowsAll))
	if answer := repoAwait(t, "the held call", waiting); answer.status != "denied" {
		t.Errorf("the held call of a revoked token is %s: %s", answer.status, answer.text)
	}
	parent.expect("error", "write", repoEdit)
	s.expectWrites(0)
	s.agent(s.user, "builder").expect("done", "write", repoEdit)
}

func TestAuthorityVetoCancelsACallInFlight(t *testing.T) {
	stall := repoFile{"b", "stall"}
	for name, veto := range map[string]func(s *repoScene, id string) string{
		"halt":             func(s *repoScene, _ string) string { return s.run("halt", "--json") },
		"token revoked":    func(s *repoScene, _ string) string { return s.run("revoke", "builder", "--json") },
		"approval revoked": func(s *repoScene, id string) string { return s.run("revoke", id, "--json") },
		"an edit to a rule": func(s *repoScene, _ string) string {
			s.configure(s.repo.config(`rules: [{tool: "repo.{put,write}", then: deny}]`))
			return ""
		},
	} {
		// The effect has landed by the time it is cancelled. Only an observer can know that.
		for tool, want := range map[string]record.EffectStatus{"put": record.EffectUnknown, "write": record.EffectConfirmed} {
			t.Run(name+"/"+tool, func(t *testing.T) {
				s := newRepoScene(t, "")
				agent := s.agent(s.user, "builder")
				earlier, id := s.approved(agent, tool, repoEdit), s.approved(agent, tool, stall)
				agent.expect("done", tool, repoEdit)
				inFlight := agent.start(tool, stall)
				repoAwait(t, "the write", s.repo.stalled)

				report := veto(s, id)
				repoAwait(t, "the cancellation", s.repo.cancelled)
				answer := repoAwait(t, "the answer", inFlight)
				action := s.expectReceipts(id, record.EffectPending, want)
				if answer.status != string(action.Status) || (action.Incident != nil) != (want == record.EffectUnknown) || !strings.Contains(strings.Join(action.Reasons, ""), "cancelled in flight") {
					t.Errorf("the agent was told %s; the action is %s, as %q, with incident %+v", answer.status, action.Status, action.Reasons, action.Incident)
				}
				if report != "" && (!strings.Contains(report, id) || name != "approval revoked" && !strings.Contains(report, earlier)) {
					t.Errorf("the veto does not list what was in flight and what had landed: %s", report)
				}
				agent.call(tool, stall)
				s.expectWrites(2)
			})
		}
	}
}
