package windowing

import (
	"iter"

	"github.com/mullion/mullion/statestore"
)

// These are the phases of a resumableFiring that run the evictor.
//
// One phase only marks the rows that the evictor chooses, and the next deletes them. An evictor that a
// restart interrupted can thus run again and see the same rows. Were they deleted at once, an evictor
// that removes every second row would, on its second run, remove every second of those that it had kept.

// viewMarks is in the firing's scratch scope: first → last arrival of adjacent rows to evict.
const viewMarks = "m"

// An arrivalRange is the rows from one arrival number through another. Those start at 1, so the zero range is empty.
type arrivalRange struct{ first, last uint64 }

// evictsAfterFunction is false for a count window, whose own evictor cuts it to its size.
func (s *cellStore) evictsAfterFunction() bool { return s.spec.EvictAfter && !s.countWindow }

func (f *resumableFiring) markBeforeFunction() error {
	if f.store.evictsAfterFunction() {
		return nil
	}
	return f.runEvictor()
}

func (f *resumableFiring) markAfterFunction() error {
	allRowsGo := f.purges() || f.cleanup
	if !f.store.evictsAfterFunction() || allRowsGo {
		return nil
	}
	return f.runEvictor()
}

func (f *resumableFiring) runEvictor() error {
	if f.store.evictor == nil || !f.fires() || f.cell.count == 0 {
		return nil
	}
	f.clearMarks() // of an interrupted run
	return f.store.evictor.Evict(f.cell.window, &evictorElements{firing: f})
}

func (f *resumableFiring) clearMarks() {
	f.store.clearScope(&f.scratch)
	f.lastMarked = arrivalRange{}
}

func (f *resumableFiring) earlierMarks() statestore.MapView[uint64, uint64] {
	return statestore.NewMapView(f.scope(&f.scratch), viewMarks, statestore.Uint64s, statestore.Uint64s)
}

func (f *resumableFiring) evictMarked() error {
	if f.lastMarked.last == 0 {
		return nil
	}
	for first, last := range f.earlierMarks().All() {
		if err := f.deleteRows(arrivalRange{first: first, last: last}); err != nil {
			return err
		}
		f.earlierMarks().Delete(first)
	}
	if err := f.deleteRows(f.lastMarked); err != nil {
		return err
	}
	f.clearMarks()
	return nil
}

func (f *resumableFiring) deleteRows(marked arrivalRange) error {
	for arrival, e := range f.store.rowsOf(&f.cell).From(marked.first) {
		if arrival > marked.last {
			break
		}
		e.Arrival = arrival
		f.store.deleteStoredRow(&f.cell, e)
		f.yieldIfDue(e.Row)
		if f.err != nil {
			return f.err
		}
	}
	return nil
}

// evictorElements are the Elements that a firing shows to its evictor.
type evictorElements struct {
	firing *resumableFiring
	// current is the arrival of the row that All gave last, and previous that of the one before.
	previous, current uint64
}

func (rows *evictorElements) Len() int64 { return rows.firing.cell.count }

func (rows *evictorElements) All() iter.Seq[Element] {
	return func(visit func(Element) bool) {
		rows.current = 0
		for e := range rows.firing.elements {
			rows.previous = rows.current
			rows.current = e.Arrival
			if !visit(e) {
				return
			}
		}
	}
}

func (rows *evictorElements) Last() Element {
	f := rows.firing
	arrival, e, _ := f.store.rowsOf(&f.cell).Last()
	e.Arrival = arrival
	return e
}

// Remove extends the last marked range if it can, so that evicting the oldest rows writes no mark to the store.
func (rows *evictorElements) Remove() {
	f := rows.firing
	marked := &f.lastMarked
	switch {
	case rows.current == 0:
		panic("Elements.Remove was called before All had yielded a row")
	case marked.last == 0:
		marked.first = rows.current
	case marked.last != rows.previous:
		// An earlier pass over the rows may have stored a longer range with the same first row.
		stored, _ := f.earlierMarks().Get(marked.first)
		f.earlierMarks().Put(marked.first, max(stored, marked.last))
		marked.first = rows.current
	}
	marked.last = rows.current
}
