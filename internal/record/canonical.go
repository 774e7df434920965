// Package record defines what writ writes down: the records, their canonical bytes and their digests.
//
// Hashed structs declare their fields in the order of their JSON names, so that one marshalling pass yields
// RFC 8785 with no sorting pass after it. A test holds every struct to that order.
package record

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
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

var canonicalOptions = json.JoinOptions(json.Deterministic(true), jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))

// Canonical returns the RFC 8785 bytes of a record. Raw JSON inside it must have passed Canonicalize.
func Canonical(record any) []byte {
	b, err := json.Marshal(record, canonicalOptions)
	if err != nil {
		panic("record: " + err.Error()) // only a type that JSON cannot hold fails
	}
	return b
}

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
	return Digest("sha256:" + hex.EncodeToString(h.Sum(sum[:0])))
}

// sumIn digests {"domain": domain, key: body}. Every key used here sorts after "domain".
func sumIn(domain, key string, body any) Digest {
	return Sum([]byte(`{"domain":"`+domain+`","`+key+`":`), Canonical(body), []byte("}"))
}

// Set returns the distinct members in the order of their canonical bytes.
func Set(members ...string) []string {
	set := slices.Clone(members)
	slices.SortFunc(set, func(a, b string) int { return slices.Compare(Canonical(a), Canonical(b)) })
	return slices.Compact(set)
}
