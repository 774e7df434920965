package schema_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"writ/internal/record"
	"writ/internal/ring/schema"
)

const payment = `{"$schema":"http://json-schema.org/draft-07/schema#","type":"object","required":["amount"],
"definitions":{"line":{"type":"object","properties":{"sku":{"type":"string"}}}},
"properties":{
	"amount":{"type":"integer","maximum":9007199254740992},
	"dryRun":{"type":"boolean"},
	"link":{"type":"string","format":"uri"},
	"at":{"type":"string","format":"date-time"},
	"code":{"type":"string","pattern":"^[A-Z]{3}$"},
	"name":{"type":"string","pattern":"^(?!\\.).*$"},
	"a":{}, "A":{},
	"lines":{"anyOf":[{"type":"array","items":{"$ref":"#/definitions/line"}},{"type":"null"}]},
	"labels":{"type":"object"}}}`

func TestValidate(t *testing.T) {
	s, err := schema.Compile([]byte(payment))
	if err != nil {
		t.Fatal(err)
	}
	for args, want := range map[string]string{
		`{"amount":1.0,"other":1,"a":1,"A":2,"labels":{"x":1,"X":2}}`:             "",
		`{"amount":9007199254740992,"name":"n","lines":null}`:                     "",
		`{"amount":1,"link":"https://example.com/100%","at":"2030-01-01T10:00Z"}`: "",

		`{}`:                                   "missing property 'amount'",
		`{"amount":"1"}`:                       "at '/amount': got string, want integer",
		`{"amount":9007199254740993}`:          "at '/amount': maximum",
		`{"amount":1,"dryRun":"true"}`:         "got string, want boolean",
		`{"amount":1,"code":"eur"}`:            "does not match pattern",
		`{"amount":1,"Amount":9999}`:           `"Amount" differs from "amount" only by case`,
		`{"amount":1,"dryrun":false}`:          `"dryrun" differs from "dryRun"`,
		`{"amount":1,"lines":[{"SKU":"x"}]}`:   `"lines.SKU" differs from "lines.sku"`,
		`{"amount":1,"lin\u212a":"elsewhere"}`: `differs from "link"`,
	} {
		value, err := record.Decode([]byte(args))
		if err != nil {
			t.Fatal(err)
		}
		if err = s.Validate(value); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", args, err, want)
		}
	}
}

func TestMessageStaysShort(t *testing.T) {
	s, err := schema.Compile([]byte(`{"items":{"pattern":"^a$"}}`))
	if err != nil {
		t.Fatal(err)
	}
	var items []any
	for range 100 {
		items = append(items, strings.Repeat("b", 10_000))
	}
	if err := s.Validate(items); err == nil || len(err.Error()) > 2000 {
		t.Errorf("want a short error, got %.100v", err)
	}
}

func TestNothingIsLoadedFromOutside(t *testing.T) {
	file := filepath.Join(t.TempDir(), "other.json")
	if err := os.WriteFile(file, []byte(`{}`), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := schema.Compile([]byte(`{"$ref":"file://` + filepath.ToSlash(file) + `"}`)); err == nil {
		t.Error("a schema read a file")
	}
}
