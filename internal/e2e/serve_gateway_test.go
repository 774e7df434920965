package e2e

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"writ/internal/record"
)

// The kiosk writes each call to a file. It fails a call that mentions "stuck" to refund, and holds one to wait
// until the file says "go".
func init() {
	roles["kiosk"] = func(args []string) {
		server := sdk.NewServer(&sdk.Implementation{Name: "kiosk", Version: "1"}, nil)
		for _, tool := range []string{"pay", "refund", "wait", "shred"} {
			server.AddTool(&sdk.Tool{Name: tool, InputSchema: map[string]any{"type": "object"}}, func(_ context.Context, r *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
				if tool == "refund" && strings.Contains(string(r.Params.Arguments), "stuck") {
					return &sdk.CallToolResult{IsError: true, Content: []sdk.Content{&sdk.TextContent{Text: "already paid out"}}}, nil
				}
				kioskWrite(args[0], tool+string(r.Params.Arguments))
				if tool == "wait" {
					kioskAwait(args[0], "go")
				}
				return new(sdk.CallToolResult), nil
			})
		}
		server.AddPrompt(&sdk.Prompt{Name: "menu"}, func(context.Context, *sdk.GetPromptRequest) (*sdk.GetPromptResult, error) {
			return &sdk.GetPromptResult{Description: "tea and buns"}, nil
		})
		_ = server.Run(context.Background(), &sdk.StdioTransport{})
	}
}

func kioskWrite(roll, line string) {
	if file, err := os.OpenFile(roll, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600); err == nil {
		fmt.Fprintln(file, line)
		file.Close()
	}
}

func kioskAwait(roll, word string) string {
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(5 * time.Millisecond) {
		if text, _ := os.ReadFile(roll); strings.Contains(string(text), word) || time.Now().After(deadline) {
			return string(text)
		}
	}
}

func kioskConfig(t *testing.T) (config, roll string) {
	roll = filepath.Join(t.TempDir(), "roll")
	return fmt.Sprintf(`
servers:
  kiosk:
    command: %s
    tools:
      pay: {undo: {tool: refund, args: '{"ref": args.ref}'}}
rules: [{tool: "kiosk.{pay,wait,shred}", then: allow}]
`, record.Canonical(playing("kiosk", roll))), roll
}

func (s *apiServer) callKiosk(token, path, tool, arguments string) apiReply {
	return s.send(token, "POST "+path, `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"`+tool+`","arguments":`+arguments+`,"_meta":{
		"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{},"writ/session":"s"}}}`,
		"Content-Type", "application/json", "Accept", "application/json, text/event-stream",
		"MCP-Protocol-Version", "2026-07-28", "Mcp-Method", "tools/call", "Mcp-Name", tool)
}

func TestServeLetsOnlyAgentsCallTools(t *testing.T) {
	config, roll := kioskConfig(t)
	u := newUser(t, config)
	s := u.serveAPI()
	for role, code := range map[string]int{"agent": 200, "admin": 200, "reviewer": 403, "auditor": 403} {
		token := u.apiToken(role, "--role", role)
		for _, path := range []string{"/mcp", "/mcp/kiosk"} {
			if reply := s.callKiosk(token, path, "pay", `{"ref":"`+role+path+`"}`); reply.code != code {
				t.Errorf("%s at %s: %s", role, path, reply.text)
			}
		}
	}
	if reply := s.callKiosk("", "/mcp", "pay", `{}`); reply.code != http.StatusUnauthorized {
		t.Error(reply.text)
	}
	if calls := kioskAwait(roll, ""); strings.Count(calls, "pay") != 4 {
		t.Error(calls)
	}
}

func TestServeKeepsPromptsWithinCeilingsAndHalts(t *testing.T) {
	config, _ := kioskConfig(t)
	u := newUser(t, config)
	s, whole, narrow := u.serveAPI(), u.apiToken("whole"), u.apiToken("narrow", "--tools", "kiosk.pay")
	sees := func(token, method, word string) bool {
		body := `{"jsonrpc":"2.0","id":1,"method":"` + method + `","params":{"name":"menu"}}`
		return strings.Contains(s.send(token, "POST /mcp", body, "Content-Type", "application/json").text, word)
	}
	if !sees(whole, "prompts/list", "menu") || !sees(whole, "prompts/get", "buns") {
		t.Error("a token with no ceiling is kept from a prompt")
	}
	if sees(narrow, "prompts/list", "menu") || sees(narrow, "prompts/get", "buns") {
		t.Error("a token for one tool reaches a prompt")
	}
	if u.run("halt"); !sees(whole, "prompts/get", "halted") {
		t.Error("a halt lets a prompt through")
	}
}

func TestServeFinishesAnEffectAsItStops(t *testing.T) {
	config, roll := kioskConfig(t)
	u := newUser(t, config)
	s, agent, answered := u.serveAPI(), u.apiToken("bot"), make(chan apiReply)
	go func() { answered <- s.callKiosk(agent, "/mcp", "wait", `{}`) }()
	kioskAwait(roll, "wait")
	go s.stop()
	for err := error(nil); err == nil; time.Sleep(5 * time.Millisecond) {
		_, err = s.client.Head(s.url + "/healthz")
	}
	kioskWrite(roll, "go")
	if reply := <-answered; !strings.Contains(reply.text, `"status":"done"`) {
		t.Error(reply.text, s.stop())
	}
}

func TestCommandsUndoNewestFirstAndNameWhatIsLeft(t *testing.T) {
	config, roll := kioskConfig(t)
	apiBothWays(t, config, func(t *testing.T, s *apiServer, person *user, agent string) {
		defer os.Remove(roll)
		for _, call := range []string{"pay a", "shred b", "pay stuck", "pay c", "pay d", "pay e"} {
			tool, ref, _ := strings.Cut(call, " ")
			s.callKiosk(agent, "/mcp", tool, `{"ref":"`+ref+`"}`)
		}
		before := kioskAwait(roll, "")
		person.apiExpect(0, apiArgs("undo --last --dry-run"), "by calling kiosk.refund", `ref: "e"`)
		person.apiWith("CLAUDECODE=1").apiExpect(1, apiArgs("undo --last"), "agent's shell")
		s.holder(agent).apiWith("CLAUDECODE=1").apiExpect(1, apiArgs("undo --last"), "is pending")
		if after := kioskAwait(roll, ""); after != before {
			t.Fatal(after)
		}
		person.run("approve", apiParse(person.run("pending", "--json")).ID)
		s.holder(agent).apiExpect(0, apiArgs("undo --last"), "Undid")
		d := apiLines(person.run("log", "--json", "--tool", "kiosk.pay"))[3].ID
		person.apiExpect(0, apiArgs("undo "+d), "Undid")
		person.apiExpect(1, apiArgs("undo "+d), "is undone")

		s.callKiosk(person.apiToken("other"), "/mcp", "shred", `{}`)
		person.apiExpect(2, apiArgs("undo --session s"), "--principal")
		person.apiExpect(1, apiArgs("undo --session s --principal bot"), "2 of 4", "already paid out", "how to undo kiosk.shred")
		want := `refund{"ref":"e"} refund{"ref":"d"} shred{} refund{"ref":"c"} refund{"ref":"a"}`
		if got := strings.Fields(strings.TrimPrefix(kioskAwait(roll, ""), before)); strings.Join(got, " ") != want {
			t.Errorf("the kiosk got %s", got)
		}
		person.apiExpect(0, apiArgs("pending"), "UNDO_FAILED")
	})
}
