// Package mcp is the wire format of the Model Context Protocol, for the frontend and the adapter alike.
// It keeps JSON as it was written, so that what writ does not understand still passes through whole.
package mcp

import (
	"bytes"
	"errors"
	"io"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Object is a JSON object whose values are left unparsed. Its methods never change it, so it can be shared.
type Object []Member

// Member is one name and value.
type Member struct {
	Name  string
	Value jsontext.Value
}

// Servers written in JavaScript cut strings in the middle of a surrogate pair, and their clients accept that.
var lenient = jsontext.AllowInvalidUTF8(true)

var errNotObject = errors.New("expected a JSON object")

// reader walks a text without copying it.
type reader struct {
	*jsontext.Decoder
	text []byte
}

func newReader(text []byte, options ...jsontext.Options) reader {
	return reader{jsontext.NewDecoder(bytes.NewBuffer(text), append(options, lenient)...), text}
}

func (r reader) value() (jsontext.Value, error) {
	value, err := r.ReadValue()
	end := int(r.InputOffset())
	return r.text[end-len(value) : end : end], err
}

// members calls each with the reader at the value of every member in turn.
func (r reader) members(each func(name string) error) error {
	if token, err := r.ReadToken(); err != nil {
		return err
	} else if token.Kind() != '{' {
		return errNotObject
	}
	for r.PeekKind() != '}' {
		name, err := r.ReadToken()
		if err == nil {
			err = each(name.String())
		}
		if err != nil {
			return err
		}
	}
	_, err := r.ReadToken()
	return err
}

func (r reader) object() (Object, error) {
	o := make(Object, 0, 4)
	err := r.members(func(name string) error {
		value, err := r.value()
		o = append(o, Member{name, value})
		return err
	})
	return o, err
}

func (r reader) end() error {
	if _, err := r.ReadToken(); !errors.Is(err, io.EOF) {
		return errors.New("more follows the JSON value")
	}
	return nil
}

// AsObject splits an object into its members. Anything else gives nil.
func AsObject(value jsontext.Value) Object {
	if value.Kind() != '{' {
		return nil
	}
	o, err := newReader(value, jsontext.AllowDuplicateNames(true)).object()
	if err != nil {
		return nil
	}
	return o
}

// AsList splits an array into its elements. Anything else gives nil.
func AsList(value jsontext.Value) (list []jsontext.Value) {
	if json.Unmarshal(value, &list, lenient) != nil {
		return nil
	}
	return list
}

// AsText returns the text of a string. Anything else gives "".
func AsText(value jsontext.Value) string {
	if value.Kind() != '"' {
		return ""
	}
	text, _ := jsontext.AppendUnquote(nil, value) // invalid Unicode is replaced
	return string(text)
}

// JSON encodes a value. Raw JSON, alone or in an Object or a list, is kept byte for byte.
func JSON(value any) jsontext.Value {
	switch value := value.(type) {
	case jsontext.Value:
		return value
	case Object:
		return value.appendTo(make([]byte, 0, value.size()))
	case string:
		return appendQuoted(nil, value)
	case []jsontext.Value:
		text := []byte{'['}
		for i, element := range value {
			if i > 0 {
				text = append(text, ',')
			}
			text = append(text, element...)
		}
		return append(text, ']')
	}
	text, err := json.Marshal(value, lenient, json.Deterministic(true))
	if err != nil {
		panic("mcp: " + err.Error()) // only a type that JSON cannot hold fails
	}
	return text
}

func appendQuoted(text []byte, s string) []byte {
	text, _ = jsontext.AppendQuote(text, s) // invalid Unicode is replaced
	return text
}

func (o Object) size() int {
	size := 2
	for _, member := range o {
		size += len(member.Name) + len(member.Value) + 4
	}
	return size
}

func (o Object) appendTo(text []byte) []byte {
	text = append(text, '{')
	for i, member := range o {
		if i > 0 {
			text = append(text, ',')
		}
		text = append(append(appendQuoted(text, member.Name), ':'), member.Value...)
	}
	return append(text, '}')
}

// Fields builds an object from names and values in turn.
func Fields(pairs ...any) Object {
	o := make(Object, 0, len(pairs)/2)
	for pair := range slices.Chunk(pairs, 2) {
		o = append(o, Member{pair[0].(string), JSON(pair[1])})
	}
	return o
}

func (o Object) index(name string) int {
	return slices.IndexFunc(o, func(m Member) bool { return m.Name == name })
}

// Get returns a member's value, or nil.
func (o Object) Get(name string) jsontext.Value {
	if i := o.index(name); i >= 0 {
		return o[i].Value
	}
	return nil
}

// Has reports whether a member is there and is not null.
func (o Object) Has(name string) bool { return o.Get(name) != nil && o.Get(name).Kind() != 'n' }

// Text returns a member that is a string, or "".
func (o Object) Text(name string) string { return AsText(o.Get(name)) }

// True reports whether a member is exactly true.
func (o Object) True(name string) bool { return o.Get(name).Kind() == 't' }

// Object returns a member that is an object, or nil.
func (o Object) Object(name string) Object { return AsObject(o.Get(name)) }

// With returns the object with a member set.
func (o Object) With(name string, value any) Object {
	next := append(make(Object, 0, len(o)+1), o...)
	if i := o.index(name); i >= 0 {
		next[i].Value = JSON(value)
		return next
	}
	return append(next, Member{name, JSON(value)})
}

// WithDefault returns the object with a member set, unless it has one of that name.
func (o Object) WithDefault(name string, value any) Object {
	if o.Has(name) {
		return o
	}
	return o.With(name, value)
}

// Without returns the object less some members.
func (o Object) Without(names ...string) Object {
	return slices.DeleteFunc(slices.Clone(o), func(m Member) bool { return slices.Contains(names, m.Name) })
}
