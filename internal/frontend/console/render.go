package console

import (
	"bytes"
	"fmt"
	"html/template"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/go-json-experiment/json/jsontext"

	"writ/internal/frontend/api"
	"writ/internal/frontend/plain"
	"writ/internal/record"
)

type markup = template.HTML

const (
	// maxShown bounds one text on a page, and maxRows the lines of a diff or the members of an object.
	maxShown = 1 << 20
	maxRows  = 5000
	// JSON stays on one line if it is this short.
	shortJSON = 60
)

// The templates are parsed on first use, as most commands draw no page.
var templates = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(template.FuncMap{
		"text": text, "fields": fields, "diff": diffLines, "link": link, "short": record.ShortID, "number": humanize.Comma,
		"words": words,
		"stamp": func(t time.Time) string { return t.UTC().Format(time.RFC3339) },
	}).ParseFS(files, "templates/*.html"))
})

// render leaves no hidden character in what it draws, whichever field it came from. A value that must come back
// from the browser unchanged therefore travels in a URL.
func render(name string, data any) markup {
	var page strings.Builder
	if err := templates().ExecuteTemplate(&page, name, data); err != nil {
		return `<p class="problem" role="alert">` + text(err.Error()) + "</p>"
	}
	return markup(revealed(page.String(), "", ""))
}

// revealed writes hidden characters, but for line breaks and tabs, as escapes between two marks.
func revealed(text, before, after string) string {
	hidden := func(r rune) bool { return r != '\n' && r != '\t' && plain.Hidden(r) }
	var b strings.Builder
	for {
		start := strings.IndexFunc(text, hidden)
		if start < 0 {
			return b.String() + text
		}
		rest := strings.TrimLeftFunc(text[start:], hidden)
		b.WriteString(text[:start] + before + plain.Visible(text[start:len(text)-len(rest)]) + after)
		text = rest
	}
}

var escaper = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")

// text is for an element's content. It marks hidden characters, so that they differ from an escape that was typed.
func text(s string) markup {
	shown := revealed(escaper.Replace(s[:min(len(s), maxShown)]), "<mark>", "</mark>")
	if len(s) > maxShown {
		shown += "<mark>" + humanize.Comma(int64(len(s)-maxShown)) + " more bytes are not shown; `writ show` prints them</mark>"
	}
	return markup(shown)
}

// words turns a code such as UNDO_FAILED into plain words.
func words(code any) string { return strings.ToLower(strings.ReplaceAll(fmt.Sprint(code), "_", " ")) }

// link makes an address from a path and pairs of name and value.
func link(path string, pairs ...any) string {
	query := url.Values{}
	for i := 0; i < len(pairs); i += 2 {
		query.Add(fmt.Sprint(pairs[i]), fmt.Sprint(pairs[i+1]))
	}
	return path + "?" + query.Encode()
}

// field is one member of a JSON object, or a whole value that has none.
type field struct {
	Name, Value string
	IsString    bool
}

func fields(value jsontext.Value) (list []field) {
	members := jsontext.NewDecoder(bytes.NewReader(value), api.Lenient)
	if _, err := members.ReadToken(); err != nil || value.Kind() != '{' {
		return []field{fieldOf("", value)}
	}
	for members.PeekKind() == '"' {
		if len(list) == maxRows {
			return []field{fieldOf("", value)}
		}
		key, _ := members.ReadToken() // it is JSON that writ stored
		name := key.String()
		member, _ := members.ReadValue()
		list = append(list, fieldOf(name, member))
	}
	return list
}

func fieldOf(name string, value jsontext.Value) field {
	if unquoted, err := jsontext.AppendUnquote(nil, value); err == nil {
		return field{name, string(unquoted), true}
	}
	return field{Name: name, Value: laidOut(value, len(value) > shortJSON)}
}

func laidOut(value jsontext.Value, multiline bool) string {
	return plain.JSON(value, jsontext.Multiline(multiline), jsontext.PreserveRawStrings(true))
}

type diffLine struct{ Kind, Text string }

func diffLines(diff string) (lines []diffLine) {
	for line := range strings.Lines(diff) {
		if len(lines) == maxRows {
			return append(lines, diffLine{"hunk", "The rest is not shown; `writ show` prints it."})
		}
		if n := len(lines); line[0] == '@' && n >= 2 && strings.HasPrefix(lines[n-2].Text, "--- ") && strings.HasPrefix(lines[n-1].Text, "+++ ") {
			lines[n-2].Kind, lines[n-1].Kind = "hunk", "hunk"
		}
		lines = append(lines, diffLine{map[byte]string{'+': "added", '-': "removed", '@': "hunk"}[line[0]], strings.TrimSuffix(line, "\n")})
	}
	return lines
}
