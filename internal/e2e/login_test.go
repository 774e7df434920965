package e2e

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"golang.org/x/oauth2"
)

// oauthProvider is an MCP server with its own issuer. A refresh token works once, and a second use ends the grant.
type oauthProvider struct {
	*httptest.Server
	sync.Mutex
	client, challenge, scope string
	// issued counts the tokens, and access and refresh are the valid ones.
	issued          int
	access, refresh string
	lifetime        int
	// writes counts the requests to call the tool "write", refused or not.
	writes int
}

func newOAuthProvider(t *testing.T) *oauthProvider {
	p, mux, tools := &oauthProvider{lifetime: 3600}, http.NewServeMux(), carelessHandler()
	route := func(pattern string, answer func(*http.Request) (int, any)) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			p.Lock()
			defer p.Unlock()
			status, body := answer(r)
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(status)
			_ = json.MarshalWrite(w, body)
		})
	}
	route("GET /about", func(*http.Request) (int, any) {
		return 200, map[string]any{"resource": p.URL + "/mcp", "authorization_servers": []string{p.URL + "/issuer"}}
	})
	route("GET /.well-known/oauth-authorization-server/issuer", func(*http.Request) (int, any) {
		return 200, map[string]any{
			"issuer": p.URL + "/issuer", "authorization_endpoint": p.URL + "/authorize", "token_endpoint": p.URL + "/token", "registration_endpoint": p.URL + "/register",
			"code_challenge_methods_supported": []string{"S256"}, "token_endpoint_auth_methods_supported": []string{"client_secret_basic", "none"},
		}
	})
	route("POST /register", func(*http.Request) (int, any) {
		return 201, map[string]any{"client_id": "registered", "token_endpoint_auth_method": "none"}
	})
	route("POST /token", p.token)
	mux.HandleFunc("GET /authorize", func(w http.ResponseWriter, r *http.Request) {
		p.set(func() { p.challenge, p.scope = r.FormValue("code_challenge"), r.FormValue("scope") })
		back := url.Values{"code": {"the-code"}, "state": {r.FormValue("state")}, "iss": {p.URL + "/issuer"}}
		fmt.Fprint(w, r.FormValue("redirect_uri")+"?"+back.Encode())
	})
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		var valid bool
		p.set(func() {
			p.writes += strings.Count(string(body), `"name":"write"`)
			valid = p.access != "" && r.Header.Get("Authorization") == "Bearer "+p.access
		})
		if r.Body = io.NopCloser(strings.NewReader(string(body))); valid {
			tools.ServeHTTP(w, r)
			return
		}
		w.Header().Set("WWW-Authenticate", `Bearer scope="pay", resource_metadata="`+p.URL+`/about"`)
		w.WriteHeader(http.StatusUnauthorized)
	})
	p.Server = httptest.NewServer(mux)
	t.Cleanup(p.Close)
	return p
}

func (p *oauthProvider) set(change func()) {
	p.Lock()
	defer p.Unlock()
	change()
}

func (p *oauthProvider) token(r *http.Request) (int, any) {
	proven := oauth2.S256ChallengeFromVerifier(r.FormValue("code_verifier")) == p.challenge && r.FormValue("code") == "the-code"
	if r.FormValue("grant_type") == "refresh_token" {
		proven = p.refresh != "" && r.FormValue("refresh_token") == p.refresh
	}
	if !proven || r.FormValue("resource") != p.URL+"/mcp" {
		p.access, p.refresh = "", ""
		return 400, map[string]any{"error": "invalid_grant"}
	}
	name, password, _ := r.BasicAuth()
	p.client = r.FormValue("client_id") + name + ":" + password
	p.issued++
	p.access, p.refresh = fmt.Sprint("access-SENSITIVEVALUE-", p.issued), fmt.Sprint("refresh-SENSITIVEVALUE-", p.issued)
	return 200, map[string]any{"access_token": p.access, "refresh_token": p.refresh, "token_type": "Bearer", "expires_in": p.lifetime}
}

func (p *oauthProvider) config(path, more string) string {
	return fmt.Sprintf("rules: [{tool: '*', then: allow}]\nservers: {bank: {url: %q, %s}}", p.URL+path, more)
}

func oauthVisit(t *testing.T, address string) string {
	t.Helper()
	response, err := http.Get(address)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	page, _ := io.ReadAll(response.Body)
	return string(page)
}

