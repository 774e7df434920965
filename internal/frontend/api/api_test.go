package api

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"writ/internal/adapter"
	"writ/internal/config"
	"writ/internal/engine"
	"writ/internal/node"
	"writ/internal/record"
)

const testConfig = `
servers:
  bank:
    command: [bank]
    tools:
      pay: {undo: {tool: refund}}
      slow: {timeout: 1ms}
rules: [{tool: "bank.*", then: allow}]
`

// refunder is a server with one tool, which always succeeds.
type refunder struct{}

func (refunder) Target() adapter.Target { return adapter.Target{Label: "bank", Identity: "bank"} }

func (refunder) Tools(context.Context, bool) (*adapter.Listing, error) {
	tool, err := adapter.NewTool("refund", jsontext.Value(`{"name":"refund"}`))
	return &adapter.Listing{Tools: []adapter.Tool{tool}}, err
}

func (refunder) Preview(context.Context, *adapter.Call) (adapter.Preview, error) {
	return adapter.Preview{}, nil
}

func (refunder) Dispatch(context.Context, *adapter.Call) adapter.Reply {
	return adapter.Reply{Outcome: adapter.Succeeded, Result: jsontext.Value(`{}`), Changes: []record.Change{{Kind: "deleted", Path: "/payment"}}}
}

type fixture struct {
	*Server
	t      *testing.T
	tokens map[record.Role]string
}

