package record

import (
	"iter"
	"slices"
	"unsafe"
)

// An array, a map or a nested row points to the stored forms of its elements,
// one after the other. A map's keys and values alternate, in order of the keys.
// So such a value is compared, copied and stored as one run of bytes.

// An Entry is a key of a map and its value.
type Entry struct{ Key, Value Value }

// Array returns an array of copies of the elements.
func Array(elems ...Value) Value { return new(Builder).Array(elems...) }

// NestedRow returns a row value of copies of the fields.
func NestedRow(fields ...Value) Value { return new(Builder).Row(fields...) }

// Map returns a map of copies of the entries, as Builder.Map does.
func Map(entries ...Entry) Value { return new(Builder).Map(entries...) }

// A Builder builds arrays, maps and rows in memory that it reuses. Each value
// that it returns is valid until the next Reset, and may be an element of a
// later one. The zero Builder is ready for use.
type Builder struct{ buf []byte }

// Reset invalidates the values built so far, and reuses their memory.
func (b *Builder) Reset() { b.buf = b.buf[:0] }

// Array returns an array of the elements.
func (b *Builder) Array(elems ...Value) Value { return b.sequence(KindArray, elems) }

// Row returns a row value of the fields.
func (b *Builder) Row(fields ...Value) Value { return b.sequence(KindRow, fields) }

func (b *Builder) sequence(kind Kind, elems []Value) Value {
	start := len(b.buf)
	b.buf = AppendRow(b.buf, elems)
	return nested(kind, b.buf[start:], len(elems))
}

// Map returns a map of the entries, which it sorts in place. Of entries with
// equal keys, the last is kept.
func (b *Builder) Map(entries ...Entry) Value {
	slices.SortStableFunc(entries, func(x, y Entry) int { return x.Key.Compare(y.Key) })
	start := len(b.buf)
	count := 0
	for i, e := range entries {
		if i+1 < len(entries) && e.Key.Compare(entries[i+1].Key) == 0 {
			continue
		}
		b.buf = AppendValue(AppendValue(b.buf, e.Key), e.Value)
		count++
	}
	return nested(KindMap, b.buf[start:], count)
}

func nested(kind Kind, elements []byte, length int) Value {
	return Value{form: form{kind: kind}, text: unsafe.SliceData(elements), lo: uint64(len(elements)), hi: int64(length)}
}

// Len returns the number of an array's elements, a map's entries or a row's fields.
func (v Value) Len() int {
	if !v.kind.Nested() {
		return 0
	}
	return int(v.hi)
}

// At returns the element of an array or the field of a row at position i,
// counted from 0, or null if there is none. It takes time in proportion to i.
func (v Value) At(i int) Value {
	if i < 0 || i >= v.Len() {
		return Value{}
	}
	r := NewReader(v.Bytes())
	for range i {
		r.skip()
	}
	return r.Value()
}

// Elements iterates over an array's elements or a row's fields, with their positions.
func (v Value) Elements() iter.Seq2[int, Value] {
	return func(yield func(int, Value) bool) {
		r := NewReader(v.Bytes())
		for i := range v.Len() {
			if !yield(i, r.Value()) {
				return
			}
		}
	}
}

// Entries iterates over a map's keys and values, in order of the keys.
func (v Value) Entries() iter.Seq2[Value, Value] {
	return func(yield func(Value, Value) bool) {
		r := NewReader(v.Bytes())
		for range v.Len() {
			key := r.Value()
			if !yield(key, r.Value()) {
				return
			}
		}
	}
}

// Lookup returns the value that a map holds for key, and whether it holds the key.
func (v Value) Lookup(key Value) (Value, bool) {
	r := NewReader(v.Bytes())
	for range v.Len() {
		order := r.Value().Compare(key)
		if order == 0 {
			return r.Value(), true
		}
		if order > 0 {
			break
		}
		r.skip()
	}
	return Value{}, false
}
