package shell

import (
	"errors"
	"io/fs"
	"os"
	"regexp"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

// redirections are what a statement gives its command.
type redirections struct {
	paths []string
	// input is the text of a here-document.
	input *word
}

// maxNesting keeps a script of nothing but brackets from using up the parser's stack.
const maxNesting = 20_000

func (r *reader) script(text word) {
	if text.unknown || len(text.text) > maxScript || strings.Count(text.text, "(")+strings.Count(text.text, "{") > maxNesting {
		r.Opaque = true
		return
	}
	// A shell runs the statements that come before a syntax error.
	for statement, err := range syntax.NewParser().StmtsSeq(strings.NewReader(text.text)) {
		if err != nil {
			r.Opaque = true
		}
		if statement != nil {
			syntax.Walk(statement, r.visit)
		}
	}
}

// steering matches the variables that change which program a name means, or make it run another.
var steering = regexp.MustCompile(`^(PATH|CDPATH|HOME|IFS|ENV|BASH_ENV|SHELL|PS4|PROMPT_COMMAND|EDITOR|VISUAL|PAGER|NODE_OPTIONS|(LD|DYLD)_\w+|GIT_(CONFIG|SSH|EXEC|EDITOR|PAGER|ASKPASS|EXTERNAL|PROXY|SEQUENCE)\w*)$`)

func (r *reader) visit(node syntax.Node) bool {
	switch node := node.(type) {
	case *syntax.Assign:
		r.Opaque = r.Opaque || node.Name == nil && !isFlag(node.Value) || node.Name != nil && steering.MatchString(node.Name.Value)
	case *syntax.WordIter:
		r.Opaque = r.Opaque || steering.MatchString(node.Name.Value)
	case *syntax.Stmt:
		in := r.redirect(node.Redirs)
		var words []word
		if call, isCall := node.Cmd.(*syntax.CallExpr); isCall {
			for _, arg := range call.Args {
				words = append(words, r.expand(arg)...)
			}
		}
		at := len(r.Commands)
		if r.run(words, in); len(in.paths) > 0 && (at == len(r.Commands) || r.Commands[at].Program != words[0].text) {
			// The shell opens these itself, as it does for the command that does nothing.
			r.Commands = append(r.Commands, Command{Name: ":", Program: ":", Paths: in.paths})
		}
	}
	return true
}

func isFlag(w *syntax.Word) bool { return w != nil && strings.HasPrefix(w.Lit(), "-") }

func (r *reader) redirect(list []*syntax.Redirect) *redirections {
	in := new(redirections)
	for _, redirect := range list {
		switch target := redirect.Word.Lit(); {
		case redirect.Hdoc != nil:
			// With an unquoted delimiter, the shell that reads the text would not see it as it is written.
			text := source(redirect.Hdoc)
			if literal := redirect.Hdoc.Lit(); literal != "" {
				text = literal
			}
			in.input = &word{text, !known(redirect.Hdoc.Parts) || target != "" && strings.Contains(text, `\`)}
		case redirect.Op == syntax.Hdoc || redirect.Op == syntax.DashHdoc:
			in.input = &word{}
		case redirect.Op == syntax.WordHdoc:
			words := r.expand(redirect.Word)
			in.input = &word{strings.Join(texts(words), " "), len(words) != 1 || words[0].unknown}
		case (redirect.Op == syntax.DplIn || redirect.Op == syntax.DplOut) && target != "" && strings.Trim(target, "0123456789-") == "":
		default:
			in.input = nil
			for _, w := range r.expand(redirect.Word) {
				r.Opaque, in.paths = r.Opaque || w.unknown, append(in.paths, r.resolve(w.text)...)
			}
		}
		if redirect.N != nil && redirect.N.Value != "0" && redirect.Op != syntax.DplOut {
			in.input = nil
		}
	}
	return in
}

// known reports whether the parts of a word are the same whatever the line goes on to do.
func known(parts []syntax.WordPart) bool {
	for _, part := range parts {
		switch part := part.(type) {
		case *syntax.Lit, *syntax.SglQuoted:
		case *syntax.DblQuoted:
			if !known(part.Parts) {
				return false
			}
		case *syntax.ParamExp:
			if text := source(part); text != "$HOME" && text != "${HOME}" {
				return false
			}
		default:
			return false
		}
	}
	return true
}

var errTooMany = errors.New("too many folders")

// expand removes quotes, and expands braces, the home folder, and globs as they match now.
func (r *reader) expand(w *syntax.Word) []word {
	if !known(w.Parts) {
		return []word{{source(w), true}}
	}
	folders := 1000
	config := &expand.Config{Env: expand.ListEnviron("HOME="+r.home, "PWD="+r.dirs[len(r.dirs)-1])}
	config.ReadDir2 = func(path string) ([]fs.DirEntry, error) {
		if folders--; folders < 0 {
			return nil, errTooMany
		}
		return os.ReadDir(path)
	}
	var words []word
	for text, err := range expand.FieldsSeq(config, w) {
		if err != nil || folders < 0 || len(words) == maxCommands {
			return []word{{source(w), true}}
		}
		words = append(words, word{text: text})
	}
	return words
}

func source(node syntax.Node) string {
	var text strings.Builder
	_ = syntax.NewPrinter().Print(&text, node) // a Builder takes all that it is given
	return text.String()
}
