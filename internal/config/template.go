package config

import (
	"fmt"
	"regexp"
	"strings"
)

// Template is text in which ${secret:NAME} and ${env:NAME} stand for values that the config does not hold.
type Template string

var placeholder = regexp.MustCompile(`\$\{([A-Za-z]+):([A-Za-z0-9_][^}]*)\}`)

// UnmarshalText refuses a placeholder of any other kind.
func (t *Template) UnmarshalText(text []byte) error {
	for _, match := range placeholder.FindAllStringSubmatch(string(text), -1) {
		if match[1] != "secret" && match[1] != "env" {
			return fmt.Errorf("%s is not understood; write ${secret:NAME} or ${env:NAME}", match[0])
		}
	}
	*t = Template(text)
	return nil
}

// Expand replaces each placeholder with what lookup gives for its kind and name.
func (t Template) Expand(lookup func(kind, name string) (string, error)) (text string, err error) {
	text = placeholder.ReplaceAllStringFunc(string(t), func(match string) string {
		kind, name, _ := strings.Cut(match[2:len(match)-1], ":")
		value, lookupErr := lookup(kind, name)
		if err == nil {
			err = lookupErr
		}
		return value
	})
	return text, err
}
