package windowing

import (
	"fmt"
	"slices"

	"github.com/mullion/mullion/record"
)

// The names of a window's bounds in its results.
const (
	StartField = "window_start"
	EndField   = "window_end"
)

// omitted is the position of a field that the output does not have.
const omitted = -1

// A layout places the key, the bounds and a window function's values in an output row.
type layout struct {
	schema record.Schema
	// functionFields are those that the function emits, and positions says where each is in schema.
	functionFields record.Schema
	positions      []int
	// keyFirst is set if the output is the key, the bounds and the function's fields. Otherwise it is
	// the input's fields and the bounds.
	keyFirst bool
	// start and end are the positions of the bounds.
	start, end int
}

// layout returns the layout that the step has with apply as its Apply.
func (s *Spec) layout(apply *Apply) layout {
	l := layout{keyFirst: true, start: omitted, end: omitted}
	switch {
	case apply != nil:
		l.functionFields = apply.Fields
	case s.Select != nil:
		l.functionFields = s.Select.Fields
	case s.Fold != nil:
		l.functionFields = s.Fold.Fields
	default:
		l.functionFields = s.Input
		l.keyFirst = false
	}
	if l.keyFirst {
		for _, i := range s.GroupBy {
			l.schema = append(l.schema, s.Input[i])
		}
	} else {
		l.addFunctionFields()
	}
	if s.Bounded() {
		l.start = l.addBound(StartField)
		l.end = l.addBound(EndField)
	}
	if l.keyFirst {
		l.addFunctionFields()
	}
	return l
}

// addFunctionFields omits a field that has the name of a key field or a bound.
func (l *layout) addFunctionFields() {
	for _, field := range l.functionFields {
		position := omitted
		if l.schema.Index(field.Name) < 0 {
			position = len(l.schema)
			l.schema = append(l.schema, field)
		}
		l.positions = append(l.positions, position)
	}
}

// addBound replaces the bound of an earlier window, if the rows have one.
func (l *layout) addBound(name string) (position int) {
	position = l.schema.Index(name)
	if position < 0 {
		position = len(l.schema)
		l.schema = append(l.schema, record.Field{Name: name})
	}
	l.schema[position].Type = record.Type{Kind: record.KindTimestamp}
	return position
}

// fill overwrites dst with an output row, which is never nil.
func (l *layout) fill(dst, key record.Row, w Window, values record.Row) record.Row {
	dst = slices.Grow(dst[:0], len(l.schema)+1)[:len(l.schema)]
	if l.keyFirst {
		copy(dst, key)
	}
	for i, position := range l.positions {
		if position >= 0 {
			dst[position] = values[i]
		}
	}
	if l.start != omitted {
		dst[l.start], dst[l.end] = record.Timestamp(w.Start), record.Timestamp(w.End)
	}
	return dst
}

// validate refuses a row that a user's function did not declare.
func (l *layout) validate(row record.Row) error {
	if len(row) != len(l.functionFields) {
		return fmt.Errorf("the window function emitted a row of %d values, but declared the fields %q",
			len(row), l.functionFields.Names())
	}
	for i, field := range l.functionFields {
		v := row[i]
		outOfRange := v.Kind() == record.KindTimestamp && (v.Int() < record.MinTimestamp || v.Int() > record.MaxTimestamp)
		if !field.Type.Admits(v) || outOfRange {
			return fmt.Errorf("the window function emitted the %v %.100q for %s, which it declared as %v",
				v.Kind(), v, field.Name, field.Type)
		}
	}
	return nil
}

// maskOmitted returns a function's row with nulls for the omitted fields, so that
// two rows are equal if their output rows are. The result is never nil.
func (l *layout) maskOmitted(row record.Row) record.Row {
	if row != nil && !slices.Contains(l.positions, omitted) {
		return row
	}
	masked := make(record.Row, len(row))
	for i, position := range l.positions {
		if position != omitted {
			masked[i] = row[i]
		}
	}
	return masked
}