// oauthSignIn runs `writ login bank`. comeBack gets the address that the provider sends the browser to, and the terminal.
func oauthSignIn(u *user, comeBack func(address string, terminal io.Writer)) (problems string, status int) {
	u.t.Helper()
	cmd := u.command("login", "bank")
	var stderr strings.Builder
	cmd.Stderr = &stderr
	in, _ := cmd.StdinPipe()
	out, _ := cmd.StdoutPipe()
	if err := cmd.Start(); err != nil {
		u.t.Fatal(err)
	}
	for lines := bufio.NewScanner(out); lines.Scan(); {
		if address := strings.TrimSpace(lines.Text()); strings.HasPrefix(address, "http://") {
			comeBack(oauthVisit(u.t, address), in)
		}
	}
	_ = cmd.Wait()
	return stderr.String(), cmd.ProcessState.ExitCode()
}

func oauthSignedIn(u *user) {
	u.t.Helper()
	if problems, status := oauthSignIn(u, func(address string, _ io.Writer) {
		oauthVisit(u.t, strings.NewReplacer("state=", "state=other", "the-code", "another").Replace(address)) // from a stale tab
		oauthVisit(u.t, address)
	}); status != 0 {
		u.t.Fatal(problems)
	}
}

func TestLoginFromFirstRefusalToLogout(t *testing.T) {
	p := newOAuthProvider(t)
	u := newUser(t, p.config("/mcp", ""))
	var seen string
	expect := func(agent *secretAgent, tool, want string) {
		t.Helper()
		told, _, _ := agent.call(tool, `{}`)
		if seen += told; !strings.Contains(told, want) {
			t.Fatalf("%s should say %q: %s", tool, want, told)
		}
	}
	agent := startSecretAgent(u)
	expect(agent, "read", "writ login bank")
	oauthSignedIn(u)
	agent = startSecretAgent(u)
	expect(agent, "read", "Bearer [secret:bank-login]")

	p.set(func() { p.access = "" })
	expect(agent, "write", "try again")
	expect(agent, "write", "Bearer [secret:bank-login]")
	p.set(func() {
		if p.writes > 2 || p.issued != 2 || p.client != "registered:" || p.scope != "pay" {
			t.Errorf("%d writes and %d tokens, for client %q with scope %q", p.writes, p.issued, p.client, p.scope)
		}
	})

	u.configure(p.config("/elsewhere", ""))
	expect(startSecretAgent(u), "read", "needs a sign-in")
	u.configure(p.config("/mcp", ""))
	p.set(func() { p.access, p.refresh = "", "" })
	expect(startSecretAgent(u), "read", "writ login bank")
	refuseSecretIn(t, seen+agent.stop()+secretTraces(u), "SENSITIVEVALUE")

	oauthSignedIn(u)
	u.run("logout", "bank")
	expect(startSecretAgent(u), "read", "needs a sign-in")
}

func TestLoginIsRenewedOnceByManyProcesses(t *testing.T) {
	p := newOAuthProvider(t)
	p.lifetime = 1
	u := newUser(t, p.config("/mcp", `oauth: {client_id: ours, client_secret: "${secret:client}", scopes: [a, b]}`))
	setSecret(u, "client", "client-password")
	if problems, status := oauthSignIn(u, func(address string, terminal io.Writer) { fmt.Fprintln(terminal, address) }); status != 0 {
		t.Fatal(problems)
	}
	p.set(func() { p.lifetime = 3600 })
	time.Sleep(500 * time.Millisecond) // renewal is due at half the token's life
	var agents sync.WaitGroup
	for range 4 {
		agents.Go(func() {
			if told, _, status := startSecretAgent(u).call("read", `{}`); status != "done" {
				t.Error(told)
			}
		})
	}
	agents.Wait()
	p.set(func() {
		if p.issued != 2 || p.client != "ours:client-password" || p.scope != "a b" && p.scope != "b a" {
			t.Errorf("%d tokens, for client %q with scope %q", p.issued, p.client, p.scope)
		}
	})
}

func TestLoginStoresNothingAfterABadAnswer(t *testing.T) {
	u := newUser(t, newOAuthProvider(t).config("/mcp", ""))
	for want, change := range map[string]*strings.Replacer{
		"issuer":        strings.NewReplacer("issuer", "other"),
		"access_denied": strings.NewReplacer("code=the-code", "error=access_denied"),
	} {
		problems, status := oauthSignIn(u, func(address string, _ io.Writer) { oauthVisit(t, change.Replace(address)) })
		if status != 1 || !strings.Contains(problems, want) || u.run("secret", "list") != "" {
			t.Errorf("should fail with %q, and exited %d: %s", want, status, problems)
		}
	}
}
