package mcp

import (
	"regexp"
	"strings"

	"writ/internal/record"
)

const (
	separator = "__"
	// maxToolName is the 63 characters that every client takes, less room for its prefix, such as mcp__writ__.
	maxToolName   = 52
	maxServerName = 24
)

var unportable = regexp.MustCompile(`[^A-Za-z0-9_-]`)

// shorten makes a name that does not fit into one that does, and that no other name is made into.
func shorten(original, portable string, room int) string {
	const suffix = 6
	return portable[:min(len(portable), room-suffix-1)] + "-" + record.Brief(record.Sum([]byte(original)))[:suffix]
}

// prefix returns what a server's names start with. The first separator in a name is always the end of it.
func prefix(server string, servers int) string {
	if servers == 1 {
		return ""
	}
	if len(server) > maxServerName || strings.Contains(server+"_", separator) {
		server = shorten(server, strings.ReplaceAll(server, "_", "-"), maxServerName)
	}
	return server + separator
}

// expose returns the name that the client knows a tool by.
func (b *backend) expose(tool string) string {
	if room := maxToolName - len(b.prefix); b.prefix != "" && (len(tool) > room || unportable.MatchString(tool)) {
		tool = shorten(tool, unportable.ReplaceAllString(tool, "_"), room)
	}
	return b.prefix + tool
}

// owner returns the server that a tool's or prompt's name belongs to, and the rest of the name.
func (s *session) owner(name string) (*backend, string) {
	for _, b := range s.backends {
		if rest, found := strings.CutPrefix(name, b.prefix); found {
			return b, rest
		}
	}
	return nil, ""
}
