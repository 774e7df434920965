package engine

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"writ/internal/record"
	"writ/internal/ring"
	"writ/internal/ring/expr"
	"writ/internal/ring/schema"
	"writ/internal/spelling"
)

// pinnedSchemas visits each pinned tool whose name a glob matches.
func (e *Engine) pinnedSchemas(v *view, glob string, visit func(name string, s *schema.Schema)) {
	for _, target := range slices.Sorted(maps.Keys(v.pins)) {
		pins := v.pins[target]
		for _, tool := range slices.Sorted(maps.Keys(pins.Tools)) {
			name, digest := record.ToolName(pins.Server, tool), pins.Tools[tool].Definition
			if digest == "" || !ring.Matches(glob, name) {
				continue
			}
			if cached, ok := e.schemas.Load(digest); ok {
				visit(name, cached.(*schema.Schema))
			} else if text, err := e.Ledger.Document(digest); err == nil { // unread, it excuses no misfit
				visit(name, e.schema(name, digest, parseDefinition(text)))
			}
		}
	}
}

// misfits type-checks a tool's rules and budgets against its schema.
func (e *Engine) misfits(v *view, p *ring.Policy) (misfits []error) {
	check := func(where, glob string, expression *expr.Expr) {
		if expression == nil || p.Schema == nil {
			return
		}
		for _, misfit := range expression.Check(p.Schema.Shape()) {
			if !e.excused(v, glob, expression, misfit) {
				misfits = append(misfits, fmt.Errorf("%s does not fit %s: %s", where, p.Tool, misfit.Problem))
			}
		}
	}
	for _, rule := range p.Rules {
		check(rule.Where, rule.Tool, rule.When)
	}
	for _, budget := range p.Budgets {
		check(budget.Where, budget.Tool, budget.When)
		check(budget.Where, budget.Tool, budget.Sum)
	}
	return misfits
}

// excused reports whether a rule over many tools names an argument that is simply another tool's.
func (e *Engine) excused(v *view, glob string, expression *expr.Expr, misfit expr.Misfit) (excused bool) {
	const wildcards = "*?[{"
	if misfit.Missing == "" || !strings.ContainsAny(glob, wildcards) {
		return false
	}
	if server, _, _ := strings.Cut(glob, "."); strings.ContainsAny(server, wildcards) && !misfit.NearMiss {
		return true // it may belong to a server that has not been seen yet
	}
	e.pinnedSchemas(v, glob, func(_ string, other *schema.Schema) {
		excused = excused || other != nil &&
			!slices.ContainsFunc(expression.Check(other.Shape()), func(m expr.Misfit) bool { return m.Missing == misfit.Missing })
	})
	return excused
}

// Audit is what `writ check` finds in a config that loads.
type Audit struct {
	File    string `json:"file"`
	Servers int    `json:"servers"`
	Rules   int    `json:"rules"`
	// Problems make calls fail, or leave part of the config with no effect.
	Problems []string `json:"problems"`
	// Unseen are the servers that rules name and that writ has not met, so their rules are unchecked.
	Unseen []string `json:"unseen"`
}

// Check holds the config against the pinned tools.
func (e *Engine) Check() (Audit, error) {
	v, err := e.current()
	if err != nil {
		return Audit{}, err
	}
	audit := Audit{File: v.config.Path, Servers: len(v.config.Servers), Rules: len(v.config.Rules)}
	var names []string
	e.pinnedSchemas(v, "*", func(name string, s *schema.Schema) {
		policy := v.config.Policy(name)
		names, policy.Schema = append(names, name), s
		for _, misfit := range e.misfits(v, policy) {
			audit.Problems = append(audit.Problems, misfit.Error())
		}
	})
	names = record.Set(names...)
	mentions := func(where, glob string) {
		matched := func(glob string) bool {
			return slices.ContainsFunc(names, func(name string) bool { return ring.Matches(glob, name) })
		}
		switch server, tool, _ := strings.Cut(glob, "."); {
		case matched(glob) || tool == "" || strings.Contains(glob, "*"):
		case matched(server+".*") && !strings.Contains(tool, "/") || spelling.Nearest(glob, names) != "" && v.config.Servers[server] == nil:
			audit.Problems = append(audit.Problems, fmt.Sprintf("%s: there is no tool %s%s", where, glob, spelling.Hint(glob, names)))
		default:
			audit.Unseen = append(audit.Unseen, server)
		}
	}
	for _, rule := range v.config.Rules {
		mentions(rule.At.Short(), rule.Tool)
	}
	for _, budget := range v.config.Budgets {
		mentions(budget.At.Short(), budget.Tool)
	}
	for _, server := range v.config.Servers {
		for glob, tool := range server.Tools {
			for _, name := range append(tool.StepTools(), glob) {
				mentions(tool.At.Short(), record.ToolName(server.Name, name))
			}
		}
	}
	audit.Problems, audit.Unseen = record.Set(audit.Problems...), record.Set(audit.Unseen...)
	return audit, nil
}
