package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"writ/internal/ring"
)

// DefaultTimeout is how long a tool may take. Past it, the outcome is unknown.
const DefaultTimeout = 10 * time.Minute

// Server is one entry under `servers:`. With neither a command nor a URL, it only describes tools that are
// reached some other way: by `writ mcp --name`, or in the caller's own process.
type Server struct {
	Command []Template          `yaml:"command"`
	Env     map[string]Template `yaml:"env"`
	// Dir is where Command runs. By default it is writ's own working directory.
	Dir     string              `yaml:"dir"`
	Sandbox *Sandbox            `yaml:"sandbox"`
	URL     Template            `yaml:"url"`
	Headers map[string]Template `yaml:"headers"`
	OAuth   *OAuth              `yaml:"oauth"`
	Timeout time.Duration       `yaml:"timeout" min:"1ms"`
	Declare Declare             `yaml:"declare"`
	Tools   map[string]*Tool    `yaml:"tools"`
	// NamedPreset is for a server that its command does not give away, such as one behind a URL.
	NamedPreset string `yaml:"preset"`

	Name string
	At   Position
	// Literal says that Command came from a command line, and holds no placeholders.
	Literal bool
}

var namePattern = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_-]{0,63}$`)

// CheckName refuses a name that could not stand in a rule or a URL.
func CheckName(name string) error {
	if !namePattern.MatchString(name) {
		return fmt.Errorf("name %q must be 1 to 64 letters, digits, '_' or '-'", name)
	}
	return nil
}

// Reachable reports whether writ can start or call the server by itself.
func (s *Server) Reachable() bool { return len(s.Command) > 0 || s.URL != "" }

func (s *Server) validate() error {
	switch {
	case len(s.Command) > 0 && s.URL != "":
		return errors.New("a server has a command or a url, not both")
	case s.URL != "" && (s.Env != nil || s.Dir != "" || s.Sandbox != nil):
		return errors.New("env, dir and sandbox go with a command, not with a url")
	case s.URL == "" && (s.Headers != nil || s.OAuth != nil):
		return errors.New("headers and oauth go with a url")
	}
	if address := string(s.URL); address != "" && !strings.Contains(address, "${") {
		if u, err := url.Parse(address); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
			return errors.New("url must start with http:// or https://")
		}
	}
	for glob, tool := range s.Tools {
		if !ring.ValidGlob(glob) {
			return &Error{tool.At, fmt.Sprintf("%q is not a valid glob", glob)}
		}
	}
	if s.NamedPreset != "" {
		return checkPreset(s.NamedPreset)
	}
	return nil
}

// Tool returns all that the config says of one of the server's tools, over what the server's preset says.
func (c *Config) Tool(server *Server, name string) *Tool { return c.ToolOver("", server, name) }

// ToolOver is Tool for a server that may have been started from the command line. preset is that command's,
// and counts unless the config names another.
func (c *Config) ToolOver(preset string, server *Server, name string) *Tool {
	merged := &Tool{Timeout: cmp.Or(server.Timeout, DefaultTimeout), Declare: c.Declare}
	if limit := c.Exec.Sandbox.Timeout; server.Name == "" && name == ExecTool && limit > 0 {
		merged.Timeout = limit + time.Minute // the sandbox ends the command, and the journal then needs time
	}
	overlay(&merged.Declare, &server.Declare)
	if preset = cmp.Or(server.NamedPreset, preset, server.Preset()); preset != "" {
		merged.take(presets()[preset].Tools, name)
	}
	merged.take(server.Tools, name)
	return merged
}

// take overlays the entries that match a name. A later glob overrides an earlier one, and the name itself
// overrides them all.
func (t *Tool) take(entries map[string]*Tool, name string) {
	globs := slices.SortedFunc(maps.Keys(entries), func(a, b string) int { return entries[a].At.compare(entries[b].At) })
	for _, glob := range globs {
		if glob != name && ring.Matches(glob, name) {
			overlay(t, entries[glob])
		}
	}
	if exact := entries[name]; exact != nil {
		overlay(t, exact)
	}
}
