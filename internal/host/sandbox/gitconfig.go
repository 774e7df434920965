package sandbox

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// setting is one line of a git config file. The value is as written, with its quotes.
type setting struct{ section, subsection, name, value string }

func (s setting) key() string { return s.section + "." + s.name }

var (
	gitSection = regexp.MustCompile(`^\[([A-Za-z0-9.-]+)(?:[ \t]+"((?:[^"\\]|\\.)*)")?\]`)
	gitSetting = regexp.MustCompile(`^([A-Za-z][A-Za-z0-9-]*)[ \t]*(?:=[ \t]*(.*)|[#;].*)?$`)
)

// parseGitConfig refuses whatever it might read otherwise than git does.
func parseGitConfig(text []byte) ([]setting, error) {
	var all []setting
	var current setting
	continued := false
	for line := range strings.Lines(strings.TrimPrefix(string(text), "\ufeff")) {
		line = strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r")
		if continued {
			last := &all[len(all)-1]
			last.value = strings.TrimSuffix(last.value, `\`) + line
			continued = continues(last.value)
			continue
		}
		line = strings.TrimLeft(line, " \t")
		if header := gitSection.FindStringSubmatch(line); header != nil {
			current = setting{section: strings.ToLower(header[1]), subsection: header[2]}
			line = strings.TrimLeft(line[len(header[0]):], " \t")
		}
		if line == "" || line[0] == '#' || line[0] == ';' {
			continue
		}
		parts := gitSetting.FindStringSubmatch(line)
		if parts == nil {
			return all, fmt.Errorf("the line %.60q is not git config", line)
		}
		current.name, current.value = strings.ToLower(parts[1]), parts[2]
		all, continued = append(all, current), continues(current.value)
	}
	return all, nil
}

// continues reports whether a value ends in a backslash that is neither escaped nor in a comment.
func continues(value string) bool {
	quoted, escaped := false, false
	for _, c := range value {
		switch {
		case escaped:
			escaped = false
		case c == '\\':
			escaped = true
		case c == '"':
			quoted = !quoted
		case !quoted && (c == '#' || c == ';'):
			return false
		}
	}
	return escaped
}

// gitPaths returns the paths that a config file gives for any of the keys.
func gitPaths(file, base string, keys ...string) []string {
	text, _ := readSmall(file)
	settings, _ := parseGitConfig(text)
	var paths []string
	for _, s := range settings {
		if slices.Contains(keys, s.key()) {
			path := strings.Trim(s.value, "\" \t")
			if rest, found := strings.CutPrefix(path, "~/"); found {
				path = filepath.Join(os.Getenv("HOME"), rest)
			}
			paths = append(paths, resolved(from(base, path)))
		}
	}
	return paths
}
