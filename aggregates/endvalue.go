package aggregates

import (
	"bytes"
	"cmp"
	"errors"

	"github.com/mullion/mullion/record"
)

// endValue is first_value and last_value on insert-only input.
type endValue struct {
	held
	// order is the stored form of the order argument, which sorts as it does.
	order   []byte
	arrival uint64
}

func (a *endValue) accumulate(c *site) {
	c.buffer = record.AppendRow(c.buffer[:0], c.args[1:])
	a.offer(c, c.args[0], c.buffer, c.arrival)
}

func (a *endValue) merge(c *site, from accumulator) {
	if other := from.(*endValue); !other.value.IsNull() {
		a.offer(c, other.value, other.order, other.arrival)
	}
}

func (a *endValue) offer(c *site, v record.Value, order []byte, arrival uint64) {
	if a.value.IsNull() || cmp.Or(bytes.Compare(order, a.order), cmp.Compare(arrival, a.arrival)) == c.direction {
		a.set(v)
		a.order, a.arrival = append(a.order[:0], order...), arrival
	}
}

func (a *endValue) shift(delta uint64) { a.arrival += delta }

func (a *endValue) encode(dst []byte) []byte {
	return a.held.encode(record.AppendUint(record.AppendBytes(dst, a.order), a.arrival))
}

func (a *endValue) decode(r *record.Reader) error {
	a.order, a.arrival = append(a.order[:0], r.Bytes()...), r.Uint()
	return a.held.decode(r)
}

func (a *endValue) heap() int { return a.held.heap() + cap(a.order) }

// retractableEndValue is first_value and last_value on updating input: a
// sequence, and a copy of the entry at its end.
type retractableEndValue struct {
	held
	position []byte
	values   sequence
}

func (a *retractableEndValue) accumulate(c *site) {
	a.offer(c, c.args[0], a.values.add(c, c.args))
}

func (a *retractableEndValue) retract(c *site) {
	if position := a.values.remove(c, c.args); position != nil && bytes.Equal(position, a.position) {
		position, next, _ := a.values.positions(c, c.group).beside(position, -c.direction)
		a.keep(storedValue(next), position)
	}
}

func (a *retractableEndValue) merge(c *site, from accumulator) {
	if other := from.(*retractableEndValue); !other.value.IsNull() {
		a.values.addMerged(c, &other.values)
		a.offer(c, other.value, other.position)
	}
}

func (a *retractableEndValue) offer(c *site, v record.Value, position []byte) {
	if a.value.IsNull() || bytes.Compare(position, a.position) == c.direction {
		a.keep(v, position)
	}
}

func (a *retractableEndValue) keep(v record.Value, position []byte) {
	a.set(v)
	a.position = append(a.position[:0], position...)
}

func (a *retractableEndValue) encode(dst []byte) []byte {
	return a.values.encode(a.held.encode(record.AppendBytes(dst, a.position)))
}

func (a *retractableEndValue) decode(r *record.Reader) error {
	a.position = append(a.position[:0], r.Bytes()...)
	return errors.Join(a.held.decode(r), a.values.decode(r))
}

func (a *retractableEndValue) heap() int { return a.held.heap() + cap(a.position) + a.values.heap() }
