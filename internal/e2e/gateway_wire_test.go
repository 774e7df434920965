package e2e

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// These tests write the bytes themselves, as no SDK would.
func init() {
	roles["gateway-raw"] = func(args []string) {
		if len(args) > 0 {
			fmt.Fprintln(os.Stderr, "no licence")
			os.Exit(3)
		}
		for lines := bufio.NewReader(os.Stdin); ; {
			line, err := lines.ReadString('\n')
			if err != nil {
				return
			}
			if strings.Contains(line, `"name":"crash"`) {
				os.Exit(1)
			}
			fmt.Println(gatewayRawAnswer(line))
		}
	}
}

func gatewayRawAnswer(line string) string {
	var m struct {
		ID     jsontext.Value `json:"id"`
		Method string         `json:"method"`
		Params jsontext.Value `json:"params"`
	}
	if _ = json.Unmarshal([]byte(line), &m); m.ID == nil {
		return ""
	}
	result := `{"content":[{"type":"hologram","n":1.0e400,"cut":"\ud83d"}],"_meta":{"writ/action":"forged","theirs":1},"got":` + string(m.Params) + `}`
	switch called := func(tool string) bool { return strings.Contains(line, `"name":"`+tool+`"`) }; {
	case m.Method == "initialize":
		result = `{"protocolVersion":"2025-11-25","capabilities":{"tools":{}},"serverInfo":{"name":"raw","version":"1"}}`
	case m.Method == "tools/list":
		result = `{"novel":true,"tools":[{"name":"echo","description":"cut \ud83d"},{"name":"crash"},{"name":"slow"},{"name":"mixup"},{"name":"twice"},{"name":"task"}]}`
	case m.Method == "tasks/get":
		result = `{"taskId":"t1","status":"completed"}`
	case m.Method != "tools/call":
		return `{"jsonrpc":"2.0","id":` + string(m.ID) + `,"error":{"code":-32601,"message":"the server saw it"}}`
	case called("task"):
		result = `{"task":{"taskId":"t1","status":"working"}}`
	case called("mixup"):
		result = `{"content":[],"_meta":{"writ/request_id":"another"}}`
	case called("twice"):
		result = `{"content":[],"isError":true,"isError":false}`
	case called("slow"):
		fmt.Println(`{"jsonrpc":"2.0","method":"notifications/message","params":{"level":"info","data":"begun"}}`)
		time.Sleep(500 * time.Millisecond)
	}
	return `{"result":` + result + `,"jsonrpc":"2.0","id":` + string(m.ID) + `}`
}

type gatewayPipe struct {
	t   *testing.T
	cmd *exec.Cmd
	in  io.WriteCloser
	out io.ReadCloser
	buf *bufio.Reader
}

func (u *user) gatewayPipe(args ...string) *gatewayPipe {
	if args == nil {
		args = append([]string{"--name", "raw", "--"}, playing("gateway-raw")...)
	}
	p := &gatewayPipe{t: u.t, cmd: u.command(append([]string{"mcp"}, args...)...)}
	p.in, _ = p.cmd.StdinPipe()
	p.out, _ = p.cmd.StdoutPipe()
	if err := p.cmd.Start(); err != nil {
		u.t.Fatal(err)
	}
	p.buf = bufio.NewReader(p.out)
	u.t.Cleanup(p.leave)
	p.expect(gatewayInitialize, `"2025-11-25"`)
	return p
}

func (p *gatewayPipe) leave() {
	_, _ = p.in.Close(), p.out.Close()
	_ = p.cmd.Wait()
}

const gatewayInitialize = `{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{}}}`

func gatewayCall(tool, rest string) string {
	return `{"jsonrpc":"2.0","id":7,"method":"tools/call","params":{"name":"` + tool + `"` + rest + `}}`
}

