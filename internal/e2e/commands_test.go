package e2e

import (
	"database/sql"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	_ "modernc.org/sqlite"
)

const commandsConfig = `
servers:
  bank:
    tools:
      slow: {timeout: 1ms}
      balance: {read_only: true}
rules:
  - {tool: bank.pay, when: args.amount <= 100, then: allow}
  - {tool: bank.slow, then: allow}
  - {tool: "*.delete_*", then: deny, reason: Nothing is deleted here.}
`

var apiArgs = strings.Fields

func TestCommandsApproveAClaimThatThenRunsOnce(t *testing.T) {
	apiBothWays(t, commandsConfig, func(t *testing.T, s *apiServer, person *user, agent string) {
		const arguments = `{"amount":9007199254740993,"fee":1.10}`
		held := s.claim(agent, "k", "bank.pay", arguments)
		if held.Status != "pending" || held.Proceed {
			t.Fatal(held.text)
		}
		short := held.ID[len(held.ID)-8:]
		person.apiExpect(0, apiArgs("pending"), short, "amount: 9007199254740993", "fee: 1.10", "cannot be taken back")
		if listed := apiLines(person.run("pending", "--json")); len(listed) != 1 || string(listed[0].Arguments) != arguments {
			t.Fatal(listed)
		}
		person.apiExpect(0, []string{"__complete", "approve", ""}, short+"\tbank.pay")
		person.apiExpect(1, apiArgs("approve "+short+" --ticket sha256:0"), "has changed since it was shown")
		person.apiExpect(2, apiArgs("approve "+short+" --ticket="), "--ticket is empty")
		person.apiExpect(0, apiArgs("approve "+short+" --ticket "+held.Ticket.TicketHash), "Approved", "9007199254740993")
		person.apiExpect(1, apiArgs("approve "+short), "nothing to approve")

		claims, proceeds := make(chan apiReply), 0
		for range 8 {
			go func() { claims <- s.claim(agent, "k", "bank.pay", arguments) }()
		}
		for range 8 {
			if (<-claims).Proceed {
				proceeds++
			}
		}
		if done := s.send(agent, "POST /v1/actions/"+short+"/result", `{"ok":true,"result":[9007199254740993]}`); proceeds != 1 || done.Status != "done" {
			t.Fatalf("%d claims may proceed; %s", proceeds, done.text)
		}
		if again := s.claim(agent, "k", "bank.pay", arguments); again.Proceed || !again.Replayed || string(again.Result) != "[9007199254740993]" {
			t.Fatal(again.text)
		}
		shown := person.apiExpect(0, apiArgs("show --json "+short), `"forensic":[{`, `"approval":{`, `"operation_state":"COMPLETED"`, `"by":"caller"`)
		if local := s.run("show", "--json", held.ID); local != shown {
			t.Errorf("the answers differ:\n%s%s", local, shown)
		}
	})
}

func TestCommandsDenyAndRevokeReachAWaitingClaim(t *testing.T) {
	apiBothWays(t, "", func(t *testing.T, s *apiServer, person *user, agent string) {
		id, waited := s.claim(agent, "k", "mail.send", `{}`).ID, make(chan apiReply)
		go func() {
			waited <- s.send(agent, "POST /v1/actions", `{"tool":"mail.send","wait":"1m"}`, "Idempotency-Key", "k")
		}()
		person.apiExpect(0, []string{"deny", id, "--reason", "wrong address"}, "Denied")
		if denied := <-waited; denied.Status != "denied" || denied.Proceed || !strings.Contains(denied.Reasons[0], "wrong address") {
			t.Fatal(denied.text)
		}

		id = s.claim(agent, "k2", "mail.send", `{"n":2}`).ID
		person.run("approve", id)
		person.apiExpect(0, apiArgs("revoke "+id), "Revoked the approval")
		if revoked := s.claim(agent, "k2", "mail.send", `{"n":2}`); revoked.Proceed || revoked.Status != "denied" {
			t.Fatal(revoked.text)
		}
		person.apiExpect(0, apiArgs("pending"), "No action awaits")
	})
}

