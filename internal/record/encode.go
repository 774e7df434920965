package record

import (
	"cmp"
	"encoding"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode/utf16"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// An encoder appends the RFC 8785 form of one Go type. Records are encoded several times in each call, so a
// struct's keys are sorted and quoted once, when its encoder is built. That takes about a third of the time of
// the JSON library, which encodes all that is rare here and which a test holds these to.
type encoder func(dst []byte, v reflect.Value) []byte

var encoders sync.Map

func encoderFor(t reflect.Type) encoder {
	if known, ok := encoders.Load(t); ok {
		return known.(encoder)
	}
	built := buildEncoder(t)
	encoders.Store(t, built)
	return built
}

func encodeAny(dst []byte, v reflect.Value) []byte {
	if !v.IsValid() {
		return append(dst, "null"...)
	}
	return encoderFor(v.Type())(dst, v)
}

func buildEncoder(t reflect.Type) encoder {
	switch t {
	case reflect.TypeFor[Nullable]():
		return func(dst []byte, v reflect.Value) []byte {
			if v.Len() == 0 {
				return append(dst, "null"...)
			}
			return appendString(dst, v.String())
		}
	case reflect.TypeFor[time.Time]():
		return func(dst []byte, v reflect.Value) []byte {
			moment, _ := reflect.TypeAssert[time.Time](v)
			return append(moment.AppendFormat(append(dst, '"'), time.RFC3339Nano), '"')
		}
	}
	switch kind := t.Kind(); {
	case kind == reflect.Pointer || kind == reflect.Interface:
		return func(dst []byte, v reflect.Value) []byte { return encodeAny(dst, v.Elem()) }
	case marshalsItself(t):
	case kind == reflect.String:
		return func(dst []byte, v reflect.Value) []byte { return appendString(dst, v.String()) }
	case kind == reflect.Bool:
		return func(dst []byte, v reflect.Value) []byte { return strconv.AppendBool(dst, v.Bool()) }
	case kind == reflect.Int || kind == reflect.Int64:
		return func(dst []byte, v reflect.Value) []byte { return strconv.AppendInt(dst, v.Int(), 10) }
	case kind == reflect.Slice && t.Elem().Kind() != reflect.Uint8:
		return encodeSlice
	case kind == reflect.Map && t.Key().Kind() == reflect.String:
		return encodeMap
	case kind == reflect.Struct:
		return structEncoder(t)
	}
	return encodeByLibrary
}

func marshalsItself(t reflect.Type) bool {
	return slices.ContainsFunc([]reflect.Type{reflect.TypeFor[json.Marshaler](), reflect.TypeFor[json.MarshalerTo](), reflect.TypeFor[encoding.TextMarshaler]()},
		reflect.PointerTo(t).Implements)
}

func encodeByLibrary(dst []byte, v reflect.Value) []byte {
	text, err := json.Marshal(v.Interface(), jsontext.AllowInvalidUTF8(true))
	if err != nil {
		panic("record: " + err.Error()) // only a type that JSON cannot hold fails
	}
	return append(dst, text...)
}

func appendString(dst []byte, s string) []byte {
	dst, _ = jsontext.AppendQuote(dst, s) // invalid bytes become U+FFFD
	return dst
}

// closing ends a list of members or items, each of which was written with a comma after it.
func closing(dst []byte, bracket byte) []byte {
	if dst[len(dst)-1] == ',' {
		dst = dst[:len(dst)-1]
	}
	return append(dst, bracket)
}

func encodeSlice(dst []byte, v reflect.Value) []byte {
	dst = append(dst, '[')
	for i := range v.Len() {
		dst = append(encodeAny(dst, v.Index(i)), ',')
	}
	return closing(dst, ']')
}

func encodeMap(dst []byte, v reflect.Value) []byte {
	keys := v.MapKeys()
	slices.SortFunc(keys, func(a, b reflect.Value) int { return compareKeys(a.String(), b.String()) })
	dst = append(dst, '{')
	for _, key := range keys {
		dst = append(encodeAny(append(appendString(dst, key.String()), ':'), v.MapIndex(key)), ',')
	}
	return closing(dst, '}')
}

// compareKeys orders by UTF-16 code units, which agrees with byte order unless a key goes beyond U+FFFF.
func compareKeys(a, b string) int {
	astral := func(r rune) bool { return r > 0xFFFF }
	if strings.ContainsFunc(a, astral) || strings.ContainsFunc(b, astral) {
		return slices.Compare(utf16.Encode([]rune(a)), utf16.Encode([]rune(b)))
	}
	return strings.Compare(a, b)
}

func structEncoder(t reflect.Type) encoder {
	type member struct {
		name, key, omit string
		index           []int
		encode          encoder
	}
	var members []member
	for _, field := range reflect.VisibleFields(t) {
		name, option, _ := strings.Cut(field.Tag.Get("json"), ",")
		if name = cmp.Or(name, field.Name); field.IsExported() && !field.Anonymous && name != "-" {
			members = append(members, member{name, string(appendString(nil, name)) + ":", option, field.Index, encoderFor(field.Type)})
		}
	}
	slices.SortFunc(members, func(a, b member) int { return compareKeys(a.name, b.name) })
	return func(dst []byte, v reflect.Value) []byte {
		dst = append(dst, '{')
		for i := range members {
			m := &members[i]
			field := v.FieldByIndex(m.index)
			if m.omit == "omitzero" && field.IsZero() || m.omit == "omitempty" && field.Len() == 0 {
				continue
			}
			dst = append(m.encode(append(dst, m.key...), field), ',')
		}
		return closing(dst, '}')
	}
}
