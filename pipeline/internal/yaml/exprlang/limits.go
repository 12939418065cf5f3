package exprlang

import "fmt"

// Limits at load. Package expr has those on evaluation.
const (
	maxSource = 256 << 10
	// maxParts counts each use of a let anew, and each KiB of a constant as a part.
	maxParts = 50_000
	// maxNodes bounds the tree, in which each method of a timestamp repeats the expression of its zone.
	maxNodes = 10 * maxParts
	maxDepth = 1_000
)

var (
	errTooManyParts = fmt.Errorf(
		"the expression has more than %d parts, counting each use of a let and each KiB of a constant", maxParts)
	errTooDeep = fmt.Errorf("the expression nests deeper than %d", maxDepth)
)
