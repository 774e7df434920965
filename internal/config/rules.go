package config

import (
	"errors"
	"fmt"
	"math/big"
	"regexp"
	"strings"
	"time"

	"writ/internal/record"
	"writ/internal/ring"
	"writ/internal/ring/expr"
)

// Rule is one entry under `rules:`.
type Rule struct {
	Tool   string    `yaml:"tool" required:"true"`
	When   Condition `yaml:"when"`
	Then   string    `yaml:"then" required:"true" oneof:"allow,ask,deny"`
	Risk   string    `yaml:"risk" oneof:"normal,high"`
	Reason string    `yaml:"reason"`
	// Approvers are the reviewers who may answer an ask, and People how many different ones must.
	Approvers []string `yaml:"approvers"`
	People    int      `yaml:"people"`

	At       Position
	Compiled ring.Rule
}

func (r *Rule) validate() error {
	approvers := record.Set(r.Approvers...)
	switch {
	case (r.Approvers != nil || r.People != 0) && r.Then != ring.Ask:
		return errors.New("approvers and people go with `then: ask`")
	case r.Risk == "high" && r.Then == ring.Allow:
		return errors.New("`risk: high` has no effect on a call that is allowed; write `then: ask`")
	case r.People < 0 || r.Approvers != nil && len(approvers) < max(r.People, 1):
		return errors.New("there are fewer approvers than people needed, so no call could ever be approved")
	}
	r.Compiled = ring.Rule{
		ID: contentID("rule", r.Tool, source(r.When.Expr), r.Then, r.Risk == "high", approvers, r.People), Where: r.At.Short(),
		Tool: r.Tool, When: r.When.Expr, Then: r.Then, HighRisk: r.Risk == "high", Reason: r.Reason, Approvers: approvers, People: r.People,
	}
	return CheckToolGlob(r.Tool)
}

// Budget is one entry under `budgets:`.
type Budget struct {
	Tool   string        `yaml:"tool" required:"true"`
	When   Condition     `yaml:"when"`
	Sum    Amount        `yaml:"sum"`
	Max    *big.Rat      `yaml:"max" required:"true"`
	Per    string        `yaml:"per" oneof:"principal,session,everyone"`
	Window time.Duration `yaml:"window" min:"1s"`

	At       Position
	Compiled ring.Budget
}

func (b *Budget) validate() error {
	limit, err := ring.Steps(b.Max)
	if err != nil {
		return fmt.Errorf("max: %w", err)
	}
	if b.Per == "" {
		b.Per = ring.PerPrincipal
	}
	b.Compiled = ring.Budget{
		ID: contentID("budget", b.Tool, source(b.When.Expr), source(b.Sum.Expr), b.Per, b.Window.Milliseconds()), Where: b.At.Short(),
		Tool: b.Tool, When: b.When.Expr, Sum: b.Sum.Expr, Limit: limit, Per: b.Per, Window: b.Window,
	}
	return CheckToolGlob(b.Tool)
}

func contentID(kind string, content ...any) string {
	return kind + ":" + record.Brief(record.Sum(record.Canonical(content)))
}

func source(e *expr.Expr) string {
	if e == nil {
		return ""
	}
	return e.Source
}

var (
	// neverMatches finds the marks of a list, of a regular expression, and of text that a word processor has touched.
	neverMatches = regexp.MustCompile(`[\s\pZ\pC\p{Pi}\p{Pf}"'|,()$]|^[.^]|\.$`)
	braces       = regexp.MustCompile(`\{[^}]*\}`)
)

func withoutCommas(text string) string { return strings.ReplaceAll(text, ",", "") }

// CheckToolGlob refuses a glob that could never match SERVER.TOOL.
func CheckToolGlob(glob string) error {
	if !ring.ValidGlob(glob) || neverMatches.MatchString(braces.ReplaceAllStringFunc(glob, withoutCommas)) {
		return fmt.Errorf("tool %q is not a valid glob; write it like bank.pay, \"*.delete_*\" or \"{a.x,a.y}\", with plain quotes and no spaces", glob)
	}
	if !strings.Contains(glob, ".") && !strings.HasPrefix(glob, "*") && !ring.Matches(glob, ExecTool) {
		if strings.Contains(glob, "__") {
			return fmt.Errorf("tool %q is the name that agents see; rules write it %s", glob, strings.Replace(glob, "__", ".", 1))
		}
		return fmt.Errorf("tool %q names no server; write SERVER.%s, or \"*.%[2]s\" for any server", glob, glob)
	}
	return nil
}

// Condition is CEL over a call that gives true or false.
type Condition struct{ *expr.Expr }

// UnmarshalText compiles the condition.
func (c *Condition) UnmarshalText(text []byte) (err error) {
	if c.Expr, err = ring.Conditions.Compile(string(text)); err == nil && !c.IsCondition() {
		return errors.New("the expression does not give true or false")
	}
	return err
}

// Amount is CEL over a call that gives a number.
type Amount struct{ *expr.Expr }

// UnmarshalText compiles the amount.
func (a *Amount) UnmarshalText(text []byte) (err error) {
	a.Expr, err = ring.Conditions.Compile(string(text))
	return err
}
