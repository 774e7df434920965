package secret

import (
	"bytes"
	"encoding/base64"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// The limits on a secret's length, in bytes. A shorter one turns up by chance, and scrubbing it would mangle results.
const (
	MinLength = 6
	MaxLength = 64 << 10
)

// base64Filler overwrites a value inside base64, which then still decodes.
const base64Filler = "REDACTED"

// Scrubber removes a fixed set of values from text. The nil Scrubber removes nothing.
type Scrubber struct{ index *index }

// NewScrubber takes values, each with the name that is shown in its place.
func NewScrubber(names map[string]string) *Scrubber {
	var patterns []*pattern
	seen := map[string]bool{}
	add := func(text, marker string) {
		if !seen[text] {
			seen[text], patterns = true, append(patterns, &pattern{[]byte(text), marker})
		}
	}
	for _, value := range slices.Sorted(maps.Keys(names)) {
		if len(value) < MinLength {
			continue
		}
		marker := "[secret:" + names[value] + "]"
		add(value, marker)
		add(strings.ReplaceAll(value, " ", "+"), marker)
		for _, spelling := range base64Spellings(value) {
			add(spelling, "")
		}
	}
	if len(patterns) == 0 {
		return nil
	}
	s := &Scrubber{newIndex(patterns)}
	for _, p := range patterns {
		if s.index.scan([]byte(p.marker)) != nil { // or a second scrubbing would change the text again
			p.marker = "[***]"
		}
	}
	return s
}

// base64Spellings returns, for each alphabet and alignment, the characters that the value alone decides.
func base64Spellings(value string) (spellings []string) {
	for _, encoding := range []*base64.Encoding{base64.RawStdEncoding, base64.RawURLEncoding} {
		for lead := range 3 {
			encoded := encoding.EncodeToString(append(make([]byte, lead), value...))
			spellings = append(spellings, encoded[(lead*8+5)/6:(lead+len(value))*8/6])
		}
	}
	return spellings
}

// Scrub returns the text without the values, and the same slice if it has none. JSON stays JSON.
func (s *Scrubber) Scrub(text []byte) []byte {
	if s == nil {
		return text
	}
	found := s.index.find(text, layers)
	if len(found) == 0 {
		return text
	}
	if scrubbed, isJSON := s.scrubJSON(text); isJSON {
		return scrubbed
	}
	return replace(text, found)
}

// scrubJSON scrubs each string and number by itself, and leaves every other byte as it is.
func (s *Scrubber) scrubJSON(text []byte) (scrubbed []byte, isJSON bool) {
	lenient := []jsontext.Options{jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)}
	if !jsontext.Value(text).IsValid(lenient...) {
		return nil, false
	}
	decoder := jsontext.NewDecoder(bytes.NewBuffer(text), lenient...)
	copied, keys := 0, keySet{}
	for kind := decoder.PeekKind(); kind != 0; kind = decoder.PeekKind() {
		if kind != '"' && kind != '0' {
			_, _ = decoder.ReadToken() // the text is valid
			continue
		}
		token, _ := decoder.ReadValue()
		plain := []byte(token)
		if kind == '"' {
			plain, _ = jsontext.AppendUnquote(nil, token) // it mends invalid UTF-8, and goes on
		}
		found := s.index.find(plain, layers)
		if len(found) == 0 {
			continue
		}
		clean := string(replace(plain, found))
		if within, position := decoder.StackIndex(decoder.StackDepth()); within == '{' && position%2 == 1 {
			clean = keys.distinct(clean, string(plain))
		}
		end := int(decoder.InputOffset())
		scrubbed, _ = jsontext.AppendQuote(append(scrubbed, text[copied:end-len(token)]...), clean)
		copied = end
	}
	if scrubbed == nil {
		return text, true
	}
	return append(scrubbed, text[copied:]...), true
}

// keySet keeps the keys of objects that were different before scrubbing different after it.
type keySet map[string]string

func (k keySet) distinct(clean, original string) string {
	for k[clean] != "" && k[clean] != original {
		clean += "#" + strconv.Itoa(len(k))
	}
	k[clean] = original
	return clean
}

func replace(text []byte, spans []span) []byte {
	scrubbed, copied := make([]byte, 0, len(text)), 0
	for _, s := range spans {
		scrubbed = append(append(scrubbed, text[copied:s.start]...), s.marker...)
		for i := s.start; s.marker == "" && i < s.end; i++ {
			if text[i] == '\n' || text[i] == '\r' {
				scrubbed = append(scrubbed, text[i])
			} else {
				scrubbed = append(scrubbed, base64Filler[(i-s.start)%len(base64Filler)])
			}
		}
		copied = s.end
	}
	return append(scrubbed, text[copied:]...)
}
