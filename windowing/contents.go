package windowing

import (
	"bytes"
	"crypto/sha256"

	"github.com/mullion/mullion/record"
	"github.com/mullion/mullion/statestore"
)

// The views in the scopes of a window and of its firings.
const (
	viewRows    = "r" // arrival → time and row
	viewIndex   = "i" // digest of a row, then its arrival; only on updating input
	viewResults = "o" // position from 1 → the function's own values
	viewMarks   = "m" // first → last arrival of rows to evict
	viewFresh   = "f" // digest → results of this firing that no earlier one has matched
	viewKept    = "k" // digest → results of this firing that were emitted before
)

func (t *table) rowsOf(c *cell) statestore.MapView[uint64, Element] {
	return statestore.NewMapView(t.env.Region.Scope(&c.rows), viewRows, statestore.Uint64s, elementCodec{})
}

func (t *table) indexOf(c *cell) statestore.MapView[[]byte, struct{}] {
	return statestore.NewMapView(t.env.Region.Scope(&c.rows), viewIndex, statestore.Bytes, statestore.Nothing)
}

// add puts a row in a window.
func (t *table) add(c *cell, e Element) (err error) {
	switch t.storage {
	case asGroup:
		err = t.selector.Accumulate(&c.group, e.Row, e.Arrival)
	case asValue:
		c.value, err = t.incremental.add(c.value, c.count == 0, e.Row)
	case asRows:
		t.rowsOf(c).Put(e.Arrival, e)
		if t.spec.Updating {
			t.indexOf(c).Put(indexKey(e), struct{}{})
		}
	}
	c.count++
	return err
}

// retract takes a row out of a window, and reports whether that held it.
func (t *table) retract(c *cell, e Element) (held bool, err error) {
	if c.count == 0 {
		return false, nil
	}
	if t.storage == asGroup {
		err = t.selector.Retract(&c.group, e.Row)
		if c.count--; c.count == 0 {
			t.empty(c)
		}
		return true, err
	}
	prefix := digest(e.Row)
	earliest, _, _ := t.indexOf(c).Ceiling(prefix)
	arrival, held := bytes.CutPrefix(earliest, prefix)
	if held {
		r := record.NewReader(arrival)
		t.remove(c, Element{Row: e.Row, Arrival: r.Uint()})
	}
	return held, nil
}

// remove deletes one of a window's stored rows.
func (t *table) remove(c *cell, e Element) {
	t.rowsOf(c).Delete(e.Arrival)
	if t.spec.Updating {
		t.indexOf(c).Delete(indexKey(e))
	}
	c.count--
}

// empty removes all of a window's rows.
func (t *table) empty(c *cell) {
	if t.storage == asGroup {
		t.selector.Reset(&c.group)
	}
	t.discard(&c.rows)
	c.count, c.value = 0, nil
}

// absorb moves the rows of one session to another, at the cost of the smaller.
func (t *table) absorb(into, from *cell) error {
	total := into.count + from.count
	if t.storage == asGroup {
		into.count = total
		return t.selector.Merge(&into.group, &from.group)
	}
	if from.count > into.count {
		into.rows, from.rows = from.rows, into.rows
	}
	for arrival, e := range t.rowsOf(from).All() {
		t.rowsOf(into).Put(arrival, e)
	}
	into.count = total
	return nil
}

// discard drops a scope, and leaves an empty one in its place.
func (t *table) discard(id *statestore.ScopeID) {
	t.env.Region.DropScope(*id)
	*id = 0
}

// digest stands for a row in a key, which the row itself could be too long for.
func digest(row record.Row) []byte {
	var buffer [256]byte
	sum := sha256.Sum256(record.AppendRow(buffer[:0], row))
	return sum[:16:16]
}

func indexKey(e Element) []byte { return record.AppendUint(digest(e.Row), e.Arrival) }

// elementCodec stores a time and a row. The arrival is in the key.
type elementCodec struct{}

func (elementCodec) Append(dst []byte, e Element) ([]byte, error) {
	return record.AppendRow(record.AppendInt(dst, e.Time), e.Row), nil
}

func (elementCodec) Decode(src []byte) (e Element, err error) {
	r := record.NewReader(src)
	if e.Time = r.Int(); r.Err() != nil {
		return e, r.Err()
	}
	e.Row, err = statestore.Rows.Decode(r.Rest())
	return e, err
}
