//go:build outside && linux

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const consoleConfig = `
servers:
  bank:
    command: [bank]
    tools:
      pay: {undo: {tool: refund}}
      wire: {timeout: 1ms}
rules:
  - {tool: bank.pay, when: args.amount > 100, then: ask, reason: Payments over 100 need a person.}
  - {tool: bank.pay, when: args.amount > 5000, then: ask, risk: high}
  - {tool: bank.close, then: ask, people: 2}
  - {tool: "bank.{wire,balance}", then: allow}
  - {tool: "*.delete_*", then: deny, reason: Nothing is deleted here.}
`

// desk is a server, an agent that calls it, and a reviewer's browser.
type desk struct {
	*apiServer
	agent string
	b     *browser
}

func newDesk(u *user) desk {
	s := u.serveAPI()
	return desk{s, u.apiToken("bot"), s.browse(s.holder(u.apiToken("finance", "--role", "reviewer")))}
}

// call is the same call whenever it is made again.
func (d desk) call(tool, arguments string) apiReply {
	d.t.Helper()
	got := d.send(d.agent, "POST /v1/actions", `{"tool":"`+tool+`","session":"month-end","arguments":`+arguments+`}`, "Idempotency-Key", fmt.Sprintf("%s%.100x", tool, arguments))
	if got.ID == "" {
		d.t.Fatal(got.text)
	}
	return got
}

func (d desk) expect(a apiReply, status string, words ...string) {
	d.t.Helper()
	d.apiExpect(0, []string{"show", a.ID, "--json"}, append(words, `"status":"`+status+`"`)...)
}

func TestConsoleDecides(t *testing.T) {
	d := newDesk(newUser(t, consoleConfig))
	b := d.b
	b.sees("No request is waiting")
	b.fits("empty")

	t.Log("a request arrives by itself, and one key approves it")
	const rent = `{"to":"Harbour Lettings","amount":1450,"memo":"Office rent, March"}`
	d.call("bank.pay", rent)
	b.sees("bot wants to call bank.pay", "Harbour Lettings", "Payments over 100 need a person", "compensate", "Expires")
	b.press("y")
	b.sees("Approved bank.pay", "No request is waiting")
	if got := d.call("bank.pay", rent); !got.Proceed {
		t.Fatal(got.text)
	}

	t.Log("a second press does not land on the next card")
	first, second := d.call("mail.send", `{"to":"one"}`), d.call("mail.send", `{"to":"two"}`)
	b.open("/", "cannot be taken back")
	b.eval(`new MutationObserver((_, self) => { self.disconnect(); setTimeout(() => document.body.dispatchEvent(new KeyboardEvent("keydown", {key: "y", bubbles: true}))) }).observe(app, {childList: true})`)
	b.press("y")
	b.sees("Approved mail.send")
	d.expect(first, "approved")
	d.expect(second, "pending")

	t.Log("news leaves typed text alone, and the agent gets the reason")
	b.press("n")
	b.press("not to ")
	payment := d.call("bank.pay", `{"to":"supplier","amount":900,"id":9007199254740993}`)
	b.sees("bank.pay")
	b.press("two\r")
	b.sees("Denied mail.send")
	if got := d.call("mail.send", `{"to":"two"}`); got.Outcome != "denied" || !strings.Contains(got.text, "denied it: not to two") {
		t.Fatal(got.text)
	}

	t.Log("narrowing")
	b.press("e")
	b.press("x")
	b.click("#narrow .primary")
	b.sees("are not JSON")
	b.eval(`(f => f.value = f.defaultValue.replace("900", "250"))(narrow.elements.arguments)`)
	b.fits("narrow")
	b.click("#narrow .primary")
	b.sees("Approved your version")
	d.expect(payment, "approved", `{"to":"supplier","amount":250,"id":9007199254740993}`, `"ticket_revision":2`)

	t.Log("a high-risk approval is slowed")
	large := d.call("bank.pay", `{"to":"landlord","amount":8000}`)
	b.sees("high risk")
	b.press("y")
	b.press("it matches invoice 4471\r")
	b.sees("too quick")
	b.fits("high-risk")
	b.press("bank.pay\r")
	b.sees("No request is waiting")
	d.expect(large, "approved", `"retyped":true`)

	t.Log("like requests are decided together, and a tool is allowed for the session")
	var notes []apiReply
	for i := range 3 {
		notes = append(notes, d.call("notes.add", fmt.Sprintf(`{"n":%d}`, i)))
	}
	b.open("/", "See all 3")
	b.press("a")
	b.sees("3 times")
	b.click(".member:last-of-type input")
	b.fits("alike")
	b.click(".primary")
	b.sees("Approved 2 of 2")
	d.expect(notes[1], "approved")
	d.expect(notes[2], "pending")
	b.press("t")
	b.sees("may now call notes.add")
	if got := d.call("notes.add", `{"n":4}`); !got.Proceed {
		t.Fatal(got.text)
	}
	b.press("g")
	b.sees("For session month-end of bot")
	b.fits("grants")
	b.click(".entries button")
	b.sees("None is in force")
	b.click("[name=tool]")
	b.press("crm.*\r")
	b.sees("Granted crm.*", "For every agent")

	t.Log("halt and resume")
	b.press("h")
	b.click(".danger")
	b.sees("Halted: everything")
	b.fits("halt")
	if got := d.call("bank.balance", `{}`); got.Proceed {
		t.Fatal(got.text)
	}
	b.click(".banner button")
	b.sees("Resumed")

	b.press("c")
	b.sees("Waiting for people", "reviewer", "halts 1")
	b.fits("charts")
	b.open("/search", "notes.add")
	b.fits("search")
	b.open("/search?name="+large.Ticket.TicketHash, "landlord")
	b.until(`document.querySelectorAll(".rows li").length == 1`)
	b.click("footer form button")
	b.until(`document.body.innerText.includes("Sign in to writ")`)
	b.fits("signed-out")
	d.apiExpect(0, []string{"verify"}, "verified")
}

