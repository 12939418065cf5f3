package aggregates

import (
	"unsafe"

	"github.com/mullion/mullion/record"
)

// held is a copy of a value. It reuses its memory, so that replacing a string
// allocates nothing; that is why results are only lent.
type held struct {
	value record.Value
	text  []byte
}

func (h *held) set(v record.Value) {
	if v.Kind() != record.KindString && v.Kind() != record.KindJSON {
		h.value = v
		return
	}
	h.text = append(h.text[:0], v.Text()...)
	text := unsafe.String(unsafe.SliceData(h.text), len(h.text))
	if v.Kind() == record.KindJSON {
		h.value = record.JSON(text)
	} else {
		h.value = record.String(text)
	}
}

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
type retractableExtreme struct{ extreme }

func (a *retractableExtreme) accumulate(c *site) {
	multisetIn(c.scope()).add(c.args[0], 1)
	a.offer(c, c.args[0])
}

func (a *retractableExtreme) retract(c *site) {
	values, v := multisetIn(c.scope()), c.args[0]
	if _, wasLast := values.remove(v); !wasLast || !v.Equal(a.value) {
		return
	}
	var next record.Value
	if c.direction > 0 {
		next, _, _ = values.Lower(v)
	} else {
		next, _, _ = values.Higher(v)
	}
	a.set(next)
}

func (a *retractableExtreme) merge(c *site, from accumulator) {
	values := multisetIn(c.scope())
	for v, copies := range multisetIn(c.mergedScope()).All() {
		values.add(v, copies)
	}
	a.extreme.merge(c, &from.(*retractableExtreme).extreme)
}
