package aggregates

import (
	"bytes"
	"cmp"
	"errors"

	"github.com/mullion/mullion/record"
)

// endValue is first_value and last_value on insert-only input.
type endValue struct {
	ownedValue
	// order is the stored form of the order argument, which sorts as it does.
	order   []byte
	arrival uint64
}

func (a *endValue) accumulate(c *boundCall) {
	c.buffer = record.AppendRow(c.buffer[:0], c.args[1:])
	a.consider(c, c.args[0], c.buffer, c.arrival)
}

func (a *endValue) merge(c *boundCall, from accumulator) {
	if other := from.(*endValue); !other.value.IsNull() {
		a.consider(c, other.value, other.order, other.arrival)
	}
}

func (a *endValue) consider(c *boundCall, v record.Value, order []byte, arrival uint64) {
	if a.value.IsNull() || cmp.Or(bytes.Compare(order, a.order), cmp.Compare(arrival, a.arrival)) == c.direction {
		a.set(v)
		a.order = append(a.order[:0], order...)
		a.arrival = arrival
	}
}

func (a *endValue) shift(delta uint64) { a.arrival += delta }

func (a *endValue) encode(dst []byte) []byte {
	return a.ownedValue.encode(record.AppendUint(record.AppendBytes(dst, a.order), a.arrival))
}

func (a *endValue) decode(r *record.Reader) error {
	a.order = append(a.order[:0], r.Bytes()...)
	a.arrival = r.Uint()
	return a.ownedValue.decode(r)
}

func (a *endValue) heap() int { return a.ownedValue.heap() + cap(a.order) }

// retractableEndValue is first_value and last_value on updating input: a
// sequence, and a copy of the entry at its end.
type retractableEndValue struct {
	ownedValue
	position []byte
	values   sequence
}

func (a *retractableEndValue) accumulate(c *boundCall) {
	a.consider(c, c.args[0], a.values.add(c, c.args))
}

func (a *retractableEndValue) retract(c *boundCall) {
	position := a.values.remove(c, c.args)
	if position != nil && bytes.Equal(position, a.position) {
		position, next, _ := a.values.positions(c, c.group).neighbour(position, -c.direction)
		a.keep(storedValue(next), position)
	}
}

func (a *retractableEndValue) merge(c *boundCall, from accumulator) {
	if other := from.(*retractableEndValue); !other.value.IsNull() {
		a.values.addMerged(c, &other.values)
		a.consider(c, other.value, other.position)
	}
}

func (a *retractableEndValue) consider(c *boundCall, v record.Value, position []byte) {
	if a.value.IsNull() || bytes.Compare(position, a.position) == c.direction {
		a.keep(v, position)
	}
}

func (a *retractableEndValue) keep(v record.Value, position []byte) {
	a.set(v)
	a.position = append(a.position[:0], position...)
}

func (a *retractableEndValue) encode(dst []byte) []byte {
	return a.values.encode(a.ownedValue.encode(record.AppendBytes(dst, a.position)))
}

func (a *retractableEndValue) decode(r *record.Reader) error {
	a.position = append(a.position[:0], r.Bytes()...)
	return errors.Join(a.ownedValue.decode(r), a.values.decode(r))
}

func (a *retractableEndValue) heap() int {
	return a.ownedValue.heap() + cap(a.position) + a.values.heap()
}
