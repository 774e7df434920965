package setup

import (
	"errors"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"

	"writ/internal/setup/document"
)

// withServer inserts a server in the text of writ's config, and also returns the inserted part. The library
// would keep comments if it wrote the whole file anew, but not the layout.
func withServer(text string, r *remote) (edited, inserted string, err error) {
	var root yaml.Node
	if err := yaml.Unmarshal([]byte(text), &root); err != nil {
		return "", "", err
	}
	newline := "\n"
	if strings.Contains(text, "\r\n") {
		newline = "\r\n"
	}
	lines := []string{"url: " + strconv.Quote(r.URL)}
	if len(r.Headers) > 0 {
		var headers []string
		for _, name := range slices.Sorted(maps.Keys(r.Headers)) {
			headers = append(headers, strconv.Quote(name)+": "+strconv.Quote(r.Headers[name]))
		}
		lines = append(lines, "headers: {"+strings.Join(headers, ", ")+"}")
	}
	block, flow := lines, strings.Join(lines, ", ")
	var key, mapping *yaml.Node
	if len(root.Content) > 0 {
		key, mapping = member(root.Content[0], "servers")
	}
	if sectionKey, section := member(mapping, r.name); section != nil {
		key, mapping = sectionKey, section
	} else {
		block, flow = append([]string{plainKey(r.name) + ":"}, indented(lines, 2)...), plainKey(r.name)+": {"+flow+"}"
	}

	var at int
	switch {
	case mapping == nil:
		if text != "" && !strings.HasSuffix(text, "\n") {
			text += newline
		}
		text += "servers:" + newline
		at, inserted = len(text), strings.Join(indented(block, 2), newline)+newline
	case mapping.Style&yaml.FlowStyle != 0 || len(mapping.Content) == 0:
		at, inserted = lineStart(text, mapping.Line), flow+", "
		at += len(string([]rune(text[at:])[:mapping.Column]))
	default:
		at, inserted = lineStart(text, key.Line+1), strings.Join(indented(block, mapping.Content[0].Column-1), newline)+newline
	}
	edited = text[:at] + inserted + text[at:]
	if !reflect.DeepEqual(meaningWithout(edited, r.name), meaningWithout(text, r.name)) || document.At(meaning(edited), "servers", r.name)["url"] != r.URL {
		return "", "", errors.New("that is laid out in a way that writ cannot edit safely")
	}
	return edited, inserted, nil
}

var emptyServers = regexp.MustCompile(`(?m)^servers:[ \t]*(\r?\n)?`)

// withoutServer takes out the text that withServer inserted, if it is still there and nothing else depends on it.
func withoutServer(text, name string, added addition) (string, bool) {
	if strings.Count(text, added.Text) != 1 || added.Whole && !onlyAddress(document.At(meaning(text), "servers", name)) {
		return "", false
	}
	edited := strings.Replace(text, added.Text, "", 1)
	if servers, present := meaning(edited)["servers"]; present && servers == nil {
		edited = emptyServers.ReplaceAllString(edited, "")
	}
	return edited, meaning(edited) != nil && reflect.DeepEqual(meaningWithout(edited, name), meaningWithout(text, name))
}

func onlyAddress(server document.Object) bool {
	return !slices.ContainsFunc(sortedKeys(server), func(key string) bool { return key != "url" && key != "headers" })
}

// meaning is nil if the text is not YAML.
func meaning(text string) document.Object {
	var decoded document.Object
	if yaml.Unmarshal([]byte(text), &decoded) != nil {
		return nil
	}
	if decoded == nil {
		return document.Object{}
	}
	return decoded
}

// meaningWithout is all that a config says, but for one server's address.
func meaningWithout(text, name string) document.Object {
	root := meaning(text)
	servers := document.At(root, "servers")
	server := document.At(servers, name)
	delete(server, "url")
	delete(server, "headers")
	if len(server) == 0 {
		delete(servers, name)
	}
	if len(servers) == 0 {
		delete(root, "servers")
	}
	return root
}

func member(mapping *yaml.Node, name string) (key, value *yaml.Node) {
	for i := 0; mapping != nil && i+1 < len(mapping.Content); i += 2 {
		if mapping.Content[i].Value == name {
			return mapping.Content[i], mapping.Content[i+1]
		}
	}
	return nil, nil
}

// plainKey quotes a name that YAML would take for a number or the like.
func plainKey(name string) string {
	text, _ := yaml.Marshal(name) // a string always marshals
	return strings.TrimSpace(string(text))
}

func indented(lines []string, by int) (result []string) {
	for _, line := range lines {
		result = append(result, strings.Repeat(" ", by)+line)
	}
	return result
}

func lineStart(text string, line int) int {
	lines := strings.SplitAfter(text, "\n")
	return len(strings.Join(lines[:min(line-1, len(lines))], ""))
}
