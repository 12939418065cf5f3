package windowing

import (
	"iter"

	"github.com/mullion/mullion/statestore"
)

// Rows are first marked and then removed, so that an evictor that a crash
// interrupted can run again and see the same rows.

func (r *run) markBefore() error {
	if r.table.spec.EvictAfter && !r.table.counts {
		return nil
	}
	return r.mark()
}

func (r *run) markAfter() error {
	if !r.table.spec.EvictAfter || r.table.counts || r.purges() || r.ending {
		return nil
	}
	return r.mark()
}

func (r *run) mark() error {
	if r.table.evictor == nil || !r.fires() || r.cell.count == 0 {
		return nil
	}
	r.unmark()
	return r.table.evictor.Evict(r.cell.window, &marker{run: r})
}

func (r *run) unmark() {
	r.table.discard(&r.scratch)
	r.marked.first, r.marked.last = 0, 0
}

func (r *run) marks() statestore.MapView[uint64, uint64] {
	return statestore.NewMapView(r.scope(&r.scratch), viewMarks, statestore.Uint64s, statestore.Uint64s)
}

func (r *run) evict() error {
	if r.marked.last == 0 {
		return nil
	}
	for first, last := range r.marks().All() {
		if !r.removeRows(first, last) {
			return r.err
		}
		r.marks().Delete(first)
	}
	if r.removeRows(r.marked.first, r.marked.last) {
		r.unmark()
	}
	return r.err
}

func (r *run) removeRows(first, last uint64) (done bool) {
	for arrival, e := range r.table.rowsOf(&r.cell).From(first) {
		if arrival > last {
			break
		}
		e.Arrival = arrival
		if r.table.remove(&r.cell, e); !r.spend(e.Row) {
			return false
		}
	}
	return true
}

// A marker is the Elements of a run.
type marker struct {
	run *run
	// current is the arrival of the row that was yielded last, and previous that of the one before.
	previous, current uint64
}

func (m *marker) Len() int64 { return m.run.cell.count }

func (m *marker) All() iter.Seq[Element] {
	return func(yield func(Element) bool) {
		m.current = 0
		for e := range m.run.elements {
			if m.previous, m.current = m.current, e.Arrival; !yield(e) {
				return
			}
		}
	}
}

func (m *marker) Last() Element {
	arrival, e, _ := m.run.table.rowsOf(&m.run.cell).Last()
	e.Arrival = arrival
	return e
}

func (m *marker) Remove() {
	r := m.run
	switch {
	case m.current == 0:
		panic("Elements.Remove was called before All had yielded a row")
	case r.marked.last == 0:
		r.marked.first = m.current
	case r.marked.last != m.previous:
		// An earlier pass may have marked more from the same row on.
		known, _ := r.marks().Get(r.marked.first)
		r.marks().Put(r.marked.first, max(known, r.marked.last))
		r.marked.first = m.current
	}
	r.marked.last = m.current
}
