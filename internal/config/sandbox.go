package config

import (
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"writ/internal/host/egress"
)

// ExecTool is the name under which rules see commands.
const ExecTool = "exec"

// Exec configures `writ exec` and hooked shells.
type Exec struct {
	Sandbox Sandbox `yaml:"sandbox"`
}

// Sandbox says what a confined process may write and reach. A path may start with "~/".
type Sandbox struct {
	Write []string `yaml:"write"`
	// Read keeps paths in the host's /tmp and /run visible, and Hide adds to the usual credential stores.
	Read    []string        `yaml:"read"`
	Hide    []string        `yaml:"hide"`
	Network []string        `yaml:"network"`
	Secrets []SandboxSecret `yaml:"secrets"`
	// Env names further variables that are passed on, as globs.
	Env []string `yaml:"env"`

	Timeout   time.Duration `yaml:"timeout" min:"1ms"`
	Memory    Size          `yaml:"memory"`
	Output    Size          `yaml:"output"`
	Processes int           `yaml:"processes"`
}

// SandboxSecret is a header that the proxy adds to the requests for one host.
type SandboxSecret struct {
	Host   string   `yaml:"host"`
	Header string   `yaml:"header"`
	Value  Template `yaml:"value"`
}

// Size is a number of bytes, written as in "512MB" or "4 GiB".
type Size int64

// UnmarshalText reads a size.
func (s *Size) UnmarshalText(text []byte) error {
	bytes, err := humanize.ParseBytes(string(text))
	if err != nil || bytes == 0 || bytes > math.MaxInt64 {
		return fmt.Errorf("%q is not a size, such as 512MB or 4GiB", text)
	}
	*s = Size(bytes)
	return nil
}

func (s *Sandbox) validate() error {
	if _, err := egress.ParseList(s.Network); err != nil {
		return fmt.Errorf("network: %w", err)
	}
	for _, path := range slices.Concat(s.Read, s.Hide) {
		if !filepath.IsAbs(path) && !strings.HasPrefix(path, "~/") {
			return fmt.Errorf("%q must be an absolute path, or start with ~/", path)
		}
	}
	for _, secret := range s.Secrets {
		if secret.Header == "" || secret.Value == "" {
			return errors.New("a secret needs a host, a header and a value")
		}
		if strings.Contains(secret.Host, "*") || !slices.Contains(s.Network, secret.Host) {
			return fmt.Errorf("a secret's host must be one host that is listed under network, and %q is not", secret.Host)
		}
	}
	return nil
}
