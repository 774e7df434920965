// Package spelling finds what a mistyped name was meant to be.
package spelling

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// longestName bounds the work spent on text that is no name at all.
const longestName = 128

// Nearest returns the known name that is within a slip of the given one, or "".
func Nearest(name string, known []string) string {
	if len(name) > longestName {
		return ""
	}
	best, fewest := "", min(len(name)/3+1, 2)+1
	for _, candidate := range slices.Sorted(slices.Values(known)) {
		if edits := levenshtein.ComputeDistance(strings.ToLower(name), strings.ToLower(candidate)); edits < fewest {
			best, fewest = candidate, edits
		}
	}
	return best
}

// Slip reports whether one name is very likely the other mistyped: they differ by case, or by one letter or a
// swap of two. Names that start differently, as get and set do, are taken to be meant.
func Slip(typed, meant string) bool {
	a, b := []rune(strings.ToLower(typed)), []rune(strings.ToLower(meant))
	if typed == meant || len(a) == 0 || len(b) == 0 || len(a) > longestName || a[0] != b[0] {
		return false
	}
	edits := levenshtein.ComputeDistance(string(a), string(b))
	slices.Sort(a)
	slices.Sort(b)
	return edits <= 1 || edits == 2 && slices.Equal(a, b)
}

// Hint returns a clause to end an error with: the likely name, or else the choices.
func Hint(name string, known []string) string {
	if nearest := Nearest(name, known); nearest != "" {
		return fmt.Sprintf("; did you mean %q?", nearest)
	}
	if len(known) == 0 || len(known) > 40 {
		return ""
	}
	return "; the choices are " + strings.Join(slices.Sorted(slices.Values(known)), ", ")
}
