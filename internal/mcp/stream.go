package mcp

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"regexp"
	"slices"
	"strconv"
	"time"
)

// Lines reads a stream line by line, in bounded memory.
type Lines struct{ from *bufio.Reader }

// NewLines reads from r through a buffer of the given size.
func NewLines(r io.Reader, buffer int) Lines { return Lines{bufio.NewReaderSize(r, buffer)} }

// edge is how much of each end of an oversize line is kept, to find its id in.
const edge = 512

// Next returns the next line without its ending. Of a line past MaxMessage it returns the two ends, with ErrTooLarge.
func (l Lines) Next() ([]byte, error) {
	var parts [][]byte
	for size := 0; ; {
		part, err := l.from.ReadSlice('\n')
		if size += len(part); size > MaxMessage+len("data: \r\n") && len(parts) > 1 {
			parts = [][]byte{parts[0], parts[len(parts)-1]}
		}
		if errors.Is(err, bufio.ErrBufferFull) {
			parts = append(parts, slices.Clone(part))
			continue
		}
		if err != nil && size == 0 {
			return nil, err
		}
		line := bytes.TrimRight(slices.Concat(append(parts, part)...), "\r\n")
		if size > MaxMessage+len("data: \r\n") {
			return slices.Concat(line[:edge], line[len(line)-edge:]), ErrTooLarge
		}
		return line, nil
	}
}

// The TypeScript SDK writes the id last.
var trailingID = regexp.MustCompile(`[,{]\s*"id"\s*:\s*(-?\d+|"[^"\\]*")\s*(,\s*"jsonrpc"\s*:\s*"2.0"\s*)?}\s*$`)

// Message returns the next message of a stdio stream. A Fault, as from Parse, does not end the stream.
func (l Lines) Message() (*Message, error) {
	for {
		line, err := l.Next()
		if errors.Is(err, ErrTooLarge) {
			m := salvage(line[:edge])
			if match := trailingID.FindSubmatch(line[edge:]); m.ID == nil && match != nil {
				m.ID = match[1]
			}
			return m, err
		}
		if err != nil {
			return nil, err
		}
		if line = bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\ufeff"))); len(line) > 0 {
			return Parse(line)
		}
	}
}

// Events reads server-sent events.
type Events struct {
	// LastID and Retry say where, and after how long, a broken stream may be taken up again.
	LastID string
	Retry  time.Duration
}

// Read hands each event's data to each, until that returns false or the stream ends.
func (e *Events) Read(stream io.Reader, each func(data []byte) bool) error {
	var data []byte
	for lines, kind := NewLines(stream, 4<<10), ""; ; {
		line, err := lines.Next()
		if err != nil {
			return err
		}
		field, value, _ := bytes.Cut(line, []byte(":"))
		value = bytes.TrimPrefix(value, []byte(" "))
		switch string(field) {
		case "data":
			if data == nil {
				data = value
			} else if data = append(append(data, '\n'), value...); len(data) > MaxMessage {
				return ErrTooLarge
			}
		case "event":
			kind = string(value)
		case "id":
			e.LastID = string(value)
		case "retry":
			if millis, err := strconv.ParseUint(string(value), 10, 31); err == nil {
				e.Retry = time.Duration(millis) * time.Millisecond
			}
		}
		if len(line) == 0 {
			if len(data) > 0 && (kind == "" || kind == "message") && !each(data) {
				return nil
			}
			data, kind = nil, ""
		}
	}
}

// ReadBody reads an HTTP body of the stated length, which is negative if unknown.
func ReadBody(body io.Reader, length int64) ([]byte, error) {
	if length > MaxMessage {
		return nil, ErrTooLarge
	}
	// A stated length is believed only so far: memory should follow what was really sent.
	text := bytes.NewBuffer(make([]byte, 0, min(max(length, 0), 1<<20)+bytes.MinRead))
	if _, err := text.ReadFrom(io.LimitReader(body, MaxMessage+1)); err != nil {
		return nil, err
	}
	if text.Len() > MaxMessage {
		return nil, ErrTooLarge
	}
	return text.Bytes(), nil
}
