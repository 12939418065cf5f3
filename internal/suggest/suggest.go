// Package suggest finds the valid spelling that a mistyped name was meant to be.
package suggest

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/agnivade/levenshtein"
)

// Nearest returns the candidate that is closest to word, ignoring case, or the
// first of several that are equally close. It reports false if none is close
// enough to be a likely slip.
func Nearest(word string, candidates []string) (string, bool) {
	word = strings.ToLower(word)
	length := utf8.RuneCountInString(word)
	// Two edits are one swap of neighbours, but they turn any short word into any other.
	allowed := min(max(2, length/3), length/2)
	best, found := "", false
	for _, candidate := range candidates {
		if gap := length - utf8.RuneCountInString(candidate); max(gap, -gap) > allowed {
			continue // keeps a huge word cheap
		}
		if distance := levenshtein.ComputeDistance(word, strings.ToLower(candidate)); distance <= allowed {
			best, found, allowed = candidate, true, distance-1
		}
	}
	return best, found
}

// Brief lists the first few names.
func Brief(names []string) string {
	const shown = 12
	if len(names) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
	}
	return strings.Join(names, ", ")
}
