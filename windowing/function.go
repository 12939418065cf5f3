package windowing

import (
	"iter"

	"github.com/mullion/mullion/record"
	"github.com/mullion/mullion/statestore"
)

// A Collector takes the results of a firing.
type Collector interface {
	// Collect keeps nothing of the row. After an error the function should return.
	Collect(row record.Row) error
}

// A WindowFunction computes the results of a window that fires and is not
// empty. T is record.Row, or the type that FoldApply folds the rows to.
//
// The key holds the group's fields, and rows yields by arrival, as often as
// needed. Both may be kept, but not the iterator or the collector. A firing
// that a crash interrupts is run again, with its changes to durable state
// undone, and must emit the same rows in the same order. An error or a panic
// stops the pipeline.
//
// A rich function is also an Opener, an io.Closer, or both.
type WindowFunction[T any] interface {
	Apply(key record.Row, w Window, rows iter.Seq[T], out Collector) error
}

// An AllWindowFunction is a WindowFunction with no key, for a window over the whole stream.
type AllWindowFunction[T any] interface {
	ApplyAll(w Window, rows iter.Seq[T], out Collector) error
}

// A Function serves both keyed and non-keyed windows.
type Function interface {
	WindowFunction[record.Row]
	AllWindowFunction[record.Row]
}

// WindowFunc makes a WindowFunction of a plain function.
type WindowFunc[T any] func(key record.Row, w Window, rows iter.Seq[T], out Collector) error

// Apply calls f.
func (f WindowFunc[T]) Apply(key record.Row, w Window, rows iter.Seq[T], out Collector) error {
	return f(key, w, rows, out)
}

// All returns f as a WindowFunction that ignores its key. It passes Open and Close on.
func All[T any](f AllWindowFunction[T]) WindowFunction[T] {
	if both, ok := f.(WindowFunction[T]); ok {
		return both
	}
	return keyless[T]{lifecycle{f}, f}
}

type keyless[T any] struct {
	lifecycle
	all AllWindowFunction[T]
}

func (f keyless[T]) Apply(_ record.Row, w Window, rows iter.Seq[T], out Collector) error {
	return f.all.ApplyAll(w, rows, out)
}

// PassThrough returns the function that emits each row.
func PassThrough() Function { return passThrough{} }

type passThrough struct{}

func (f passThrough) Apply(_ record.Row, w Window, rows iter.Seq[record.Row], out Collector) error {
	return f.ApplyAll(w, rows, out)
}

func (passThrough) ApplyAll(_ Window, rows iter.Seq[record.Row], out Collector) error {
	for row := range rows {
		if err := out.Collect(row); err != nil {
			return err
		}
	}
	return nil
}

// A ReduceFunction combines the result so far with the next row. It may change and return either.
type ReduceFunction func(acc, row record.Row) (record.Row, error)

// A FoldFunction adds a row, which it may keep, to the value so far. It may change and return acc.
type FoldFunction[T any] func(acc T, row record.Row) (T, error)

// ReduceIterable returns the function that reduces a window's rows to one, and emits it.
func ReduceIterable(reduce ReduceFunction) Function { return ReduceApply(reduce, PassThrough()) }

// ReduceApply returns the function that reduces a window's rows to one, and
// hands that to then, as it does Open and Close. The window keeps only that
// row, unless it has an evictor or is a session.
func ReduceApply(reduce ReduceFunction, then WindowFunction[record.Row]) Function {
	return newFoldApply(statestore.Rows, func() (record.Row, error) { return nil, nil }, reducing(reduce), then)
}

func reducing(reduce ReduceFunction) FoldFunction[record.Row] {
	return func(acc, row record.Row) (record.Row, error) {
		if acc == nil {
			return row, nil
		}
		return reduce(acc, row)
	}
}

// FoldApply returns the function that folds a window's rows into a copy of
// initial, and hands the one value to then, as it does Open and Close. The
// codec makes the copies and stores the value, which is all that the window
// keeps unless it has an evictor or is a session.
func FoldApply[T any](initial T, codec statestore.Codec[T], fold FoldFunction[T], then WindowFunction[T]) Function {
	return newFoldApply(codec, func() (T, error) { return copyOf(codec, initial) }, fold, then)
}