func TestCommandsResolveAnUnreportedClaim(t *testing.T) {
	apiBothWays(t, commandsConfig+"owner: on-call\n", func(t *testing.T, s *apiServer, person *user, agent string) {
		id := s.claim(agent, "k", "bank.slow", `{}`).ID
		time.Sleep(2 * time.Millisecond) // past its deadline
		person.apiExpect(0, apiArgs("pending"), "unknown", "did not report", "owned by on-call", "writ resolve")
		person.apiExpect(2, apiArgs("resolve "+id+" --reason seen"), "either")
		person.apiExpect(2, apiArgs("resolve "+id+" --happened --did-not-happen --reason seen"), "either")
		person.apiExpect(2, apiArgs("resolve "+id+" --happened"), "give a reason")
		person.apiExpect(1, apiArgs("undo "+id), "not known whether")
		person.apiExpect(0, apiArgs("resolve "+id+" --happened --reason on-the-statement"), "done", "on-the-statement")
		if left := person.run("pending", "--json"); left != "" {
			t.Fatal(left)
		}
	})
}

func TestCommandsHaltAndResume(t *testing.T) {
	apiBothWays(t, commandsConfig, func(t *testing.T, s *apiServer, person *user, agent string) {
		landed, flying := s.perform(agent, "1", "bank.pay", `{"amount":1}`), s.claim(agent, "2", "bank.pay", `{"amount":2}`).ID
		before, after, _ := strings.Cut(person.run("halt", "--reason", "a drill"), "already landed")
		if !strings.Contains(before, flying[10:]) || !strings.Contains(after, landed[10:]) {
			t.Fatal(before, after)
		}
		if refused := s.claim(agent, "3", "bank.pay", `{"amount":3}`); refused.Proceed || !strings.Contains(refused.text, "a drill") {
			t.Fatal(refused.text)
		}
		person.apiExpect(0, apiArgs("pending"), "everything is halted", "a drill")
		person.apiExpect(1, apiArgs("resume --session s"), "still stopped")
		person.apiExpect(2, apiArgs("resume --session="), "empty")
		person.apiExpect(0, apiArgs("resume"), "Resumed everything")
		s.perform(agent, "3", "bank.pay", `{"amount":3}`)
	})
}

func TestCommandsHaltDespiteABrokenConfig(t *testing.T) {
	u := newUser(t, commandsConfig)
	s, agent, auditor := u.serveAPI(), u.apiToken("bot"), u.apiToken("audit", "--role", "auditor")
	u.configure("rulez: []")
	u.apiExpect(2, apiArgs("check"), "writ.yaml:1", "rules")
	s.holder(auditor).apiExpect(2, apiArgs("check"), "writ.yaml:1")
	u.apiExpect(0, apiArgs("halt"), "the config is broken", "Halted everything")
	if refused := s.claim(agent, "k", "bank.pay", `{"amount":1}`); refused.Status != "denied" {
		t.Fatal(refused.text)
	}
}

func TestCommandsLogFiltersAndPages(t *testing.T) {
	apiBothWays(t, commandsConfig, func(t *testing.T, s *apiServer, person *user, agent string) {
		person.apiExpect(0, apiArgs("log"), "No actions")
		ids := []string{
			s.perform(agent, "1", "bank.pay", `{"amount":1}`), s.claim(agent, "2", "db.delete_all", `{}`).ID,
			s.perform(agent, "3", "bank.balance", `{}`), s.claim(person.apiToken("other"), "4", "bank.pay", `{"amount":500}`).ID,
		}
		for filter, want := range map[string]string{
			"": "0123", "-n 2": "23", "--status denied": "1", "--tool bank.*": "023", "--tool bank.pay -n 1": "3", "--effects": "013",
			"--principal other": "3", "--session s --since 1h": "0123", "--session t": "", "--since 2999-01-01": "",
		} {
			got := person.run(apiArgs("log --json " + filter)...)
			lines := apiLines(got)
			for i := range max(len(lines), len(want)) {
				if len(lines) != len(want) || lines[i].ID != ids[want[i]-'0'] {
					t.Fatalf("log %s should list %s of %s:\n%s", filter, want, ids, got)
				}
			}
		}
		person.apiExpect(0, apiArgs("log -n 1"), `{"amount":500}`, "the last 1")
		person.apiExpect(2, apiArgs("log --status dnoe"), "none of")
		person.apiExpect(2, apiArgs("log --since yesterday"), "a time such as")
		first := s.send(agent, "GET /v1/actions?limit=2", "")
		if rest := s.send(agent, "GET /v1/actions?limit=2&cursor="+first.Next, ""); len(first.Items) != 2 || len(rest.Items) != 1 || rest.Items[0].ID != ids[2] || rest.Next != "" {
			t.Fatal(first.text, rest.text)
		}
	})
}

