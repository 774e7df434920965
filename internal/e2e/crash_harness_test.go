package e2e

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// tillConfig offers pay, which has only its own word; ship, which has an observer; wire, which asks; and mint,
// which has a budget.
const tillConfig = `
hold: 10s
servers:
  till:
    url: %s
    tools:
      ship:
        observe: {tool: find, args: '{"ref": key}', happened: result.structuredContent.found, settle: 0s}
rules:
  - {tool: "till.{pay,ship,mint}", then: allow}
budgets:
  - {tool: till.mint, max: 3}
`

// till is an MCP server that counts its effects, and outlives any writ.
type till struct {
	*user
	mu sync.Mutex
	// effects lists the actions that took effect for each ref.
	effects map[string][]string
	// found is what the observer says of a dedupe key. Once it has said "no", that stays true: a killed sender's
	// request can still be in a socket's buffer, and no settling time would cover that on a busy machine.
	found map[string]bool
	// told is the action that a client was told had taken effect, for each ref.
	told map[string]string
	// meanwhile runs after an effect and before its answer.
	meanwhile func()
}

// newTill uses SQLite if store is empty.
func newTill(t *testing.T, store string) *till {
	b := &till{effects: map[string][]string{}, found: map[string]bool{}, told: map[string]string{}}
	server := httptest.NewServer(b)
	t.Cleanup(server.Close)
	config := fmt.Sprintf(tillConfig, server.URL)
	if store != "" {
		config += fmt.Sprintf("store: %q\n", store)
	}
	b.user = newUser(t, config)
	return b
}

