package expr

import (
	"cmp"
	"math/big"
	"strconv"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"

	"writ/internal/record"
)

// exact is a number that no CEL type holds, such as an amount in wei or a third. The operators use its true
// value; to CEL's own functions it is the nearest double.
type exact struct {
	types.Double
	value *big.Rat
}

func (e exact) Negate() ref.Val { return fromRat(new(big.Rat).Neg(e.value)) }

func (e exact) ConvertToType(to ref.Type) ref.Val {
	switch to {
	case types.StringType:
		return types.String(spell(e.value))
	case types.DoubleType:
		return e
	case types.IntType, types.UintType:
		return fromRat(new(big.Rat).SetInt(new(big.Int).Quo(e.value.Num(), e.value.Denom())))
	}
	return e.Double.ConvertToType(to)
}

func fromLiteral(literal record.Number) ref.Val {
	if whole, err := strconv.ParseInt(string(literal), 10, 64); err == nil {
		return types.Int(whole)
	}
	number, _ := new(big.Rat).SetString(string(literal))
	return fromRat(number)
}

// fromRat never rounds.
func fromRat(number *big.Rat) ref.Val {
	switch whole := number.IsInt(); {
	case whole && number.Num().IsInt64():
		return types.Int(number.Num().Int64())
	case whole && number.Num().IsUint64():
		return types.Uint(number.Num().Uint64())
	}
	nearest, _ := number.Float64()
	if back := toRat(types.Double(nearest)); back == nil || number.IsInt() || back.Cmp(number) != 0 {
		return exact{types.Double(nearest), number}
	}
	return types.Double(nearest)
}

// toRat reads a double as the decimal that was typed, so that 0.1 + 0.2 is 0.3. It returns nil for anything but
// a finite number.
func toRat(value ref.Val) *big.Rat {
	switch v := value.(type) {
	case types.Int:
		return new(big.Rat).SetInt64(int64(v))
	case types.Uint:
		return new(big.Rat).SetUint64(uint64(v))
	case types.Double:
		number, _ := new(big.Rat).SetString(strconv.FormatFloat(float64(v), 'g', -1, 64))
		return number
	case exact:
		return v.value
	}
	return nil
}

// compareNumbers orders two values if both are finite numbers.
func compareNumbers(a, b ref.Val) (order int, ok bool) {
	if x, ok := a.(types.Int); ok {
		if y, ok := b.(types.Int); ok {
			return cmp.Compare(x, y), true
		}
	}
	if x, y := toRat(a), toRat(b); x != nil && y != nil {
		return x.Cmp(y), true
	}
	return 0, false
}

// spell writes a number in decimal, rounding only one whose digits never end.
func spell(number *big.Rat) record.Number {
	const endless = 17
	places, ends := number.FloatPrec()
	if !ends {
		places += endless
	}
	return record.Number(number.FloatString(places))
}
