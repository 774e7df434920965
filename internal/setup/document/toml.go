package document

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
)

// TOML is TOML.
var TOML Format = tomlFormat{}

type tomlFormat struct{}

func (tomlFormat) Decode(text string) (Object, error) {
	decoded := Object{}
	err := toml.Unmarshal([]byte(text), &decoded)
	if syntax := (*toml.DecodeError)(nil); errors.As(err, &syntax) {
		line, column := syntax.Position()
		return nil, fmt.Errorf("line %d, column %d: %s", line, column, strings.TrimPrefix(err.Error(), "toml: "))
	}
	return decoded, err
}

func (tomlFormat) outline(text string) (fields []field, err error) {
	var parser unstable.Parser
	var table []string
	for parser.Reset([]byte(text)); parser.NextExpression(); {
		expression := parser.Expression()
		if expression.Kind == unstable.KeyValue {
			fields = appendPair(fields, text, expression, table, false)
			continue
		}
		path, start, end := keyOf(expression, nil)
		start = len(strings.TrimRight(strings.TrimRight(text[:start], " \t"), "["))
		end = len(text) - len(strings.TrimLeft(strings.TrimLeft(text[end:], " \t"), "]"))
		table = path
		fields = append(fields, field{path: path, depth: len(path), start: start, value: end, end: end})
	}
	return fields, parser.Error()
}

func appendPair(fields []field, text string, pair *unstable.Node, table []string, braced bool) []field {
	path, start, keyEnd := keyOf(pair, table)
	at := len(fields)
	fields = append(fields, field{
		path: path, depth: len(table), braced: braced,
		start: start, value: len(text) - len(strings.TrimLeft(text[keyEnd:], " \t=")), end: int(pair.Raw.Offset + pair.Raw.Length),
	})
	for children := pair.Value().Children(); children.Next(); {
		switch child := children.Node(); child.Kind {
		case unstable.String:
			fields[at].items = append(fields[at].items, int(child.Raw.Offset))
		case unstable.KeyValue:
			fields = appendPair(fields, text, child, path, true)
		}
	}
	return fields
}

func keyOf(node *unstable.Node, table []string) (path []string, start, end int) {
	path = slices.Clone(table)
	for parts := node.Key(); parts.Next(); {
		part := parts.Node()
		if len(path) == len(table) {
			start = int(part.Raw.Offset)
		}
		path, end = append(path, string(part.Data)), int(part.Raw.Offset+part.Raw.Length)
	}
	return path, start, end
}

var bareKey = regexp.MustCompile(`^[A-Za-z0-9_-]+$`)

func (t tomlFormat) member(key []string, value any) string {
	parts := slices.Clone(key)
	for i, part := range parts {
		if !bareKey.MatchString(part) {
			parts[i] = scalar(part)
		}
	}
	return strings.Join(parts, ".") + " = " + t.value(value)
}

func (t tomlFormat) value(value any) string { return spell(t, value) }
