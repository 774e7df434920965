package config_test

import (
	"encoding/binary"
	"errors"
	"os"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"writ/internal/config"
	"writ/internal/ring"
)

func parse(t *testing.T, text string) *config.Config {
	t.Helper()
	c, err := config.Parse("writ.yaml", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func example(t *testing.T) string {
	t.Helper()
	text, err := os.ReadFile("testdata/writ.yaml")
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestExampleLoads(t *testing.T) {
	c := parse(t, example(t))
	pay := c.Tool(c.Server("bank"), "pay")
	if pay.Observe.Tool != "find_payment" || pay.Observe.SettleTime() != 30*time.Second || pay.Undo.Tool != "refund" || pay.Timeout != 10*time.Minute {
		t.Errorf("bank.pay is %+v", pay)
	}
	for tool, want := range map[string][]string{"bank.pay": {ring.Allow, ring.Ask}, "files.delete_all": {ring.Deny}, "exec": {ring.Ask}, "bank.list": nil} {
		var got []string
		for _, rule := range c.Policy(tool).Rules {
			got = append(got, rule.Then)
		}
		if !slices.Equal(got, want) {
			t.Errorf("the rules of %s are %v, want %v", tool, got, want)
		}
	}
}

func TestAsEditorsSaveIt(t *testing.T) {
	clean := example(t)
	wide := func(order binary.AppendByteOrder) string {
		var text []byte
		for _, unit := range utf16.Encode([]rune("\ufeff" + clean)) {
			text = order.AppendUint16(text, unit)
		}
		return string(text)
	}
	same := func(a, b *config.Rule) bool { return a.Compiled.ID == b.Compiled.ID && a.At.Line == b.At.Line }
	for name, text := range map[string]string{
		"BOM": "\ufeff" + clean, "CRLF": strings.ReplaceAll(clean, "\n", "\r\n"), "UTF-16LE": wide(binary.LittleEndian), "UTF-16BE": wide(binary.BigEndian),
		"no last newline": strings.TrimSpace(clean), "trailing spaces": strings.ReplaceAll(clean, "\n", " \t\n"), "closing marker": clean + "---\n",
	} {
		t.Run(name, func(t *testing.T) {
			if !slices.EqualFunc(parse(t, text).Rules, parse(t, clean).Rules, same) {
				t.Error("the rules differ from those of the clean file")
			}
		})
	}
}

func TestEmptyMeansDefaults(t *testing.T) {
	for _, text := range []string{"", "# nothing yet\n", "---\n", "rules:\nservers:\nreview:\n"} {
		if c := parse(t, text); c.Hold != config.Defaults().Hold || !c.Review.Checks || len(c.Rules) > 0 {
			t.Errorf("%q gave %+v", text, c)
		}
	}
}

func TestAnchorsAndMerges(t *testing.T) {
	c := parse(t, `
rules:
  - &large {tool: bank.pay, when: &over args.amount > 100, then: ask}
  - {<<: *large, tool: bank.refund}
  - {then: deny, <<: [*large, {reason: merged}]}
  - {tool: shop.buy, when: *over, then: ask}
`)
	var got []string
	for _, r := range c.Rules {
		got = append(got, strings.Join([]string{r.Tool, r.When.Source, r.Then, r.Reason}, "|"))
	}
	want := []string{"bank.pay|args.amount > 100|ask|", "bank.refund|args.amount > 100|ask|", "bank.pay|args.amount > 100|deny|merged", "shop.buy|args.amount > 100|ask|"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestErrorsGiveLineAndFix(t *testing.T) {
	const rule = "rules:\n  - then: deny\n    tool: a.b\n    "
	for _, c := range []struct {
		text string
		line int
		want string
	}{
		{"hold: 1s\nrule: []", 2, `unknown key "rule" in the config; did you mean "rules"?`},
		{"Rules: []", 1, `did you mean "rules"?`},
		{rule + "whne: args.x", 4, `did you mean "when"?`},
		{rule + "when:", 4, "when has no value"},
		{rule + "when: ~", 4, "when has no value"},
		{rule + `when: ""`, 4, "when: "},
		{rule + "when: !has(args.x)", 4, "put the value in quotes"},
		{rule + "when: ! has(args.x)", 4, "put the value in quotes"},
		{rule + "when: !args.dry_run || args.force", 4, "quot"},
		{rule + "when: !!args.x", 4, "put the value in quotes"},
		{rule + `when: "push" in args.words`, 4, "quote"},
		{rule + "when: arg.x > 1", 4, "undeclared reference to 'arg'"},
		{rule + "when: size(args.x)", 4, "does not give true or false"},
		{rule + "when: {a: 1}", 4, "takes a single value"},
		{rule + "then: allow", 4, `"then" is already set on line 2`},
		{rule + "risk: hihg", 4, `did you mean "high"?`},
		{"rules:\n  - {tool: a.b, then: Deny}", 2, `did you mean "deny"?`},
		{"rules:\n  - tool: a.b\n  - then: deny", 2, "needs `then:`"},
		{"rules:\n  tool: a.b", 2, "takes a list"},
		{"rules:\n  - then: deny\n    tool: *.delete", 3, "quote"},
		{"rules:\n  - then: deny\n    tool: delete", 3, `"*.delete" for any server`},
		{"rules:\n  - then: deny\n    tool: “*.delete”", 3, "plain quotes"},
		{"rules:\n  - then: deny\n    tool: a.b\u00a0", 3, "no spaces"},
		{"rules:\n  - then: deny\n    tool: a.b,a.c", 3, "{a.x,a.y}"},
		{"rules:\n  - then: deny\n    tool: a.b|a.c", 3, "{a.x,a.y}"},
		{"rules:\n  - then: deny\n    tool: .*", 3, "not a valid glob"},
		{"rules:\n\t- tool: a.b", 2, "spaces, not tabs"},
		{"hold: 1s\n---\nrules: []", 2, "second document"},
		{"hold:\u00a01s # wait\nrules: []", 2, "line 1 holds a no-break space"},
		{"```yaml\nhold: 1s\n```", 1, "remove the ```"},
		{"hold: 45", 1, "like 45s"},
		{"hold: -1s", 1, "like 45s"},
		{"hold: 1s\nrepeat_window: 0s", 2, "at least 1ms"},
		{"hold: 1s\nstore: ledger.db", 2, "postgres://"},
		{"review: {checks: maybe}", 1, "true or false"},
		{"pace:\n  gap: 1s\n  repeats: 1.5", 3, "whole number"},
		{"pace:\n  gap: 1s\n  repeats: 0", 3, "from 1 to"},
		{"drift: {tool_mix: .nan}", 1, "above 0"},
		{"budgets:\n  - tool: a.b\n    max: 1,000", 3, "like 1000"},
		{"budgets:\n  - tool: a.b\n    max: -1", 3, "between 0"},
		{"declare: {required: [retenion]}", 1, `did you mean "retention"?`},
		{"servers:\n  a:\n    command: npx server", 3, "takes a list"},
		{"servers:\n  a:\n    timeout: 1s\n    url: example.com", 4, "http://"},
		{"servers:\n  a.b: {command: [x]}", 2, "letters, digits"},
		{"servers:\n  a:\n    url: ${secrets:x}", 3, "${secret:NAME}"},
		{"rules:\n  - &r {<<: *r}", 2, "never end"},
	} {
		_, err := config.Parse("writ.yaml", []byte(c.text))
		var fault *config.Error
		if !errors.As(err, &fault) || fault.At.File != "writ.yaml" || fault.At.Line != c.line || !strings.Contains(fault.Problem, c.want) {
			t.Errorf("%q: got %v; want line %d and %q", c.text, err, c.line, c.want)
		}
	}
}

func TestOversizedFileIsRefused(t *testing.T) {
	if _, err := config.Parse("writ.yaml", make([]byte, 16<<20+1)); err == nil || !strings.Contains(err.Error(), "16 MiB") {
		t.Errorf("got %v", err)
	}
}

func TestNearerSettingsOverride(t *testing.T) {
	c := parse(t, `
declare: {locale: en, retention: long, required: [retention, data_classes]}
servers:
  bank:
    timeout: 2d
    declare: {retention: short}
    tools:
      get_key: {read_only: false}
      "*": {read_only: false, timeout: 1s}
      "get_*": {read_only: true, declare: {data_classes: [money]}}
`)
	bank := c.Server("bank")
	key, balance, pay := c.Tool(bank, "get_key"), c.Tool(bank, "get_balance"), c.Tool(bank, "pay")
	if *key.ReadOnly || !*balance.ReadOnly || *pay.ReadOnly || key.Timeout != time.Second || bank.Timeout != 48*time.Hour {
		t.Errorf("got %+v, %+v and %+v", key, balance, pay)
	}
	if d := pay.Declare.WithDefaults(); d.Locale != "en" || d.Retention != "short" || d.DataResidency != "undeclared" {
		t.Errorf("bank.pay declares %+v", d)
	}
	if missing := pay.Declare.Missing(); !slices.Equal(missing, []string{"data_classes"}) || len(balance.Declare.Missing()) > 0 {
		t.Errorf("bank.pay lacks %v, and bank.get_balance %v", missing, balance.Declare.Missing())
	}
}

func TestPolicyVersionCoversOneToolsRules(t *testing.T) {
	version := func(text string) string {
		p := parse(t, text).Policy("a.b")
		p.Seal("")
		return string(p.Version())
	}
	const ask, deny = "\n- {tool: a.b, then: ask}", "\n- {tool: '{a.b,a.c}', when: args.n > 1, then: deny}"
	base := version("rules:" + ask + deny)
	if version("rules:\n- {tool: x.y, then: deny}"+deny+ask) != base {
		t.Error("moving a rule, or adding one for another tool, changed the version")
	}
	if version("rules:"+ask+strings.Replace(deny, "> 1", "> 2", 1)) == base || version("budgets: [{tool: a.b, max: 1}]\nrules:"+ask+deny) == base {
		t.Error("a changed condition or a new budget kept the version")
	}
}
