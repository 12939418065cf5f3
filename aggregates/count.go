package aggregates

import (
	"github.com/mullion/mullion/record"
	"github.com/mullion/mullion/statestore"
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

// distinct is count_distinct: a count of the entries of a multiset.
type distinct struct{ count }

func (a *distinct) accumulate(c *site) { a.add(c, identity(c.args[0]), 1) }

func (a *distinct) add(c *site, v record.Value, copies int64) {
	values := multisetIn(c.scope())
	if !c.retracts {
		// Copies matter only to retractions, and not counting them saves a write.
		if _, held := values.Get(v); held {
			return
		}
	}
	if values.add(v, copies) {
		a.n++
	}
}

func (a *distinct) retract(c *site) {
	if _, wasLast := multisetIn(c.scope()).remove(identity(c.args[0])); wasLast {
		a.n--
	}
}

func (a *distinct) merge(c *site, _ accumulator) {
	for v, copies := range multisetIn(c.mergedScope()).All() {
		a.add(c, v, copies)
	}
}

// A multiset holds the number of copies of each value, in the values' order.
type multiset struct {
	statestore.MapView[record.Value, int64]
}

func multisetIn(scope statestore.Scope) multiset {
	return multiset{statestore.NewMapView(scope, "n", statestore.Values, statestore.Int64s)}
}

// add reports whether v is new.
func (m multiset) add(v record.Value, copies int64) bool {
	before, held := m.Get(v)
	m.Put(v, before+copies)
	return !held
}

// remove takes out one copy of v, if there is any.
func (m multiset) remove(v record.Value) (held, wasLast bool) {
	copies, held := m.Get(v)
	switch {
	case !held:
		return false, false
	case copies > 1:
		m.Put(v, copies-1)
		return true, false
	}
	m.Delete(v)
	return true, true
}