func newFixture(t *testing.T) fixture {
	home := t.TempDir()
	if err := os.WriteFile(filepath.Join(home, "writ.yaml"), []byte(testConfig), 0o600); err != nil {
		t.Fatal(err)
	}
	n := must(node.OpenAt(home, "", must(config.OpenFile(filepath.Join(home, "writ.yaml"), false))))
	t.Cleanup(func() { _ = n.Close(context.Background()) })
	n.Engine.Connect = func(*config.Server) (adapter.Adapter, error) { return refunder{}, nil }
	f := fixture{NewServer(n, nil), t, map[record.Role]string{}}
	for _, role := range []record.Role{record.Agent, record.Reviewer, record.Auditor, record.Admin} {
		f.tokens[role] = must(CreateToken.Do(t.Context(), Local(n, node.LocalUser()), TokenRequest{Name: "the-" + string(role), Role: role})).Text
	}
	return f
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (f fixture) send(role record.Role, method, path string, body io.Reader) *httptest.ResponseRecorder {
	w, r := httptest.NewRecorder(), httptest.NewRequest(method, "http://localhost"+path, body)
	r.Header.Set("Authorization", "Bearer "+f.tokens[role])
	f.ServeHTTP(w, r)
	return w
}

func TestEachRoleHasOnlyItsVerbs(t *testing.T) {
	const reading = "show log pending planUndo planRestores undoable stops tools tokens me why "
	verbs := map[record.Role]string{
		record.Auditor:  reading + "check verify diff grants advice invite",
		record.Reviewer: reading + "check verify diff grants advice invite grant narrow preview approve deny resolve accept resume halt revoke undo createToken",
		record.Agent:    reading + "claim report register halt revoke undo createToken",
	}
	f := newFixture(t)
	for _, e := range endpoints {
		for _, role := range []record.Role{"", record.Agent, record.Reviewer, record.Auditor, record.Admin} {
			want := http.StatusForbidden
			if role == "" {
				want = http.StatusUnauthorized
			} else if role == record.Admin || slices.Contains(strings.Fields(verbs[role]), e.name) {
				want = http.StatusBadRequest // it got as far as its body
			}
			if got := f.send(role, e.method, e.path, strings.NewReader("?")); got.Code != want {
				t.Errorf("%s as %q: %s", e.name, role, got.Body)
			}
		}
	}
}

// TestTheDescriptionFitsTheHandlers uses every operation that the served description lists, and holds each
// request and answer to its schema there.
func TestTheDescriptionFitsTheHandlers(t *testing.T) {
	f, ctx := newFixture(t), t.Context()
	document := must(jsonschema.UnmarshalJSON(f.send("", "GET", "/v1/openapi.json", nil).Body))
	compiler := jsonschema.NewCompiler()
	if err := compiler.AddResource("openapi.json", document); err != nil {
		t.Fatal(err)
	}
	paths, used := document.(object)["paths"].(object), map[string]bool{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		sent, answer := must(io.ReadAll(r.Body)), httptest.NewRecorder()
		r.Body = io.NopCloser(bytes.NewReader(sent))
		f.ServeHTTP(answer, r)
		method, outcome := strings.ToLower(r.Method), "default/content/application~1problem+json"
		fits := func(part string, text []byte) {
			schema := must(compiler.Compile("openapi.json#/paths/" + strings.ReplaceAll(r.Pattern, "/", "~1") + "/" + method + "/" + part + "/schema"))
			if err := schema.Validate(must(jsonschema.UnmarshalJSON(bytes.NewReader(text)))); err != nil {
				t.Errorf("%s %s: %v", r.Method, r.URL, err)
			}
		}
		if answer.Code == http.StatusOK {
			outcome, used[method+r.Pattern] = "200/content/application~1json", true
		}
		if fits("responses/"+outcome, answer.Body.Bytes()); len(sent) > 0 {
			fits("requestBody/content/application~1json", sent)
		}
		for key := range r.URL.Query() {
			if !slices.ContainsFunc(paths[r.Pattern].(object)[method].(object)["parameters"].([]any), func(p any) bool { return p.(object)["name"] == key }) {
				t.Errorf("%s %s: %s is not described", r.Method, r.URL, key)
			}
		}
		w.WriteHeader(answer.Code)
		_, _ = w.Write(answer.Body.Bytes())
	}))
	defer server.Close()
	agent, admin := must(Remote(server.URL, f.tokens[record.Agent])), must(Remote(server.URL+"/v1/", f.tokens[record.Admin]))
	claim := func(tool string) Ref {
		return Ref{must(Claim.Do(ctx, agent, Intent{Tool: tool, Key: tool, Prompt: "go", Arguments: jsontext.Value(`{"n":1}`)})).ID}
	}

	slow, paid, approved, denied := claim("bank.slow"), claim("bank.pay"), claim("mail.send"), claim("mail.forward")
	must(Report.Do(ctx, agent, Outcome{Ref: paid, OK: new(true), Result: jsontext.Value(`"paid"`)}))
	must(Pending.Do(ctx, admin, Position{}))
	must(Approve.Do(ctx, admin, Decision{Ref: approved, Reason: "fine"}))
	must(Preview.Do(ctx, admin, denied))
	must(Narrow.Do(ctx, admin, Revision{Decision{Ref: denied}, jsontext.Value(`{"n":0}`)}))
	must(Deny.Do(ctx, admin, Decision{Ref: denied}))
	must(Grant.Do(ctx, admin, GrantRequest{Tool: "mail.*", When: "args.n < 5", Count: 2, Expires: Duration(1e12)}))
	must(Grants.Do(ctx, admin, None{}))
	must(Advice.Do(ctx, admin, None{}))
	must(Revoke.Do(ctx, admin, Revocation{ID: approved.ID}))
	must(Resolve.Do(ctx, admin, Finding{Ref: slow, Happened: new(false), Reason: "not there"}))
	must(Undoable.Do(ctx, admin, UndoScope{Last: true}))
	must(PlanUndo.Do(ctx, admin, paid))
	must(Diff.Do(ctx, admin, paid))
	must(PlanRestores.Do(ctx, admin, Sequence{IDs: []string{paid.ID}}))
	must(Halt.Do(ctx, admin, HaltRequest{Reason: "drill"}))
	must(Stops.Do(ctx, admin, None{}))
	must(Undo.Do(ctx, admin, UndoRequest{Ref: paid, Patience: Patience{Wait: 1}}))
	must(Resume.Do(ctx, admin, record.Scope{}))
	tool := must(Register.Do(ctx, agent, Registration{Server: "crm", Tools: []jsontext.Value{[]byte(`{"name":"find"}`)}})).Items[0]
	must(Accept.Do(ctx, admin, Acceptance{Tool: tool.Tool, Target: tool.Target}))
	must(Tools.Do(ctx, admin, ToolQuery{}))
	must(CreateToken.Do(ctx, agent, TokenRequest{Name: "helper", Role: record.Agent, Expires: new(Duration(1e12)), Tools: []string{"crm.*"}}))
	must(Tokens.Do(ctx, admin, None{}))
	must(Invite.Do(ctx, admin, None{}))
	must(Me.Do(ctx, agent, None{}))
	must(Why.Do(ctx, agent, Question{Tool: "bank.pay"}))
	must(Check.Do(ctx, admin, None{}))
	must(Verify.Do(ctx, admin, None{}))
	for line, err := range All(ctx, admin, Log, Query{Limit: 2, Newest: true, Preview: true, Tool: "*.*"}) {
		must(Show.Do(ctx, admin, Ref{must(line, err).ID}))
	}
	if _, err := Approve.Do(ctx, admin, Decision{Ref: denied}); !errors.Is(err, engine.ErrConflict) {
		t.Errorf("the kind of error was lost: %v", err)
	}
	if seen, hidden := must(Show.Do(ctx, admin, slow)).Evidence, must(Show.Do(ctx, agent, slow)).Evidence; len(seen) == 0 || len(hidden) > 0 {
		t.Errorf("the admin gets the evidence %s, and the agent %s", seen, hidden)
	}
	for path, methods := range paths {
		for method := range methods.(object) {
			if !used[method+path] {
				t.Errorf("%s %s is described, and was not tried", method, path)
			}
		}
	}
	if len(used) != len(endpoints) {
		t.Errorf("%d operations were tried, of %d", len(used), len(endpoints))
	}
}

type spaces struct{}

func (spaces) Read(p []byte) (int, error) { return copy(p, bytes.Repeat([]byte(" "), len(p))), nil }

func TestAnEndlessBodyIsRefused(t *testing.T) {
	if got := newFixture(t).send(record.Agent, "POST", "/v1/actions", spaces{}); got.Code != http.StatusRequestEntityTooLarge {
		t.Error(got.Body)
	}
}

func TestOverloadByOnePrincipalIsRefusedAndSparesOthers(t *testing.T) {
	f := newFixture(t)
	for _, full := range []usage{{requests: share.requests}, {bytes: share.bytes}} {
		hog := &meteredBody{load: &f.load, family: "the-agent"}
		hog.take(full)
		for role, want := range map[record.Role]int{record.Agent: http.StatusTooManyRequests, record.Reviewer: http.StatusOK} {
			if got := f.send(role, "POST", "/v1/halt", strings.NewReader("{}")); got.Code != want {
				t.Errorf("%s, with %+v taken: %s", role, full, got.Body)
			}
		}
		if hog.release(); f.load.total != (usage{}) || len(f.load.principals) > 0 {
			t.Errorf("%+v was not given back", f.load.total)
		}
	}
}
