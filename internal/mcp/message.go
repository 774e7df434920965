package mcp

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// MaxMessage is the size of the largest message, in either direction.
const MaxMessage = 64 << 20

// Error codes.
const (
	CodeParse             = -32700
	CodeInvalidRequest    = -32600
	CodeMethodNotFound    = -32601
	CodeInvalidParams     = -32602
	CodeInternal          = -32603
	CodeRefused           = -32000
	CodeResourceNotFound  = -32002
	CodeHeaderMismatch    = -32020
	CodeMissingCapability = -32021
	CodeVersion           = -32022
	CodeURLRequired       = -32042
)

// Fault is a JSON-RPC error object.
type Fault struct{ Object }

// Faultf makes a Fault.
func Faultf(code int, format string, args ...any) *Fault {
	return &Fault{Fields("code", code, "message", fmt.Sprintf(format, args...))}
}

// AsFault returns the Fault in an error, or else describes the error as an internal one.
func AsFault(err error) *Fault {
	if fault, ok := errors.AsType[*Fault](err); ok {
		return fault
	}
	return Faultf(CodeInternal, "writ: %v", err)
}

// CodeOf returns the code of the Fault in an error, or 0.
func CodeOf(err error) (code int) {
	if fault, ok := errors.AsType[*Fault](err); ok {
		code, _ = strconv.Atoi(string(fault.Get("code")))
	}
	return code
}

func (f *Fault) Error() string { return f.Text("message") }

// Message is a request, a notification or a response.
type Message struct {
	ID             jsontext.Value
	Method         string
	Params, Result Object
	Fault          *Fault
}

// IsRequest reports whether the message wants an answer.
func (m *Message) IsRequest() bool { return m.Method != "" && m.ID != nil }

// Answer returns the response to a request.
func Answer(id jsontext.Value, result Object, err error) *Message {
	if err != nil {
		return &Message{ID: id, Fault: AsFault(err)}
	}
	return &Message{ID: id, Result: result}
}

// Outcome returns what a response says.
func (m *Message) Outcome() (Object, error) {
	if m.Fault != nil {
		return nil, m.Fault
	}
	return m.Result, nil
}

// Key names an id or a progress token in a map, however a string's characters are escaped.
func Key(id jsontext.Value) string {
	if id.Kind() == '"' {
		return `"` + AsText(id)
	}
	return string(id)
}

var (
	envelopeFields = []string{"jsonrpc", "id", "method", "params", "result", "error"}
	paramFields    = []string{"name", "arguments", "uri", "_meta", "inputResponses", "requestState", "task"}
	resultFields   = []string{"isError", "resultType", "_meta"}
)

// Parse reads a message in one pass. The message refers to the text. With an error, which is a Fault, comes a
// message that holds the id and the method as far as they can be made out.
func Parse(text []byte) (*Message, error) {
	m, err := parse(text)
	if err == nil {
		return m, nil
	}
	code := CodeInvalidRequest
	if _, syntax := errors.AsType[*jsontext.SyntacticError](err); syntax && !errors.Is(err, jsontext.ErrDuplicateName) || errors.Is(err, io.EOF) {
		code = CodeParse
	}
	return salvage(text), Faultf(code, "writ: the message cannot be read: %.300s", strings.TrimPrefix(err.Error(), "jsontext: "))
}

// ErrTooLarge refuses a message past MaxMessage.
var ErrTooLarge = Faultf(CodeInvalidRequest, "writ: the message is larger than the limit of %d MiB", MaxMessage>>20)

func salvage(text []byte) *Message {
	o, _ := newReader(text, jsontext.AllowDuplicateNames(true)).object()
	m := &Message{Method: o.Text("method")}
	if id := o.Get("id"); isID(id) {
		m.ID = slices.Clone(id)
	}
	return m
}

func isID(id jsontext.Value) bool { return id.Kind() == '"' || id.Kind() == '0' }

func parse(text []byte) (*Message, error) {
	m, r := new(Message), newReader(text)
	if r.PeekKind() == '[' {
		return nil, errors.New("batches are not supported; send one message at a time")
	}
	var rest Object
	err := r.members(func(name string) (err error) {
		var value jsontext.Value
		switch object := r.PeekKind() == '{'; {
		case object && name == "params":
			m.Params, err = r.object()
		case object && name == "result":
			m.Result, err = r.object()
		default:
			value, err = r.value()
			rest = append(rest, Member{name, value})
		}
		return err
	})
	if err == nil {
		err = errors.Join(r.end(), checkCase(rest, envelopeFields), checkCase(m.Params, paramFields), checkCase(m.Result, resultFields))
	}
	m.ID, m.Method = rest.Get("id"), rest.Text("method")
	if fault := rest.Object("error"); fault != nil {
		m.Fault = &Fault{fault}
	}
	switch {
	case err != nil:
		return nil, err
	case rest.Text("jsonrpc") != "2.0":
		return nil, errors.New(`"jsonrpc" must be "2.0"`)
	case rest.Has("params") || m.Params.Has("_meta") && m.Params.Get("_meta").Kind() != '{':
		return nil, errors.New(`"params" and its "_meta" must be objects`)
	case m.ID != nil && !isID(m.ID) && m.Fault == nil:
		return nil, errors.New(`"id" must be a string or a number`)
	case !exactlyOne(m.Method != "", m.Result != nil, m.Fault != nil):
		return nil, errors.New(`it must have exactly one of a "method", a "result" object and an "error" object`)
	}
	return m, nil
}

func exactlyOne(a, b, c bool) bool { return a != b != c && (!a || !b) }

// checkCase refuses a name that a case-blind reader would take for a field that writ did not see there.
func checkCase(o Object, fields []string) error {
	for _, member := range o {
		for _, field := range fields {
			if member.Name != field && strings.EqualFold(member.Name, field) {
				return fmt.Errorf("the key %q differs only by case from %q", member.Name, field)
			}
		}
	}
	return nil
}

// Line encodes the message on one line, with its newline.
func (m *Message) Line() []byte {
	text := append(make([]byte, 0, 64+len(m.ID)+len(m.Method)+m.Params.size()+m.Result.size()), `{"jsonrpc":"2.0"`...)
	if m.ID != nil {
		text = append(append(text, `,"id":`...), m.ID...)
	} else if m.Method == "" {
		text = append(text, `,"id":null`...)
	}
	switch {
	case m.Method != "":
		if text = appendQuoted(append(text, `,"method":`...), m.Method); m.Params != nil {
			text = m.Params.appendTo(append(text, `,"params":`...))
		}
	case m.Fault != nil:
		text = m.Fault.appendTo(append(text, `,"error":`...))
	default:
		text = m.Result.appendTo(append(text, `,"result":`...))
	}
	// In JSON a line break can only be white space.
	for _, lineBreak := range []byte("\r\n") {
		for rest := text; ; {
			i := bytes.IndexByte(rest, lineBreak)
			if i < 0 {
				break
			}
			rest[i], rest = ' ', rest[i+1:]
		}
	}
	return append(text, '}', '\n')
}
