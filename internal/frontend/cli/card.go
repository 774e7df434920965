package cli

import (
	"bytes"
	"fmt"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"writ/internal/engine"
	"writ/internal/frontend/api"
	"writ/internal/frontend/plain"
	"writ/internal/record"
)

// JSON stays on one line if it is this short.
const shortJSON = 80

func clock(t time.Time) string { return t.Local().Format(time.DateTime) }

func (p *printer) field(label, format string, args ...any) {
	p.line("  %-11s %s", label, fmt.Sprintf(format, args...))
}

// list prints a field with a line for each item.
func (p *printer) list(label string, items []string) {
	for _, item := range items {
		p.field(label, "%s", item)
		label = ""
	}
}

func (p *printer) changes(label string, changes []record.Change) {
	for _, change := range changes {
		p.field(label, "%-8s %s", change.Kind, change.Path)
		label = ""
	}
}

// value prints JSON whole. An object gets a line for each member, and text of several lines is set off by a bar.
func (p *printer) value(label string, value jsontext.Value) {
	members := jsontext.NewDecoder(bytes.NewReader(value), api.Lenient)
	if _, err := members.ReadToken(); err != nil || value.Kind() != '{' || members.PeekKind() == '}' {
		p.list(label, layOut("", value))
		return
	}
	for ; members.PeekKind() == '"'; label = "" {
		key, _ := members.ReadValue() // it is JSON that writ stored
		name := string(key)
		if bare := strings.Trim(name, `"`); bare != "" && !strings.ContainsAny(bare, `\:│ `) {
			name = bare
		}
		member, _ := members.ReadValue()
		p.list(label, layOut(name+": ", member))
	}
}

func layOut(lead string, value jsontext.Value) []string {
	if text, err := jsontext.AppendUnquote(nil, value); err == nil && bytes.Contains(text, []byte("\n")) {
		return strings.Split(strings.TrimSpace(lead)+"\n  │ "+strings.ReplaceAll(string(text), "\n", "\n  │ "), "\n")
	}
	return strings.Split(lead+plain.JSON(value, jsontext.Multiline(len(value) > shortJSON)), "\n")
}

var reversibility = map[string]string{
	"REVERSIBLE": "writ can restore what it changes", "COMPENSABLE": "by a compensating call", "IRREVERSIBLE": "none; this cannot be taken back",
}

// card prints what a person needs to judge an action.
func (p *printer) card(a api.Action) {
	p.line("%s  %s  %s", engine.ShortID(a.ID), a.Status, a.Tool)
	p.field("from", "%s in session %s, at %s", a.Principal, a.Session, clock(a.Time))
	p.field("target", "%s", a.Target)
	if a.Undoes != "" {
		p.field("undoes", "%s", engine.ShortID(a.Undoes))
	}
	if a.Arguments.Kind() == 'n' || a.Arguments == nil {
		p.field("arguments", "(only their digest was kept)")
	} else {
		p.value("arguments", a.Arguments)
	}
	p.list("why", a.Reasons)
	if t := a.Ticket; t != nil && (a.Status == record.StatusPending || a.Status == record.StatusApproved) {
		if t.HasEffect() {
			p.field("undo", "%s", reversibility[t.IrreversibilityClass()])
		}
		if a.HighRisk {
			p.field("risk", "HIGH")
		}
		if people := t.Consent.Quorum.People; people > 1 {
			p.field("needs", "the approval of %d people", people)
		}
		for _, group := range t.Consent.Quorum.Groups {
			p.field("needs", "the approval of %s", strings.Join(group, " or "))
		}
		p.field("expires", "%s", clock(t.Authorization.Expires))
	}
	if a.Ticket != nil {
		p.field("ticket", "%s", a.Ticket.Hash)
	}
	for _, approval := range a.Approvals {
		p.field("approved", "by %s, at %s", approval.Approver, clock(approval.Decided))
	}
	p.outcome(a)
}

// outcome prints what is known of an action's effect.
func (p *printer) outcome(a api.Action) {
	var receipts []string
	for _, r := range a.Receipts {
		receipts = append(receipts, fmt.Sprintf("%d. %s: %s", r.Seq, strings.ToLower(string(r.Status)), r.Summary))
	}
	p.list("receipts", receipts)
	p.changes("changes", a.Changes)
	p.list("remains", a.Remains)
	if a.Result != nil {
		p.value("result", a.Result)
	}
	for _, name := range api.EvidenceNames {
		if evidence := a.Evidence[name]; evidence != nil {
			p.value(strings.ReplaceAll(name, "_", " "), evidence)
		}
	}
	for _, undo := range a.Undos {
		p.field("undo", "writ show %s", engine.ShortID(undo))
	}
	if a.Incident != nil {
		p.field("incident", "%s, owned by %s", a.Incident.Code, a.Incident.Owner)
	}
	if a.Status == record.StatusPending {
		p.field("next", "writ approve %s, or writ deny %[1]s --reason TEXT", engine.ShortID(a.ID))
	} else if a.Incident != nil {
		p.field("next", "writ resolve %s --happened|--did-not-happen --reason TEXT", engine.ShortID(a.ID))
	}
}

// actions prints a table with a row for each action.
func (p *printer) actions(indent string, lines []api.Line) {
	rows := [][]string{{"ID", "TIME", "STATUS", "PRINCIPAL", "SESSION", "TOOL", "ARGUMENTS"}}
	for _, a := range lines {
		rows = append(rows, []string{engine.ShortID(a.ID), clock(a.Time), string(a.Status), a.Principal, a.Session, a.Tool, a.Preview})
	}
	p.table(indent, rows)
}
