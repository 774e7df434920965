package expr

import (
	"math/big"
	"strconv"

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

// strictOperators replaces the operators whose CEL meaning is a trap on JSON. There, "true" == true is false,
// which lets a string past a deny; 9.99 * 3 is an error; and 5 / 2 is 2.
func strictOperators() []cel.EnvOption {
	var options []cel.EnvOption
	replace := func(operator string, result *cel.Type, apply func(a, b ref.Val) ref.Val) {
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
	replace(operators.In, cel.BoolType, in)
	replace(operators.Add, cel.DynType, arithmetic((*big.Rat).Add, func(a, b ref.Val) ref.Val {
		if adder, ok := a.(traits.Adder); ok {
			return adder.Add(b)
		}
		return notNumbers(a, b)
	}))
	replace(operators.Subtract, cel.DynType, arithmetic((*big.Rat).Sub, func(a, b ref.Val) ref.Val {
		if subtractor, ok := a.(traits.Subtractor); ok {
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
	case types.Int, types.Uint, types.Double:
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

func equals(a, b ref.Val) ref.Val {
	if x, y := kind(a), kind(b); x != y && x != "null" && y != "null" {
		return types.NewErr("it compares a value of type %s with one of type %s", x, y)
	}
	return types.Equal(a, b)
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

func arithmetic(apply func(z, x, y *big.Rat) *big.Rat, otherwise func(a, b ref.Val) ref.Val) func(a, b ref.Val) ref.Val {
	return func(a, b ref.Val) ref.Val {
		if x, y := toRat(a), toRat(b); x != nil && y != nil {
			return fromRat(apply(x, x, y))
		}
		return otherwise(a, b)
	}
}

func notNumbers(a, b ref.Val) ref.Val {
	return types.NewErr("it does arithmetic on a %s and a %s", kind(a), kind(b))
}

// toRat reads a double as the decimal that was typed, so that 0.1 + 0.2 is 0.3. It returns nil for a non-number.
func toRat(value ref.Val) *big.Rat {
	switch v := value.(type) {
	case types.Int:
		return new(big.Rat).SetInt64(int64(v))
	case types.Uint:
		return new(big.Rat).SetUint64(uint64(v))
	case types.Double:
		exact, _ := new(big.Rat).SetString(strconv.FormatFloat(float64(v), 'g', -1, 64))
		return exact
	}
	return nil
}

// fromRat never rounds an integer: one that CEL cannot hold is an error wherever it is used.
func fromRat(number *big.Rat) ref.Val {
	switch whole := number.IsInt(); {
	case whole && number.Num().IsInt64():
		return types.Int(number.Num().Int64())
	case whole && number.Num().IsUint64():
		return types.Uint(number.Num().Uint64())
	}
	nearest, _ := number.Float64()
	if back := toRat(types.Double(nearest)); back == nil || number.IsInt() && back.Cmp(number) != 0 {
		return types.NewErr("the number %.40s is too large to compare exactly", number.RatString())
	}
	return types.Double(nearest)
}
