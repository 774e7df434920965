package setup

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"os/exec"
	"path"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"writ/internal/setup/document"
)

func (p *Plan) wrap(t *table, server string, entry document.Object) (Step, error) {
	command, _ := entry["command"].(string)
	_, listed := entry["args"].([]any)
	switch {
	case p.isWrit(command):
		return p.refresh(t, server, entry)
	case addressOf(entry) != "" && command != "":
		return Step{}, errors.New("it has both a command and a URL")
	case addressOf(entry) != "":
		return p.wrapRemote(t, server, entry)
	case command == "":
		return Step{}, errors.New("it has no command and no URL")
	case entry["args"] != nil && !listed, entry["env"] != nil && document.At(entry, "env") == nil:
		return Step{}, errors.New("its args are not a list, or its env is not an object")
	case entry["sandboxEnabled"] == true, entry["experimental_environment"] == "remote":
		return Step{}, errors.New("the agent runs it in a sandbox or on another machine, where writ cannot reach its ledger")
	case len(argsOf(entry)) == 0 && isCommandLine(command):
		return Step{}, errors.New(`its command holds arguments; move them to "args"`)
	}
	name := writName(server)
	wanted := p.throughWrit(entry)
	wanted["args"] = append([]any{"mcp", "--name", name, "--", command}, argsOf(entry)...)
	if env := document.At(entry, "env"); len(env) > 0 || entry["envFile"] != nil {
		setEnv(wanted, "WRIT_ACCOUNT", p.account(env, entry["envFile"]))
	}
	text, err := t.with(server, wanted)
	if err != nil {
		return Step{}, err
	}
	p.commit(t, server, entry, wanted, text, "")
	return Step{Detail: fmt.Sprintf("%s -> writ mcp --name %s -- %[1]s", brief(entry), name)}, nil
}

// account tells apart servers that differ only in their environment, such as two stores or two logins.
// Otherwise a call to one would count as a repeat of the same call to the other.
func (p *Plan) account(settings ...any) string {
	digest := hmac.New(sha256.New, p.options.Key.Derive("account"))
	fmt.Fprintf(digest, "%q", settings) // maps print in key order
	return hex.EncodeToString(digest.Sum(nil)[:6])
}

func (p *Plan) commit(t *table, server string, entry, wanted document.Object, text, upstream string) {
	p.memory.remember(&wrapping{
		At: t.address(server), Was: differing(entry, wanted), Now: differing(wanted, entry), Hunk: hunkOf(t.text, text), Upstream: upstream,
	})
	t.text = text
}

// refresh points an entry that init made at this writ, which may have moved.
func (p *Plan) refresh(t *table, server string, entry document.Object) (Step, error) {
	w := p.recall(t, server, entry)
	wanted := p.throughWrit(entry)
	if w == nil || reflect.DeepEqual(entry, wanted) {
		return Step{Outcome: Unchanged, Detail: "already behind writ"}, nil
	}
	text, err := t.with(server, wanted)
	if err != nil {
		return Step{}, err
	}
	t.text, w.Now = text, p.throughWrit(w.Now)
	return Step{Detail: "now runs " + p.options.Writ}, nil
}

// throughWrit returns a copy of an entry that starts writ, with the variables that agents would filter out.
func (p *Plan) throughWrit(entry document.Object) document.Object {
	wanted := maps.Clone(entry)
	wanted["command"] = p.options.Writ
	for name, value := range p.options.Env {
		setEnv(wanted, name, value)
	}
	return wanted
}

func setEnv(entry document.Object, name, value string) {
	env := document.Object{}
	maps.Copy(env, document.At(entry, "env"))
	env[name] = value
	entry["env"] = env
}

func (p *Plan) isWrit(command string) bool {
	return command == p.options.Writ || strings.TrimSuffix(path.Base(strings.ReplaceAll(command, `\`, "/")), ".exe") == "writ"
}

// isCommandLine reports a command such as "npx -y server", which some agents split and writ would not.
func isCommandLine(command string) bool {
	program, _, spaced := strings.Cut(command, " ")
	_, wholeErr := exec.LookPath(command)
	_, programErr := exec.LookPath(program)
	return spaced && wholeErr != nil && (programErr == nil || filepath.Base(program) == program)
}

func argsOf(entry document.Object) []any {
	args, _ := entry["args"].([]any)
	return args
}

// brief leaves out the arguments, which may hold credentials.
func brief(entry document.Object) string {
	if len(argsOf(entry)) > 0 {
		return fmt.Sprint(entry["command"], " ...")
	}
	return fmt.Sprint(entry["command"])
}

var notInName = regexp.MustCompile(`[^A-Za-z0-9_-]+`)

// writName is the nearest thing to a server's name that can stand in a rule, with room for a suffix.
func writName(server string) string {
	name := cmp.Or(strings.TrimLeft(notInName.ReplaceAllString(server, "-"), "-"), "server")
	return name[:min(len(name), 60)]
}

// differing returns the part of an entry that the other lacks, or has otherwise.
func differing(entry, other document.Object) document.Object {
	part := document.Object{}
	for key, value := range entry {
		if _, shared := other[key]; shared && reflect.DeepEqual(value, other[key]) {
			continue
		}
		part[key] = value
		if mine, theirs := document.At(entry, key), document.At(other, key); mine != nil && theirs != nil {
			part[key] = differing(mine, theirs)
		}
	}
	return part
}

func sortedKeys(object document.Object) []string { return slices.Sorted(maps.Keys(object)) }