func gatewayHas(t *testing.T, request, reply string, words ...string) string {
	t.Helper()
	for _, word := range words {
		if word, absent := strings.CutPrefix(word, "!"); strings.Contains(reply, word) == absent {
			t.Errorf("%.200s\ngave %.800s\nwhich is wrong about %s", request, reply, word)
		}
	}
	return reply
}

// expect sends a line, and checks that the next has each word, or lacks it if it starts with "!".
func (p *gatewayPipe) expect(line string, words ...string) string {
	p.t.Helper()
	_, _ = io.WriteString(p.in, line+"\r\n")
	reply, err := p.buf.ReadString('\n')
	if err != nil {
		p.t.Fatalf("%.200s: %v", line, err)
	}
	return gatewayHas(p.t, line, reply, words...)
}

func TestGatewayPassesWhatItDoesNotUnderstand(t *testing.T) {
	p := newUser(t, gatewayAllow).gatewayPipe()
	p.expect(`{"jsonrpc":"2.0","id":9007199254740993,"method":"tools/list"}`, `"id":9007199254740993`, `"novel":true`, `"echo"`)
	p.expect(gatewayCall("echo", `,"arguments":{"n": 9007199254740993},"future":[1.50],"_meta":{"mine":2,"writ/prompt":"private","writ/dedupe_key":"forged"}`),
		`{"n": 9007199254740993}`, `"future":[1.50]`, `"mine":2`, `"writ/request_id"`, "!private", "!forged",
		`{"type":"hologram","n":1.0e400,"cut":"\ud83d"}`, `"theirs":1`, `"status":"done"`)
	p.expect(gatewayCall("echo", `,"arguments":{"n":9007199254740992}`), `"status":"done"`)
	p.expect(gatewayCall("echo", `,"arguments":{"n":9007199254740993}`), `"status":"replayed"`, `"cut":"\ud83d"`, "REPLAYED")
	p.expect(gatewayCall("task", `,"task":{}`), `"taskId":"t1"`)
	p.expect(`{"jsonrpc":"2.0","id":1,"method":"tasks/get","params":{"taskId":"t1"}}`, "completed")
}

func TestGatewayNamesBadInputAndKeepsServing(t *testing.T) {
	p := newUser(t, gatewayAllow).gatewayPipe()
	for _, bad := range [][]string{
		{`{"jsonrpc":`, "-32700"},
		{`[` + gatewayCall("echo", "") + `]`, "batches"},
		{gatewayCall("echo", "") + `{}`, "more follows"},
		{gatewayCall("echo", `,"name":"crash"`), "duplicate", `"id":7`},
		{gatewayCall("echo", `,"arguments":{"a":{"b":1,"b":2}}`), "duplicate", `"id":7`},
		{gatewayCall("echo", `,"Name":"crash"`), "only by case", `"id":7`},
		{gatewayCall("echo", `,"argumentſ":{}`), "only by case"},
		{`{"jsonrpc":"2.0","id":1,"method":"ping","METHOD":"tools/call"}`, "only by case"},
		{`{"jsonrpc":"2.0","id":{},"method":"ping"}`, "string or a number"},
		{`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":[]}`, "must be objects"},
		{`{"jsonrpc":"2.0","id":1,"method":"tools/run"}`, "-32601", "!the server saw it"},
		{gatewayCall("echo", `,"arguments":[]`), "must be a JSON object"},
		{gatewayCall("echo", `,"_meta":{"writ/key":5}`), "hold a string"},
		{gatewayCall("echo", `,"requestState":"guess"`), "requestState"},
		{gatewayCall("echo", `,"arguments":{"a":`+strings.Repeat("[", 300)+strings.Repeat("]", 300)+`}`), "nested"},
		{gatewayCall("echo", `,"arguments":`+strings.Repeat("[", 100_000)), "depth"},
		{`{"method":"tools/call","params":{"a":"` + strings.Repeat("x", 65<<20) + `"},"jsonrpc":"2.0","id":"last"}`, "64 MiB", `"id":"last"`},
	} {
		p.expect(bad[0], append(bad[1:], `!"got"`)...)
	}
	p.expect(gatewayCall("echo", ""), `"status":"done"`)
}

