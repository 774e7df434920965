package e2e

import (
	"bufio"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

// consoleLink runs `writ console` as someone, against a server that is running.
func (s *apiServer) consoleLink(person *user) string {
	return strings.TrimSpace(person.run("console", "--listen", strings.TrimPrefix(s.url, "http://")))
}

func (s *apiServer) consolePost(token, path, form string) apiReply {
	return s.send(token, "POST /console/"+path, form, "Content-Type", "application/x-www-form-urlencoded")
}

// consoleSignIn spends a link, and returns the token that it gave, if any.
func (s *apiServer) consoleSignIn(link string) string {
	_, code, _ := strings.Cut(link, "#")
	_, token, _ := strings.Cut(s.consolePost("", "sign-in", "code="+code).text, `"token":"`)
	return strings.TrimSuffix(token, `"}`)
}

func TestConsoleLinkWorksOnceAndItsSignInCanBeRevoked(t *testing.T) {
	u := newUser(t, "public_url: https://writ.example.com")
	s, finance := u.serveAPI(), u.apiToken("finance", "--role", "admin")
	link := s.consoleLink(s.holder(finance))
	code, isPublic := strings.CutPrefix(link, "https://writ.example.com/#")
	if got := s.send(code, "GET /v1/me", ""); !isPublic || got.code != http.StatusUnauthorized {
		t.Fatalf("the link is %s, and as a token its code gets %s", link, got.text)
	}
	var winners atomic.Int32
	var token string
	var racers sync.WaitGroup
	for range 4 {
		racers.Go(func() {
			if got := s.consoleSignIn(link); got != "" && winners.Add(1) == 1 {
				token = got
			}
		})
	}
	if racers.Wait(); winners.Load() != 1 || s.consoleSignIn("#"+token) != "" {
		t.Fatalf("%d browsers got in, or a token passed for a code", winners.Load())
	}
	page := s.send(token, "GET /console/view/", "", "Host", "writ.example.com", "Origin", "https://writ.example.com")
	if !strings.Contains(page.text, "finance/console, reviewer") {
		t.Fatal(page.text)
	}

	own := s.claim(finance, "k", "bank.pay", "{}")
	if got := s.consolePost(token, "do/approve", "id="+own.ID+"&ticket="+own.Ticket.TicketHash); !strings.Contains(got.Detail, "their own request") {
		t.Errorf("approving her own request: %s", got.text)
	}
	u.apiExpect(0, []string{"token", "list"}, "finance/console")
	u.run("revoke", "finance/console")
	if got := s.send(token, "GET /console/view/", ""); got.code != http.StatusUnauthorized {
		t.Errorf("after revocation: %s", got.text)
	}
	u.apiExpect(0, []string{"verify"}, "verified")
}

func TestConsoleKeepsOutAgentsAndOtherSites(t *testing.T) {
	u := newUser(t, "")
	s, agent := u.serveAPI(), u.apiToken("bot")
	held := s.claim(agent, "k", "bank.pay", `{"to":"supplier"}`)
	reviewer := s.consoleSignIn(s.consoleLink(u))
	auditor := s.consoleSignIn(s.consoleLink(s.holder(u.apiToken("ann", "--role", "auditor"))))
	approve := "/console/do/approve?id=" + held.ID + "&ticket=" + held.Ticket.TicketHash
	for name, got := range map[string]apiReply{
		"an agent looks":       s.send(agent, "GET /console/view/", ""),
		"an agent asks in":     s.send(agent, "POST /v1/invitations", ""),
		"an agent approves":    s.send(agent, "POST "+approve, ""),
		"an auditor approves":  s.send(auditor, "POST "+approve, ""),
		"a stranger looks":     s.send("", "GET /console/view/actions/"+held.ID, ""),
		"a stranger approves":  s.send("", "POST "+approve, ""),
		"another site asks":    s.send(reviewer, "POST "+approve, "", "Origin", "https://example.org"),
		"no ticket was shown":  s.consolePost(reviewer, "do/approve", "id="+held.ID),
		"another ticket shown": s.consolePost(reviewer, "do/approve", "id="+held.ID+"&ticket=sha256:00"),
	} {
		if got.code < 400 || got.code >= 500 {
			t.Errorf("%s: %d %s", name, got.code, got.text)
		}
	}
	if card := s.send(auditor, "GET /console/view/", "").text; !strings.Contains(card, "supplier") || strings.Contains(card, "Approve") {
		t.Errorf("an auditor sees %s", card)
	}
	shell := s.send("", "GET /actions/"+held.ID, "")
	if policy := shell.header.Get("Content-Security-Policy"); !strings.Contains(policy, "frame-ancestors 'none'") || strings.Contains(policy, "unsafe") || strings.Contains(shell.text, "security") {
		t.Errorf("the page has the policy %q, and says %s", policy, shell.text)
	}
	if got := s.send(reviewer, "POST "+approve, ""); got.code != http.StatusOK {
		t.Errorf("the reviewer approves: %s", got.text)
	}
}

func TestConsoleServesItselfAndSendsNoLinkToAStranger(t *testing.T) {
	stranger := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer stranger.Close()
	u := newUser(t, "")
	if stdout, _, status := u.try("console", "--listen", strings.TrimPrefix(stranger.URL, "http://")); status == 0 || stdout != "" {
		t.Errorf("with another program at the address it exits %d, and prints %q", status, stdout)
	}
	cmd := u.command("console", "--listen", "127.0.0.1:0")
	stdout, _ := cmd.StdoutPipe()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	defer func() { _, _ = cmd.Process.Signal(os.Interrupt), cmd.Wait() }()
	link, _ := bufio.NewReader(stdout).ReadString('\n')
	address, _, _ := strings.Cut(link, "/#")
	if s := (&apiServer{user: u, url: address, client: http.DefaultClient}); s.consoleSignIn(strings.TrimSpace(link)) == "" {
		t.Errorf("%q does not sign in", link)
	}
}
