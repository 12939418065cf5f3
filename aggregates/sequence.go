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
//	byPosition  position          → value
//	byValue     value, position   → nothing
//
// byValue finds the earliest arrival of a retracted value with one seek, and
// has no list that would grow when a value repeats. Insert-only input omits it.
type sequence struct {
	byPosition statestore.MapView[[]byte, record.Value]
	byValue    statestore.MapView[[]byte, struct{}]
}

func sequenceIn(scope statestore.Scope) sequence {
	return sequence{
		byPosition: statestore.NewMapView(scope, "p", statestore.Bytes, statestore.Values),
		byValue:    statestore.NewMapView(scope, "v", statestore.Bytes, statestore.Nothing),
	}
}

// add stores args[0], ordered by args[1] if there is one. The position is lent.
func (s sequence) add(c *site, args record.Row) (position []byte) {
	c.buffer = record.AppendValue(c.buffer[:0], identity(args[0]))
	valueEnd := len(c.buffer)
	c.buffer = record.AppendUint(record.AppendRow(c.buffer, args[1:]), c.arrival)
	s.put(c, c.buffer, valueEnd, args[0])
	return c.buffer[valueEnd:]
}

// put stores v. Its key is that of v's identity, which ends at valueEnd, then its position.
func (s sequence) put(c *site, key []byte, valueEnd int, v record.Value) {
	s.byPosition.Put(key[valueEnd:], v)
	if c.retracts {
		s.byValue.Put(key, struct{}{})
	}
}

// remove deletes the earliest arrival of args, and returns its position, or nil if there is none.
func (s sequence) remove(c *site, args record.Row) (position []byte) {
	c.buffer = record.AppendValue(c.buffer[:0], identity(args[0]))
	valueEnd := len(c.buffer)
	c.buffer = record.AppendRow(c.buffer, args[1:])
	key, _, found := s.byValue.Ceiling(c.buffer)
	if !found || !bytes.HasPrefix(key, c.buffer) {
		return nil
	}
	s.byValue.Delete(key)
	s.byPosition.Delete(key[valueEnd:])
	return key[valueEnd:]
}

// addMerged copies the sequence of the group that is being merged. Positions
// stay as they are, so the two interleave by arrival.
func (s sequence) addMerged(c *site) {
	for position, v := range sequenceIn(c.mergedScope()).byPosition.All() {
		c.buffer = record.AppendValue(c.buffer[:0], identity(v))
		valueEnd := len(c.buffer)
		c.buffer = append(c.buffer, position...)
		s.put(c, c.buffer, valueEnd, v)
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
