// Package document edits JSON and TOML settings in place: every byte outside the edit stays as it was.
package document

import (
	"errors"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"
)

// Object is a decoded JSON object or TOML table.
type Object = map[string]any

// Format is a language that settings are written in.
type Format interface {
	// Decode reads a document.
	Decode(text string) (Object, error)

	outline(text string) ([]field, error)
	// member spells a key, which may be dotted, with its value.
	member(key []string, value any) string
	value(value any) string
}

// field is where one key stands in a document.
type field struct {
	path []string
	// depth is how much of path the surrounding table supplies. For a TOML header it is the whole.
	depth             int
	start, value, end int
	// items is where each string of a list starts.
	items []int
	// braced is set between braces, where commas separate fields.
	braced bool
}

// Rewrite changes the object at path from what it is to what is wanted, touching as little as it can.
func Rewrite(format Format, text string, path []string, wanted Object) (string, error) {
	root, err := format.Decode(text)
	if err != nil {
		return "", err
	}
	e := &editor{format: format, text: text}
	e.rewrite(path, At(root, path...), wanted)
	if e.err != nil {
		return "", e.err
	}
	At(root, path[:len(path)-1]...)[path[len(path)-1]] = wanted
	if result, err := format.Decode(e.text); err != nil || !reflect.DeepEqual(result, root) {
		return "", errors.New("it is laid out in a way that writ cannot edit safely")
	}
	return e.text, nil
}

// At returns the object at a path, or nil.
func At(root Object, path ...string) Object {
	for _, key := range path {
		root, _ = root[key].(Object)
	}
	return root
}

type editor struct {
	format Format
	text   string
	err    error
}

func (e *editor) rewrite(path []string, have, wanted Object) {
	for _, key := range slices.Sorted(maps.Keys(wanted)) {
		at := append(slices.Clip(path), key)
		haveObject, wantedObject := At(have, key), At(wanted, key)
		haveList, _ := have[key].([]any)
		wantedList, _ := wanted[key].([]any)
		switch {
		case reflect.DeepEqual(have[key], wanted[key]):
		case haveObject != nil && wantedObject != nil:
			e.rewrite(at, haveObject, wantedObject)
		case len(haveList) > 0 && len(wantedList) > 0:
			e.rewriteList(at, haveList, wantedList)
		default:
			e.put(at, wanted[key])
		}
	}
	for key := range have {
		if _, kept := wanted[key]; !kept {
			e.remove(append(slices.Clip(path), key))
		}
	}
}

func (e *editor) fields() []field {
	fields, err := e.format.outline(e.text)
	if e.err == nil {
		e.err = err
	}
	return fields
}

func (e *editor) find(path []string) (field, bool) {
	for _, f := range e.fields() {
		if slices.Equal(f.path, path) {
			return f, true
		}
	}
	return field{}, false
}

func (e *editor) splice(start, end int, with string) { e.text = e.text[:start] + with + e.text[end:] }

// rewriteList replaces the head of a list of strings, so that comments in its tail survive.
func (e *editor) rewriteList(path []string, have, wanted []any) {
	tail := 0
	for tail < min(len(have), len(wanted)) && reflect.DeepEqual(have[len(have)-1-tail], wanted[len(wanted)-1-tail]) {
		tail++
	}
	f, _ := e.find(path)
	if tail == 0 || len(f.items) != len(have) {
		e.put(path, wanted)
		return
	}
	gap, _ := e.gapBefore(f.items[0])
	var head strings.Builder
	for _, item := range wanted[:len(wanted)-tail] {
		head.WriteString(e.format.value(item) + "," + gap)
	}
	e.splice(f.items[0], f.items[len(have)-tail], head.String())
}

var (
	comma     = regexp.MustCompile(`^(?:\s|(?://|#).*\n|/\*(?:[^*]|\*+[^*/])*\*+/)*,`)
	lineEnd   = regexp.MustCompile(`^[ \t]*,?[ \t]*(?:(?://|#)[^\r\n]*)?(\r?\n|\z)`)
	blankRest = regexp.MustCompile(`^[ \t]*(?:\r?\n|\z)`)
)

