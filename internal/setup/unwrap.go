package setup

import (
	"errors"
	"maps"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"writ/internal/setup/document"
)

func (p *Plan) unwrap(t *table, server string, entry document.Object) (Step, error) {
	command, _ := entry["command"].(string)
	w := p.recall(t, server, entry)
	if !p.isWrit(command) && (w == nil || command != w.Now["command"]) {
		return Step{Outcome: Unchanged, Detail: "not behind writ"}, nil
	}
	if w == nil {
		w = p.inferred(entry)
	}
	if w == nil {
		return Step{}, errors.New("it runs writ, but writ init has no record of what it was before")
	}
	wanted := reverted(entry, w.Was, w.Now)
	detail := "HTTP"
	if w.Upstream == "" {
		inner := innerCommand(entry)
		wanted["command"], wanted["args"] = inner[0], inner[1:]
		if len(inner) == 1 {
			delete(wanted, "args")
			if was, had := w.Was["args"]; had && len(argsOf(w.Was)) == 0 {
				wanted["args"] = was
			}
		}
		detail = brief(wanted)
	} else {
		delete(wanted, "command")
		delete(wanted, "args")
		if !reflect.DeepEqual(wanted["env"], w.Was["env"]) && document.At(w.Was, "env") == nil {
			return Step{}, errors.New("its env has been edited, and an HTTP server has no place for that; take the edit out first")
		}
	}
	text, err := t.with(server, wanted)
	if err != nil {
		return Step{}, err
	}
	t.text, w.restored = t.reversed(w.Hunk, text), true
	return Step{Detail: "writ mcp -> " + detail}, nil
}

// recall finds how an entry was wrapped, even if it has since been renamed or its project moved.
func (p *Plan) recall(t *table, server string, entry document.Object) *wrapping {
	args := argsOf(entry)
	if w := p.memory.find(func(w *wrapping) bool { return w.At == t.address(server) }); w != nil {
		if wrapsCommand := len(innerCommand(entry)) > 0; w.Upstream == "" && wrapsCommand || !wrapsCommand && slices.Contains(args, any(w.Upstream)) {
			return w
		}
	}
	return p.memory.find(func(w *wrapping) bool {
		// The first four arguments of a wrapped command name it; the rest are the user's to edit.
		made := argsOf(w.Now)
		return w.At.Agent == t.agent.name && reflect.DeepEqual(args[:min(4, len(args))], made[:min(4, len(made))]) && (w.Upstream != "" || len(args) > 4)
	})
}

// inferred stands in for a lost record, where the entry is of init's making and holds all that it was.
func (p *Plan) inferred(entry document.Object) *wrapping {
	args := argsOf(entry)
	if command, _ := entry["command"].(string); !filepath.IsAbs(command) || len(args) < 5 || args[0] != "mcp" || args[1] != "--name" || args[3] != "--" {
		return nil
	}
	env := maps.Clone(document.At(entry, "env"))
	maps.DeleteFunc(env, func(name string, _ any) bool { return !strings.HasPrefix(name, "WRIT_") })
	if len(env) == 0 {
		return new(wrapping)
	}
	return &wrapping{Now: document.Object{"env": env}}
}

// innerCommand returns the arguments after "--".
func innerCommand(entry document.Object) []any {
	args := argsOf(entry)
	if i := slices.Index(args, any("--")); i >= 0 {
		return args[i+1:]
	}
	return nil
}

// reverted changes back each key that is still as init left it.
func reverted(entry, was, now document.Object) document.Object {
	result := maps.Clone(entry)
	for key, value := range was {
		if _, replaced := now[key]; !replaced {
			result[key] = value
		}
	}
	for key := range now {
		old, had := was[key]
		if inner, added := document.At(entry, key), document.At(now, key); inner != nil && added != nil {
			result[key] = reverted(inner, document.At(was, key), added)
			if len(document.At(result, key)) > 0 || document.At(was, key) != nil {
				continue
			}
		} else if !reflect.DeepEqual(entry[key], now[key]) {
			continue
		}
		result[key] = old
		if !had {
			delete(result, key)
		}
	}
	return result
}