func TestGatewayCallsAnUnansweredEffectUnknown(t *testing.T) {
	p := newUser(t, gatewayAllow).gatewayPipe()
	p.expect(gatewayCall("mixup", ""), `"status":"unknown"`, "another call's")
	p.expect(gatewayCall("twice", ""), `"status":"unknown"`, "duplicate")
	p.expect(gatewayCall("crash", ""), `"status":"unknown"`, "exit status 1")
	p.expect(gatewayCall("echo", ""), `"status":"done"`)
}

func TestGatewayRecordsAnEffectWhoseClientHasLeft(t *testing.T) {
	u := newUser(t, gatewayAllow)
	p := u.gatewayPipe()
	p.expect(gatewayCall("slow", ""), "begun")
	p.leave()
	u.gatewayPipe().expect(gatewayCall("slow", ""), `"status":"done"`, "hologram")
}

func TestGatewayAnswersAScript(t *testing.T) {
	cmd := newUser(t, gatewayAllow).command(append([]string{"mcp", "--", "sh", "-c", `exec "$@" # ${secret:none}`, "sh"}, playing("gateway-raw")...)...)
	cmd.Stdin = strings.NewReader("\ufeff" + gatewayInitialize + "\n" + gatewayCall("echo", ""))
	out, err := cmd.Output()
	gatewayHas(t, "a script", fmt.Sprint(string(out), err), "serverInfo", `"status":"done"`, "<nil>")
}

func TestGatewayDismissesAFormThatTheClientCannotShow(t *testing.T) {
	p := newUser(t, gatewayAllow+"servers: {shop: "+gatewayUpstream(t, modernEra, "stdio")+"}").gatewayPipe("shop")
	p.expect(gatewayCall("greet", ""), "elicitation/create", `"id":1`)
	p.expect(`{"jsonrpc":"2.0","id":1,"error":{"code":-32601,"message":"no forms"}}`, "hello", `"status":"done"`)
}

func TestGatewayGatesAnswers(t *testing.T) {
	for _, era := range gatewayEras {
		rules := "rules: [{tool: '*', then: allow}, {tool: shop.greet, when: 'answers.exists(k, answers[k].content.name == \"world\")', then: deny}]\n"
		u := newUser(t, rules+"servers: {shop: "+gatewayUpstream(t, era, "stdio")+"}")
		if _, status, text := gatewayConnect(t, modernEra, u.gatewayTransport("stdio")).call(t.Context(), "greet", nil); !strings.Contains(text, "cancelled in flight") {
			t.Errorf("with a %s server the call is %s: %s", era, status, text)
		}
	}
}

func TestGatewayRecordsALateAnswer(t *testing.T) {
	u := newUser(t, gatewayAllow+"servers: {raw: {timeout: 200ms}}")
	p := u.gatewayPipe()
	p.expect(gatewayCall("slow", ""), "begun")
	p.expect("", `"status":"unknown"`)
	gatewayAwait(t, "the late answer", func() bool { return strings.Contains(u.run("log", "--json"), `"status":"done"`) })
}

func TestGatewayNeverSendsAnEffectTwice(t *testing.T) {
	var calls atomic.Int64
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		w.Header().Set("Mcp-Session-Id", "s")
		if status := regexp.MustCompile(`"status":(\d+)`).FindSubmatch(body); status != nil {
			var code int
			if calls.Add(1); r.Header.Get("Idempotency-Key") == "" {
				t.Error("the key's header is missing")
			}
			if _ = json.Unmarshal(status[1], &code); code == 0 {
				panic(http.ErrAbortHandler)
			}
			w.Header().Set("Location", "/")
			w.WriteHeader(code)
			return
		}
		_, _ = io.WriteString(w, strings.ReplaceAll(gatewayRawAnswer(string(body)), ",", ",\n"))
	}))
	t.Cleanup(web.Close)
	// Go sends a request again by itself if it has this header and its connection, having been used before, breaks.
	p := newUser(t, gatewayAllow+"servers: {raw: {url: '"+web.URL+"', tools: {echo: {idempotency: {header: Idempotency-Key}}}}}").gatewayPipe("raw")
	for i, c := range [][2]string{{"0", "unknown"}, {"500", "unknown"}, {"307", "safe to try"}, {"404", "safe to try"}, {"401", "writ login raw"}} {
		if p.expect(gatewayCall("echo", `,"arguments":{"status":`+c[0]+`}`), c[1]); calls.Load() != int64(i+1) {
			t.Fatalf("%d calls arrived of %d made", calls.Load(), i+1)
		}
	}
}

