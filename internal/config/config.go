// Package config reads writ.yaml. Anything that it does not understand is an error, so a typo loosens nothing.
package config

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"writ/internal/record"
	"writ/internal/ring"
)

// Config is one version of the configuration. It is never modified once loaded.
type Config struct {
	// Store is a PostgreSQL URL. Empty means SQLite in writ's home.
	Store Template `yaml:"store"`
	// Hold is how long a call waits for a person before it answers "pending".
	Hold    time.Duration `yaml:"hold"`
	Profile string        `yaml:"profile" oneof:"full,mkp"`
	// RepeatWindow is how long the same call counts as a retry. Too short, and a slow retry repeats an effect.
	RepeatWindow time.Duration `yaml:"repeat_window" min:"1ms"`
	// ApprovalLifetime is how long a request, approved or not, stays open.
	ApprovalLifetime time.Duration `yaml:"approval_lifetime" min:"1ms"`
	// Owner answers for incidents. By default it is the approver, else the account that writ runs under.
	Owner    string             `yaml:"owner"`
	Review   Review             `yaml:"review"`
	Drift    Drift              `yaml:"drift"`
	Pace     Pace               `yaml:"pace"`
	Identity record.Identity    `yaml:"identity"`
	Declare  Declare            `yaml:"declare"`
	Servers  map[string]*Server `yaml:"servers"`
	Exec     Exec               `yaml:"exec"`
	Rules    []*Rule            `yaml:"rules"`
	Budgets  []*Budget          `yaml:"budgets"`
	Notify   []*Channel         `yaml:"notify"`
	// PublicURL starts the links in notifications.
	PublicURL PublicURL `yaml:"public_url"`

	// Path is the file, if there is one, and Version the digest of its bytes.
	Path    string
	Version record.Digest
}

// Review sets the checks on reviewers.
type Review struct {
	// Checks puts high-risk approvals through the oversight ring's checks.
	Checks bool `yaml:"checks"`
}

// Drift sets the drift ring's thresholds.
type Drift struct {
	ToolMix float64 `yaml:"tool_mix"`
}

func (d *Drift) validate() error {
	if !(d.ToolMix > 0 && d.ToolMix <= 1) {
		return errors.New("tool_mix must be above 0 and at most 1")
	}
	return nil
}

// Pace sets the pace ring's thresholds.
type Pace struct {
	Repeats int           `yaml:"repeats"`
	Gap     time.Duration `yaml:"gap"`
}

func (p *Pace) validate() error {
	if p.Repeats < 1 || p.Repeats > record.TrailLength {
		return fmt.Errorf("repeats must be from 1 to %d", record.TrailLength)
	}
	return nil
}

// Defaults returns the configuration that applies when there is no file.
func Defaults() *Config {
	return &Config{
		Hold: 45 * time.Second, Profile: record.ProfileFull, RepeatWindow: 10 * time.Minute, ApprovalLifetime: 24 * time.Hour,
		Review: Review{Checks: true}, Drift: Drift{ToolMix: 0.7}, Pace: Pace{Repeats: 32, Gap: 20 * time.Millisecond},
		Identity: record.Identity{Model: record.Undeclared, Precision: record.Undeclared, Tokenizer: record.Undeclared, Sampling: record.Undeclared},
		Version:  record.Sum(), PublicURL: "http://" + DefaultAddress,
	}
}

// maxFile is the largest config that is read.
const maxFile = 16 << 20

// Parse reads a config. The path is used in messages.
func Parse(path string, text []byte) (*Config, error) {
	if len(text) > maxFile {
		return nil, &Error{Position{File: path}, fmt.Sprintf("the file is larger than %d MiB", maxFile>>20)}
	}
	c := Defaults()
	c.Path, c.Version = path, record.Sum(text)
	if err := decodeFile(path, text, c); err != nil {
		return nil, err
	}
	return c, nil
}

func (c *Config) validate() error {
	if store := string(c.Store); store != "" && !strings.HasPrefix(store, "${") {
		if u, err := url.Parse(placeholder.ReplaceAllString(store, "0")); err != nil || u.Scheme != "postgres" && u.Scheme != "postgresql" {
			return errors.New("store must be a postgres:// URL; leave it out to use SQLite")
		}
	}
	for name, server := range c.Servers {
		if err := CheckName(name); err != nil {
			return &Error{server.At, "server " + err.Error()}
		}
		server.Name = name
	}
	return nil
}

// Policy returns what the rules and budgets say of one tool, named as rules name it.
func (c *Config) Policy(tool string) *ring.Policy {
	p := &ring.Policy{Tool: tool, Profile: c.Profile, Thresholds: ring.Thresholds{ToolMix: c.Drift.ToolMix, LoopRepeats: c.Pace.Repeats, LoopGap: c.Pace.Gap}}
	for _, rule := range c.Rules {
		if ring.Matches(rule.Tool, tool) {
			p.Rules = append(p.Rules, &rule.Compiled)
		}
	}
	for _, budget := range c.Budgets {
		if ring.Matches(budget.Tool, tool) {
			p.Budgets = append(p.Budgets, &budget.Compiled)
		}
	}
	return p
}

// Server returns a server's section, or an empty one if the config does not mention it.
func (c *Config) Server(name string) *Server { return cmp.Or(c.Servers[name], &Server{Name: name}) }
