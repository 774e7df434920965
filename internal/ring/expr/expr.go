// Package expr is CEL over JSON, made safe for policy: numbers stay exact, and comparing values of different
// types is an error instead of a quiet false.
package expr

import (
	"errors"
	"fmt"
	"math/big"
	"strings"
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"cel.dev/cel-go/ext"

	"writ/internal/record"
)

// costLimit bounds one evaluation. It is enough to search the largest message, and ends a runaway in a few seconds.
const costLimit = 50_000_000

// Vars are the values of an expression's variables, as record.Decode gives them.
type Vars = map[string]any

// Language is a set of variables that expressions may use.
type Language struct{ env func() (*cel.Env, error) }

// NewLanguage declares variables of any type.
func NewLanguage(variables ...string) *Language {
	return &Language{sync.OnceValues(func() (*cel.Env, error) {
		options := append(strictOperators(), cel.CustomTypeAdapter(jsonAdapter{}), ext.Strings())
		for _, name := range variables {
			options = append(options, cel.Variable(name, cel.DynType))
		}
		return cel.NewEnv(options...)
	})}
}

// Expr is a compiled expression. It is safe for concurrent use.
type Expr struct {
	Source  string
	ast     *cel.Ast
	program cel.Program
}

// Compile parses and checks an expression.
func (l *Language) Compile(source string) (*Expr, error) {
	env, err := l.env()
	if err != nil {
		return nil, err
	}
	ast, issues := env.Compile(source)
	if issues.Err() != nil {
		first := issues.Errors()[0]
		message, _, _ := strings.Cut(first.Message, " (in container")
		return nil, fmt.Errorf("%s, at character %d of `%s`", message, first.Location.Column()+1, source)
	}
	program, err := env.Program(ast, cel.CostTracking(operatorCosts{}), cel.CostLimit(costLimit), cel.EvalOptions(cel.OptOptimize))
	return &Expr{source, ast, program}, err
}

// IsCondition reports whether the expression can give true or false.
func (e *Expr) IsCondition() bool {
	kind := e.ast.OutputType().Kind()
	return kind == types.BoolKind || kind == types.DynKind
}

// Value evaluates the expression to a JSON value.
func (e *Expr) Value(vars Vars) (any, error) {
	value, _, err := e.program.Eval(vars)
	if err != nil {
		return nil, err
	}
	return toJSON(value)
}

// Holds evaluates the expression as a condition.
func (e *Expr) Holds(vars Vars) (bool, error) { return as[bool](e, vars, "true or false") }

// Text evaluates the expression to a string.
func (e *Expr) Text(vars Vars) (string, error) { return as[string](e, vars, "a string") }

// Number evaluates the expression to an exact number.
func (e *Expr) Number(vars Vars) (*big.Rat, error) {
	literal, err := as[record.Number](e, vars, "a number")
	if err != nil {
		return nil, err
	}
	number, _ := new(big.Rat).SetString(string(literal))
	return number, nil
}

func as[T any](e *Expr, vars Vars, want string) (T, error) {
	value, err := e.Value(vars)
	result, ok := value.(T)
	if err == nil && !ok {
		err = fmt.Errorf("it gives %.40s, not %s", record.Canonical(value), want)
	}
	return result, err
}

// jsonAdapter presents decoded JSON to CEL, converting only what an expression touches.
type jsonAdapter struct{}

func (a jsonAdapter) NativeToValue(value any) ref.Val {
	switch v := value.(type) {
	case record.Number:
		return fromLiteral(v)
	case map[string]any:
		return types.NewStringInterfaceMap(a, v)
	case []any:
		return types.NewDynamicList(a, v)
	}
	return types.DefaultTypeAdapter.NativeToValue(value)
}

func toJSON(value ref.Val) (any, error) {
	switch v := value.(type) {
	case types.Null:
		return nil, nil
	case types.Bool, types.String:
		return v.Value(), nil
	case types.Int, types.Uint, types.Double, exact:
		number := toRat(v)
		if number == nil {
			return nil, fmt.Errorf("%v is not a number that JSON can hold", v)
		}
		return spell(number), nil
	case *types.Err:
		return nil, v
	case traits.Mapper:
		return objectToJSON(v)
	case traits.Lister:
		array := []any{}
		for it := v.Iterator(); it.HasNext() == types.True; {
			item, err := toJSON(it.Next())
			if err != nil {
				return nil, err
			}
			array = append(array, item)
		}
		return array, nil
	}
	return nil, fmt.Errorf("a %s has no JSON form", value.Type().TypeName())
}

func objectToJSON(m traits.Mapper) (any, error) {
	object := map[string]any{}
	for it := m.Iterator(); it.HasNext() == types.True; {
		key, ok := it.Next().(types.String)
		if !ok {
			return nil, errors.New("the keys of an object must be strings")
		}
		member, err := toJSON(m.Get(key))
		if err != nil {
			return nil, err
		}
		object[string(key)] = member
	}
	return object, nil
}
