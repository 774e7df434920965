package expr_test

import (
	"strings"
	"testing"

	"writ/internal/record"
	"writ/internal/ring/expr"
)

var language = expr.NewLanguage("args")

func compile(t testing.TB, source string) *expr.Expr {
	t.Helper()
	e, err := language.Compile(source)
	if err != nil {
		t.Fatal(err)
	}
	return e
}

func vars(t testing.TB, args string) expr.Vars {
	t.Helper()
	value, err := record.Decode([]byte(args))
	if err != nil {
		t.Fatal(err)
	}
	return expr.Vars{"args": value}
}

func TestConditions(t *testing.T) {
	for _, c := range []struct {
		source, args string
		want         bool
	}{
		{`args.id == 9007199254740993`, `{"id":9007199254740993}`, true},
		{`args.id == 9007199254740993`, `{"id":9007199254740992}`, false},
		{`args.id in [9007199254740992]`, `{"id":9007199254740993}`, false},
		{`args.id == 9007199254740993`, `{"id":9.007199254740993e15}`, true},
		{`args.n > 1e18`, `{"n":1000000000000000001}`, true},
		{`args.wei > 25e18`, `{"wei":25000000000000000001}`, true},
		{`args.wei > 25e18`, `{"wei":25000000000000000000}`, false},
		{`-args.wei < -25e18`, `{"wei":25000000000000000001}`, true},
		{`string(args.wei) == "25000000000000000001"`, `{"wei":25000000000000000001}`, true},
		{`args.n > 5000`, `{"n":1e400}`, true},
		{`args.n > 0`, `{"n":1e-400}`, true},
		{`args.n <= 100`, `{"n":100.00000000000000001}`, false},
		{`args.n <= 100`, `{"n":100.0}`, true},
		{`args.n < 100`, `{"n":1E2}`, false},
		{`args.n >= 100`, `{"n":100}`, true},
		{`args.price * args.count > 29.96`, `{"price":9.99,"count":3}`, true},
		{`args.a + args.b == 0.3`, `{"a":0.1,"b":0.2}`, true},
		{`args.n / 2 == 2.5 && args.n / 3 * 3 == 5 && args.n - 0.5 == 4.5 && args.n % 2 == 1`, `{"n":5}`, true},
		{`int(args.n / 3) == 1`, `{"n":5}`, true},
		{`args.n + 1 > args.n`, `{"n":18446744073709551615}`, true},
		{`args.a + "/" + args.b == "x/y" && args.a < args.b`, `{"a":"x","b":"y"}`, true},
		{`args.force == true`, `{"force":null}`, false},
		{`args.to != null`, `{"to":"x"}`, true},
		{`has(args.force) && args.force`, `{}`, false},
		{`"force" in args`, `{"force":false}`, true},
		{`args.o == {"a": [1, 2.0]}`, `{"o":{"a":[1.0,2]}}`, true},
		{`args.o == {"a": 1}`, `{"o":{"b":1}}`, false},
		{`args.l == [1]`, `{"l":[1,1]}`, false},
		{`args.l == [1]`, `{"l":[1e400]}`, false},
		{`args.l.map(x, x * 2).filter(x, x > 2) == [3]`, `{"l":[1,1.5]}`, true},
		{`args.l.exists_one(x, x.lowerAscii().startsWith("rm"))`, `{"l":["RM -r","ls"]}`, true},
		{`timestamp(args.at) - duration("1h") < timestamp("2030-01-01T00:00:00Z")`, `{"at":"2030-01-01T00:30:00Z"}`, true},
	} {
		if got, err := compile(t, c.source).Holds(vars(t, c.args)); err != nil || got != c.want {
			t.Errorf("%s on %s = %v, %v; want %v", c.source, c.args, got, err, c.want)
		}
	}
}

// An error denies, so none of these can slip past a deny as a quiet false.
func TestSurprisesAreErrors(t *testing.T) {
	for _, c := range []struct{ source, args, want string }{
		{`args.force == true`, `{"force":"true"}`, "type string with one of type boolean"},
		{`args.force != false`, `{"force":0}`, "type number with one of type boolean"},
		{`args.force == "true"`, `{"force":true}`, "type boolean with one of type string"},
		{`args.force in [true]`, `{"force":"true"}`, "type string"},
		{`args.force`, `{"force":"true"}`, "not true or false"},
		{`!args.force`, `{"force":"false"}`, "no such overload"},
		{`args.flags == {"force": true}`, `{"flags":{"force":"true"}}`, "type string"},
		{`args.ids == [7]`, `{"ids":["7"]}`, "type string"},
		{`args.ids.exists(id, id == 7)`, `{"ids":[1,"7"]}`, "type string"},
		{`args.amount > 100`, `{"amount":"5000"}`, "type string with one of type number"},
		{`args.amount > 100`, `{"amount":null}`, "type null"},
		{`double(args.amount) > 100`, `{"amount":"NaN"}`, "compares"},
		{`args.amuont > 100`, `{"amount":5000}`, "no such key: amuont"},
		{`"rm" in args.line`, `{"line":"rm -r"}`, "use contains()"},
		{`args.a * 2 > 1`, `{"a":"1"}`, "arithmetic on a string"},
		{`1 / args.a > 1`, `{"a":0.0}`, "division by zero"},
	} {
		if got, err := compile(t, c.source).Holds(vars(t, c.args)); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s on %s = %v, %v; want an error with %q", c.source, c.args, got, err, c.want)
		}
	}
}

func TestValuesKeepEveryDigit(t *testing.T) {
	const args = `{"a":[9007199254740993,123456789012345678901234567890,0.12345678901234567890123,-1.5,null,true,"é"]}`
	got, err := compile(t, `{"a": args.a}`).Value(vars(t, args))
	if want := record.AppendExact(nil, vars(t, args)["args"]); err != nil || string(record.AppendExact(nil, got)) != string(want) {
		t.Errorf("got %v, %v; want %s", got, err, args)
	}
	for _, source := range []string{`{1: 2}`, `b"x"`, `double("Inf")`} {
		if got, err := compile(t, source).Value(nil); err == nil {
			t.Errorf("%s gave %v, though it has no JSON form", source, got)
		}
	}
}

func TestCompileErrorsSayWhere(t *testing.T) {
	for source, want := range map[string]string{
		`arg.amount > 1`:      "(did you mean 'args'?), at character 1",
		`args.amount = 1`:     "at character 13",
		`args.a.matches("(")`: "missing closing )",
	} {
		if _, err := language.Compile(source); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", source, err, want)
		}
	}
}

func TestCostLimit(t *testing.T) {
	big := vars(t, `{"l":[`+strings.Repeat(`"a",`, 100_000)+`"b"],"text":"`+strings.Repeat("x", 32<<20)+`"}`)
	for _, source := range []string{`args.l.exists(x, x == "b")`, `"b" in args.l`, `!args.text.contains("BEGIN RSA PRIVATE KEY")`, `!args.text.matches("BEGIN [A-Z ]*PRIVATE KEY")`} {
		t.Run(source, func(t *testing.T) {
			if holds, err := compile(t, source).Holds(big); err != nil || !holds {
				t.Errorf("got %v, %v on a large but ordinary call", holds, err)
			}
		})
	}
	for _, source := range []string{`args.l.all(x, "a" in args.l)`, `args.l.all(x, args.text + x != "")`} {
		t.Run(source, func(t *testing.T) {
			if _, err := compile(t, source).Holds(big); err == nil || !strings.Contains(err.Error(), "cost limit") {
				t.Errorf("got %v, want the cost limit", err)
			}
		})
	}
}
