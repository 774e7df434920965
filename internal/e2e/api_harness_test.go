package e2e

import (
	"bufio"
	"bytes"
	"io"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// apiServer is a running `writ serve`.
type apiServer struct {
	*user
	url    string
	cmd    *exec.Cmd
	client *http.Client
	// stop interrupts it, waits, and returns all that it logged.
	stop func() string
}

func (u *user) serveAPI(args ...string) *apiServer {
	u.t.Helper()
	s := &apiServer{user: u, client: &http.Client{Transport: &http.Transport{}}}
	s.cmd = u.command(append([]string{"serve", "--listen", "127.0.0.1:0"}, args...)...)
	stderr, _ := s.cmd.StderrPipe()
	if err := s.cmd.Start(); err != nil {
		u.t.Fatal(err)
	}
	var log bytes.Buffer
	lines, logged := bufio.NewReader(stderr), make(chan struct{})
	for s.url == "" {
		line, err := lines.ReadString('\n')
		if log.WriteString(line); err != nil {
			u.t.Fatalf("writ serve ended with %v: %s", s.cmd.Wait(), &log)
		}
		if found := regexp.MustCompile(`serving on (\S+)`).FindStringSubmatch(line); found != nil {
			s.url = found[1]
		}
	}
	go func() {
		_, _ = io.Copy(&log, lines)
		close(logged)
	}()
	s.stop = sync.OnceValue(func() string {
		_ = s.cmd.Process.Signal(os.Interrupt)
		<-logged
		_ = s.cmd.Wait()
		return log.String()
	})
	u.t.Cleanup(func() { s.stop() })
	return s
}

// apiReply is an answer of the API, or a line of --json.
type apiReply struct {
	code   int
	header http.Header
	text   string

	ID, Outcome, Detail, Principal, Tool string
	Status                               any
	Proceed, Replayed                    bool
	Arguments, Result                    jsontext.Value
	Reasons                              []string
	Items                                []apiReply
	Next                                 string
	Incident                             *struct{ Code, Owner string }
	Ticket                               struct{ TicketHash string }
}

func apiParse(text string) (reply apiReply) {
	_ = json.Unmarshal([]byte(text), &reply, json.MatchCaseInsensitiveNames(true))
	reply.text = text
	return reply
}

func apiLines(text string) (replies []apiReply) {
	for line := range strings.Lines(text) {
		replies = append(replies, apiParse(line))
	}
	return replies
}

// send makes a request, given as "METHOD /path". The headers are pairs of name and value.
func (s *apiServer) send(token, request, body string, headers ...string) apiReply {
	s.t.Helper()
	method, path, _ := strings.Cut(request, " ")
	r, _ := http.NewRequest(method, s.url+path, strings.NewReader(body))
	if token != "" {
		r.Header.Set("Authorization", "Bearer "+token)
	}
	for pair := range slices.Chunk(headers, 2) {
		r.Header.Add(pair[0], pair[1])
	}
	if host := r.Header.Get("Host"); host != "" {
		r.Host = host
	}
	response, err := s.client.Do(r)
	if err != nil {
		s.t.Error(err)
		return apiReply{}
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	reply := apiParse(string(text))
	reply.code, reply.header = response.StatusCode, response.Header
	return reply
}

func (s *apiServer) claim(token, key, tool, arguments string) apiReply {
	s.t.Helper()
	return s.send(token, "POST /v1/actions", `{"tool":"`+tool+`","session":"s","arguments":`+arguments+`}`, "Idempotency-Key", key)
}

// perform claims an action that a rule allows, and reports that it succeeded.
func (s *apiServer) perform(token, key, tool, arguments string) string {
	s.t.Helper()
	claim := s.claim(token, key, tool, arguments)
	if done := s.send(token, "POST /v1/actions/"+claim.ID+"/result", `{"ok":true}`); !claim.Proceed || done.Status != "done" {
		s.t.Fatalf("claim: %s\nreport: %s", claim.text, done.text)
	}
	return claim.ID
}

func (u *user) apiToken(name string, args ...string) string {
	u.t.Helper()
	return strings.TrimSuffix(u.run(append([]string{"token", "create", name}, args...)...), "\n")
}

// apiWith returns the same user with more in the environment.
func (u *user) apiWith(env ...string) *user {
	return &user{t: u.t, home: u.home, env: append(slices.Clone(u.env), env...)}
}

// holder returns a user on another machine, who has only a token.
func (s *apiServer) holder(token string) *user {
	return newUser(s.t, "").apiWith("WRIT_URL="+s.url, "WRIT_TOKEN="+token)
}

// apiExpect runs a command, and fails the test unless it has the status and prints each of the words.
func (u *user) apiExpect(status int, args []string, words ...string) string {
	u.t.Helper()
	stdout, stderr, got := u.try(args...)
	if got != status || slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(stdout+stderr, word) }) {
		u.t.Fatalf("writ %q exited %d, and should exit %d and say %q:\n%s%s", args, got, status, words, stdout, stderr)
	}
	return stdout + stderr
}

// apiBothWays runs a test with a person at the server's machine, and again with an admin elsewhere.
func apiBothWays(t *testing.T, config string, test func(t *testing.T, s *apiServer, person *user, agent string)) {
	for _, way := range []string{"local", "remote"} {
		t.Run(way, func(t *testing.T) {
			person := newUser(t, config)
			s, agent := person.serveAPI(), person.apiToken("bot")
			if way == "remote" {
				person = s.holder(person.apiToken("ops", "--role", "admin"))
			}
			test(t, s, person, agent)
			person.apiExpect(0, []string{"verify"}, "verified")
		})
	}
}
