package secret

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/hex"
	"slices"
	"unicode/utf16"
	"unicode/utf8"
)

const (
	gramSize = 4
	// maxEscapings is how many times over a value may have been JSON-escaped, as in JSON in a string in JSON.
	maxEscapings = 3
)

// pattern is one spelling of a value. An empty marker says that the spelling is base64.
type pattern struct {
	text   []byte
	marker string
}

// span is a place where a pattern was found.
type span struct {
	start, end int
	marker     string
}

// index finds many patterns in one pass. It looks at four bytes in every stride, which no pattern is short
// enough to slip between.
type index struct {
	stride int
	maybe  [1 << 16]bool
	grams  map[uint32][]anchor
}

type anchor struct {
	*pattern
	offset int
}

func slot(gram uint32) uint16 { return uint16(gram * 0x9E3779B1 >> 16) }

func newIndex(patterns []*pattern) *index {
	x := &index{stride: 16, grams: map[uint32][]anchor{}}
	for _, p := range patterns {
		x.stride = min(x.stride, len(p.text)-gramSize+1)
	}
	for _, p := range patterns {
		for offset := range x.stride {
			gram := binary.LittleEndian.Uint32(p.text[offset:])
			x.maybe[slot(gram)], x.grams[gram] = true, append(x.grams[gram], anchor{p, offset})
		}
	}
	return x
}

func (x *index) scan(text []byte) (found []span) {
	for at := 0; at+gramSize <= len(text); at += x.stride {
		gram := binary.LittleEndian.Uint32(text[at:])
		if !x.maybe[slot(gram)] {
			continue
		}
		for _, a := range x.grams[gram] {
			if start := at - a.offset; start >= 0 && bytes.HasPrefix(text[start:], a.text) {
				found = append(found, span{start, start + len(a.text), a.marker})
			}
		}
	}
	return found
}

// find returns where the patterns stand in a text, in order and apart. Encoders differ in what they escape and
// how, so it decodes the text, layer by layer, and does not guess at spellings.
func (x *index) find(text []byte, layers []layer) []span {
	found := x.scan(text)
	for i, l := range layers {
		if decoded := l.decode(text); decoded != nil {
			found = append(found, l.locate(text, x.find(decoded, layers[i+1:]))...)
			break
		}
	}
	return merge(found)
}

// layer is an encoding in which each escape starts with one byte.
type layer struct {
	lead byte
	// unescape reads the escape at the start of text. It returns the bytes that it stands for, appended to
	// into, and its length: 0 if it is no escape.
	unescape func(into, text []byte) ([]byte, int)
}

var layers = append(slices.Repeat([]layer{{'\\', unescapeJSON}}, maxEscapings),
	layer{'\r', dropByte}, layer{'\n', dropByte}, // base64 comes in lines
	layer{'%', unescapeURL}, layer{'%', unescapeURL})

// decode returns nil if the text has no escapes.
func (l layer) decode(text []byte) (decoded []byte) {
	copied := 0
	for at := 0; ; {
		run := bytes.IndexByte(text[at:], l.lead)
		if at += run; run < 0 {
			break
		}
		if decoded == nil {
			decoded = make([]byte, 0, len(text))
		}
		var used int
		decoded, used = l.unescape(append(decoded, text[copied:at]...), text[at:])
		copied, at = at+used, at+max(used, 1)
	}
	if copied == len(decoded) {
		return nil
	}
	return append(decoded, text[copied:]...)
}

// step decodes one escape, or the run of plain bytes before the next.
func (l layer) step(into, text []byte) ([]byte, int) {
	if text[0] == l.lead {
		if decoded, used := l.unescape(into, text); used > 0 {
			return decoded, used
		}
	}
	run := 1 + bytes.IndexByte(text[1:], l.lead)
	if run == 0 {
		run = len(text)
	}
	return append(into, text[:run]...), run
}

// locate moves spans of the decoded text, which are in order and apart, to where they are in the encoded one.
func (l layer) locate(text []byte, spans []span) []span {
	var piece []byte
	var used, from, decodedFrom int // piece is what text[from:from+used] decodes to
	place := func(at int) (start, end int) {
		for at >= decodedFrom+len(piece) {
			from, decodedFrom = from+used, decodedFrom+len(piece)
			piece, used = l.step(piece[:0], text[from:])
		}
		if used == len(piece) {
			return from + at - decodedFrom, from + at - decodedFrom + 1
		}
		return from, from + used
	}
	for i := range spans {
		spans[i].start, _ = place(spans[i].start)
		_, spans[i].end = place(spans[i].end - 1)
	}
	return spans
}

func dropByte(into, _ []byte) ([]byte, int) { return into, 1 }

func unescapeURL(into, text []byte) ([]byte, int) {
	if len(text) >= 3 {
		if decoded, err := hex.AppendDecode(into, text[1:3]); err == nil {
			return decoded, 3
		}
	}
	return into, 0
}

var shortEscapes = [256]byte{'"': '"', '\'': '\'', '\\': '\\', '/': '/', 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}

func unescapeJSON(into, text []byte) ([]byte, int) {
	if len(text) < 2 {
		return into, 0
	}
	if meant := shortEscapes[text[1]]; meant != 0 {
		return append(into, meant), 2
	}
	first, ok := codeUnit(text)
	if !ok {
		return into, 0
	}
	if second, ok := codeUnit(text[6:]); ok && utf16.DecodeRune(first, second) != utf8.RuneError {
		return utf8.AppendRune(into, utf16.DecodeRune(first, second)), 12
	}
	return utf8.AppendRune(into, first), 6
}

// codeUnit reads \uXXXX.
func codeUnit(text []byte) (rune, bool) {
	if len(text) < 6 || text[0] != '\\' || text[1] != 'u' {
		return 0, false
	}
	var unit [2]byte
	_, err := hex.Decode(unit[:], text[2:6])
	return rune(binary.BigEndian.Uint16(unit[:])), err == nil
}

// merge sorts spans, and joins those that overlap.
func merge(spans []span) []span {
	slices.SortFunc(spans, func(a, b span) int {
		return cmp.Or(a.start-b.start, b.end-a.end, cmp.Compare(a.marker, b.marker))
	})
	merged := spans[:0]
	for _, s := range spans {
		if last := len(merged) - 1; last >= 0 && s.start < merged[last].end {
			merged[last].end = max(merged[last].end, s.end)
		} else {
			merged = append(merged, s)
		}
	}
	return merged
}
