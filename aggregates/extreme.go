package aggregates

import (
	"errors"

	"github.com/mullion/mullion/record"
)

// held is a copy of a value. It reuses its memory, so that replacing a string
// allocates nothing; that is why results are only lent.
type held struct {
	value record.Value
	text  []byte
}

func (h *held) set(v record.Value) { h.value, h.text = v.CloneInto(h.text) }

func (h *held) result(*site) record.Value { return h.value }
func (h *held) encode(dst []byte) []byte  { return record.AppendValue(dst, h.value) }
func (h *held) heap() int                 { return cap(h.text) }

func (h *held) decode(r *record.Reader) error {
	h.set(r.Value())
	return nil
}

// extreme is min and max on insert-only input.
type extreme struct{ held }

func (a *extreme) accumulate(c *site) { a.offer(c, c.args[0]) }

func (a *extreme) merge(c *site, from accumulator) {
	if v := from.(*extreme).value; !v.IsNull() {
		a.offer(c, v)
	}
}

func (a *extreme) offer(c *site, v record.Value) {
	if a.value.IsNull() || v.Compare(a.value) == c.direction {
		a.set(v)
	}
}

// retractableExtreme is min and max on updating input: a multiset, and a copy of its end.
type retractableExtreme struct {
	extreme
	values collection
}

func (a *retractableExtreme) accumulate(c *site) {
	c.multiset(&a.values).add(c.args[0], 1)
	a.offer(c, c.args[0])
}

func (a *retractableExtreme) retract(c *site) {
	values, v := c.multiset(&a.values), c.args[0]
	if _, wasLast := values.remove(v); wasLast && v.Equal(a.value) {
		next, _ := values.next(v, -c.direction)
		a.set(next)
	}
}

func (a *retractableExtreme) merge(c *site, from accumulator) {
	values, other := c.multiset(&a.values), from.(*retractableExtreme)
	for v, copies := range c.mergedMultiset(&other.values).all() {
		values.add(v, copies)
	}
	a.extreme.merge(c, &other.extreme)
}

func (a *retractableExtreme) encode(dst []byte) []byte { return a.values.encode(a.held.encode(dst)) }
func (a *retractableExtreme) heap() int                { return a.held.heap() + a.values.heap() }

func (a *retractableExtreme) decode(r *record.Reader) error {
	return errors.Join(a.held.decode(r), a.values.decode(r))
}
