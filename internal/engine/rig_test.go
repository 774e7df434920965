package engine_test

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"writ/internal/adapter"
	"writ/internal/audit"
	"writ/internal/config"
	"writ/internal/engine"
	"writ/internal/ledger"
	"writ/internal/record"
)

var (
	agent    = engine.Principal{Name: "agent", Role: record.Agent}
	reviewer = engine.Principal{Name: "reviewer", Role: record.Reviewer}
	admin    = engine.Principal{Name: "admin", Role: record.Admin}
)

const paySchema = `{"type":"object","properties":{"ref":{"type":"string"},"amount":{"type":"number"},"key":{"type":"string"}}}`

// bank is a target that keeps count of what reaches it.
type bank struct {
	mu      sync.Mutex
	listing *adapter.Listing
	calls   []*adapter.Call
	paid    map[string]bool
	balance int
	// answer, if set, replaces the reply to an effect. apply performs it.
	answer func(ctx context.Context, call *adapter.Call, apply func() adapter.Reply) adapter.Reply
}

func (b *bank) offer(definitions ...string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.listing = new(adapter.Listing)
	for _, text := range definitions {
		var named struct {
			Name string `json:"name"`
		}
		_ = json.Unmarshal([]byte(text), &named)
		tool, _ := adapter.NewTool(named.Name, jsontext.Value(text))
		b.listing.Tools = append(b.listing.Tools, tool)
	}
}

func define(name, annotations string) string {
	return fmt.Sprintf(`{"name":%q,"description":"Does %[1]s.","inputSchema":%s,"annotations":{%s}}`, name, paySchema, annotations)
}

var bankTools = []string{define("pay", ""), define("refund", ""), define("set", `"idempotentHint":true`), define("find", `"readOnlyHint":true`)}

func (*bank) Target() adapter.Target { return adapter.Target{Label: "test", Identity: "bank"} }

func (b *bank) Tools(context.Context, bool) (*adapter.Listing, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.listing, nil
}

func (*bank) Preview(context.Context, *adapter.Call) (adapter.Preview, error) {
	return adapter.Preview{}, nil
}

func (b *bank) Dispatch(ctx context.Context, call *adapter.Call) adapter.Reply {
	var args struct {
		Ref string `json:"ref"`
	}
	_ = json.Unmarshal(call.Arguments, &args)
	apply := func() adapter.Reply {
		b.mu.Lock()
		defer b.mu.Unlock()
		if call.Tool.Name != "find" {
			b.paid[args.Ref] = call.Tool.Name != "refund"
		}
		result := fmt.Appendf(nil, `{"found":%t,"balance":%d}`, b.paid[args.Ref], b.balance)
		return adapter.Reply{Outcome: adapter.Succeeded, Result: result}
	}
	b.mu.Lock()
	b.calls = append(b.calls, call)
	answer := b.answer
	b.mu.Unlock()
	if answer != nil && call.Tool.Name != "find" {
		return answer(ctx, call, apply)
	}
	return apply()
}

func (b *bank) answering(answer func(context.Context, *adapter.Call, func() adapter.Reply) adapter.Reply) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.answer = answer
}

func (b *bank) received(tool string) []*adapter.Call {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(b.calls), func(c *adapter.Call) bool { return c.Tool.Name != tool })
}

// rig is an engine on a real ledger, which must verify when the test ends.
type rig struct {
	*engine.Engine
	t      *testing.T
	bank   *bank
	path   string
	store  *ledger.Ledger
	config atomic.Pointer[config.Config]
	skew   atomic.Int64
	// damaged excuses a ledger that the test has spoilt on purpose.
	damaged bool
}

func newRig(t *testing.T, text string) *rig {
	t.Parallel()
	r := &rig{t: t, bank: &bank{paid: map[string]bool{}}, path: filepath.Join(t.TempDir(), "ledger.db")}
	r.bank.offer(bankTools...)
	r.configure(text)
	r.Engine, r.store = r.node()
	t.Cleanup(func() {
		if report, err := audit.Verify(r.store); err != nil || len(report.Faults) > 0 && !r.damaged {
			t.Errorf("verify: %v %q", err, report.Faults)
		}
	})
	return r
}

