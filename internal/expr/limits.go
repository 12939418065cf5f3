package expr

import (
	"fmt"

	"github.com/mullion/mullion/record"
)

// Limits on one evaluation.
const (
	maxText     = 8 << 20
	maxElements = 1_000_000
	// maxSteps bounds the work of a lambda and of all those nested in it. A step
	// is one element, or bytesPerStep of text that the lambda handles.
	maxSteps     = 10_000_000
	bytesPerStep = 64
)

var (
	errTextTooLong     = fmt.Errorf("the text would be longer than %d MiB", maxText>>20)
	errTooManyElements = fmt.Errorf("the array would have more than %d elements", maxElements)
	errTooManySteps    = fmt.Errorf("the predicates take more than %d steps", maxSteps)
)

// spend takes steps from the allowance in a lambda's frame.
func spend(frame record.Row, steps int) error {
	left := &frame[len(frame)-stepsSlot]
	*left = record.Int(left.Int() - int64(steps))
	if left.Int() < 0 {
		return errTooManySteps
	}
	return nil
}

// metered makes code inside a lambda pay for the size of what it yields.
func metered(c *code) *code {
	kind := c.typ.Kind
	if kind != record.KindString && kind != record.KindJSON && kind != record.KindBytes && !kind.Nested() {
		return c
	}
	m := *c
	m.eval = func(frame record.Row) (record.Value, error) {
		v, err := c.eval(frame)
		if err != nil {
			return null, err
		}
		return orNull(v, spend(frame, len(v.Text())/bytesPerStep))
	}
	if c.elements != nil {
		m.elements = func(frame record.Row) ([]record.Value, error) {
			elements, err := c.elements(frame)
			if err != nil {
				return nil, err
			}
			return elements, spend(frame, len(elements))
		}
	}
	return &m
}
