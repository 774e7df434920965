// Package plain lays out what agents and tools wrote so that a person sees all of it, in a terminal or on a page.
package plain

import (
	"bytes"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/aymanbagabas/go-udiff"
	"github.com/go-json-experiment/json/jsontext"

	"writ/internal/engine"
	"writ/internal/frontend/api"
)

// Hidden reports whether a character moves the cursor, reorders text or cannot be seen.
func Hidden(r rune) bool {
	if r < utf8.RuneSelf {
		return r < ' ' || r == 0x7f
	}
	return !unicode.IsPrint(r) || r == utf8.RuneError || unicode.In(r, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point)
}

var shortEscapes = map[rune]string{'\n': `\n`, '\r': `\r`, '\t': `\t`}

// Visible writes hidden characters as JSON escapes, so it also leaves one line of JSON with the same value.
func Visible(text string) string {
	if !strings.ContainsFunc(text, Hidden) {
		return text
	}
	var b strings.Builder
	for _, r := range text {
		switch {
		case !Hidden(r):
			b.WriteRune(r)
		case shortEscapes[r] != "":
			b.WriteString(shortEscapes[r])
		default:
			for _, unit := range utf16.AppendRune(nil, r) {
				fmt.Fprintf(&b, `\u%04x`, unit)
			}
		}
	}
	return b.String()
}

// JSON nested deeper than this stays on one line, as its indents would outgrow it.
const deepestIndent = 32

// JSON lays a value out afresh, with its numbers as they were written.
func JSON(value jsontext.Value, options ...jsontext.Options) string {
	options = append(options, api.Lenient)
	if nesting(value) > deepestIndent {
		options = append(options, jsontext.Multiline(false))
	}
	value = value.Clone()
	_ = value.Format(options...) // what fails is shown as it is
	return strings.ReplaceAll(string(value), "\t", "  ")
}

func nesting(value jsontext.Value) (deepest int) {
	for tokens := jsontext.NewDecoder(bytes.NewReader(value), api.Lenient); ; {
		if _, err := tokens.ReadToken(); err != nil {
			return deepest
		}
		deepest = max(deepest, tokens.StackDepth())
	}
}

// Definition shows how a tool's offered definition differs from the pinned one, or the pinned one if none is offered.
func Definition(tool engine.PinnedTool) string {
	if tool.Offered == nil {
		return comparableJSON(tool.Definition)
	}
	return udiff.Unified("pinned", "offered", comparableJSON(tool.Definition), comparableJSON(tool.Offered))
}

func comparableJSON(definition jsontext.Value) string {
	if definition == nil || definition.Kind() == 'n' {
		return ""
	}
	return JSON(definition, jsontext.Multiline(true), jsontext.ReorderRawObjects(true)) + "\n"
}
