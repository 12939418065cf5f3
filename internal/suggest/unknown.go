package suggest

import (
	"fmt"
	"strings"
)

// Unknown returns the error for a name that is none of the known ones. It gives
// the nearest of them, or else lists them if they are few.
func Unknown(what, name string, known []string) error {
	const mostListed = 25
	if nearest, ok := Nearest(name, known); ok {
		return fmt.Errorf("unknown %s %.60q; did you mean %q?", what, name, nearest)
	}
	if len(known) == 0 || len(known) > mostListed {
		return fmt.Errorf("unknown %s %.60q", what, name)
	}
	return fmt.Errorf("unknown %s %.60q; choose from %s", what, name, strings.Join(known, ", "))
}
