package e2e

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestServeKeepsPrincipalsApart(t *testing.T) {
	u := newUser(t, commandsConfig)
	s, owner, stranger := u.serveAPI(), u.apiToken("owner"), u.apiToken("stranger")
	done, held := s.perform(owner, "k", "bank.pay", `{"amount":1}`), s.claim(owner, "h", "mail.send", `{}`).ID
	s.send(owner, "POST /v1/halt", `{"reason":"private"}`)

	for _, request := range []string{"GET /v1/actions/" + done, "GET /v1/actions/" + held[10:], "GET /v1/actions/" + done + "/undo", "POST /v1/actions/" + done + "/undo"} {
		if reply := s.send(stranger, request, ""); reply.code != http.StatusNotFound {
			t.Errorf("%s: %s", request, reply.text)
		}
	}
	if reply := s.send(stranger, "POST /v1/actions/"+done+"/result", `{"ok":true}`); reply.code != http.StatusNotFound {
		t.Error(reply.text)
	}
	for _, path := range []string{"actions", "actions?principal=owner", "actions?session=s", "pending", "undoable?session=s", "undoable?last=true&principal=owner", "tokens", "halt"} {
		if reply := s.send(stranger, "GET /v1/"+path, ""); reply.code != http.StatusOK || strings.Contains(reply.text, "owner") {
			t.Errorf("%s: %s", path, reply.text)
		}
	}
	if own := s.claim(stranger, "k", "bank.pay", `{"amount":1}`); own.ID == done || !own.Proceed {
		t.Errorf("the same key, session and call joined another's action: %s", own.text)
	}
	other := s.holder(stranger)
	other.apiExpect(1, apiArgs("halt --principal owner"), "only itself")
	other.apiExpect(1, apiArgs("why --as owner bank.pay {}"), "only about itself")
	other.apiExpect(1, apiArgs("revoke owner"), "there is no")
	other.apiExpect(0, apiArgs("halt"), "Halted principal stranger")
	s.holder(owner).apiExpect(1, apiArgs("approve "+held), "needs the role reviewer")
	s.holder(u.apiToken("owner", "--role", "reviewer")).apiExpect(1, apiArgs("approve "+held))
	s.holder(u.apiToken("narrow", "--role", "reviewer", "--tools", "bank.*")).apiExpect(1, apiArgs("approve "+held), "does not cover")
	s.holder(u.apiToken("audit", "--role", "auditor")).apiExpect(0, apiArgs("log"), "owner", "stranger")
}

func TestServeTokensOnlyNarrowAndDieWithTheirParent(t *testing.T) {
	u := newUser(t, "rules: [{tool: '*.*', then: allow}]")
	s, parent := u.serveAPI(), u.apiToken("lead", "--tools", "{bank.*,mail.send}", "--tools", "crm.*", "--expires", "30d")
	child := s.holder(parent).apiToken("helper", "--tools", "bank.*", "--tools", "db.*")
	s.holder(parent).apiExpect(1, apiArgs("token create boss --role admin"), "keeps its parent's role")
	for tool, may := range map[string]bool{"bank.pay": true, "mail.send": false, "db.drop": false} {
		if claim := s.claim(child, tool, tool, `{}`); claim.Proceed != may {
			t.Errorf("%s: %s", tool, claim.text)
		}
	}
	if list := u.apiExpect(0, apiArgs("token list --json"), "lead/helper"); strings.Contains(list, child) || strings.Contains(list, "sha256") {
		t.Error(list)
	}
	u.apiExpect(0, apiArgs("revoke lead"), "Revoked the token of lead")
	brief := u.apiToken("brief", "--expires", "1ms")
	time.Sleep(2 * time.Millisecond)
	for _, token := range []string{parent, child, brief, "", "writ_x_y"} {
		if reply := s.send(token, "GET /v1/me", ""); reply.code != http.StatusUnauthorized || reply.header.Get("WWW-Authenticate") == "" {
			t.Errorf("%q: %s", token, reply.text)
		}
	}
}