// node starts another node on the same ledger.
func (r *rig) node() (*engine.Engine, *ledger.Ledger) {
	store, err := ledger.Open(r.path, "key")
	r.ok(err)
	e := engine.New(engine.Options{
		Ledger: store, Config: r.config.Load, MatchKey: []byte("match"), User: "operator",
		Connect: func(*config.Server) (adapter.Adapter, error) { return r.bank, nil },
		Now:     func() time.Time { return time.Now().Add(time.Duration(r.skew.Load())) },
	})
	r.t.Cleanup(func() {
		ctx, cancel := context.WithCancel(context.Background())
		cancel()
		_ = e.Close(ctx)
		_ = store.Close()
	})
	return e, store
}

func (r *rig) configure(text string) {
	if !strings.Contains(text, "hold:") {
		text += "\nhold: 0s"
	}
	c, err := config.Parse("writ.yaml", []byte(text))
	r.ok(err)
	r.config.Store(c)
}

func (r *rig) ok(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) later(d time.Duration) { r.skew.Add(int64(d)) }

func (r *rig) request(tool, args string) engine.Request {
	return engine.Request{Principal: agent, Session: "s", Server: "bank", Via: r.bank, Tool: tool, Arguments: jsontext.Value(args)}
}

// send makes a call, and fails the test unless it ends as expected.
func (r *rig) send(request engine.Request, want engine.Status) engine.Result {
	r.t.Helper()
	result, err := r.Call(r.t.Context(), request)
	r.ok(err)
	if result.Status != want {
		r.t.Fatalf("%s %s was %s, want %s: %s", request.Tool, request.Arguments, result.Status, want, result.Notice)
	}
	return result
}

func (r *rig) call(tool, args string, want engine.Status) engine.Result {
	r.t.Helper()
	return r.send(r.request(tool, args), want)
}

// start makes a call in the background.
func (r *rig) start(ctx context.Context, request engine.Request) <-chan engine.Result {
	done := make(chan engine.Result, 1)
	go func() {
		result, err := r.Call(ctx, request)
		if err != nil {
			r.t.Error(err)
		}
		done <- result
	}()
	return done
}

// block makes effects wait, until release is closed or they are cancelled. started gets each as it arrives.
func (r *rig) block() (started chan *adapter.Call, release chan struct{}) {
	started, release = make(chan *adapter.Call, 16), make(chan struct{})
	r.bank.answering(func(ctx context.Context, call *adapter.Call, apply func() adapter.Reply) adapter.Reply {
		started <- call
		select {
		case <-release:
			return apply()
		case <-ctx.Done():
			return adapter.Reply{}
		}
	})
	return started, release
}

func (r *rig) approve(result engine.Result) {
	r.t.Helper()
	_, err := r.Approve(engine.Review{By: reviewer, Action: result.Action.ID})
	r.ok(err)
}

func (r *rig) action(id string) *record.Action {
	r.t.Helper()
	a, err := r.Action(r.t.Context(), admin, id)
	r.ok(err)
	return a
}

func (r *rig) ran(tool string, want int) {
	r.t.Helper()
	if got := len(r.bank.received(tool)); got != want {
		r.t.Fatalf("%s reached the bank %d times, want %d", tool, got, want)
	}
}

func (r *rig) says(text string, phrases ...string) {
	r.t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			r.t.Fatalf("%q does not say %q", text, phrase)
		}
	}
}

func equal[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("got %v, want %v", got, want)
	}
}

func failing(context.Context, *adapter.Call, func() adapter.Reply) adapter.Reply {
	return adapter.Reply{Outcome: adapter.Failed, Result: []byte(`{"isError":true}`)}
}

func losingTheRequest(context.Context, *adapter.Call, func() adapter.Reply) adapter.Reply {
	return adapter.Reply{Cause: "the connection broke"}
}

func losingTheReply(_ context.Context, _ *adapter.Call, apply func() adapter.Reply) adapter.Reply {
	apply()
	return adapter.Reply{Cause: "the connection broke"}
}

const (
	allowAll = "rules: [{tool: 'bank.*', then: allow}]\n"
	payA     = `{"ref":"a","amount":100}`
)
