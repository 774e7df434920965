package ledger

import (
	"bytes"
	_ "embed"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/klauspost/compress/zstd"

	"writ/internal/record"
)

// dictionary1 is typical entries. Stored bodies refer to it by offset, so it can never be edited: a better one
// gets the next number, and this one stays for reading.
//
//go:embed dictionary1
var dictionary1 []byte

// maxBody guards against a damaged length. No entry comes near it.
const maxBody = 64 << 20

// A body is one zstd frame, which names its dictionary. Options that are constant cannot fail.
var (
	compressor = sync.OnceValue(func() *zstd.Encoder {
		encoder, _ := zstd.NewWriter(nil, zstd.WithEncoderDictRaw(1, dictionary1), zstd.WithEncoderLevel(zstd.SpeedFastest),
			zstd.WithEncoderCRC(false), zstd.WithWindowSize(1<<16), zstd.WithLowerEncoderMem(true), zstd.WithEncoderConcurrency(min(runtime.GOMAXPROCS(0), 4)))
		return encoder
	})
	decompressor = sync.OnceValue(func() *zstd.Decoder {
		decoder, _ := zstd.NewReader(nil, zstd.WithDecoderDictRaw(1, dictionary1), zstd.WithDecoderMaxMemory(maxBody))
		return decoder
	})
)

var errDamaged = errors.New("its stored bytes are damaged")

func packBody(body []byte) []byte { return compressor().EncodeAll(body, make([]byte, 0, len(body)/4)) }

func unpackBody(packed []byte) ([]byte, error) {
	body, err := decompressor().DecodeAll(packed, nil)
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
