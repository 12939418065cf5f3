package statestore

import "iter"

// A CellCodec converts between a cell and its stored form.
type CellCodec[T any] interface {
	Append(dst []byte, cell *T) []byte
	// Decode fills a zero cell, which may keep pointers into src.
	Decode(src []byte, cell *T) error
	// Size estimates the bytes of memory that a cell takes.
	Size(cell *T) int
}

// A DerivingCodec is a CellCodec whose cells hold much that is not stored.
type DerivingCodec[T any] interface {
	// Derived estimates the bytes of memory that this takes, beyond the cell's Size.
	Derived(cell *T) int
}

// Cells are an operator's objects by key. They stay decoded in the cache, and
// are encoded once per commit interval in which they were edited.
//
// A pointer to a cell is valid until the store's next Trim or, if the cell was
// edited, until the first Trim after the next Freeze.
type Cells[T any] struct {
	space *space
	codec CellCodec[T]
	// deriving is the codec, if it is one.
	deriving DerivingCodec[T]
}

// NewCells returns the collection that has the given tag in a region.
func NewCells[T any](r Region, tag byte, codec CellCodec[T]) *Cells[T] {
	return newCells(r.space(tag), codec)
}

func newCells[T any](sp *space, codec CellCodec[T]) *Cells[T] {
	deriving, _ := codec.(DerivingCodec[T])
	return &Cells[T]{space: sp, codec: codec, deriving: deriving}
}

type cell[T any] struct {
	value T
	owner *Cells[T]
}

func (c *cell[T]) appendTo(dst []byte) []byte { return c.owner.codec.Append(dst, &c.value) }

func (c *cell[T]) size() (stored, derived int) {
	if c.owner.deriving != nil {
		derived = c.owner.deriving.Derived(&c.value)
	}
	return c.owner.codec.Size(&c.value), derived
}

// Get returns a cell for reading, or nil.
func (c *Cells[T]) Get(key []byte) *T {
	if e := c.space.find(c.space.fullKey(key)); e != nil {
		return c.decoded(e)
	}
	return nil
}

// Edit returns a cell for changing, or nil.
func (c *Cells[T]) Edit(key []byte) *T {
	e := c.space.find(c.space.fullKey(key))
	if e == nil {
		return nil
	}
	e.markDirty()
	return c.decoded(e)
}

// Upsert returns a cell for changing, which is zero if it had to be created.
func (c *Cells[T]) Upsert(key []byte) (value *T, created bool) {
	e := c.space.findOrAdd(c.space.fullKey(key))
	if e.live {
		e.markDirty()
		return c.decoded(e), false
	}
	fresh := &cell[T]{owner: c}
	e.set(nil, fresh)
	return &fresh.value, true
}

// Delete removes a cell, if there is one.
func (c *Cells[T]) Delete(key []byte) { c.space.delete(c.space.fullKey(key)) }

func (c *Cells[T]) decoded(e *entry) *T {
	if known, ok := e.object.(*cell[T]); ok {
		return &known.value
	}
	loaded := &cell[T]{owner: c}
	c.space.store.failDecoding(e.key, c.codec.Decode(e.raw, &loaded.value))
	e.object = loaded
	e.raw = nil
	e.measure()
	return &loaded.value
}

// OrderedCells are Cells that can also be walked in the order of their keys.
type OrderedCells[T any] struct{ Cells[T] }

// NewOrderedCells returns the collection that has the given tag in a region.
func NewOrderedCells[T any](r Region, tag byte, codec CellCodec[T]) *OrderedCells[T] {
	return &OrderedCells[T]{*newCells(r.space(tag).ordered(), codec)}
}

// Ascend yields the cells of [from, to) for reading, lowest first; a nil bound
// is open. Keys may be kept but not modified. The loop may change any cell,
// and may span commits.
func (c *OrderedCells[T]) Ascend(from, to []byte) iter.Seq2[[]byte, *T] {
	return func(yield func([]byte, *T) bool) { c.walk(from, to, false, yield) }
}

// Descend is Ascend, highest first.
func (c *OrderedCells[T]) Descend(from, to []byte) iter.Seq2[[]byte, *T] {
	return func(yield func([]byte, *T) bool) { c.walk(from, to, true, yield) }
}

func (c *OrderedCells[T]) walk(from, to []byte, reverse bool, yield func([]byte, *T) bool) {
	sp := c.space
	upper := sp.end
	if to != nil {
		upper = sp.prefix + string(to)
	}
	for found := range sp.scan(sp.prefix+string(from), upper, reverse) {
		if found.cached == nil {
			found.cached = sp.load(bytesOf(found.key), found.cold)
		}
		if !yield(bytesOf(found.key[len(sp.prefix):]), c.decoded(found.cached)) {
			return
		}
	}
}
