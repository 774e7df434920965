package ring

import (
	"fmt"
	"maps"
	"math/big"
	"path"
	"slices"
	"strings"

	"writ/internal/record"
)

const (
	// mostChoices is the most distinct values that a suggestion lists, and longestChoice how long each may be.
	mostChoices   = 3
	longestChoice = 200
)

// Suggest returns a condition that all the given arguments meet, and as few others as their likeness allows.
// It is empty if they have nothing in common.
func Suggest(calls []map[string]any) string {
	var clauses []string
	for _, name := range slices.Sorted(maps.Keys(calls[0])) {
		var values []any
		for _, args := range calls {
			values = append(values, args[name])
		}
		// The guard lets a call without the argument ask, where an error would deny it.
		key := string(record.Canonical(name))
		if clause := describe("args["+key+"]", values); clause != "" {
			clauses = append(clauses, key+" in args && "+clause)
		}
	}
	return strings.Join(clauses, " && ")
}

func describe(operand string, values []any) string {
	if numbers, all := each[record.Number](values); all {
		exact := func(n record.Number) *big.Rat { r, _ := new(big.Rat).SetString(string(n)); return r }
		slices.SortFunc(numbers, func(a, b record.Number) int { return exact(a).Cmp(exact(b)) })
		return fmt.Sprintf("%s >= %s && %[1]s <= %[3]s", operand, numbers[0], numbers[len(numbers)-1])
	}
	if flags, all := each[bool](values); all && !slices.Contains(flags, !flags[0]) {
		return fmt.Sprintf("%s == %t", operand, flags[0])
	}
	texts, all := each[string](values)
	if texts = record.Set(texts...); !all || slices.ContainsFunc(texts, func(text string) bool { return len(text) > longestChoice }) {
		return ""
	}
	if len(texts) <= mostChoices {
		return operand + " in " + string(record.Canonical(texts))
	}
	for folder := path.Dir(texts[0]); path.IsAbs(folder) && folder != "/"; folder = path.Dir(folder) {
		if !slices.ContainsFunc(texts, func(text string) bool { return !strings.HasPrefix(text, folder+"/") }) {
			return fmt.Sprintf(`%s.startsWith(%s) && !%[1]s.contains("..")`, operand, record.Canonical(folder+"/"))
		}
	}
	return ""
}

func each[T any](values []any) (typed []T, all bool) {
	for _, value := range values {
		if v, ok := value.(T); ok {
			typed = append(typed, v)
		}
	}
	return typed, len(typed) == len(values)
}