func TestConsoleWithTwoReviewers(t *testing.T) {
	d := newDesk(newUser(t, consoleConfig))
	finance, security := d.b, d.browse(d.holder(d.apiToken("security", "--role", "reviewer")))
	both := func(a apiReply) {
		finance.open("/actions/"+a.ID, "wants to call")
		security.open("/actions/"+a.ID, "wants to call")
	}
	narrow := func(a apiReply, arguments string) {
		landlord := d.apiToken("landlord", "--role", "reviewer")
		if got := d.send(landlord, "POST /v1/actions/"+a.ID+"/narrow", `{"arguments":`+arguments+`}`); got.Status != "pending" {
			t.Fatal(got.text)
		}
	}

	t.Log("a card that changes is marked, not swapped, and a page that has not heard is refused")
	closing := d.call("bank.close", `{"account":"old"}`)
	both(closing)
	security.deafen()
	narrow(closing, `{"account":"other"}`)
	finance.sees("This has changed")
	finance.until(`document.querySelector("#card .value").innerText.includes("old")`)
	finance.fits("stale")
	finance.press("y")
	security.press("y")
	security.sees("has changed since it was shown")
	d.expect(closing, "pending")
	finance.press("r")
	finance.sees("landlord")
	finance.press("y")
	finance.sees("Approved bank.close")
	d.expect(closing, "approved")

	t.Log("two people are needed, and one person in two places is one")
	closing = d.call("bank.close", `{"account":"third"}`)
	both(closing)
	finance.press("y")
	finance.sees("still needs another person")
	finance.press("y")
	finance.sees("have already approved")
	security.open("/", "finance/console")
	security.press("y")
	security.sees("No request is waiting")
	d.expect(closing, "approved")

	t.Log("of two approvals at once, one counts")
	mail := d.call("mail.send", `{}`)
	both(mail)
	finance.deafen()
	security.deafen()
	finance.press("y")
	security.press("y")
	said := ""
	for _, b := range []*browser{finance, security} {
		b.until(`/Approved mail|nothing to approve/.test(document.body.innerText)`)
		said += b.eval("document.body.innerText")
	}
	if strings.Count(said, "Approved mail") != 1 || strings.Count(said, "nothing to approve") != 1 {
		t.Error(said)
	}
}