func TestServeRefusesBadInputAndGoesOn(t *testing.T) {
	u := newUser(t, commandsConfig)
	s, admin := u.serveAPI(), u.apiToken("ops", "--role", "admin")
	for _, c := range []struct {
		request, body string
		code          int
		cause         string
	}{
		{"POST /v1/actions", `{"tool":`, 400, "not valid JSON"},
		{"POST /v1/actions", `{"tool":"a.b"} {}`, 400, "not valid JSON"},
		{"POST /v1/actions", `{"tool":"a.b","tool":"a.c"}`, 400, "duplicate"},
		{"POST /v1/actions", `{"tool":"a.b","arguments":{"x":1,"x":2}}`, 400, "duplicate"},
		{"POST /v1/actions", `{"Tool":"a.b"}`, 400, "/Tool"},
		{"POST /v1/actions", `{"tool":7}`, 400, "/tool"},
		{"POST /v1/actions", `{"tool":"a.b","arguments":` + strings.Repeat("[", 20000), 400, "depth"},
		{"POST /v1/actions", `{"tool":"a.b"}`, 400, "Idempotency-Key"},
		{"POST /v1/actions", `{"tool":"a.b","wait":"1h"}`, 400, "at most"},
		{"POST /v1/actions/abcd/result", `{"result":1}`, 400, `"ok"`},
		{"POST /v1/actions/abcd/resolve", `{"reason":"x"}`, 400, `"happened"`},
		{"POST /v1/resume?session=s", ``, 400, "unknown query parameter"},
		{"GET /v1/actions?stauts=done", ``, 400, "status"},
		{"GET /v1/actions?limit=1&limit=2", ``, 400, "2 times"},
		{"GET /v1/actions?limit=many", ``, 400, "int"},
		{"GET /v1/actions?limit=10001", ``, 400, "10000"},
		{"GET /v1/actions/abcd", ``, 404, "no action"},
		{"GET /v1/nothing", ``, 404, "openapi.json"},
		{"DELETE /v1/actions", ``, 405, "GET, POST"},
	} {
		reply := s.send(admin, c.request, c.body)
		if reply.code != c.code || !strings.Contains(reply.Detail, c.cause) || reply.header.Get("Content-Type") != "application/problem+json" {
			t.Errorf("%s %.60s: %s", c.request, c.body, reply.text)
		}
	}
	if acted := u.run("log", "--json"); acted != "" {
		t.Error(acted)
	}
	if reply := s.send(admin, "POST /v1/why", "\ufeff{\"tool\":\r\n\"a.b\"}\r\n"); reply.code != http.StatusOK {
		t.Error(reply.text)
	}
}

func TestServeChecksHostAndOrigin(t *testing.T) {
	u := newUser(t, "")
	s, token := u.serveAPI("--allow-host", "https://Writ.example:8443"), u.apiToken("bot")
	for header, code := range map[string]int{
		"Host localhost:1": 200, "Host [::1]": 200, "Host writ.example": 200, "Origin " + s.url: 200, "Origin https://writ.example": 200,
		"Host other.example": 403, "Host localhost.other.example": 403, "Host 192.0.2.1": 403,
		"Origin http://other.example": 403, "Origin null": 403, "Origin http://127.0.0.1.other.example": 403,
	} {
		if reply := s.send(token, "GET /v1/me", "", apiArgs(header)...); reply.code != code {
			t.Errorf("%s: %s", header, reply.text)
		}
	}
	if health := s.send("", "GET /healthz", ""); health.Status != "ok" {
		t.Error(health.text)
	}
}

func TestServeOverTLS(t *testing.T) {
	donor := httptest.NewTLSServer(nil)
	donor.Close()
	u, pair := newUser(t, ""), donor.TLS.Certificates[0]
	key, err := x509.MarshalPKCS8PrivateKey(pair.PrivateKey)
	certFile, keyFile := filepath.Join(u.home, "cert.pem"), filepath.Join(u.home, "key.pem")
	if err := errors.Join(err,
		os.WriteFile(certFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: pair.Certificate[0]}), 0o600),
		os.WriteFile(keyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), 0o600),
	); err != nil {
		t.Fatal(err)
	}
	s, token, trusted := u.serveAPI("--tls-cert", certFile, "--tls-key", keyFile), u.apiToken("bot"), x509.NewCertPool()
	s.holder(token).apiExpect(1, apiArgs("log"), "certificate")
	trusted.AddCert(donor.Certificate())
	s.client.Transport = &http.Transport{TLSClientConfig: &tls.Config{RootCAs: trusted}}
	if reply := s.send(token, "GET /v1/me", ""); reply.code != http.StatusOK || !strings.HasPrefix(s.url, "https://") {
		t.Error(s.url, reply.text)
	}
}

func TestServeAnswersAWaitingClaimAsItStops(t *testing.T) {
	u := newUser(t, "")
	s, agent, waited := u.serveAPI(), u.apiToken("bot"), make(chan apiReply)
	go func() {
		waited <- s.send(agent, "POST /v1/actions", `{"tool":"mail.send","wait":"10m"}`, "Idempotency-Key", "k")
	}()
	for u.run("pending", "--json") == "" {
		time.Sleep(5 * time.Millisecond)
	}
	log := s.stop()
	if held := <-waited; held.Status != "pending" || s.cmd.ProcessState.ExitCode() != 0 {
		t.Fatal(held.text, log)
	}
	u.run("approve", apiParse(u.run("pending", "--json")).ID)
	u.serveAPI().perform(agent, "k", "mail.send", `{}`)
}
