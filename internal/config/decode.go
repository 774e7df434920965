package config

import (
	"bytes"
	"cmp"
	"encoding"
	"errors"
	"fmt"
	"io"
	"math/big"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v4"

	"writ/internal/spelling"
)

// maxNodes bounds what aliases can expand to.
const maxNodes = 2_000_000

// Position is a place in a config file.
type Position struct {
	File         string
	Line, Column int
}

func (p Position) String() string {
	if p.Line == 0 {
		return p.File
	}
	return fmt.Sprintf("%s:%d", p.File, p.Line)
}

// Short leaves out the folder, which an agent has no need to know.
func (p Position) Short() string { return Position{File: filepath.Base(p.File), Line: p.Line}.String() }

func (p Position) compare(other Position) int {
	return cmp.Or(cmp.Compare(p.Line, other.Line), cmp.Compare(p.Column, other.Column))
}

// Error is a fault in a config file.
type Error struct {
	At      Position
	Problem string
}

func (e *Error) Error() string { return e.At.String() + ": " + e.Problem }

// decoder fills structs from YAML nodes. Unlike the library's own, it refuses empty values, suggests the key
// that was meant, and tells each section where it stands. It honours the tags required, oneof and min, and
// calls a section's validate method. An error from that which starts with a key is placed on the key's line.
type decoder struct {
	file  string
	nodes int
}

func decodeFile(file string, text []byte, into any) error {
	var document, next yaml.Node
	stream := yaml.NewDecoder(bytes.NewReader(text))
	err := stream.Decode(&document)
	for err == nil {
		if err = stream.Decode(&next); err == nil && !isNull(next.Content[0]) {
			return &Error{Position{File: file, Line: next.Line}, "a second document starts here; remove the `---`"}
		}
	}
	if syntax := (*yaml.LoadError)(nil); errors.As(err, &syntax) {
		return &Error{Position{File: file, Line: syntax.Mark.Line}, syntax.Message + syntaxHint(text, syntax.Mark.Line)}
	} else if !errors.Is(err, io.EOF) {
		return &Error{Position{File: file}, err.Error()}
	}
	if len(document.Content) == 0 || isNull(document.Content[0]) {
		return nil
	}
	return (&decoder{file: file}).value(document.Content[0], reflect.ValueOf(into).Elem(), "the config")
}

func syntaxHint(text []byte, line int) string {
	lines := bytes.Split(text, []byte("\n"))
	if line >= 1 && line <= len(lines) && bytes.HasPrefix(bytes.TrimLeft(lines[line-1], " "), []byte("\t")) {
		return "; indent with spaces, not tabs"
	}
	if at := bytes.Index(text, []byte("\u00a0")); at >= 0 {
		return fmt.Sprintf("; line %d holds a no-break space, so retype its spaces", bytes.Count(text[:at], []byte("\n"))+1)
	}
	if bytes.HasPrefix(text, []byte("```")) {
		return "; remove the ``` lines"
	}
	return "; check the indentation, and quote any value that holds * ! : # , [ ] { or }"
}

func isNull(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.ShortTag() == "!!null" }

func (d *decoder) fail(n *yaml.Node, format string, args ...any) error {
	return &Error{Position{d.file, n.Line, n.Column}, fmt.Sprintf(format, args...)}
}

func (d *decoder) value(n *yaml.Node, into reflect.Value, name string) error {
	n = cmp.Or(n.Alias, n)
	if d.nodes++; d.nodes > maxNodes {
		return d.fail(n, "the config expands to more than %d values", maxNodes)
	}
	// YAML reads `when: !has(args.x) && ...` as a tag and a value, which would drop part of the condition.
	if n.Style&yaml.TaggedStyle != 0 && n.Tag != "!!str" || n.Tag == "!" {
		return d.fail(n, "%s starts with `!`, which YAML takes for a tag; put the value in quotes", name)
	}
	if into.Kind() == reflect.Pointer {
		into.Set(reflect.New(into.Type().Elem()))
		into = into.Elem()
	}
	if _, isText := into.Addr().Interface().(encoding.TextUnmarshaler); !isText {
		switch into.Kind() {
		case reflect.Struct:
			return d.section(n, into, name)
		case reflect.Map:
			return d.table(n, into, name)
		case reflect.Slice:
			return d.list(n, into, name)
		}
	}
	return d.scalar(n, into, name)
}

func (d *decoder) scalar(n *yaml.Node, into reflect.Value, name string) error {
	if n.Kind != yaml.ScalarNode {
		return d.fail(n, "%s takes a single value; put it in quotes if it starts with { or [", name)
	}
	if isNull(n) {
		return d.fail(n, "%s has no value; give it one, or remove it", name)
	}
	var err error
	switch target := into.Addr().Interface().(type) {
	case *big.Rat:
		if _, ok := target.SetString(n.Value); !ok {
			err = fmt.Errorf("expected a number like 1000 or 9.99, not %q", n.Value)
		}
	case *int:
		if *target, err = strconv.Atoi(n.Value); err != nil {
			err = fmt.Errorf("expected a whole number, not %q", n.Value)
		}
	case encoding.TextUnmarshaler:
		err = target.UnmarshalText([]byte(n.Value))
	case *string:
		*target = n.Value
	case *time.Duration:
		*target, err = ParseDuration(n.Value)
	default:
		if n.Decode(target) != nil {
			err = fmt.Errorf("expected %s, not %q", cmp.Or(map[reflect.Kind]string{reflect.Bool: "true or false"}[into.Kind()], "a number"), n.Value)
		}
	}
	if err != nil {
		return d.fail(n, "%s: %v", name, err)
	}
	return nil
}

