package windowing

import (
	"iter"

	"github.com/mullion/mullion/record"
	"github.com/mullion/mullion/statestore"
)

// An incremental function can take each row as it arrives, so that a window
// keeps one value. That value is held encoded: a user's codec then fails at the
// row that it cannot store, and loses the same with and without a restart.
type incremental interface {
	// add returns the value with one more row, which is lent.
	add(value []byte, first bool, row record.Row) ([]byte, error)
	finish(value []byte, key record.Row, w Window, out Collector) error
}

// A folder is both ReduceApply and FoldApply.
type folder[T any] struct {
	wrapped
	codec   statestore.Codec[T]
	initial func() (T, error)
	fold    FoldFunction[T]
	then    WindowFunction[T]

	// borrows is set if fold and then keep nothing, so that add need not allocate.
	borrows bool
	scratch []byte
}

func newFolder[T any](codec statestore.Codec[T], initial func() (T, error), fold FoldFunction[T], then WindowFunction[T]) *folder[T] {
	return &folder[T]{wrapped: wrapped{then}, codec: codec, initial: initial, fold: fold, then: then}
}

func (f *folder[T]) ApplyAll(w Window, rows iter.Seq[record.Row], out Collector) error {
	return f.Apply(nil, w, rows, out)
}

func (f *folder[T]) Apply(key record.Row, w Window, rows iter.Seq[record.Row], out Collector) error {
	acc, err := f.initial()
	if err != nil {
		return err
	}
	empty := true
	for row := range rows {
		if acc, err = f.fold(acc, row); err != nil {
			return err
		}
		empty = false
	}
	if empty {
		return nil
	}
	return f.then.Apply(key, w, only(acc), out)
}

func (f *folder[T]) add(value []byte, first bool, row record.Row) (_ []byte, err error) {
	var acc T
	if first {
		acc, err = f.initial()
	} else {
		acc, err = f.codec.Decode(value)
	}
	if err != nil {
		return nil, err
	}
	if !f.borrows {
		row = row.Clone()
	}
	if acc, err = f.fold(acc, row); err != nil {
		return nil, err
	}
	if !f.borrows {
		return f.codec.Append(make([]byte, 0, len(value)), acc)
	}
	// acc may point into value.
	f.scratch, err = f.codec.Append(f.scratch[:0], acc)
	return append(value[:0], f.scratch...), err
}

func (f *folder[T]) finish(value []byte, key record.Row, w Window, out Collector) error {
	acc, err := f.codec.Decode(value)
	if err != nil {
		return err
	}
	return f.then.Apply(key, w, only(acc), out)
}

func copyOf[T any](codec statestore.Codec[T], value T) (T, error) {
	encoded, err := codec.Append(nil, value)
	if err != nil {
		return value, err
	}
	return codec.Decode(encoded)
}

func only[T any](value T) iter.Seq[T] { return func(yield func(T) bool) { yield(value) } }