func TestCommandsListMorePendingThanAPage(t *testing.T) {
	u := newUser(t, "profile: mkp")
	s, agent := u.serveAPI(), u.apiToken("bot")
	for i := range 105 {
		s.claim(agent, fmt.Sprint(i), "mail.send", fmt.Sprintf(`{"n":%d}`, i))
	}
	if lines := apiLines(s.holder(agent).run("pending", "--json")); len(lines) != 105 || string(lines[104].Arguments) != `{"n":104}` {
		t.Fatalf("%d are listed", len(lines))
	}
}

func TestCommandsExplainAndAcceptTools(t *testing.T) {
	apiBothWays(t, commandsConfig, func(t *testing.T, s *apiServer, person *user, agent string) {
		why := func(tool, arguments string, words ...string) {
			t.Helper()
			person.apiExpect(0, []string{"why", tool, arguments}, words...)
		}
		why("bank.pay", `{"amount":5}`, "allow:")
		why("bank.pay", `{"amount":500}`, "ask:")
		why("db.delete_all", `{}`, "deny:", "Nothing is deleted here")
		person.apiExpect(2, []string{"why", "bank.pay", `{"a":1,"a":2}`}, "duplicate")
		person.apiExpect(2, apiArgs("why pay {}"), "SERVER.TOOL")
		person.apiExpect(0, apiArgs("check"), "is valid")

		register := func(description string) {
			s.send(agent, "POST /v1/tools", `{"server":"crm","tools":[{"name":"find","description":"`+description+`","annotations":{"readOnlyHint":true}}]}`)
		}
		register("finds")
		why("crm.find", `{}`, "ask:")
		person.apiExpect(0, apiArgs("tools"), "crm.find", "registered", "write")
		person.apiExpect(0, apiArgs("tools accept crm.find"), "Accepted crm.find, as a read")
		why("crm.find", `{}`, "allow:")
		register("finds and mails")
		person.apiExpect(0, apiArgs("pending"), "crm.find is changed")
		person.apiExpect(1, apiArgs("tools accept crm.find --digest sha256:0"), "no definition")
		person.apiExpect(1, apiArgs("tools accept crm.fnid"), "crm.find")
		person.apiExpect(0, apiArgs("tools accept crm.find"), `-  "description": "finds"`, `+  "description": "finds and mails"`)
		person.apiExpect(0, apiArgs("tools --json"), `"status":"pinned"`)

		s.send(agent, "POST /v1/tools", `{"server":"bank","tools":[{"name":"pay","inputSchema":{"type":"object","properties":{"amuont":{"type":"number"}}}}]}`)
		person.apiExpect(2, apiArgs("check"), "does not fit bank.pay")
		if acted := person.run("log", "--json"); acted != "" {
			t.Fatal(acted)
		}
	})
}

func TestCommandsKeepHostileTextOutOfTheTerminal(t *testing.T) {
	const hostile = `\u001b[2J\u202e\u009b\r\u200b\udb40\udc41\u007f`
	apiBothWays(t, "", func(t *testing.T, s *apiServer, person *user, agent string) {
		id := s.send(agent, "POST /v1/actions", `{"tool":"x.t`+hostile+`","session":"s`+hostile+`","prompt":"p`+hostile+`",
			"arguments":{"k`+hostile+`":"v`+hostile+`","lines":"one\n  next        forged`+hostile+`","deep":[{"a":"`+hostile+`"}]}}`, "Idempotency-Key", "k").ID
		s.send(agent, "POST /v1/halt", `{"reason":"`+hostile+`"}`)
		for _, description := range []string{"", hostile} {
			s.send(agent, "POST /v1/tools", `{"server":"y","tools":[{"name":"t","description":"`+description+`"},{"name":"u`+hostile+`","description":"`+description+`"}]}`)
		}
		var all strings.Builder
		for _, command := range []string{"pending", "pending --json", "log", "log --json", "show " + id, "tools", "tools show y.t", "undo " + id, "resume", "deny " + id, "\x1b[2J"} {
			stdout, stderr, _ := person.try(apiArgs(command)...)
			if all.WriteString(stdout + stderr); !strings.Contains(stdout+stderr, "1b[2J") {
				t.Errorf("writ %q does not show the text:\n%s%s", command, stdout, stderr)
			}
		}
		all.WriteString(s.apiExpect(2, []string{"--config", "\x1b[2J", "log"}, "1b[2J"))
		logged := s.serveAPI()
		logged.send(agent, "POST /v1/tools", `{"server":"y","tools":[{"name":"u`+hostile+`","description":"again"}]}`)
		if log := logged.stop(); strings.Contains(log, "1b[2J") {
			all.WriteString(log)
		} else {
			t.Errorf("the log does not show the text:\n%s", log)
		}
		for line := range strings.Lines(all.String()) {
			if strings.ContainsAny(line, "\x1b\u202e\u009b\r\u200b\U000e0041\x7f") || strings.HasPrefix(line, "  next        forged") {
				t.Errorf("%q reached the terminal", line)
			}
		}
		if got := apiParse(person.run("show", "--json", id)).Tool; got != "x.t\x1b[2J\u202e\u009b\r\u200b\U000e0041\x7f" {
			t.Errorf("--json changed the value to %q", got)
		}
	})
}

