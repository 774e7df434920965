package expr

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"

	"writ/internal/ring/schema"
	"writ/internal/spelling"
)

// Misfit is a place where an expression does not agree with a tool's schema.
type Misfit struct {
	Problem string
	// Missing is the path of an argument that the schema lacks, if that is the problem.
	Missing string
	// NearMiss says that the schema has an argument of nearly that name.
	NearMiss bool
}

// Check compares the expression's use of `args` with the shape that the tool gives its arguments.
func (e *Expr) Check(args schema.Shape) []Misfit {
	var c checker
	c.walk(e.ast.NativeRep().Expr(), map[string]place{"args": {"args", args}})
	return c.misfits
}

// place is a position in the arguments. The zero place is any other value.
type place struct {
	path  string
	shape schema.Shape
}

type checker struct{ misfits []Misfit }

func (c *checker) walk(e ast.Expr, scope map[string]place) place {
	switch e.Kind() {
	case ast.IdentKind:
		return scope[e.AsIdent()]
	case ast.SelectKind:
		member := c.member(c.walk(e.AsSelect().Operand(), scope), e.AsSelect().FieldName())
		if !e.AsSelect().IsTestOnly() {
			return member
		}
	case ast.CallKind:
		return c.call(e.AsCall(), scope)
	case ast.ComprehensionKind:
		loop, inner := e.AsComprehension(), maps.Clone(scope)
		inner[loop.IterVar()] = c.walk(loop.IterRange(), scope).item()
		c.walk(loop.LoopStep(), inner)
	case ast.ListKind:
		for _, element := range e.AsList().Elements() {
			c.walk(element, scope)
		}
	case ast.MapKind:
		for _, entry := range e.AsMap().Entries() {
			c.walk(entry.AsMapEntry().Value(), scope)
		}
	}
	return place{}
}

func (p place) item() place { return place{p.path + "[]", p.shape.Items()} }

func (c *checker) call(call ast.CallExpr, scope map[string]place) place {
	if call.IsMemberFunction() {
		target := c.walk(call.Target(), scope)
		if slices.Contains([]string{"contains", "startsWith", "endsWith", "matches"}, call.FunctionName()) {
			c.expectType(target, "string")
		}
	}
	args := call.Args()
	places := make([]place, len(args))
	for i, arg := range args {
		places[i] = c.walk(arg, scope)
	}
	switch strings.TrimPrefix(call.FunctionName(), strict) {
	case operators.Index:
		if key, ok := args[1].AsLiteral().(types.String); ok {
			return c.member(places[0], string(key))
		}
		return places[0].item()
	case operators.In:
		c.membership(args[0], args[1], places[0], places[1])
	case operators.Equals, operators.NotEquals:
		c.expectValue(places[0], args[1].AsLiteral())
		c.expectValue(places[1], args[0].AsLiteral())
	case operators.Less, operators.LessEquals, operators.Greater, operators.GreaterEquals:
		for i, other := range []ref.Val{args[1].AsLiteral(), args[0].AsLiteral()} {
			if other != nil {
				c.expectType(places[i], kind(other))
			}
		}
	case operators.LogicalAnd, operators.LogicalOr, operators.LogicalNot:
		for _, operand := range places {
			c.expectType(operand, "boolean")
		}
	}
	return place{}
}

func (c *checker) membership(item, container ast.Expr, itemPlace, containerPlace place) {
	if key, ok := item.AsLiteral().(types.String); ok && !slices.Contains(containerPlace.shape.Types(), "array") {
		c.member(containerPlace, string(key))
	}
	c.expectValue(containerPlace.item(), item.AsLiteral())
	for _, element := range container.AsList().Elements() {
		c.expectValue(itemPlace, element.AsLiteral())
	}
}

func (c *checker) member(of place, name string) place {
	path := of.path + "." + name
	if of.shape.Lacks(name) {
		known := of.shape.Properties()
		c.misfits = append(c.misfits, Misfit{"the tool has no " + path + spelling.Hint(name, known), path, spelling.Nearest(name, known) != ""})
	}
	return place{path, of.shape.Property(name)}
}

func (c *checker) expectValue(p place, literal ref.Val) {
	if literal == nil || literal == types.NullValue {
		return
	}
	c.expectType(p, kind(literal))
	if text, ok := literal.(types.String); ok {
		if meant := misspelt(string(text), p.shape.Choices()); meant != "" {
			c.misfits = append(c.misfits, Misfit{Problem: fmt.Sprintf("%s is never %q; did you mean %q?", p.path, text, meant)})
		}
	}
}

// misspelt returns the choice that a value is a slip for. A rule may well name a value that the tool does not
// offer today, and short or numbered ones lie close together without being slips: POST and PUT, eu-1 and eu-2.
func misspelt(value string, choices []string) string {
	nearest := spelling.Nearest(value, choices)
	distinct := len(value) < 5 || strings.ContainsAny(value, "0123456789")
	if slices.Contains(choices, value) || distinct && !strings.EqualFold(value, nearest) {
		return ""
	}
	return nearest
}

func (c *checker) expectType(p place, used string) {
	if allowed := p.shape.Types(); len(allowed) > 0 && !slices.Contains(allowed, used) {
		c.misfits = append(c.misfits, Misfit{Problem: fmt.Sprintf("%s is of type %s, but is tested as a %s", p.path, strings.Join(allowed, " or "), used)})
	}
}