// ParseDuration reads a length of time, in Go's units or in days.
func ParseDuration(text string) (time.Duration, error) {
	scale, spelt := time.Duration(1), text
	if days, ok := strings.CutSuffix(text, "d"); ok {
		scale, spelt = 24, days+"h"
	}
	const century = 100 * 365 * 24 * time.Hour
	duration, err := time.ParseDuration(spelt)
	if err != nil || duration < 0 || duration > century/scale {
		return 0, fmt.Errorf("%q is not a length of time; write it like 45s, 10m, 24h or 7d", text)
	}
	return duration * scale, nil
}

func (d *decoder) list(n *yaml.Node, into reflect.Value, name string) error {
	if n.Kind != yaml.SequenceNode && !isNull(n) {
		return d.fail(n, "%s takes a list: [a, b], or lines that start with `- `", name)
	}
	into.Set(reflect.MakeSlice(into.Type(), len(n.Content), len(n.Content)))
	for i, item := range n.Content {
		if err := d.value(item, into.Index(i), "an entry of "+name); err != nil {
			return err
		}
	}
	return nil
}

// members visits a mapping's keys, and then those that `<<` merges in and that it does not set itself.
func (d *decoder) members(n *yaml.Node, name string, seen map[string]bool, visit func(key, value *yaml.Node) error) error {
	if n = cmp.Or(n.Alias, n); n.Kind != yaml.MappingNode && !isNull(n) {
		return d.fail(n, "%s takes `key: value` pairs", name)
	}
	var merged []*yaml.Node
	lines := map[string]int{}
	for pair := range slices.Chunk(n.Content, 2) {
		key, value := pair[0], pair[1]
		if first, twice := lines[key.Value]; twice {
			return d.fail(key, "%q is already set on line %d; keep one of them", key.Value, first)
		}
		lines[key.Value] = key.Line
		switch {
		case key.ShortTag() == "!!merge" && value.Kind == yaml.SequenceNode:
			merged = value.Content
		case key.ShortTag() == "!!merge":
			merged = pair[1:]
		case !seen[key.Value]:
			seen[key.Value] = true
			if err := visit(key, value); err != nil {
				return err
			}
		}
	}
	for _, source := range merged {
		if d.nodes += 100; d.nodes > maxNodes {
			return d.fail(source, "the merges in %s never end", name)
		}
		if err := d.members(source, name, seen, visit); err != nil {
			return err
		}
	}
	return nil
}

func (d *decoder) table(n *yaml.Node, into reflect.Value, name string) error {
	into.Set(reflect.MakeMap(into.Type()))
	return d.members(n, name, map[string]bool{}, func(key, value *yaml.Node) error {
		item := reflect.New(into.Type().Elem()).Elem()
		err := d.value(value, item, key.Value)
		into.SetMapIndex(reflect.ValueOf(key.Value), item)
		return err
	})
}

func (d *decoder) section(n *yaml.Node, into reflect.Value, name string) error {
	if at := into.FieldByName("At"); at.IsValid() {
		at.Set(reflect.ValueOf(Position{d.file, n.Line, n.Column}))
	}
	keys := map[string]*yaml.Node{}
	err := d.members(n, name, map[string]bool{}, func(key, value *yaml.Node) error {
		keys[key.Value] = key
		field, known := fieldFor(into.Type(), key.Value)
		if !known {
			return d.fail(key, "unknown key %q in %s%s", key.Value, name, spelling.Hint(key.Value, keysOf(into.Type())))
		}
		if err := d.value(value, into.FieldByIndex(field.Index), key.Value); err != nil {
			return err
		}
		return d.checkTags(value, field.Tag, into.FieldByIndex(field.Index))
	})
	if err != nil {
		return err
	}
	for _, field := range reflect.VisibleFields(into.Type()) {
		if key := field.Tag.Get("yaml"); field.Tag.Get("required") != "" && keys[key] == nil {
			return d.fail(n, "%s needs `%s:`", name, key)
		}
	}
	if section, ok := into.Addr().Interface().(interface{ validate() error }); ok {
		if err = section.validate(); err != nil && !errors.As(err, new(*Error)) {
			subject, _, _ := strings.Cut(err.Error(), " ")
			return d.fail(cmp.Or(keys[strings.TrimSuffix(subject, ":")], n), "%v", err)
		}
	}
	return err
}

func (d *decoder) checkTags(n *yaml.Node, tag reflect.StructTag, value reflect.Value) error {
	if choices := strings.Split(tag.Get("oneof"), ","); len(choices) > 1 && !slices.Contains(choices, value.String()) {
		return d.fail(n, "%s cannot be %q%s", tag.Get("yaml"), value.String(), spelling.Hint(value.String(), choices))
	}
	if least, err := time.ParseDuration(tag.Get("min")); err == nil && value.Int() < int64(least) {
		return d.fail(n, "%s must be at least %s", tag.Get("yaml"), least)
	}
	return nil
}

func fieldFor(section reflect.Type, key string) (reflect.StructField, bool) {
	for _, field := range reflect.VisibleFields(section) {
		if key != "" && field.Tag.Get("yaml") == key {
			return field, true
		}
	}
	return reflect.StructField{}, false
}

func keysOf(section reflect.Type) []string {
	var keys []string
	for _, field := range reflect.VisibleFields(section) {
		if key := field.Tag.Get("yaml"); key != "" {
			keys = append(keys, key)
		}
	}
	return keys
}
