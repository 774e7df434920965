package document

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/tailscale/hujson"
)

// JSON is JSON with comments and trailing commas.
var JSON Format = jsonFormat{}

type jsonFormat struct{}

// maxBrackets keeps the parser, which recurses, within its stack.
const maxBrackets = 1_000_000

func parseJSON(text string) (hujson.Value, error) {
	if strings.Count(text, "[")+strings.Count(text, "{") > maxBrackets {
		return hujson.Value{}, fmt.Errorf("it has more than %d lists and objects", maxBrackets)
	}
	// The parser wants a last comment to end its line.
	root, err := hujson.Parse([]byte(text + "\n"))
	if err != nil {
		return root, errors.New(strings.TrimPrefix(err.Error(), "hujson: "))
	}
	if root.Value.Kind() != '{' {
		return root, errors.New("it does not hold a JSON object")
	}
	return root, nil
}

func (jsonFormat) Decode(text string) (decoded Object, err error) {
	root, err := parseJSON(text)
	if err != nil {
		return nil, err
	}
	root.Standardize()
	if err := json.Unmarshal(root.Pack(), &decoded); err != nil {
		return nil, errors.New(strings.TrimPrefix(err.Error(), "jsontext: "))
	}
	return decoded, nil
}

func (jsonFormat) outline(text string) (fields []field, err error) {
	root, err := parseJSON(text)
	walkJSON(root, nil, func(f field) bool {
		fields = append(fields, f)
		return true
	})
	return fields, err
}

// walkJSON visits an object's members, and goes into those for which visit returns true.
func walkJSON(value hujson.Value, path []string, visit func(field) bool) {
	object, ok := value.Value.(*hujson.Object)
	if !ok {
		return
	}
	for _, m := range object.Members {
		f := field{
			path: append(slices.Clip(path), m.Name.Value.(hujson.Literal).String()), depth: len(path), braced: true,
			start: m.Name.StartOffset, value: m.Value.StartOffset, end: m.Value.EndOffset,
		}
		if list, ok := m.Value.Value.(*hujson.Array); ok {
			for _, item := range list.Elements {
				f.items = append(f.items, item.StartOffset)
			}
		}
		if visit(f) {
			walkJSON(m.Value, f.path, visit)
		}
	}
}

// Span is where an object stands in a document.
type Span struct {
	Path       []string
	Start, End int
}

// FindJSON returns, in order, the objects whose path fits one of the patterns, in which "*" fits any key.
// Each is a document of its own, so a large file need be parsed only once.
func FindJSON(text string, patterns [][]string) (spans []Span, err error) {
	root, err := parseJSON(text)
	walkJSON(root, nil, func(f field) (deeper bool) {
		for _, pattern := range patterns {
			fits := len(f.path) <= len(pattern) && slices.EqualFunc(f.path, pattern[:len(f.path)], func(key, want string) bool { return want == "*" || key == want })
			if fits && len(f.path) == len(pattern) && text[f.value] == '{' {
				spans = append(spans, Span{f.path, f.value, f.end})
			}
			deeper = deeper || fits && len(f.path) < len(pattern)
		}
		return deeper
	})
	return spans, err
}

func (j jsonFormat) member(key []string, value any) string {
	return scalar(key[0]) + ": " + j.value(value)
}

func (j jsonFormat) value(value any) string { return spell(j, value) }

func scalar(value any) string {
	text, _ := json.Marshal(value) // Rewrite finds out, when it reads its work back
	return string(text)
}
