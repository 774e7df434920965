package record

import (
	"bytes"
	stdjson "encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// Limits on JSON that writ has to understand, and not just pass on.
const (
	MaxDepth        = 256
	maxNumberLength = 1024
	maxExponent     = 4096
)

// Number is a JSON number as it was spelt, so that no digit is lost.
type Number = stdjson.Number

// Decode parses JSON into maps, slices, strings, booleans, nil and Numbers.
// It refuses duplicate keys, invalid Unicode and anything past the limits.
func Decode(text []byte) (any, error) {
	dec := jsontext.NewDecoder(bytes.NewBuffer(text))
	value, err := decode(dec)
	if err != nil {
		return nil, err
	}
	if _, err := dec.ReadToken(); !errors.Is(err, io.EOF) {
		return nil, errors.New("more follows the JSON value")
	}
	return value, nil
}

func decode(dec *jsontext.Decoder) (any, error) {
	token, err := dec.ReadToken()
	if err != nil {
		return nil, err
	}
	if dec.StackDepth() > MaxDepth {
		return nil, fmt.Errorf("nested more than %d levels deep", MaxDepth)
	}
	switch token.Kind() {
	case '{':
		return decodeObject(dec)
	case '[':
		return decodeArray(dec)
	case '"':
		return token.String(), nil
	case '0':
		return decodeNumber(token.String())
	case 't', 'f':
		return token.Bool(), nil
	}
	return nil, nil
}

func decodeObject(dec *jsontext.Decoder) (any, error) {
	object := map[string]any{}
	for {
		key, err := dec.ReadToken()
		if err != nil || key.Kind() == '}' {
			return object, err
		}
		name := key.String()
		if object[name], err = decode(dec); err != nil {
			return nil, err
		}
	}
}

func decodeArray(dec *jsontext.Decoder) (any, error) {
	array := []any{}
	for dec.PeekKind() != ']' {
		item, err := decode(dec)
		if err != nil {
			return nil, err
		}
		array = append(array, item)
	}
	_, err := dec.ReadToken()
	return array, err
}

func decodeNumber(literal string) (any, error) {
	if len(literal) > maxNumberLength {
		return nil, fmt.Errorf("a number is longer than %d digits", maxNumberLength)
	}
	if i := strings.IndexAny(literal, "eE"); i >= 0 {
		if exponent, err := strconv.Atoi(literal[i+1:]); err != nil || exponent > maxExponent || exponent < -maxExponent {
			return nil, fmt.Errorf("the exponent of %s is beyond %d", literal, maxExponent)
		}
	}
	return Number(literal), nil
}

// AppendExact appends JSON text for a decoded value. Two values get the same text exactly when they differ
// only in key order, escapes or the spelling of numbers. Unlike RFC 8785, it never rounds.
func AppendExact(dst []byte, value any) []byte {
	switch v := value.(type) {
	case map[string]any:
		dst = append(dst, '{')
		for i, key := range slices.Sorted(maps.Keys(v)) {
			if i > 0 {
				dst = append(dst, ',')
			}
			dst = AppendExact(append(AppendExact(dst, key), ':'), v[key])
		}
		return append(dst, '}')
	case []any:
		dst = append(dst, '[')
		for i, item := range v {
			if i > 0 {
				dst = append(dst, ',')
			}
			dst = AppendExact(dst, item)
		}
		return append(dst, ']')
	case string:
		dst, _ = jsontext.AppendQuote(dst, v) // invalid bytes become U+FFFD
		return dst
	case Number:
		return appendNumber(dst, string(v))
	case bool:
		return strconv.AppendBool(dst, v)
	}
	return append(dst, "null"...)
}

// appendNumber writes the significant digits and a power of ten: 100, 100.0 and 1E+2 all give 1e2.
func appendNumber(dst []byte, literal string) []byte {
	unsigned, negative := strings.CutPrefix(literal, "-")
	mantissa, power, _ := strings.Cut(strings.ToLower(unsigned), "e")
	whole, fraction, _ := strings.Cut(mantissa, ".")
	exponent, _ := strconv.Atoi(power)
	digits := strings.TrimLeft(whole+fraction, "0")
	significant := strings.TrimRight(digits, "0")
	if significant == "" {
		return append(dst, '0')
	}
	if negative {
		dst = append(dst, '-')
	}
	dst = append(append(dst, significant...), 'e')
	return strconv.AppendInt(dst, int64(exponent-len(fraction)+len(digits)-len(significant)), 10)
}
