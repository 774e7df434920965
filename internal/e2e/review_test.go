package e2e

import (
	"fmt"
	"strings"
	"testing"
)

// reviewWith answers `writ review` with one line for each question.
func (u *user) reviewWith(answers ...string) string {
	u.t.Helper()
	cmd := u.command("review")
	cmd.Stdin = strings.NewReader(strings.Join(answers, "\n") + "\n")
	out, err := cmd.CombinedOutput()
	if err != nil {
		u.t.Fatalf("writ review: %v\n%s", err, out)
	}
	return string(out)
}

func TestReviewDecidesInTheTerminal(t *testing.T) {
	apiBothWays(t, "rules: [{tool: bank.wipe, then: ask, risk: high}]", func(t *testing.T, s *apiServer, person *user, agent string) {
		for _, tool := range []string{"approved", "denied", "narrowed", "skipped", "wipe", "granted"} {
			s.claim(agent, tool, "bank."+tool, `{"amount":500}`)
		}
		out := person.reviewWith("y", "n", "wrong payee", "e", `{"amount":50}`, "s", "y", "lgtm", "", "y", "the backup of today exists", "bank.wipe", "t")
		if !strings.Contains(out, "would fit any request") {
			t.Errorf("a boilerplate reason was not turned away:\n%s", out)
		}
		for _, c := range []struct {
			key, tool, arguments string
			proceeds             bool
			says                 string
		}{
			{"approved", "approved", `{"amount":500}`, true, ""},
			{"denied", "denied", `{"amount":500}`, false, "wrong payee"},
			{"narrowed", "narrowed", `{"amount":500}`, false, "in place of yours"},
			{"narrowed", "narrowed", `{"amount":50}`, true, ""},
			{"skipped", "skipped", `{"amount":500}`, false, "PENDING"},
			{"wipe", "wipe", `{"amount":500}`, true, ""},
			{"another", "granted", `{"amount":7}`, true, ""},
		} {
			if reply := s.claim(agent, c.key, "bank."+c.tool, c.arguments); reply.Proceed != c.proceeds || !strings.Contains(reply.text, c.says) {
				t.Errorf("%+v: %s", c, reply.text)
			}
		}
		grant := apiLines(person.run("grant", "--json"))[0].ID
		person.run("revoke", grant)
		if s.claim(agent, "after", "bank.granted", `{}`).Proceed {
			t.Error("a revoked grant still allows")
		}
	})
}

func TestLikeRequestsAreDecidedTogetherAndEarnASuggestion(t *testing.T) {
	u := newUser(t, "")
	s, agent := u.serveAPI(), u.apiToken("bot")
	write := func(n int) string { return fmt.Sprintf(`{"path":"/srv/notes/%d.txt","size":%d}`, n, n) }
	for n := range 5 {
		s.claim(agent, fmt.Sprint(n), "files.write", write(n))
	}
	u.reviewWith("a", "y")
	for n := range 5 {
		s.perform(agent, fmt.Sprint(n), "files.write", write(n))
	}
	_, rule, suggested := strings.Cut(u.run("grant"), "  - ")
	if !suggested {
		t.Fatal("no rule was suggested")
	}
	u.configure("rules:\n  - " + rule)
	for arguments, status := range map[string]string{
		`{"path":"/srv/notes/new.txt","size":3}`: "running", `{"path":"/srv/notes/../x","size":3}`: "pending",
		`{"path":"/srv/notes/a","size":9}`: "pending", `{"size":1}`: "pending",
	} {
		if reply := s.claim(agent, arguments, "files.write", arguments); reply.Status != status {
			t.Errorf("under %s\n%s is %s, want %s", rule, arguments, reply.Status, status)
		}
	}
}
