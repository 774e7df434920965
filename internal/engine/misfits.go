package engine

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"writ/internal/config"
	"writ/internal/record"
	"writ/internal/ring"
	"writ/internal/ring/expr"
	"writ/internal/ring/schema"
	"writ/internal/spelling"
)

const wildcards = "*?[{"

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

// misnamed finds the restrictions that name no tool and were surely meant for this one.
func (v *view) misnamed(t *tool) (problems []string) {
	known := func(name string) bool {
		for _, pins := range v.pins {
			if tool, ok := strings.CutPrefix(name, pins.Server+"."); ok && pins.Tools[tool] != (record.Pin{}) {
				return true
			}
		}
		return false
	}
	check := func(at config.Position, name string) {
		tool, sameServer := strings.CutPrefix(name, t.server+".")
		slipped := sameServer && !t.Builtin && spelling.Slip(tool, t.Name) || name != t.policy.Tool && strings.EqualFold(name, t.policy.Tool)
		if slipped && !strings.ContainsAny(name, wildcards) && !known(name) {
			problems = append(problems, fmt.Sprintf("%s names %s, and there is no such tool; did you mean %s? If not, write it as \"{%[2]s}\"", at.Short(), name, t.policy.Tool))
		}
	}
	for _, rule := range v.config.Rules {
		if rule.Then != ring.Allow {
			check(rule.At, rule.Tool)
		}
	}
	for _, budget := range v.config.Budgets {
		check(budget.At, budget.Tool)
	}
	return problems
}

// excused reports whether a rule over many tools names an argument that is simply another tool's.
func (e *Engine) excused(v *view, glob string, expression *expr.Expr, misfit expr.Misfit) (excused bool) {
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
