package e2e

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"writ/internal/frontend/api"
	"writ/internal/record"
)

const repoSecret = "key-of-the-repository-0123456789"

// repository is an MCP server of files, on the official SDK. A write of the text "stall" lands, and never answers.
type repository struct {
	url                string
	stalled, cancelled chan struct{}

	mu     sync.Mutex
	files  map[string]string
	writes int
}

type repoFile struct {
	Path string `json:"path"`
	Text string `json:"text,omitempty"`
}

func newRepository(t *testing.T) *repository {
	r := &repository{files: map[string]string{"a": "baseline", "b": "baseline"}, stalled: make(chan struct{}, 1), cancelled: make(chan struct{}, 1)}
	server, read := mcp.NewServer(&mcp.Implementation{Name: "repository"}, nil), &mcp.ToolAnnotations{ReadOnlyHint: true}
	mcp.AddTool(server, &mcp.Tool{Name: "read", Annotations: read}, func(_ context.Context, _ *mcp.CallToolRequest, in repoFile) (*mcp.CallToolResult, repoFile, error) {
		files, _ := r.state()
		if in.Text = files[in.Path]; in.Text == "" {
			return nil, in, errors.New("no such file")
		}
		return nil, in, nil
	})
	for _, name := range []string{"write", "put"} {
		mcp.AddTool(server, &mcp.Tool{Name: name}, func(ctx context.Context, call *mcp.CallToolRequest, in repoFile) (*mcp.CallToolResult, any, error) {
			r.mu.Lock()
			r.files[in.Path] = in.Text
			r.writes++
			r.mu.Unlock()
			if in.Text == "stall" {
				r.stalled <- struct{}{}
				select {
				case <-ctx.Done():
					r.cancelled <- struct{}{}
				case <-t.Context().Done():
				}
				<-t.Context().Done()
			}
			return nil, map[string]string{"written_with": call.Extra.Header.Get("Authorization")}, nil
		})
	}
	listener := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil))
	t.Cleanup(func() { listener.CloseClientConnections(); listener.Close() })
	r.url = listener.URL
	return r
}

func (r *repository) state() (files map[string]string, writes int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return maps.Clone(r.files), r.writes
}

// config gives `write` every recipe, and `put` none.
func (r *repository) config(more string) string {
	if !strings.Contains(more, "hold:") {
		more += "\nhold: 0s"
	}
	return more + `
servers:
  repo:
    url: ` + r.url + `
    headers: {Authorization: "Bearer ${secret:repo}"}
    tools:
      write:
        before: {tool: read, args: '{"path": args.path}', state: result.structuredContent.text}
        observe: {tool: read, args: '{"path": args.path}', happened: result.structuredContent.text == args.text, settle: 0s}
        undo: {tool: put, args: '{"path": args.path, "text": before}'}
`
}

// repoScene is a repository behind `writ serve`, with a reviewer at the command line.
type repoScene struct {
	*user
	repo    *repository
	gateway string
}

func newRepoScene(t *testing.T, config string) *repoScene {
	t.Parallel()
	repo := newRepository(t)
	s := &repoScene{user: newUser(t, repo.config(config)), repo: repo}
	set := s.command("secret", "set", "repo")
	set.Stdin = strings.NewReader(repoSecret)
	if out, err := set.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	s.gateway = s.serveAPI().url
	return s
}

// repoAgent holds a token, for MCP and for the command line.
type repoAgent struct {
	*user
	token   string
	session *mcp.ClientSession
}

func (a *repoAgent) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+a.token)
	return http.DefaultTransport.RoundTrip(r)
}

// agent has someone make a token, and connects with it.
func (s *repoScene) agent(by *user, nameAndFlags ...string) *repoAgent {
	s.t.Helper()
	a := &repoAgent{user: newUser(s.t, ""), token: strings.TrimSpace(by.run(append([]string{"token", "create"}, nameAndFlags...)...))}
	a.env = append(a.env, "WRIT_URL="+s.gateway, "WRIT_TOKEN="+a.token)
	transport := &mcp.StreamableClientTransport{Endpoint: s.gateway + "/mcp/repo", HTTPClient: &http.Client{Transport: a}, DisableStandaloneSSE: true}
	var err error
	if a.session, err = mcp.NewClient(&mcp.Implementation{Name: "agent"}, nil).Connect(s.t.Context(), transport, nil); err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(func() { a.session.Close() })
	return a
}

// repoAnswer is what an agent is told. Its status is "error" if the call got no result at all.
type repoAnswer struct{ id, status, text string }

func (a *repoAgent) call(tool string, args any) repoAnswer {
	result, err := a.session.CallTool(a.t.Context(), &mcp.CallToolParams{Name: tool, Arguments: args})
	if err != nil {
		return repoAnswer{status: "error", text: err.Error()}
	}
	action, _ := result.Meta["writ/action"].(map[string]any)
	text, _ := json.Marshal(result)
	return repoAnswer{fmt.Sprint(action["id"]), fmt.Sprint(action["status"]), string(text)}
}

func (a *repoAgent) expect(status, tool string, args any) repoAnswer {
	a.t.Helper()
	answer := a.call(tool, args)
	if answer.status != status {
		a.t.Fatalf("%s %v is %s, want %s: %s", tool, args, answer.status, status, answer.text)
	}
	return answer
}

// start makes a call in the background.
func (a *repoAgent) start(tool string, args any) <-chan repoAnswer {
	answer := make(chan repoAnswer, 1)
	go func() { answer <- a.call(tool, args) }()
	return answer
}

func repoAwait[T any](t *testing.T, what string, from <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-from:
	case <-time.After(time.Minute):
		t.Fatal("gave up waiting for " + what)
	}
	return value
}

// approved makes a call, has it approved, and returns its action's id.
func (s *repoScene) approved(a *repoAgent, tool string, args any) string {
	s.t.Helper()
	id := a.expect("pending", tool, args).id
	s.run("approve", id)
	return id
}

func (s *repoScene) action(id string) (action api.Action) {
	s.t.Helper()
	if err := json.Unmarshal([]byte(s.run("show", id, "--json")), &action); err != nil {
		s.t.Fatal(err)
	}
	return action
}

func (s *repoScene) expectReceipts(id string, want ...record.EffectStatus) api.Action {
	s.t.Helper()
	action := s.action(id)
	var got []record.EffectStatus
	for _, receipt := range action.Receipts {
		got = append(got, receipt.Status)
	}
	if fmt.Sprint(got) != fmt.Sprint(want) {
		s.t.Fatalf("the receipts of %s are %v, want %v", id, got, want)
	}
	return action
}

// expectWrites checks how many writes reached the repository, and that the ledger is sound.
func (s *repoScene) expectWrites(want int) map[string]string {
	s.t.Helper()
	files, writes := s.repo.state()
	if writes != want {
		s.t.Fatalf("the repository had %d writes, want %d: %v", writes, want, files)
	}
	s.run("verify")
	return files
}
