package windowing

import (
	"fmt"
	"slices"

	"github.com/mullion/mullion/record"
	"github.com/mullion/mullion/statestore"
)

// A function with many results emits them at once at a window's first firing.
// At a later one they are stored and counted by digest. The old results are
// then checked against those counts, and the new ones against what was matched.

// speaks reports whether the run may change the window's results.
func (r *run) speaks() bool { return r.fires() && !r.table.silent(&r.cell) }

// compares reports whether there are earlier results to compare with.
func (r *run) compares() bool { return r.speaks() && !r.table.single && len(r.cell.fired) > 0 }

func (r *run) resultsIn(id *statestore.ScopeID) statestore.MapView[uint64, record.Row] {
	return statestore.NewMapView(r.scope(id), viewResults, statestore.Uint64s, statestore.Rows)
}

func (r *run) emit(w Window, old, next record.Row) error {
	return r.table.emit(r.key, w, r.table.resultTime(&r.cell, w), old, next)
}

// retractSuperseded retracts the results of sessions that have since merged or grown.
func (r *run) retractSuperseded() error {
	if !r.compares() || r.cell.fired[0].window == r.cell.window {
		return nil
	}
	return r.retractAll()
}

func (r *run) retractExpired() error {
	if r.table.single || !r.table.expires(r.order) {
		return nil
	}
	return r.retractAll()
}

func (r *run) retractAll() error {
	for len(r.cell.fired) > 0 {
		if err := r.retractFirst(func(record.Row) bool { return false }); err != nil {
			return err
		}
		r.table.discard(&r.cell.fired[0].rows)
		r.cell.fired = r.cell.fired[1:]
	}
	return nil
}

// retractFirst empties the first of the cell's fired, and retracts the rows that do not stay.
func (r *run) retractFirst(stays func(record.Row) bool) error {
	f := &r.cell.fired[0]
	results := r.resultsIn(&f.rows)
	for position, row := range results.All() {
		if !stays(row) {
			if err := r.emit(f.window, row, nil); err != nil {
				return err
			}
		}
		if results.Delete(position); !r.spend(row) {
			break
		}
	}
	return r.err
}

// apply runs the window function, again from its start if it was interrupted.
func (r *run) apply() error {
	t := r.table
	if !r.speaks() {
		return nil
	}
	r.scope(&r.journal).Rollback()
	if t.selector != nil {
		t.selector.Reset(&r.group)
		defer t.selector.Reset(&r.group)
	}
	var out Collector = r
	if t.single {
		out = &t.capture
	}
	var result record.Row
	if r.cell.count > 0 {
		if err := r.call(out); err != nil || r.err != nil {
			return err
		}
		result = t.capture.row
	}
	if t.single {
		return t.publish(&r.cell, r.key, result, t.remembers(r.order))
	}
	if r.collected < r.position {
		return fmt.Errorf("the window function emitted %d rows before a restart and only %d after it; it must be deterministic", r.position, r.collected)
	}
	r.total = r.collected
	t.discard(&r.journal)
	return nil
}

func (r *run) call(out Collector) error {
	t, c, key := r.table, &r.cell, r.key
	if t.spec.Apply != nil {
		key = key.Clone()
	}
	t.runtime.run = r
	defer func() { t.runtime.run = nil }()
	switch {
	case t.storage == asValue:
		return t.incremental.finish(c.value, key, c.window, out)
	case t.selector == nil:
		return t.function.Apply(key, c.window, r.rows, out)
	}
	group := &c.group
	if t.storage == asRows {
		group = &r.group
		for e := range r.elements {
			if err := t.selector.Accumulate(group, e.Row, e.Arrival); err != nil {
				return err
			}
		}
	}
	result, err := t.selector.result(key, c.window, r.closed, group)
	if err != nil || r.err != nil {
		return err
	}
	return t.function.Apply(key, c.window, only(result), out)
}

// Collect skips the results that were dealt with before a restart.
func (r *run) Collect(row record.Row) error {
	if r.collected++; r.err == nil && r.collected > r.position {
		r.position = r.collected
		r.err = r.accept(row)
	}
	r.spend(row)
	return r.err
}

func (r *run) accept(row record.Row) error {
	if r.table.spec.Apply != nil {
		if err := r.table.layout.check(row); err != nil {
			return err
		}
		row = r.table.layout.visible(row)
	}
	if r.compares() || r.table.remembers(r.order) {
		r.resultsIn(&r.results).Put(r.position, row)
	}
	if !r.compares() {
		return r.emit(r.cell.window, nil, row)
	}
	r.put(viewFresh, digest(row))
	return nil
}

func (r *run) retractGone() error {
	if !r.compares() {
		return nil
	}
	return r.retractFirst(func(row record.Row) bool {
		sum := digest(row)
		stays := r.takeOut(viewFresh, sum)
		if stays {
			r.put(viewKept, sum)
		}
		return stays
	})
}

// emitFresh emits the results that are new, and makes all of them the window's.
func (r *run) emitFresh() error {
	t := r.table
	if !r.speaks() || t.single {
		return nil
	}
	if r.compares() {
		for position, row := range r.resultsIn(&r.results).From(r.position + 1) {
			if !r.takeOut(viewKept, digest(row)) {
				if err := r.emit(r.cell.window, nil, row); err != nil {
					return err
				}
			}
			if r.position = position; !r.spend(row) {
				return r.err
			}
		}
	}
	t.forget(&r.cell)
	t.discard(&r.scratch)
	if t.remembers(r.order) && r.total > 0 {
		r.cell.fired = []fired{{window: r.cell.window, rows: r.results, count: int64(r.total)}}
		r.results = 0
	}
	t.discard(&r.results)
	return nil
}

func (r *run) bag(name string) statestore.MapView[[]byte, uint64] {
	return statestore.NewMapView(r.scope(&r.scratch), name, statestore.Bytes, statestore.Uint64s)
}

func (r *run) put(name string, sum []byte) {
	n, _ := r.bag(name).Get(sum)
	r.bag(name).Put(sum, n+1)
}

// takeOut removes one of a digest from a bag, and reports whether there was one.
func (r *run) takeOut(name string, sum []byte) bool {
	n, found := r.bag(name).Get(sum)
	if n > 1 {
		r.bag(name).Put(sum, n-1)
	} else if found {
		r.bag(name).Delete(sum)
	}
	return found
}

// check refuses a row that a user's function did not declare.
func (l *layout) check(row record.Row) error {
	if len(row) != len(l.own) {
		return fmt.Errorf("the window function emitted a row of %d values, but declared the fields %q", len(row), l.own.Names())
	}
	for i, field := range l.own {
		v := row[i]
		outOfRange := v.Kind() == record.KindTimestamp && (v.Int() < record.MinTimestamp || v.Int() > record.MaxTimestamp)
		if !field.Type.Admits(v) || outOfRange {
			return fmt.Errorf("the window function emitted the %v %.100q for %s, which it declared as %v", v.Kind(), v, field.Name, field.Type)
		}
	}
	return nil
}

// visible returns a row that is not nil, with nulls for the values that the
// output leaves out, so that rows compare as their results do.
func (l *layout) visible(row record.Row) record.Row {
	if row != nil && !slices.Contains(l.places, -1) {
		return row
	}
	masked := make(record.Row, len(row))
	for i, place := range l.places {
		if place >= 0 {
			masked[i] = row[i]
		}
	}
	return masked
}
