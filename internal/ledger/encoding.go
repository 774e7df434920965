package ledger

import (
	"bytes"
	_ "embed"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/klauspost/compress/s2"

	"writ/internal/record"
)

// dictionary1 is typical entries. Stored bodies refer to it by offset, so it can never be edited: a better one
// gets the next number, and this one stays for reading.
//
//go:embed dictionary1
var dictionary1 []byte

var dictionary = sync.OnceValue(func() *s2.Dict { return s2.MakeDictManual(dictionary1, 0) })

const (
	bodyEncoding = 1
	// maxBody guards against a damaged length. No entry comes near it.
	maxBody = 64 << 20
)

var errDamaged = errors.New("its stored bytes are damaged")

var scratch = sync.Pool{New: func() any { return new([16 << 10]byte) }}

func packBody(body []byte) []byte {
	buffer := scratch.Get().(*[16 << 10]byte)
	defer scratch.Put(buffer)
	return slices.Concat([]byte{bodyEncoding}, dictionary().Encode(buffer[:], body))
}

func unpackBody(packed []byte) ([]byte, error) {
	if len(packed) == 0 || packed[0] != bodyEncoding {
		return nil, errDamaged
	}
	if size, err := s2.DecodedLen(packed[1:]); err != nil || size > maxBody {
		return nil, errDamaged
	}
	body, err := dictionary().Decode(nil, packed[1:])
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errDamaged, err)
	}
	return body, nil
}

// packPayloads lays payloads out in the order of their names, which the entry holds: for each its salt, then
// its length plus one, or zero if only its digest is kept, then its bytes.
func packPayloads(payloads record.Payloads) []byte {
	var packed []byte
	for _, name := range slices.Sorted(maps.Keys(payloads)) {
		payload, size := payloads[name], uint64(0)
		if payload.Bytes != nil {
			size = uint64(len(payload.Bytes)) + 1
		}
		packed = append(binary.AppendUvarint(append(packed, payload.Salt[:]...), size), payload.Bytes...)
	}
	return packed
}

func unpackPayloads(names map[string]record.Digest, packed []byte) (record.Payloads, error) {
	if len(packed) == 0 {
		return nil, nil
	}
	payloads, rest := make(record.Payloads, len(names)), bytes.NewBuffer(packed)
	for _, name := range slices.Sorted(maps.Keys(names)) {
		var payload record.Payload
		copy(payload.Salt[:], rest.Next(len(payload.Salt)))
		size, err := binary.ReadUvarint(rest)
		if err != nil || size > uint64(rest.Len())+1 {
			return nil, errDamaged
		}
		if size > 0 {
			payload.Bytes = rest.Next(int(size - 1))
		}
		payloads[name] = payload
	}
	if rest.Len() > 0 {
		return nil, errDamaged
	}
	return payloads, nil
}

func packDigest(d record.Digest) []byte {
	packed, _ := hex.DecodeString(strings.TrimPrefix(string(d), "sha256:")) // made by record.Sum
	return packed
}

func unpackDigest(packed []byte) record.Digest {
	if len(packed) == 0 {
		return ""
	}
	return record.Digest("sha256:" + hex.EncodeToString(packed))
}

// packSession relies on a principal's name having no line break.
func packSession(s record.Session) string { return s.Principal + "\n" + s.Name }

func unpackSession(packed string) record.Session {
	principal, name, _ := strings.Cut(packed, "\n")
	return record.Session{Principal: principal, Name: name}
}
