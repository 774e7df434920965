// Package record defines what writ writes down: the records, their canonical bytes and their digests.
package record

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
)

// Digest is "sha256:" and 64 hex digits. The empty Digest is null on the wire.
type Digest = Nullable

// Nullable is a string that is written as null when empty.
type Nullable string

// MarshalJSONTo implements json.MarshalerTo.
func (s Nullable) MarshalJSONTo(enc *jsontext.Encoder) error {
	if s == "" {
		return enc.WriteToken(jsontext.Null)
	}
	return enc.WriteToken(jsontext.String(string(s)))
}

// Brief returns the first twelve hex digits of a digest, for use inside a name.
func Brief(d Digest) string { return strings.TrimPrefix(string(d), "sha256:")[:12] }

// scratch holds buffers that are large enough for any ordinary entry.
var scratch = sync.Pool{New: func() any { return new([16 << 10]byte) }}

// WithCanonical lends use the RFC 8785 bytes of a record. Raw JSON inside the record must have passed Canonicalize.
func WithCanonical[T any](record any, use func([]byte) T) T {
	buffer := scratch.Get().(*[16 << 10]byte)
	defer scratch.Put(buffer)
	return use(encodeAny(buffer[:0], reflect.ValueOf(record)))
}

// Canonical returns the RFC 8785 bytes of a record.
func Canonical(record any) []byte { return WithCanonical(record, bytes.Clone) }

// Canonicalize returns the RFC 8785 form of any JSON text.
func Canonicalize(text []byte) (jsontext.Value, error) {
	value := jsontext.Value(slices.Clone(text))
	err := value.Canonicalize()
	return value, err
}

// Sum returns the digest of the parts, laid end to end.
func Sum(parts ...[]byte) Digest {
	h := sha256.New()
	for _, part := range parts {
		h.Write(part)
	}
	var sum [sha256.Size]byte
	return Digest(hex.AppendEncode(append(make([]byte, 0, 80), "sha256:"...), h.Sum(sum[:0])))
}

// sumIn digests {"domain": domain, key: body}. Every key used here sorts after "domain".
func sumIn(domain, key string, body any) Digest {
	return WithCanonical(body, func(text []byte) Digest { return Sum([]byte(`{"domain":"`+domain+`","`+key+`":`), text, []byte("}")) })
}

// Set returns the distinct members in the order of their canonical bytes.
func Set(members ...string) []string {
	set := slices.Clone(members)
	slices.SortFunc(set, func(a, b string) int {
		return bytes.Compare(appendString(make([]byte, 0, 128), a), appendString(make([]byte, 0, 128), b))
	})
	return slices.Compact(set)
}