func TestGatewayKeepsPrincipalsApartOverHTTP(t *testing.T) {
	u := newUser(t, gatewayAllow+"servers: {shop: "+gatewayUpstream(t, modernEra, "http")+"}")
	s, one, other := u.serveAPI(), u.apiToken("one"), u.apiToken("other")
	post := func(token, body string, status int, word string, headers ...string) apiReply {
		t.Helper()
		reply := s.send(token, "POST /mcp/shop", body, append(headers, "Content-Type", "application/json")...)
		gatewayHas(t, body, fmt.Sprint("HTTP ", reply.code, " ", reply.text), fmt.Sprint("HTTP ", status), word)
		return reply
	}
	session := post(one, gatewayInitialize, 200, "shop").header.Get("Mcp-Session-Id")
	post(one, gatewayCall("pay", ""), 200, "payment 1", "Mcp-Session-Id", session)
	post(other, gatewayCall("pay", ""), 404, "no such session", "Mcp-Session-Id", session)
	post(u.apiToken("eye", "--role", "auditor"), gatewayInitialize, 403, "role")

	meta := `,"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{"elicitation":{}}}`
	headers := []string{"Mcp-Protocol-Version", modernEra, "Mcp-Method", "tools/call", "Mcp-Name", "greet"}
	post(one, gatewayCall("pay", meta), 400, "-32020", headers...)
	post(one, gatewayCall("greet", meta+`,"arguments":{"region":"north"}`), 400, "Mcp-Param-Region", headers...)
	asked := post(one, gatewayCall("greet", meta), 200, "input_required", headers...).text
	answer := meta + `,"inputResponses":{"who":{"action":"accept","content":{"name":"one"}}},` + regexp.MustCompile(`"requestState":"\w+"`).FindString(asked)
	post(other, gatewayCall("greet", answer), 400, "requestState", headers...)
	post(one, gatewayCall("greet", answer+`,"arguments":{"more":1}`), 400, "requestState", headers...)
	post(one, gatewayCall("greet", answer), 200, "hello one again", headers...)
	post(one, gatewayCall("greet", answer), 400, "requestState", headers...)
}

func TestGatewayEndsTheStreamsOfARevokedToken(t *testing.T) {
	u := newUser(t, "servers: {shop: "+gatewayUpstream(t, legacyEra, "http")+"}")
	s, token := u.serveAPI(), u.apiToken("bot")
	request, _ := http.NewRequest(http.MethodGet, s.url+"/mcp", nil)
	request.Header.Set("Accept", "text/event-stream")
	request.Header.Set("Mcp-Session-Id", s.send(token, "POST /mcp", gatewayInitialize, "Content-Type", "application/json").header.Get("Mcp-Session-Id"))
	stream, err := (&http.Client{Transport: gatewayBearer(token), Timeout: 30 * time.Second}).Do(request)
	if err != nil || stream.StatusCode != http.StatusOK {
		t.Fatal(stream, err)
	}
	defer stream.Body.Close()
	u.run("revoke", apiLines(u.run("token", "list", "--json"))[0].ID)
	if _, err := io.ReadAll(stream.Body); err != nil {
		t.Errorf("the stream did not end: %v", err)
	}
}