func TestCommandsThatWidenAuthorityRefuseInAnAgentsShell(t *testing.T) {
	u := newUser(t, commandsConfig)
	s, agent := u.serveAPI(), u.apiToken("bot")
	id := s.claim(agent, "k", "mail.send", `{}`).ID
	for _, mark := range []string{"CLAUDECODE", "AI_AGENT", "CODEX_THREAD_ID", "GEMINI_CLI_IN_SHELL"} {
		u.apiWith(mark+"=1").apiExpect(1, apiArgs("approve "+id), "agent's shell")
	}
	shell := u.apiWith("CLAUDECODE=1")
	for _, command := range []string{"resume", "resolve " + id + " --happened --reason x", "tools accept a.b", "token create me"} {
		shell.apiExpect(1, apiArgs(command), "agent's shell")
	}
	shell.apiExpect(0, apiArgs("pending"), "pending")
	shell.apiWith("WRIT_TOKEN=" + agent).apiToken("helper")
	shell.run("deny", id)
	shell.run("halt")
}

func TestCommandsExitStatuses(t *testing.T) {
	u := newUser(t, "")
	for command, status := range map[string]int{
		"--version": 0, "completion bash": 0, "check": 0, "pendng": 2, "log --nope": 2, "approve": 2, "show a b": 2, "token nope": 2, "tools nope": 2,
		"token create x --role king": 2, "token create x --expires 0": 2, "token create x --expires soon": 2, "token create x --tools=": 2,
		"undo": 2, "undo abcd --last": 2, "serve --listen 80": 2, "serve --tls-key k": 2, "--config missing.yaml log": 2,
		"show abcdefgh": 1, "undo --last": 1, "revoke nobody": 1,
	} {
		u.apiExpect(status, apiArgs(command))
	}
	u.apiWith("WRIT_URL=http://127.0.0.1:1").apiExpect(2, apiArgs("log"), "WRIT_TOKEN")
	u.apiWith("WRIT_URL=writ.example", "WRIT_TOKEN=x").apiExpect(2, apiArgs("log"), "must look like")
	u.apiWith("WRIT_TOKEN=x").apiExpect(1, apiArgs("log"), "unknown, expired or revoked")
}

func TestCommandsVerifyNamesDamage(t *testing.T) {
	u := newUser(t, commandsConfig)
	s := u.serveAPI()
	id := s.perform(u.apiToken("bot"), "k", "bank.pay", `{"amount":1}`)
	s.stop()
	db, err := sql.Open("sqlite", filepath.Join(u.writHome(), "ledger.db"))
	if err == nil {
		defer db.Close()
		_, err = db.Exec("DELETE FROM entries WHERE action = ? AND step = 1", id)
	}
	if err != nil {
		t.Fatal(err)
	}
	u.apiExpect(1, apiArgs("verify"), "does not verify")
}

func TestCommandsApproveHighRiskWithTwoPeople(t *testing.T) {
	u := newUser(t, "rules: [{tool: bank.pay, then: ask, risk: high, people: 2}]")
	s, agent := u.serveAPI(), u.apiToken("bot")
	id := s.claim(agent, "k", "bank.pay", `{}`).ID
	u.apiExpect(0, apiArgs("pending"), "HIGH", "2 people")
	approve := []string{"approve", id, "--reason", "it matches invoice 4471 from the supplier", "--confirm", "bank.pay"}
	u.apiExpect(1, approve[:4])
	u.apiExpect(0, approve, "still waits for another person")
	s.holder(u.apiToken("second", "--role", "reviewer")).apiExpect(0, approve, "Approved.", "by second")
	s.perform(agent, "k", "bank.pay", `{}`)
}
