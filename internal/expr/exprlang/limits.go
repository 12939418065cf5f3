package exprlang

import (
	"fmt"

	"github.com/mullion/mullion/record"
)

// Limits at load.
const (
	maxSource = 256 << 10
	// maxParts counts each use of a let anew, and each KiB of a constant as a part.
	maxParts = 50_000
	maxDepth = 1_000
)

// Limits on one evaluation.
const (
	maxText     = 8 << 20
	maxElements = 1_000_000
	// maxSteps bounds the work of a predicate and of all those nested in it. A
	// step is one element, or bytesPerStep of text that the predicate handles.
	maxSteps     = 10_000_000
	bytesPerStep = 64
)

var (
	errTooManyParts = fmt.Errorf("the expression has more than %d parts, counting each use of a let and each KiB of a constant", maxParts)
	errTooDeep      = fmt.Errorf("the expression nests deeper than %d", maxDepth)
	errTextTooLong  = fmt.Errorf("the text would be longer than %d MiB", maxText>>20)
	errTooManyItems = fmt.Errorf("the array would have more than %d elements", maxElements)
	errTooManySteps = fmt.Errorf("the predicates take more than %d steps", maxSteps)
)

// spend takes steps from the allowance in a predicate's frame. There is no
// frame while a constant is folded.
func spend(frame record.Row, steps int) error {
	if len(frame) == 0 {
		return nil
	}
	left := &frame[len(frame)-stepsSlot]
	if *left = record.Int(left.Int() - int64(steps)); left.Int() < 0 {
		return errTooManySteps
	}
	return nil
}

// metered makes a node inside a predicate pay for the size of what it yields.
func metered(n *node) *node {
	if n.typ != stringType && n.typ != jsonType {
		return n
	}
	m := *n
	m.eval = func(frame record.Row) (record.Value, error) {
		v, err := n.eval(frame)
		if err == nil {
			err = spend(frame, len(v.Text())/bytesPerStep)
		}
		return orNull(v, err)
	}
	if n.items != nil {
		m.items = func(frame record.Row) ([]record.Value, error) {
			items, err := n.items(frame)
			if err != nil {
				return nil, err
			}
			return items, spend(frame, len(items))
		}
	}
	return &m
}
