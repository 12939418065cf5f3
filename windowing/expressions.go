package windowing

import (
	"iter"

	"github.com/mullion/mullion/aggregates"
	"github.com/mullion/mullion/record"
)

// function builds the window function that a Spec describes. With a Select, it
// is the one that gets the Select's result.
func (s *Spec) function() WindowFunction[record.Row] {
	var then WindowFunction[record.Row] = PassThrough()
	switch {
	case s.Apply != nil && s.summarises():
		then = relay{wrapped: wrapped{s.Apply.Function}, layout: s.layout(nil), then: s.Apply.Function}
	case s.Apply != nil:
		then = s.Apply.Function
	}
	var initial record.Row
	var fold FoldFunction[record.Row]
	switch {
	case s.Reduce != nil:
		fold = reducing(stepping(s.Reduce.Steps))
	case s.Fold != nil:
		initial, fold = s.Fold.Initial, stepping(s.Fold.Steps)
	default:
		return then
	}
	f := newFolder(&lentRows{}, func() (record.Row, error) { return initial, nil }, fold, then)
	f.borrows = true
	return f
}

// stepping changes neither of the rows that it gets, and lends its result until the next call.
func stepping(steps []Expression) func(acc, row record.Row) (record.Row, error) {
	var both record.Row
	next := make(record.Row, len(steps))
	return func(acc, row record.Row) (record.Row, error) {
		both = append(append(both[:0], row...), acc...)
		for i, step := range steps {
			if step == nil {
				next[i] = both[len(row)+i]
			} else {
				next[i] = step(both)
			}
		}
		return next, nil
	}
}

// lentRows is a codec whose decoded row lasts until the next.
type lentRows struct{ row record.Row }

func (*lentRows) Append(dst []byte, row record.Row) ([]byte, error) {
	return record.AppendRow(dst, row), nil
}

func (c *lentRows) Decode(src []byte) (record.Row, error) {
	r := record.NewReader(src)
	for c.row = c.row[:0]; r.More(); {
		c.row = append(c.row, r.Value())
	}
	return c.row, r.Err()
}

// A relay hands the one result of select, reduce or fold to a user's function,
// as the whole row that the step would otherwise have emitted.
type relay struct {
	wrapped
	layout layout
	then   WindowFunction[record.Row]
}

func (f relay) Apply(key record.Row, w Window, rows iter.Seq[record.Row], out Collector) error {
	var result record.Row
	for own := range rows {
		result = f.layout.fill(nil, key, w, own).Clone()
	}
	return f.then.Apply(key, w, only(result), out)
}

// A selector computes the entries of a Select from a group.
type selector struct {
	*aggregates.Set
	entries    []Expression
	slots, own record.Row
}

// result is lent until the next call, or until g changes.
func (s *selector) result(key record.Row, w Window, closed bool, g *aggregates.Group) (_ record.Row, err error) {
	var start, end record.Value
	if w.Bounded() {
		start, end = record.Timestamp(w.Start), record.Timestamp(w.End)
	}
	s.slots = append(append(s.slots[:0], key...), start, end, record.Bool(closed))
	if s.slots, err = s.Results(s.slots, g); err != nil {
		return nil, err
	}
	s.own = s.own[:0]
	for _, entry := range s.entries {
		s.own = append(s.own, entry(s.slots))
	}
	return s.own, nil
}
