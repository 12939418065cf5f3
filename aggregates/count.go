package aggregates

import (
	"math/bits"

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
}

func (a *distinct) accumulate(c *site) {
	if v := c.args[0]; !c.retracts && v.Kind() == record.KindInt {
		a.add(c, record.Int(v.Int()>>6), 1<<(v.Int()&63))
	} else {
		a.add(c, identity(v), 1)
	}
}

func (a *distinct) add(c *site, v record.Value, number int64) {
	values := c.multiset(&a.values)
	if c.retracts {
		if values.add(v, number) {
			a.n++
		}
		return
	}
	key := values.keyOf(v)
	if held := values.number(key); number&^held != 0 {
		a.n += int64(bits.OnesCount64(uint64(number &^ held)))
		values.setNumber(key, held|number)
	}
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
func (a *distinct) heap() int                 { return a.values.heap() }

func (a *distinct) decode(r *record.Reader) error {
	a.n = r.Int()
	return a.values.decode(r)
}
