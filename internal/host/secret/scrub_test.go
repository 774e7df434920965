package secret

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

func quoted(text string) string {
	encoded, _ := json.Marshal(text, jsontext.EscapeForHTML(true))
	return string(encoded)
}

func TestEverySpellingIsScrubbed(t *testing.T) {
	const value = `p@ss "w/ö<rd>\+😀`
	s := NewScrubber(map[string]string{value: "db"})
	var allEscaped string
	for _, unit := range utf16.Encode([]rune(value)) {
		allEscaped += fmt.Sprintf(`\u%04X`, unit)
	}
	for text, want := range map[string]string{
		"a " + value + " b":                           "a [secret:db] b",
		quoted(value):                                 `"[secret:db]"`,
		quoted(quoted(quoted(value))):                 quoted(quoted(`"[secret:db]"`)),
		`{"n": 1.50, "v": "` + allEscaped + `"}`:      `{"n": 1.50, "v": "[secret:db]"}`,
		strings.ReplaceAll(quoted(value), "/", `\/`):  `"[secret:db]"`,
		"?k=" + url.QueryEscape(value) + "&x=%20":     "?k=[secret:db]&x=%20",
		strings.ToLower(url.PathEscape(value)):        "[secret:db]",
		url.PathEscape(url.QueryEscape(value)) + "%":  "[secret:db]%",
		fmt.Sprintf("error=%q", "dial "+value+": no"): `error="dial [secret:db]: no"`,
	} {
		if got := string(s.Scrub([]byte(text))); got != want {
			t.Errorf("Scrub(%s) = %s, want %s", text, got, want)
		}
	}
}

func TestBase64IsScrubbedAtAnyAlignmentAndStillDecodes(t *testing.T) {
	const value = "sk-live-???>>>~~~0123456789"
	s := NewScrubber(map[string]string{value: "k"})
	for _, encoding := range []*base64.Encoding{base64.StdEncoding, base64.RawURLEncoding} {
		for lead := range 60 {
			encoded := encoding.EncodeToString([]byte(strings.Repeat("x", lead) + value + strings.Repeat("y", lead%4)))
			if len(encoded) > 76 {
				encoded = encoded[:76] + "\r\n" + encoded[76:]
			}
			var scrubbed string
			if err := json.Unmarshal(s.Scrub([]byte(quoted(encoded))), &scrubbed); err != nil {
				t.Fatal(err)
			}
			if decoded, err := encoding.DecodeString(scrubbed); err != nil || bytes.Contains(decoded, []byte("live")) || bytes.Contains(decoded, []byte("567")) {
				t.Fatalf("after %d bytes: %q, %v", lead, decoded, err)
			}
		}
	}
}

func TestJSONStaysJSON(t *testing.T) {
	s := NewScrubber(map[string]string{"12345678": "pin", "newpass": "word", "a b c d": "key", "secret": "secret"})
	for text, want := range map[string]string{
		`[9123456789, 7]`:           `["9[secret:pin]9", 7]`,
		`"\newpass"`:                `"\newpass"`,
		`{"a b c d":1,"a+b+c+d":2}`: `{"[secret:key]":1,"[secret:key]#1":2}`,
		`"my secret"`:               `"my [secret:secret]"`,
	} {
		want = regexp.MustCompile(`\[secret:\w+]`).ReplaceAllString(want, "[***]") // each marker holds the value "secret"
		if got := string(s.Scrub([]byte(text))); got != want {
			t.Errorf("Scrub(%s) = %s, want %s", text, got, want)
		}
	}
}

func TestCleanTextIsTheSameSlice(t *testing.T) {
	s, text := NewScrubber(map[string]string{"hunter22": "x"}), []byte(`{"a":"hunter2\n%33"}`)
	if got := s.Scrub(text); &got[0] != &text[0] || s.Scrub(nil) != nil {
		t.Error("clean text was copied")
	}
}

func TestRandomTextNeverKeepsAValue(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pieces := strings.Split(`a|n|u|0|2|F|"|\|/|%|+| |é|😀|\u|\ud83d|%2|`+"\n|\r", "|")
	word := func(length int) (text string) {
		for range length {
			text += pieces[random.IntN(len(pieces))]
		}
		return text
	}
	for range 3000 {
		value := word(6 + random.IntN(20))
		s := NewScrubber(map[string]string{value: "v"})
		scrubbed := s.Scrub([]byte(quoted(word(random.IntN(30)) + value + word(random.IntN(30)))))
		var seen string
		if err := json.Unmarshal(scrubbed, &seen); err != nil || strings.Contains(seen, value) {
			t.Fatalf("%q survives in %s: %v", value, scrubbed, err)
		}
		if again := s.Scrub(scrubbed); !bytes.Equal(again, scrubbed) {
			t.Fatalf("scrubbing %q from %s again gave %s", value, scrubbed, again)
		}
	}
}

func BenchmarkScrub(b *testing.B) {
	values := map[string]string{}
	for i := range 20 {
		values[fmt.Sprintf("sk-live-%032x", rand.Uint64())] = fmt.Sprint(i)
	}
	s := NewScrubber(values)
	for name, line := range map[string]string{"plain": "The quick brown fox jumps over the lazy dog. ", "code": "\tfmt.Printf(\"%d items\\n\", len(items)) // say so\n"} {
		for _, size := range []int{1 << 10, 1 << 20, 10 << 20} {
			text := []byte(quoted(strings.Repeat(line, size/len(line))))
			b.Run(fmt.Sprintf("%s/%d", name, size), func(b *testing.B) {
				b.SetBytes(int64(len(text)))
				for b.Loop() {
					s.Scrub(text)
				}
			})
		}
	}
}
