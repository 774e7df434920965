package cli

import (
	"bufio"
	"fmt"
	"io"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/spf13/cobra"

	"writ/internal/frontend/api"
)

// hidden reports whether a character moves the cursor, reorders text or cannot be seen.
func hidden(r rune) bool {
	if r < utf8.RuneSelf {
		return r < ' ' || r == 0x7f
	}
	return !unicode.IsPrint(r) || r == utf8.RuneError || unicode.In(r, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point)
}

var shortEscapes = map[rune]string{'\n': `\n`, '\r': `\r`, '\t': `\t`}

// visible writes hidden characters as JSON escapes, so it also leaves one line of JSON with the same value.
func visible(text string) string {
	if !strings.ContainsFunc(text, hidden) {
		return text
	}
	var b strings.Builder
	for _, r := range text {
		switch {
		case !hidden(r):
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

// visibleLines keeps a message's line breaks, and indents after them so that no part can pass for another message.
func visibleLines(message string) string {
	lines := strings.Split(strings.TrimRight(message, "\n"), "\n")
	for i, line := range lines {
		lines[i] = visible(strings.ReplaceAll(line, "\t", "  "))
	}
	return strings.Join(lines, "\n  ")
}

// printer is the only way from the API's answers to the terminal. All that passes through it is made visible.
type printer struct {
	out *bufio.Writer
	// json says that the command was given --json.
	json bool
	err  error
}

func newPrinter(w io.Writer) *printer { return &printer{out: bufio.NewWriterSize(w, 64<<10)} }

// line prints one line, whatever its arguments hold.
func (p *printer) line(format string, args ...any) { p.write(fmt.Sprintf(format, args...)) }

func (p *printer) write(line string) {
	_, _ = p.out.WriteString(visible(line)) // flush reports the error
	_ = p.out.WriteByte('\n')
}

// data prints a value as a line of JSON if that was asked for, and reports whether it was.
func (p *printer) data(value any) bool {
	if p.json && p.err == nil {
		var text []byte
		text, p.err = json.Marshal(value, api.Lenient)
		p.write(string(text))
	}
	return p.json
}

// table prints rows in columns.
func (p *printer) table(indent string, rows [][]string) {
	const widest = 40
	widths := map[int]int{}
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], min(widest, utf8.RuneCountInString(visible(cell))))
		}
	}
	for _, row := range rows {
		var b strings.Builder
		for i, cell := range row {
			fmt.Fprintf(&b, "%-*s  ", widths[i], visible(cell))
		}
		p.write(indent + strings.TrimRight(b.String(), " "))
	}
}

func (p *printer) flush() error {
	if err := p.out.Flush(); err != nil {
		return err
	}
	return p.err
}

// note tells the person something beside a command's output.
func note(cmd *cobra.Command, format string, args ...any) {
	cmd.PrintErrln("writ:", visible(fmt.Sprintf(format, args...)))
}

func count(n int, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return fmt.Sprint(n, " ", many)
}
