package aggregates

import (
	"bytes"
	"crypto/sha256"

	"github.com/mullion/mullion/record"
	"github.com/mullion/mullion/statestore"
)

// A sequence holds values by position. A position is the stored form of the
// order argument, if there is one, and then of the arrival number.
//
// A retraction takes the earliest arrival of its value. While the sequence is
// packed, a scan finds that for less than an index would cost. Once it has
// moved, a second view finds it with one seek, and has no list that would grow
// when a value repeats. Insert-only input omits that view.
//
//	p  position         → value
//	v  value, position  → nothing
type sequence struct{ collection }

func (s *sequence) positions(c *boundCall, g *Group) entries {
	return entries{&s.collection, c, g, "p"}
}

func (c *boundCall) byValue() statestore.MapView[[]byte, []byte] { return c.view(c.group, "v") }

// valueKey returns a key of the view by value, which is valid until the next call.
func (c *boundCall) valueKey(stored, position []byte) []byte {
	c.keyBuffer = append(record.AppendValue(c.keyBuffer[:0], identity(storedValue(stored))), position...)
	return c.keyBuffer
}

// add stores args[0], ordered by args[1] if there is one. The position is lent.
func (s *sequence) add(c *boundCall, args record.Row) (position []byte) {
	c.buffer = record.AppendUint(record.AppendRow(c.buffer[:0], args[1:]), c.arrival)
	c.valueBuffer = record.AppendValue(c.valueBuffer[:0], args[0])
	s.put(c, c.buffer, c.valueBuffer)
	return c.buffer
}

func (s *sequence) put(c *boundCall, position, stored []byte) {
	before := s.packed
	s.positions(c, c.group).put(position, stored)
	if s.inView && c.retracts {
		c.indexByValue(&before)
		c.byValue().Put(c.valueKey(stored, position), nil)
	}
}

// indexByValue adds the entries that were packed before a write moved them to the view. If an earlier write
// moved the sequence, there are none.
func (c *boundCall) indexByValue(moved *packed) {
	for i := range moved.slots {
		c.byValue().Put(c.valueKey(moved.value(i), moved.key(i)), nil)
	}
}

// remove deletes the earliest arrival of args, and returns its position, or nil if there is none.
func (s *sequence) remove(c *boundCall, args record.Row) (position []byte) {
	c.buffer = record.AppendRow(c.buffer[:0], args[1:])
	c.valueBuffer = record.AppendValue(c.valueBuffer[:0], args[0])
	position, at := s.earliest(c, c.buffer, c.valueBuffer)
	if !at.found {
		return nil
	}
	before := s.packed
	s.positions(c, c.group).deleteAt(at, position)
	if s.inView {
		c.indexByValue(&before)
		c.byValue().Delete(c.valueKey(c.valueBuffer, position))
	}
	return position
}

// earliest finds the first position of a value among those that start with order.
func (s *sequence) earliest(c *boundCall, order, stored []byte) (position []byte, at place) {
	if !s.inView {
		at.index, at.found = s.firstWith(order, stored)
		if at.found {
			position = s.key(at.index)
		}
		return position, at
	}
	from := c.valueKey(stored, order)
	key, _, found := c.byValue().Ceiling(from)
	if !found || !bytes.HasPrefix(key, from) {
		return nil, at
	}
	c.buffer = append(c.buffer[:0], key[len(from)-len(order):]...)
	return c.buffer, place{found: true}
}

// addMerged copies the sequence of the group that is being merged. Positions
// stay as they are, so the two interleave by arrival.
func (s *sequence) addMerged(c *boundCall, from *sequence) {
	for position, stored := range from.positions(c, c.merged).from(nil) {
		s.put(c, position, stored)
	}
}

// identity stands for v in a key that is only tested for equality. It is a
// digest if v is long, since long keys are costly.
func identity(v record.Value) record.Value {
	const longest = 256
	if len(v.Text()) <= longest {
		return v
	}
	digest := sha256.Sum256([]byte(v.Text()))
	return record.String(string(digest[:]))
}