func TestConsoleUndoesAndResolves(t *testing.T) {
	w := newWorkbench(t, consoleConfig)
	file := filepath.Join(w.dir, "notes.txt")
	if err := os.WriteFile(file, []byte("keep\nfirst draft\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	w.expect(w.exec("sed -i s/first/second/ notes.txt"), 0, "")
	d := newDesk(w.user)
	b := d.b
	b.open("/search", "exec")
	b.click(".rows a.dim")
	b.click(".timeline summary")
	b.sees("-first draft", "+second draft")
	b.press("u")
	b.sees("will change these files")
	b.fits("timeline")
	b.click(".undo .danger")
	b.sees("Undone.", "to undo")
	b.fits("undone")
	if text, _ := os.ReadFile(file); string(text) != "keep\nfirst draft\n" {
		t.Errorf("after the undo the file holds %q", text)
	}

	wire := d.call("bank.wire", `{"to":"Northwind Paper","amount":320}`)
	b.open("/actions/"+wire.ID, "does not know whether this happened")
	b.fits("unknown")
	b.click("#resolve input")
	b.press("it is on the statement\r")
	d.expect(wire, "unknown")
	b.click("#resolve [value=yes]")
	b.sees("Resolved bank.wire")
	d.expect(wire, "done", "it is on the statement")

	b.open("/actions/"+d.call("crm.delete_all", `{"table":"customers"}`).ID, "Refused", "Nothing is deleted here")
	b.fits("refusal")

	for _, description := range []string{"Adds a note.", "Adds a note, and mails it."} {
		d.send(d.agent, "POST /v1/tools", `{"server":"notes","tools":[{"name":"add","description":"`+description+`","inputSchema":{"type":"object"}}]}`)
	}
	edit := d.call("files.edit_file", `{"path":"/srv/shop/config.toml","oldText":"[checkout]\nretries = 3\ntimeout = 10","newText":"[checkout]\nretries = 5\ntimeout = 10"}`)
	d.call("bank.pay", `{"to":"Harbour Lettings","amount":1450,"memo":"Office rent"}`)
	d.call("bank.pay", `{"to":"Northwind Paper","amount":320,"memo":"Invoice 4471"}`)
	d.call("bank.wire", `{"to":"Fjord Freight","amount":780}`)
	d.run("pending")
	b.open("/actions/"+edit.ID, "+retries = 5", "Unknown outcomes", "Withheld tools")
	b.fits("inbox")
	b.click(`.queue [href^="/tool"]`)
	b.sees("and mails it")
	b.fits("tool")
	b.click(".primary")
	b.sees("Accepted notes.add")
}

func TestConsoleKeepsHostileTextAsText(t *testing.T) {
	d := newDesk(newUser(t, ""))
	const hostile = `</textarea></code>\"'><img src=x onerror=alert(1)><script>alert(1)</script>\u202egpj.exe\u001b[2J\u200b`
	held := d.send(d.agent, "POST /v1/actions", `{"tool":"mail.send","session":"<img src=x>&x=\"","prompt":"`+hostile+`","arguments":{"`+hostile+`":"`+hostile+
		`","deep":["`+hostile+`"],"oldText":"a","newText":"`+hostile+`","long":"`+strings.Repeat("w", 400)+`","drop":1}}`, "Idempotency-Key", "k")
	b := d.b
	check := func(name string) {
		b.sees("<img src=x")
		b.until(`!document.querySelector("#app img, #app script") && !/[\u202e\u001b\u200b]/.test(app.innerHTML)`)
		b.fits("hostile-" + name)
	}
	b.sees(`<script>alert(1)</script>\u202egpj.exe\u001b[2J\u200b`)
	check("card")
	b.press("e")
	b.eval(`(f => f.value = f.value.replace('"drop": 1', '"drop": 2'))(narrow.elements.arguments)`)
	b.click("#narrow .primary")
	b.sees("Approved your version")
	d.expect(held, "approved", `"deep":["`+hostile+`"]`, `"drop":2`)
	b.press("/")
	check("search")
	b.click(".rows a.dim")
	b.click(".timeline summary")
	b.sees("Open its card")
	check("timeline")
	b.click(".heading button")
	b.sees(`Halted: session <img src=x>&x=" of bot`)
}
