package engine

import (
	"bytes"
	"encoding/hex"
	"maps"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"writ/internal/record"
)

// dedupeKey is new for each action, but for the retry of one that was found absent while its sender could still
// send: only the provider can keep those two from both landing, and only if they share a key.
func (p *pass) dedupeKey(action string) string {
	own := func(action string) string {
		key := p.hash("dedupe", []byte(action))
		return hex.EncodeToString(key[:])
	}
	if a := p.prior; a != nil && a.Operation != nil && a.Receipt().Status == record.EffectFailed {
		if inherited := a.Operation.DedupeKey != own(a.ID); inherited || maySend(a) {
			return a.Operation.DedupeKey
		}
	}
	return own(action)
}

// offerKey adds the dedupe key to the arguments of a tool that takes one, unless the caller gave its own.
func (p *pass) offerKey(key string) {
	args, _ := p.args.(map[string]any)
	idempotency := p.tool.settings.Idempotency
	if idempotency == nil || idempotency.Argument == "" || args == nil {
		return
	}
	if _, given := args[idempotency.Argument]; given {
		return
	}
	member := keyMember(idempotency.Argument, key)
	if len(args) > 0 {
		member = append([]byte{','}, member...)
	}
	end := bytes.LastIndexByte(p.Arguments, '}')
	p.sent = slices.Concat(p.Arguments[:end], member, []byte{'}'})
	args = maps.Clone(args)
	args[idempotency.Argument], p.vars["args"] = key, args
}

func keyMember(name, key string) []byte {
	return slices.Concat(record.Canonical(name), []byte{':'}, record.Canonical(key))
}

// withoutKey takes out of stored arguments what offerKey put in.
func withoutKey(arguments jsontext.Value, key string) jsontext.Value {
	value, _ := record.Decode(arguments)
	args, _ := value.(map[string]any)
	for name := range args {
		if rest, found := bytes.CutSuffix(arguments, append(keyMember(name, key), '}')); found {
			return slices.Concat(bytes.TrimSuffix(rest, []byte{','}), []byte{'}'})
		}
	}
	return arguments
}
