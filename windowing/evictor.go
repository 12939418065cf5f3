package windowing

import (
	"iter"
	"time"

	"github.com/mullion/mullion/record"
)

// An Evictor removes rows from a window for good, when it fires.
type Evictor interface {
	Evict(w Window, rows Elements) error
}

// Elements are the rows of a window, of which there is at least one. They may
// be more than memory holds, and are valid only during the call.
type Elements interface {
	Len() int64
	// All yields the rows by arrival. It may be used again, but not inside itself.
	All() iter.Seq[Element]
	// Last returns the row that arrived last.
	Last() Element
	// Remove marks the row that All last yielded. Marked rows go when Evict has returned.
	Remove()
}

// CountEvictor keeps the last n rows.
func CountEvictor(n int64) Evictor { return countEvictor(n) }

type countEvictor int64

func (n countEvictor) Evict(_ Window, rows Elements) error {
	excess := rows.Len() - int64(n)
	if excess <= 0 {
		return nil
	}
	for range rows.All() {
		rows.Remove()
		excess--
		if excess == 0 {
			break
		}
	}
	return nil
}

// TimeEvictor removes the rows that are older than the newest by age or more.
func TimeEvictor(age time.Duration) Evictor { return timeEvictor(age.Milliseconds()) }

type timeEvictor int64

func (age timeEvictor) Evict(_ Window, rows Elements) error {
	newest := record.StartOfTime
	for e := range rows.All() {
		newest = max(newest, e.Time)
	}
	for e := range rows.All() {
		if newest-e.Time >= int64(age) {
			rows.Remove()
		}
	}
	return nil
}

// DeltaEvictor removes the rows whose value is threshold or more from the last
// row's. A null is at no known distance, and removes nothing.
func DeltaEvictor(value func(record.Row) record.Value, threshold float64) Evictor {
	return deltaEvictor{newDelta(value, threshold)}
}

type deltaEvictor struct{ delta }

func (d deltaEvictor) Evict(_ Window, rows Elements) error {
	last := d.value(rows.Last().Row)
	if last.IsNull() {
		return nil
	}
	for e := range rows.All() {
		if v := d.value(e.Row); !v.IsNull() && d.compare(v, last) >= 0 {
			rows.Remove()
		}
	}
	return nil
}
