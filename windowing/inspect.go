package windowing

import (
	"bytes"
	"iter"
	"slices"

	"github.com/mullion/mullion/aggregates"
	"github.com/mullion/mullion/internal/operator"
	"github.com/mullion/mullion/record"
	"github.com/mullion/mullion/statestore"
)

// An Inspection asks for the windows of one key, in the order of their ends.
type Inspection struct {
	// Region is in a snapshot, since computing a result may write to it.
	Region statestore.Region
	// Watermark is that of the task's input. The step may still be firing towards it.
	Watermark int64
	// Key is the stored form of the group's fields.
	Key []byte
	// After leaves out the windows that end by then.
	After int64
	// Yield is called between reads, and may evict. Its error ends the inspection.
	Yield func() error
	// Show takes a window, which is lent, and reports whether to go on.
	Show func(*Held) bool
}

// Held is a window as it is stored.
type Held struct {
	Window Window
	Closed bool
	// Firing is set within a long firing, when Emitted is incomplete.
	Firing bool
	// Count is the number of its rows.
	Count int64
	// Expires is when its ttl ends, or record.EndOfTime.
	Expires int64
	// Result is what it would emit if it fired now. It is nil if it has no
	// single result, or only a firing can tell, as with an evictor.
	Result record.Row
	// Rows yields its rows by arrival. It is nil unless it keeps them.
	Rows iter.Seq[record.Row]
	// Emitted yields the results that a later firing may retract.
	Emitted iter.Seq[record.Row]
}

// maxFolded is the most stored rows from which an inspection computes a result.
const maxFolded = 10_000

// Inspect shows what an Operator with this spec has stored. Of users' code it
// calls only aggregate functions.
func Inspect(spec Spec, in Inspection) error { return inspect(spec, in, prefersPanes(&spec)) }

func inspect(spec Spec, in Inspection, inPanes bool) (err error) {
	o := assemble(spec, operator.Env{Region: in.Region, Watermark: in.Watermark}, inPanes)
	o.key = in.Key
	defer o.guard(&err)
	return o.windows.inspect(&in)
}

// beyond sorts after every stored value.
const beyond = 0xFF

func (t *table) inspect(in *Inspection) error {
	for id, c := range t.cellsOfKey(in) {
		if err := in.Yield(); err != nil {
			return t.fromHost(err)
		}
		if c == nil || c.window.End <= in.After {
			continue
		}
		held, err := t.describe(id, c)
		if err != nil || !in.Show(held) {
			return err
		}
	}
	return nil
}

// cellsOfKey yields the current key's cells with their windows set, and nil for each window that it is not in.
func (t *table) cellsOfKey(in *Inspection) iter.Seq2[[]byte, *cell] {
	if t.merging {
		return t.cells.Ascend(t.key, append(slices.Clone(t.key), beyond))
	}
	return func(yield func([]byte, *cell) bool) {
		for w := range t.distinctWindows(in.After) {
			c := t.cells.Get(t.identify(w))
			if c != nil {
				c.window = w
			}
			if !yield(t.id, c) {
				return
			}
		}
	}
}

// distinctWindows yields the windows of any key that end after a time, at one seek each.
func (t *table) distinctWindows(after int64) iter.Seq[Window] {
	if !t.byEnd {
		return only(endless)
	}
	return func(yield func(Window) bool) {
		for from := append(record.AppendInt(nil, after), beyond); from != nil; {
			found := t.cells.Ascend(from, nil)
			from = nil
			for id := range found {
				r := record.NewReader(id)
				if w := readWindow(&r); yield(w) {
					from = append(appendWindow(nil, w), beyond)
				}
				break
			}
		}
	}
}

func (t *table) describe(id []byte, c *cell) (*Held, error) {
	t.window = c.window
	key, firing := t.keyValues(), t.firing.Get(nil)
	held := &Held{
		Window: c.window, Count: c.count, Expires: record.EndOfTime, Emitted: t.emitted(key, c),
		// A window that does not fire on closing is not woken for it.
		Closed: c.closed || t.spec.IgnoreClose && t.closed(c.window),
		Firing: firing != nil && bytes.Equal(firing.id, id),
	}
	if t.ttl > 0 {
		held.Expires = c.expires
	}
	if t.storage == asRows {
		held.Rows = func(yield func(record.Row) bool) {
			for _, e := range t.rowsOf(c).All() {
				if !yield(e.Row) {
					return
				}
			}
		}
	}
	if !t.single || c.count == 0 || t.evictor != nil || t.storage == asRows && c.count > maxFolded {
		return held, nil
	}
	own, err := t.resultSoFar(key, c, held)
	if err == nil {
		held.Result = t.layout.fill(nil, key, c.window, own)
	}
	return held, err
}

func (t *table) resultSoFar(key record.Row, c *cell, held *Held) (own record.Row, err error) {
	switch {
	case t.storage == asGroup:
		return t.selector.result(key, c.window, held.Closed, &c.group)
	case t.storage == asValue:
		err = t.incremental.finish(c.value, key, c.window, &t.capture)
	case t.selector == nil:
		err = t.function.Apply(key, c.window, held.Rows, &t.capture)
	default:
		var group aggregates.Group
		for arrival, e := range t.rowsOf(c).All() {
			if err := t.selector.Accumulate(&group, e.Row, arrival); err != nil {
				return nil, err
			}
		}
		return t.selector.result(key, c.window, held.Closed, &group)
	}
	return t.capture.row, err
}

func (t *table) emitted(key record.Row, c *cell) iter.Seq[record.Row] {
	return func(yield func(record.Row) bool) {
		for _, f := range c.fired {
			if t.single && !yield(t.layout.fill(nil, key, f.window, f.row)) {
				return
			}
			for _, own := range statestore.NewMapView(t.env.Region.Scope(&f.rows), viewResults, statestore.Uint64s, statestore.Rows).All() {
				if !yield(t.layout.fill(nil, key, f.window, own)) {
					return
				}
			}
		}
	}
}

func (p *panes) inspect(in *Inspection) error {
	l := p.lanes.Get(p.key)
	if l == nil {
		return nil
	}
	// A commit may come before an advance has woken this key.
	p.now[EventTime] = min(p.now[EventTime], l.wake-1)
	after := max(l.oldest, in.After)
	if now := p.now[EventTime]; now != record.StartOfTime {
		after = max(after, now-p.lateness+1)
	}
	var sweep slider
	for p.window = p.series.next(after); p.window.Start <= l.newest(); p.window = p.series.next(after) {
		if err := in.Yield(); err != nil {
			return p.fromHost(err)
		}
		if err := p.gather(l, &sweep, p.window); err != nil {
			return err
		}
		if after = p.window.End; p.total.Rows == 0 {
			for start := range p.lanes.between(p.key, l, after, never) {
				after = start
				break
			}
		} else if held, err := p.describe(); err != nil || !in.Show(held) {
			return err
		}
	}
	return nil
}

// describe returns the current window, whose panes are in p.total.
func (p *panes) describe() (*Held, error) {
	key := p.keyValues()
	own, err := p.selector.result(key, p.window, p.closed(p.window), &p.total)
	if err != nil {
		return nil, err
	}
	held := &Held{
		Window: p.window, Closed: p.closed(p.window), Count: p.total.Rows, Expires: record.EndOfTime,
		Result: p.layout.fill(nil, key, p.window, own), Emitted: func(func(record.Row) bool) {},
	}
	if held.Closed {
		held.Emitted = only(held.Result)
	}
	return held, nil
}
