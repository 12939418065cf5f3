package aggregates

import (
	"bytes"
	"crypto/sha256"
	"errors"

	"github.com/mullion/mullion/record"
)

// A sequence holds values by position. A position is the stored form of the
// order argument, if there is one, and then of the arrival number.
//
//	byPosition  position          → value
//	byValue     value, position   → nothing
//
// byValue finds the earliest arrival of a retracted value with one seek, and
// has no list that would grow when a value repeats. Insert-only input omits it.
type sequence struct{ byPosition, byValue collection }

func (s *sequence) positions(c *site, g *Group) entries { return entries{&s.byPosition, c, g, "p"} }
func (s *sequence) values(c *site) entries              { return entries{&s.byValue, c, c.group, "v"} }

func (s *sequence) encode(dst []byte) []byte { return s.byValue.encode(s.byPosition.encode(dst)) }
func (s *sequence) heap() int                { return s.byPosition.heap() + s.byValue.heap() }

func (s *sequence) decode(r *record.Reader) error {
	return errors.Join(s.byPosition.decode(r), s.byValue.decode(r))
}

// add stores args[0], ordered by args[1] if there is one. The position is lent.
func (s *sequence) add(c *site, args record.Row) (position []byte) {
	c.buffer = record.AppendValue(c.buffer[:0], identity(args[0]))
	valueEnd := len(c.buffer)
	c.buffer = record.AppendUint(record.AppendRow(c.buffer, args[1:]), c.arrival)
	c.valueBuffer = record.AppendValue(c.valueBuffer[:0], args[0])
	s.put(c, c.buffer, valueEnd, c.valueBuffer)
	return c.buffer[valueEnd:]
}

// put stores a value. Its key is that of its identity, which ends at valueEnd, then its position.
func (s *sequence) put(c *site, key []byte, valueEnd int, stored []byte) {
	s.positions(c, c.group).put(key[valueEnd:], stored)
	if c.retracts {
		s.values(c).put(key, nil)
	}
}

// remove deletes the earliest arrival of args, and returns its position, or nil if there is none.
func (s *sequence) remove(c *site, args record.Row) (position []byte) {
	c.buffer = record.AppendValue(c.buffer[:0], identity(args[0]))
	valueEnd := len(c.buffer)
	c.buffer = record.AppendRow(c.buffer, args[1:])
	key, at := s.values(c).ceiling(c.buffer)
	if !at.found || !bytes.HasPrefix(key, c.buffer) {
		return nil
	}
	c.buffer = append(c.buffer[:0], key...)
	s.values(c).deleteAt(at, c.buffer)
	s.positions(c, c.group).delete(c.buffer[valueEnd:])
	return c.buffer[valueEnd:]
}

// addMerged copies the sequence of the group that is being merged. Positions
// stay as they are, so the two interleave by arrival.
func (s *sequence) addMerged(c *site, from *sequence) {
	for position, stored := range from.positions(c, c.merged).from(nil) {
		c.buffer = record.AppendValue(c.buffer[:0], identity(storedValue(stored)))
		valueEnd := len(c.buffer)
		c.buffer = append(c.buffer, position...)
		s.put(c, c.buffer, valueEnd, stored)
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
