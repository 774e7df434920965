package cli

import (
	"bufio"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/spf13/cobra"

	"writ/internal/frontend/api"
	"writ/internal/frontend/plain"
)

func visible(text string) string { return plain.Visible(text) }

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
