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
