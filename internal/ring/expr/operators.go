package expr

import (
	"math/big"
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
)

// strict prefixes the functions that stand in for CEL's own operators.
const strict = "strict"

type binary = func(a, b ref.Val) ref.Val

// strictOperators replaces the operators whose CEL meaning is a trap on JSON. There, "true" == true is false,
// which lets a string past a deny; 9.99 * 3 is an error; 5 / 2 is 2; and 1000000000000000001 > 1e18 is false.
func strictOperators() []cel.EnvOption {
	var options []cel.EnvOption
	replace := func(operator string, result *cel.Type, apply binary) {
		name := strict + operator
		expand := func(f cel.MacroExprFactory, _ ast.Expr, args []ast.Expr) (ast.Expr, *common.Error) {
			return f.NewCall(name, args...), nil
		}
		options = append(options, cel.Macros(cel.GlobalMacro(operator, 2, expand)),
			cel.Function(name, cel.Overload(name, []*cel.Type{cel.DynType, cel.DynType}, result, cel.BinaryBinding(apply))))
	}
	replace(operators.Equals, cel.BoolType, equals)
	replace(operators.NotEquals, cel.BoolType, func(a, b ref.Val) ref.Val {
		result := equals(a, b)
		if same, ok := result.(types.Bool); ok {
			return !same
		}
		return result
	})
	replace(operators.Less, cel.BoolType, ordering(-1, -1))
	replace(operators.LessEquals, cel.BoolType, ordering(-1, 0))
	replace(operators.GreaterEquals, cel.BoolType, ordering(0, 1))
	replace(operators.Greater, cel.BoolType, ordering(1, 1))
	replace(operators.In, cel.BoolType, in)
	replace(operators.Add, cel.DynType, arithmetic((*big.Rat).Add, func(a, b ref.Val) ref.Val {
		if adder, ok := a.(traits.Adder); ok && kind(a) != "number" {
			return adder.Add(b)
		}
		return notNumbers(a, b)
	}))
	replace(operators.Subtract, cel.DynType, arithmetic((*big.Rat).Sub, func(a, b ref.Val) ref.Val {
		if subtractor, ok := a.(traits.Subtractor); ok && kind(a) != "number" {
			return subtractor.Subtract(b)
		}
		return notNumbers(a, b)
	}))
	replace(operators.Multiply, cel.DynType, arithmetic((*big.Rat).Mul, notNumbers))
	replace(operators.Divide, cel.DynType, func(a, b ref.Val) ref.Val {
		if divisor := toRat(b); divisor != nil && divisor.Sign() == 0 {
			return types.NewErr("division by zero")
		}
		return arithmetic((*big.Rat).Quo, notNumbers)(a, b)
	})
	return options
}

// kind names a value's JSON type.
func kind(value ref.Val) string {
	switch value.(type) {
	case types.Int, types.Uint, types.Double, exact:
		return "number"
	case types.Bool:
		return "boolean"
	case types.Null:
		return "null"
	case traits.Mapper:
		return "object"
	case traits.Lister:
		return "array"
	}
	return value.Type().TypeName()
}

func mismatch(a, b ref.Val) ref.Val {
	return types.NewErr("it compares a value of type %s with one of type %s", kind(a), kind(b))
}

// equals lets anything be compared with null, and otherwise only like with like, at any depth.
func equals(a, b ref.Val) ref.Val {
	switch x, y := kind(a), kind(b); {
	case x == "null" || y == "null":
		return types.Bool(x == y)
	case x != y:
		return mismatch(a, b)
	case x == "number":
		return ordering(0, 0)(a, b)
	case x != "array" && x != "object":
		return types.Equal(a, b)
	case size(a) != size(b):
		return types.False
	}
	var result ref.Val = types.True
	for i, it := 0, a.(traits.Iterable).Iterator(); it.HasNext() == types.True; i++ {
		key := it.Next()
		if object, ok := b.(traits.Mapper); !ok {
			key = types.Int(i)
		} else if object.Contains(key) != types.True {
			return types.False
		}
		switch same := equals(a.(traits.Indexer).Get(key), b.(traits.Indexer).Get(key)); {
		case same == types.False:
			return same
		case types.IsError(same):
			result = same
		}
	}
	return result
}

// ordering holds when the comparison of two values, as -1, 0 or 1, lies within the bounds.
func ordering(least, most int) binary {
	return func(a, b ref.Val) ref.Val {
		order, ok := compareNumbers(a, b)
		if comparer, can := a.(traits.Comparer); !ok && can && kind(a) == kind(b) {
			var result types.Int
			result, ok = comparer.Compare(b).(types.Int)
			order = int(result)
		}
		if !ok {
			return mismatch(a, b)
		}
		return types.Bool(least <= order && order <= most)
	}
}

func in(item, container ref.Val) ref.Val {
	list, ok := container.(traits.Lister)
	if !ok {
		if object, ok := container.(traits.Mapper); ok {
			return object.Contains(item)
		}
		return types.NewErr("`in` needs a list or an object, not a %s; for text, use contains()", kind(container))
	}
	var result ref.Val = types.False
	for it := list.Iterator(); it.HasNext() == types.True; {
		switch same := equals(item, it.Next()); {
		case same == types.True:
			return same
		case types.IsError(same):
			result = same
		}
	}
	return result
}

func arithmetic(apply func(z, x, y *big.Rat) *big.Rat, otherwise binary) binary {
	return func(a, b ref.Val) ref.Val {
		if x, y := toRat(a), toRat(b); x != nil && y != nil {
			return fromRat(apply(new(big.Rat), x, y))
		}
		return otherwise(a, b)
	}
}

func notNumbers(a, b ref.Val) ref.Val {
	return types.NewErr("it does arithmetic on a %s and a %s", kind(a), kind(b))
}

// size is the number of a container's members, and for a string one in a hundred of its bytes.
func size(value ref.Val) uint64 {
	switch v := value.(type) {
	case types.String:
		return uint64(len(v) / 100)
	case traits.Sizer:
		count, _ := v.Size().(types.Int)
		return uint64(max(count, 0))
	}
	return 0
}

// operatorCosts charges the strict operators by the size of their operands. CEL would count each as one step.
type operatorCosts struct{}

func (operatorCosts) CallCost(function, _ string, args []ref.Val, _ ref.Val) *uint64 {
	switch operator, replaced := strings.CutPrefix(function, strict); {
	case !replaced:
		return nil
	case operator == operators.In && kind(args[1]) == "array":
		return new(1 + size(args[1]))
	case operator == operators.Add:
		return new(1 + size(args[0]) + size(args[1]))
	}
	return new(1 + min(size(args[0]), size(args[1])))
}
