package config

import (
	"crypto/ed25519"
	"encoding/base64"
	"errors"
	"reflect"
	"time"

	"writ/internal/ring/expr"
)

// Tool is one entry under a server's `tools:`. What it sets overrides the tool's own annotations.
type Tool struct {
	ReadOnly   *bool `yaml:"read_only"`
	Idempotent *bool `yaml:"idempotent"`
	// Repeatable makes the same call a new action each time, as a click is. On a payment it would pay twice.
	Repeatable  *bool         `yaml:"repeatable"`
	Timeout     time.Duration `yaml:"timeout" min:"1ms"`
	Before      *Before       `yaml:"before"`
	Observe     *Observe      `yaml:"observe"`
	Undo        *Undo         `yaml:"undo"`
	Idempotency *Idempotency  `yaml:"idempotency"`
	Receipt     *Receipt      `yaml:"receipt"`
	Declare     Declare       `yaml:"declare"`

	At Position
}

// Step is a call that writ makes by itself, to another tool of the same server.
type Step struct {
	Tool string `yaml:"tool" required:"true"`
	Args Recipe `yaml:"args"`
}

// Before reads the state that an action starts from.
type Before struct {
	Step
	// State picks the part of the result that matters. By default all of it does.
	State Recipe `yaml:"state"`
}

// Observe reads back whether an effect happened.
type Observe struct {
	Step
	Happened Recipe `yaml:"happened" required:"true"`
	// Settle is how long an effect can take to show. Too short, and a slow one is taken for absent and run again.
	Settle *time.Duration `yaml:"settle"`
}

// SettleTime returns Settle, or its default.
func (o *Observe) SettleTime() time.Duration {
	if o.Settle == nil {
		return 30 * time.Second
	}
	return *o.Settle
}

// Undo compensates for an effect.
type Undo struct {
	Step
	// Remains gives the list of what the undo did not restore. If it is not empty, the undo is partial.
	Remains Recipe `yaml:"remains"`
}

// Idempotency says where a tool takes a key that makes it ignore a repeat.
type Idempotency struct {
	Argument string `yaml:"argument"`
	Header   string `yaml:"header"`
}

func (i *Idempotency) validate() error {
	if (i.Argument == "") == (i.Header == "") {
		return errors.New("idempotency needs one of argument and header")
	}
	return nil
}

// Receipt says where a tool's result holds the provider's own proof.
type Receipt struct {
	Reference Recipe `yaml:"reference"`
	// Signature gives the base64 of an Ed25519 signature, by Key, over the text that Signed gives.
	Signature Recipe    `yaml:"signature"`
	Signed    Recipe    `yaml:"signed"`
	Key       PublicKey `yaml:"key"`
}

func (r *Receipt) validate() error {
	if (r.Signature.Expr == nil) != (r.Key == nil) || (r.Signed.Expr == nil) != (r.Key == nil) {
		return errors.New("signature, signed and key go together")
	}
	return nil
}

// PublicKey is an Ed25519 public key, written in base64.
type PublicKey []byte

// UnmarshalText decodes the key.
func (k *PublicKey) UnmarshalText(text []byte) (err error) {
	if *k, err = base64.StdEncoding.AppendDecode(nil, text); err != nil || len(*k) != ed25519.PublicKeySize {
		return errors.New("expected the base64 of a 32-byte Ed25519 public key")
	}
	return nil
}

var recipes = expr.NewLanguage("args", "result", "before", "key", "reference")

// Recipe is CEL over an action: its arguments, result, pre-state, dedupe key and provider's reference.
type Recipe struct{ *expr.Expr }

// UnmarshalText compiles the recipe.
func (r *Recipe) UnmarshalText(text []byte) (err error) {
	r.Expr, err = recipes.Compile(string(text))
	return err
}

// overlay copies the fields that are set in one struct onto another, section by section.
func overlay[T any](onto, from *T) {
	overlayFields(reflect.ValueOf(onto).Elem(), reflect.ValueOf(from).Elem())
}

func overlayFields(onto, from reflect.Value) {
	for i := range from.NumField() {
		if field := from.Field(i); field.Kind() == reflect.Struct {
			overlayFields(onto.Field(i), field)
		} else if !field.IsZero() {
			onto.Field(i).Set(field)
		}
	}
}

// StepTools lists the other tools that this one's recipes call.
func (t *Tool) StepTools() (tools []string) {
	if t.Before != nil {
		tools = append(tools, t.Before.Tool)
	}
	if t.Observe != nil {
		tools = append(tools, t.Observe.Tool)
	}
	if t.Undo != nil {
		tools = append(tools, t.Undo.Tool)
	}
	return tools
}

// TreatsAsEffect reports whether the server's recipes are for the tool, or undo with it.
func (s *Server) TreatsAsEffect(name string) bool {
	for key, tool := range s.Tools {
		if key == name && len(tool.StepTools()) > 0 || tool.Undo != nil && tool.Undo.Tool == name {
			return true
		}
	}
	return false
}
