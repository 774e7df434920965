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
