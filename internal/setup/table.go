package setup

import (
	"errors"
	"reflect"
	"slices"
	"strings"

	"writ/internal/setup/document"
)

// maxServers bounds one list of servers, which is parsed again for each edit.
const maxServers = 1000

// table is one list of servers in an agent's file.
type table struct {
	agent *agent
	file  *file
	// project is set where one file lists the servers of many projects.
	project string
	// text is a document of its own, with the servers at path.
	text string
	path []string
}

func (t *table) place() string {
	if t.project != "" {
		return t.agent.title + ": " + t.file.path + ", for " + t.project
	}
	return t.agent.title + ": " + t.file.path
}

func (t *table) address(server string) address {
	return address{Agent: t.agent.name, File: t.file.path, Project: t.project, Server: server}
}

// with returns the text as it would be with another entry for a server.
func (t *table) with(server string, entry document.Object) (string, error) {
	if t.file.readOnly() {
		return "", errors.New("the file is read-only")
	}
	return document.Rewrite(t.agent.format, t.text, append(slices.Clip(t.path), server), entry)
}

// hunk is the stretch of text that an edit changed, before and after.
type hunk struct {
	Old string `json:"old"`
	New string `json:"new"`
}

func hunkOf(before, after string) hunk {
	a, b := []rune(before), []rune(after)
	for len(a) > 0 && len(b) > 0 && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	for len(a) > 0 && len(b) > 0 && a[len(a)-1] == b[len(b)-1] {
		a, b = a[:len(a)-1], b[:len(b)-1]
	}
	return hunk{string(a), string(b)}
}

// reversed undoes a hunk, if that gives a text with the same meaning as restored: it brings back the user's own
// spelling. Otherwise it returns restored.
func (t *table) reversed(h hunk, restored string) string {
	wanted, _ := t.agent.format.Decode(restored)
	for from := 0; h.New != ""; from++ {
		found := strings.Index(t.text[from:], h.New)
		if found < 0 {
			break
		}
		from += found
		text := t.text[:from] + h.Old + t.text[from+len(h.New):]
		if meaning, err := t.agent.format.Decode(text); err == nil && reflect.DeepEqual(meaning, wanted) {
			return text
		}
	}
	return restored
}
