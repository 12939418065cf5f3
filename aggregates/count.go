package aggregates

import (
	"math/bits"
	"unsafe"

	"github.com/mullion/mullion/record"
)

// count is count() and count(x).
type count struct {
	flat
	n int64
}

func (a *count) accumulate(*site)                { a.n++ }
func (a *count) retract(*site)                   { a.n-- }
func (a *count) merge(_ *site, from accumulator) { a.n += from.(*count).n }
func (a *count) result(*site) record.Value       { return record.Int(a.n) }
func (a *count) encode(dst []byte) []byte        { return record.AppendInt(dst, a.n) }

func (a *count) decode(r *record.Reader) error {
	a.n = r.Int()
	return nil
}

// distinct is count_distinct: a count of the values of a multiset.
//
// Only retractions need to know the copies. Without them a value's number is a
// mask, and 64 neighbouring ints share an entry, since ids are often dense.
type distinct struct {
	n      int64
	values collection
	// recent spares a large set most lookups. It is not stored.
	recent *[16]knownInts
}

// knownInts has a bit for each int of a block of 64 that is known to be counted.
type knownInts struct{ block, mask int64 }

func (a *distinct) accumulate(c *site) {
	const large = 100
	v := c.args[0]
	if c.retracts || v.Kind() != record.KindInt {
		a.add(c, identity(v), 1)
		return
	}
	block, bit := v.Int()>>6, int64(1)<<(v.Int()&63)
	if a.recent == nil {
		if a.add(c, record.Int(block), bit); a.n >= large {
			a.recent = new([16]knownInts)
		}
	} else if known := &a.recent[block&15]; known.block != block || known.mask&bit == 0 {
		*known = knownInts{block, a.add(c, record.Int(block), bit)}
	}
}

// add returns the value's mask, if the input has no retractions.
func (a *distinct) add(c *site, v record.Value, number int64) (mask int64) {
	values := c.multiset(&a.values)
	if c.retracts {
		if values.add(v, number) {
			a.n++
		}
		return 0
	}
	key := values.keyOf(v)
	held, at := values.number(key)
	if number&^held != 0 {
		a.n += int64(bits.OnesCount64(uint64(number &^ held)))
		values.setNumber(at, key, held|number)
	}
	return held | number
}

func (a *distinct) retract(c *site) {
	if _, wasLast := c.multiset(&a.values).remove(identity(c.args[0])); wasLast {
		a.n--
	}
}

func (a *distinct) merge(c *site, from accumulator) {
	for v, number := range c.mergedMultiset(&from.(*distinct).values).all() {
		a.add(c, v, number)
	}
}

func (a *distinct) result(*site) record.Value { return record.Int(a.n) }
func (a *distinct) encode(dst []byte) []byte  { return a.values.encode(record.AppendInt(dst, a.n)) }

func (a *distinct) heap() int {
	if a.recent == nil {
		return a.values.heap()
	}
	return a.values.heap() + int(unsafe.Sizeof(*a.recent))
}

func (a *distinct) decode(r *record.Reader) error {
	a.n, a.recent = r.Int(), nil
	return a.values.decode(r)
}
