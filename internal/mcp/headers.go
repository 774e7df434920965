package mcp

import (
	"bytes"
	"encoding/base64"
	"math"
	"net/http"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// The headers of streamable HTTP.
const (
	HeaderVersion = "Mcp-Protocol-Version"
	HeaderSession = "Mcp-Session-Id"
)

// Mirror is a header that repeats a part of a modern request's body. With no Value it must be absent.
type Mirror struct {
	Header string
	Value  jsontext.Value
}

// Mirrors returns the headers that any modern message has.
func Mirrors(m *Message) []Mirror {
	mirrors := []Mirror{{"Mcp-Method", JSON(m.Method)}}
	switch m.Method {
	case CallTool, "prompts/get":
		return append(mirrors, Mirror{"Mcp-Name", m.Params.Get("name")})
	case ReadResource:
		return append(mirrors, Mirror{"Mcp-Name", m.Params.Get("uri")})
	case "tasks/get", "tasks/update", "tasks/cancel":
		return append(mirrors, Mirror{"Mcp-Name", m.Params.Get("taskId")})
	}
	return mirrors
}

// ArgumentMirrors returns the headers that a tool's definition asks for with x-mcp-header.
func ArgumentMirrors(definition, arguments jsontext.Value) []Mirror {
	return argumentMirrors(definition, arguments, "inputSchema")
}

func argumentMirrors(definition, arguments jsontext.Value, path ...string) (mirrors []Mirror) {
	if !bytes.Contains(definition, []byte("x-mcp-header")) {
		return nil
	}
	schema, given := AsObject(definition), AsObject(arguments)
	for _, name := range path {
		schema = schema.Object(name)
	}
	for _, property := range schema.Object("properties") {
		if name := AsObject(property.Value).Text("x-mcp-header"); name != "" {
			mirrors = append(mirrors, Mirror{"Mcp-Param-" + name, given.Get(property.Name)})
		} else {
			mirrors = append(mirrors, argumentMirrors(property.Value, given.Get(property.Name))...)
		}
	}
	return mirrors
}

// text returns the value as a header spells it, if it is of a kind that headers carry.
func (m Mirror) text() (string, bool) {
	switch m.Value.Kind() {
	case '"':
		return AsText(m.Value), true
	case 't', 'f':
		return string(m.Value), true
	case '0':
		n, err := strconv.ParseFloat(string(m.Value), 64)
		return strconv.FormatInt(int64(n), 10), err == nil && n == math.Trunc(n) && math.Abs(n) < 1<<53
	}
	return "", false
}

func unwrap(value string) (inner string, wrapped bool) {
	inner, prefixed := strings.CutPrefix(value, "=?base64?")
	inner, suffixed := strings.CutSuffix(inner, "?=")
	return inner, prefixed && suffixed
}

func unsafe(r rune) bool { return r < ' ' || r > '~' }

// SetMirrors writes the headers.
func SetMirrors(header http.Header, mirrors []Mirror) {
	for _, mirror := range mirrors {
		text, present := mirror.text()
		if _, wrapped := unwrap(text); wrapped || strings.ContainsFunc(text, unsafe) || strings.TrimSpace(text) != text {
			text = "=?base64?" + base64.StdEncoding.EncodeToString([]byte(text)) + "?="
		}
		if present {
			header.Set(mirror.Header, text)
		}
	}
}

// CheckMirrors refuses headers that say something other than the body.
func CheckMirrors(header http.Header, mirrors []Mirror) error {
	for _, mirror := range mirrors {
		if !mirror.matches(header.Values(mirror.Header)) {
			return Faultf(CodeHeaderMismatch, "writ: the %s header is missing, repeated or does not match the body", mirror.Header)
		}
	}
	return nil
}

func (m Mirror) matches(values []string) bool {
	want, present := m.text()
	if !present || len(values) != 1 {
		return !present && len(values) == 0
	}
	got := values[0]
	if inner, wrapped := unwrap(got); wrapped {
		decoded, err := base64.StdEncoding.DecodeString(inner)
		return err == nil && string(decoded) == want
	}
	if m.Value.Kind() == '0' {
		got, present = Mirror{Value: jsontext.Value(got)}.text()
	}
	return present && got == want && !strings.ContainsFunc(strings.ReplaceAll(got, "\t", " "), unsafe)
}
