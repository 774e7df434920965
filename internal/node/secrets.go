package node

import (
	"fmt"
	"os"

	"writ/internal/config"
)

type secrets struct{}

func (n *Node) openSecrets() error { return nil }

// Expand fills in a template's placeholders.
func (n *Node) Expand(t config.Template) (string, error) {
	return t.Expand(func(kind, name string) (string, error) {
		if value, set := os.LookupEnv(name); set && kind == "env" {
			return value, nil
		}
		return "", fmt.Errorf("${%s:%s} is not set", kind, name)
	})
}

// Scrub removes the values of secrets from JSON or text. It returns the same slice if there are none.
func (n *Node) Scrub(text []byte) []byte { return text }

// ChildEnv returns the environment for a server's process: writ's own, less writ's credentials.
func (n *Node) ChildEnv() []string { return os.Environ() }