func (b *till) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var m struct {
		ID     jsontext.Value `json:"id"`
		Method string         `json:"method"`
		Params struct {
			Name      string            `json:"name"`
			Arguments map[string]string `json:"arguments"`
			Meta      map[string]any    `json:"_meta"`
		} `json:"params"`
	}
	if err := json.UnmarshalRead(r.Body, &m); err != nil {
		w.WriteHeader(http.StatusMethodNotAllowed)
		return
	}
	result := "{}"
	switch m.Method {
	case "initialize":
		result = `{"protocolVersion":"2025-11-25","capabilities":{"tools":{}},"serverInfo":{"name":"till","version":"1"}}`
	case "tools/list":
		var tools []string
		for _, name := range []string{"pay", "ship", "wire", "mint", "find"} {
			tools = append(tools, fmt.Sprintf(`{"name":%q,"inputSchema":{"type":"object"},"annotations":{"readOnlyHint":%t}}`, name, name == "find"))
		}
		result = `{"tools":[` + strings.Join(tools, ",") + `]}`
	case "tools/call":
		result = fmt.Sprintf(`{"content":[],"structuredContent":{"found":%t}}`, b.perform(m.Params.Name, m.Params.Arguments["ref"], m.Params.Meta))
	}
	if m.ID == nil {
		w.WriteHeader(http.StatusAccepted)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,"result":%s}`, m.ID, result)
}

func (b *till) perform(tool, ref string, meta map[string]any) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if tool == "find" {
		found := b.found[ref]
		b.found[ref] = found
		return found
	}
	key := fmt.Sprint(meta["writ/dedupe_key"])
	if found, asked := b.found[key]; asked && !found {
		return false
	}
	b.found[key], b.effects[ref] = true, append(b.effects[ref], strings.TrimPrefix(fmt.Sprint(meta["writ/request_id"]), "REQ-"))
	if b.meanwhile != nil {
		b.meanwhile()
	}
	return true
}

func (b *till) count(ref string) int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(b.effects[ref])
}

// audit checks, once no call is under way, all that a fault may not break.
func (b *till) audit() {
	b.t.Helper()
	b.run("verify")
	b.auditLog()
}

func (b *till) auditLog() {
	b.t.Helper()
	log := b.run("log", "--json")
	// PostgreSQL takes a moment to notice that a node has gone.
	for patience := 50; strings.Contains(log, `"status":"running"`); log = b.run("log", "--json") {
		if patience--; patience == 0 {
			b.t.Fatalf("an action was left in flight:\n%s", log)
		}
		time.Sleep(100 * time.Millisecond)
	}
	statuses := map[string]string{}
	for line := range strings.Lines(log) {
		var action tillAnswer
		if err := json.Unmarshal([]byte(line), &action); err != nil {
			b.t.Fatal(err)
		}
		statuses[action.ID] = action.Status
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	for ref, actions := range b.effects {
		if status := statuses[actions[0]]; len(actions) > 1 || status != "done" && status != "unknown" {
			b.t.Fatalf("%s took effect through %q, and the ledger calls the first %q", ref, actions, status)
		}
	}
	for ref, id := range b.told {
		if len(b.effects[ref]) == 0 || b.effects[ref][0] != id || statuses[id] != "done" {
			b.t.Fatalf("a client was told that %s did %s; the ledger calls it %q, and the till saw %q", id, ref, statuses[id], b.effects[ref])
		}
	}
}

// tillAnswer has no status if the gateway died or gave an error.
type tillAnswer struct {
	ID     string `json:"id"`
	Status string `json:"status"`
	text   string
}

func (a tillAnswer) tookEffect() bool { return a.Status == "done" || a.Status == "replayed" }

// tillClient is a `writ mcp` in front of a till. It takes calls side by side, and may die at any moment.
type tillClient struct {
	till  *till
	cmd   *exec.Cmd
	stdin io.WriteCloser
	// ended closes when the process has.
	ended  chan struct{}
	stderr bytes.Buffer

	mu      sync.Mutex
	waiting []chan []byte
}

func (b *till) connect() *tillClient { return b.launch(b.command("mcp")).greet() }

func (b *till) launch(cmd *exec.Cmd) *tillClient {
	c := &tillClient{till: b, cmd: cmd, ended: make(chan struct{})}
	c.stdin, _ = cmd.StdinPipe()
	stdout, _ := cmd.StdoutPipe()
	cmd.Stderr = &c.stderr
	if err := cmd.Start(); err != nil {
		b.t.Fatal(err)
	}
	b.t.Cleanup(c.kill)
	go func() {
		defer close(c.ended)
		for lines := bufio.NewScanner(stdout); lines.Scan(); {
			var m struct {
				ID *int `json:"id"`
			}
			if json.Unmarshal(lines.Bytes(), &m) == nil && m.ID != nil {
				c.mu.Lock()
				c.waiting[*m.ID] <- bytes.Clone(lines.Bytes())
				c.mu.Unlock()
			}
		}
		_ = cmd.Wait()
	}()
	return c
}

func (c *tillClient) greet() *tillClient {
	c.request("initialize", `{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"test","version":"1"}}`)
	fmt.Fprintln(c.stdin, `{"jsonrpc":"2.0","method":"notifications/initialized"}`)
	c.request("tools/list", "{}")
	return c
}

func (c *tillClient) request(method, params string) []byte {
	answer := make(chan []byte, 1)
	c.mu.Lock()
	id := len(c.waiting)
	c.waiting = append(c.waiting, answer)
	c.mu.Unlock()
	fmt.Fprintf(c.stdin, `{"jsonrpc":"2.0","id":%d,"method":%q,"params":%s}`+"\n", id, method, params)
	select {
	case line := <-answer:
		return line
	case <-c.ended:
		close(answer)
		return <-answer
	}
}

// call makes a call, under a key if keyed is set, and notes what it was told.
func (c *tillClient) call(tool, ref string, keyed bool) tillAnswer {
	meta := map[bool]string{true: fmt.Sprintf(`,"_meta":{"writ/key":%q}`, ref)}[keyed]
	line := c.request("tools/call", fmt.Sprintf(`{"name":%q,"arguments":{"ref":%q}%s}`, tool, ref, meta))
	var m struct {
		Result struct {
			Meta struct {
				Action tillAnswer `json:"writ/action"`
			} `json:"_meta"`
		} `json:"result"`
	}
	_ = json.Unmarshal(line, &m) // no answer has no status
	answer := m.Result.Meta.Action
	if answer.text = string(line); answer.tookEffect() && tool != "find" {
		c.till.mu.Lock()
		defer c.till.mu.Unlock()
		c.till.told[ref] = answer.ID
	}
	return answer
}

func (c *tillClient) kill() {
	_ = c.cmd.Process.Kill() // it may have ended already
	<-c.ended
}

func (c *tillClient) quit() {
	_ = c.stdin.Close()
	<-c.ended
}

// approveWire leaves a call to wire approved, and not yet run.
func (b *till) approveWire(ref string) {
	b.t.Helper()
	c := b.connect()
	defer c.kill()
	go c.call("wire", ref, false)
	for range 500 {
		for line := range strings.Lines(b.run("pending", "--json")) {
			var action tillAnswer
			if json.Unmarshal([]byte(line), &action) == nil && action.Status == "pending" {
				c.kill()
				b.run("approve", action.ID)
				return
			}
		}
	}
	b.t.Fatal("the call was never held")
}