func (e *editor) put(path []string, value any) {
	if f, found := e.find(path); found {
		e.splice(f.value, f.end, e.format.value(value))
		return
	}
	parent := path[:len(path)-1]
	for _, f := range slices.Backward(e.fields()) {
		if within(f.path, parent) && f.depth <= len(parent) && (f.depth == len(f.path) || len(f.path) > len(parent)) {
			e.insertAfter(f, e.format.member(path[f.depth:], value))
			return
		}
	}
	if len(parent) > 0 {
		e.put(parent, Object{path[len(parent)]: value})
	}
}

func (e *editor) insertAfter(f field, member string) {
	gap, ownLine := e.gapBefore(f.start)
	rest := lineEnd.FindStringSubmatchIndex(e.text[f.end:])
	if rest == nil || f.braced && !ownLine {
		e.splice(f.end, f.end, ","+gap+member)
		return
	}
	at, separated := f.end+rest[2], comma.FindString(e.text[f.end:])
	if f.braced && separated != "" && f.end+len(separated) <= at {
		e.splice(at, at, gap+member+",")
		return
	}
	e.splice(at, at, gap+member)
	if f.braced {
		e.splice(f.end, f.end, ",")
	}
}

// remove deletes a key and all below it, which in TOML may be spread over many lines.
func (e *editor) remove(path []string) {
	for {
		fields := e.fields()
		i := slices.IndexFunc(fields, func(f field) bool { return within(f.path, path) })
		for j, f := range fields {
			// A header goes last, or its keys would pass to the table above.
			if within(f.path, path) && f.depth < len(f.path) {
				i = j
				break
			}
		}
		if i < 0 {
			return
		}
		e.cut(fields[i], fields[:i])
	}
}

func (e *editor) cut(f field, earlier []field) {
	separated := comma.FindString(e.text[f.end:])
	if f.braced && separated != "" {
		e.splice(f.end+len(separated)-1, f.end+len(separated), "")
	}
	start := len(strings.TrimRight(e.text[:f.start], " \t"))
	if gap, ownLine := e.gapBefore(f.start); !ownLine {
		e.splice(start, f.end, "")
	} else if blankRest.MatchString(e.text[f.end:]) {
		e.splice(max(0, f.start-len(gap)), f.end, "")
	} else {
		e.splice(f.start, f.end, "")
	}
	if !f.braced || separated != "" {
		return
	}
	for _, sibling := range slices.Backward(earlier) {
		if sibling.depth == f.depth && within(sibling.path, f.path[:f.depth]) {
			if at := sibling.end + len(comma.FindString(e.text[sibling.end:])); at > sibling.end {
				e.splice(at-1, at, "")
			}
			return
		}
	}
}

// gapBefore returns the white space that puts a sibling in line with what stands at an offset.
func (e *editor) gapBefore(offset int) (gap string, ownLine bool) {
	before := strings.TrimRight(e.text[:offset], " \t")
	indent := e.text[len(before):offset]
	switch {
	case strings.HasSuffix(before, "\r\n"), before == "" && strings.Contains(e.text, "\r\n"):
		return "\r\n" + indent, true
	case strings.HasSuffix(before, "\n"), before == "":
		return "\n" + indent, true
	}
	return " ", false
}

func within(path, prefix []string) bool {
	return len(path) >= len(prefix) && slices.Equal(path[:len(prefix)], prefix)
}

// spell writes a value on one line. JSON's strings are TOML's too.
func spell(format Format, value any) string {
	var parts []string
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			parts = append(parts, spell(format, item))
		}
		return "[" + strings.Join(parts, ", ") + "]"
	case Object:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			parts = append(parts, format.member([]string{key}, value[key]))
		}
		return "{" + strings.Join(parts, ", ") + "}"
	}
	return scalar(value)
}
