package record_test

import (
	"fmt"
	"math/big"
	"math/rand/v2"
	"strings"
	"testing"

	"writ/internal/record"
)

func exact(t *testing.T, text string) string {
	t.Helper()
	value, err := record.Decode([]byte(text))
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return string(record.AppendExact(nil, value))
}

func TestNumbersMatchExactlyWhenTheirValuesDo(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	pick := func(choices ...string) string { return choices[r.IntN(len(choices))] }
	formOf, valueOf := map[string]string{}, map[string]string{}
	for range 20_000 {
		literal := pick("", "-") + pick("0", "1", "10", "100", "101", "9007199254740992", "9007199254740993") +
			pick("", ".0", ".00", ".1", ".10", ".01", ".00000000000000000001") + pick("", "e0", "E+1", "e-1", "e02", "E-02", "e20", "e-400")
		form := exact(t, literal)
		number, _ := new(big.Rat).SetString(literal)
		value := number.String()
		if other, seen := formOf[value]; seen && other != form {
			t.Fatalf("%s is written as %s, and an equal number as %s", literal, form, other)
		}
		if other, seen := valueOf[form]; seen && other != value {
			t.Fatalf("%s shares %s with %s", literal, form, other)
		}
		formOf[value], valueOf[form] = form, value
	}
}

// document spells a value. Its content is drawn from one source and its spelling from another.
func document(content, style *rand.Rand, depth int) (text, meaning string) {
	space := []string{"", " ", "\r\n\t"}[style.IntN(3)]
	leaves := [][]string{{`1`, `1.0`, `10e-1`}, {`"1"`, `"\u0031"`}, {`"a\",\"b"`}, {`"é/"`, `"\u00e9\/"`}, {`true`}, {`"true"`}, {`null`}, {`""`}}
	kind := content.IntN(len(leaves) + 8*min(depth, 1))
	if kind < len(leaves) {
		return space + leaves[kind][style.IntN(len(leaves[kind]))], fmt.Sprint(kind)
	}
	var members, meanings []string
	for i := range content.IntN(3) {
		text, meaning := document(content, style, depth-1)
		if kind%2 == 0 {
			text = fmt.Sprintf(`"k%d"%s:%s`, i, space, text)
		}
		members, meanings = append(members, text), append(meanings, meaning)
	}
	if kind%2 != 0 {
		return "[" + strings.Join(members, ",") + space + "]", fmt.Sprint("array", meanings)
	}
	style.Shuffle(len(members), func(i, j int) { members[i], members[j] = members[j], members[i] })
	return "{" + strings.Join(members, ",") + "}" + space, fmt.Sprint("object", meanings)
}

func TestDocumentsMatchExactlyWhenTheirMeaningsDo(t *testing.T) {
	style, meaningOf := rand.New(rand.NewPCG(3, 4)), map[string]string{}
	for seed := range uint64(5000) {
		one, meaning := document(rand.New(rand.NewPCG(seed, 0)), style, 3)
		two, _ := document(rand.New(rand.NewPCG(seed, 0)), style, 3)
		form := exact(t, one)
		if form != exact(t, two) || form != exact(t, form) {
			t.Fatalf("%s, %s and %s do not all match", one, two, form)
		}
		if other, seen := meaningOf[form]; seen && other != meaning {
			t.Fatalf("%s matches a different document", one)
		}
		meaningOf[form] = meaning
	}
}

func TestDecodeLimits(t *testing.T) {
	nested := func(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }
	for _, text := range []string{nested(record.MaxDepth), strings.Repeat("9", 1024), "1e4096", "1e-4096"} {
		exact(t, text)
	}
	for text, want := range map[string]string{
		nested(record.MaxDepth + 1):  "levels deep",
		nested(1_000_000):            "levels deep",
		strings.Repeat("9", 1025):    "longer than 1024",
		"1e4097":                     "exponent",
		"1e-99999999999999999999":    "exponent",
		`{"a":1,"a":2}`:              "duplicate",
		`[{"b":{"a":1,"\u0061":2}}]`: "duplicate",
		`"\ud800"`:                   "surrogate",
		"\"\xff\"":                   "invalid UTF-8",
		`{} {}`:                      "more follows",
		`{"a":[1,`:                   "unexpected EOF",
		`[1,]`:                       "invalid character",
		`{"a":NaN}`:                  "invalid character",
		``:                           "EOF",
	} {
		if _, err := record.Decode([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40s: got %.200v, want %q", text, err, want)
		}
	}
}
