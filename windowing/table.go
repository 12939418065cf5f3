package windowing

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/mullion/mullion/aggregates"
	"github.com/mullion/mullion/record"
	"github.com/mullion/mullion/statestore"
)

// A table keeps each window in a cell of its own, and so serves any Spec.
type table struct {
	*step
	cells     *statestore.OrderedCells[cell]
	timers    [2]*statestore.Timers // by TimeDomain
	deferred  *statestore.Timers
	firing    *statestore.Cells[progress]
	clock     *statestore.Cells[int64]
	keyStates *statestore.Cells[statestore.ScopeID]

	aligned     alignedAssigner // nil unless the assigner is one
	triggers    []Trigger
	evictor     Evictor
	storage     storage
	incremental incremental
	ttl         int64
	// byEnd is set if the cells are ordered by their end, and so need no timer to be dropped.
	byEnd, merging, fixedTime, single bool
	// counts is set for count windows. purges is set if each firing empties its window.
	counts, purges bool
	// copiesRows is set if users' code sees rows as they arrive.
	copiesRows bool
	// restAfter is how many bytes of rows a firing handles between two rests.
	restAfter int

	// firstEnd is at most the lowest end of the cells, if they are byEnd.
	firstEnd int64
	// assigned are the last row's windows, and those of any row in pane.
	assigned []Window
	pane     Window
	// askers are the ids of the cells whose asked was set by the current change, each behind its length.
	askers []byte

	id      []byte
	context TriggerContext
	capture capture
	run     run
}

func newTable(s *step) *table {
	spec, region := &s.spec, s.env.Region
	t := &table{
		step: s, triggers: spec.Triggers, evictor: spec.Evictor, ttl: spec.TTL.Milliseconds(), purges: spec.Purge,
		merging: spec.Merging(), fixedTime: spec.FixedTime(), single: spec.SingleResult(),
		byEnd: spec.Bounded() && !spec.Merging(), restAfter: 256 << 10, firstEnd: never,
	}
	t.unfinished = true
	t.chooseStrategy()
	t.context.clocks = &s.clocks
	t.cells = statestore.NewOrderedCells(region, tagWindows, cellCodec{t})
	t.timers[EventTime] = statestore.NewTimers(region, tagEventTimers)
	t.timers[ProcessingTime] = statestore.NewTimers(region, tagClockTimers)
	t.deferred = statestore.NewTimers(region, tagDeferred)
	t.firing = statestore.NewCells(region, tagFiring, progressCodec{s.selector})
	t.clock = statestore.NewCells(region, tagClock, numberCodec[int64]{})
	t.keyStates = statestore.NewCells(region, tagKeyState, numberCodec[statestore.ScopeID]{})

	if last := t.clock.Get(nil); last != nil {
		s.now[ProcessingTime] = *last
	}
	if t.byEnd {
		for id := range t.cells.Ascend(nil, nil) {
			t.firstEnd = endOf(id)
			break
		}
	}
	return t
}

func (t *table) chooseStrategy() {
	spec := &t.spec
	t.aligned, _ = spec.Assigner.(alignedAssigner)
	_, isSession := spec.Assigner.(session)
	t.copiesRows = t.aligned == nil && !isSession && spec.Bounded() || slices.ContainsFunc(t.triggers, isUsers)

	if count, ok := spec.Assigner.(counting); ok {
		t.counts, t.triggers = true, []Trigger{CountTrigger(count.slide)}
		if count.size == count.slide {
			t.purges = true
		} else {
			t.evictor = CountEvictor(count.size)
		}
	}
	if spec.Apply == nil && !spec.summarises() && t.evictor == nil && !t.merging && t.ttl == 0 {
		// Rows that passed through are never retracted, so a later firing needs only the new ones.
		t.purges = true
	}

	t.incremental, _ = t.function.(incremental)
	switch {
	case t.evictor != nil:
		t.storage = asRows
	case spec.Select != nil && (!t.merging || aggregates.Mergeable(spec.Select.Calls)):
		t.storage = asGroup
	case t.incremental != nil && !t.merging:
		t.storage = asValue
	default:
		t.storage = asRows
	}
}

func isUsers(t Trigger) bool {
	_, ours := t.(interface{ isBuiltIn() })
	return !ours
}

func (t *table) take(e Element, eventTime int64) (late bool, err error) {
	windows, err := t.assign(e)
	if len(windows) == 0 && err == nil {
		t.env.Counters.Unassigned++
	}
	if len(windows) == 0 || err != nil {
		return false, err
	}
	late, held := true, false
	for _, w := range windows {
		t.window = w
		var c *cell
		switch {
		case t.merging:
			if c, err = t.join(w); c == nil {
				return true, err
			}
		case t.dropped(w):
			continue
		case e.Retraction:
			c = t.cells.Edit(t.identify(w))
		default:
			c = t.enter(t.identify(w), w)
		}
		late = false
		if c == nil {
			continue
		}
		changed, err := t.change(c, e, eventTime)
		if err != nil {
			return false, err
		}
		held = held || changed
	}
	if !late && !held {
		t.env.Counters.OrphanRetractions++
	}
	return late, nil
}

func (t *table) takePartial(time int64, partial *aggregates.Group) error {
	windows, err := t.assign(Element{Time: time})
	if len(windows) == 0 {
		t.env.Counters.Unassigned += partial.Rows
	}
	for _, w := range windows {
		t.window = w
		c := t.enter(t.identify(w), w)
		if err := t.selector.Merge(&c.group, partial); err != nil {
			return err
		}
		c.count = c.group.Rows
		t.schedule(t.id, c, t.domain, record.StartOfTime)
	}
	return err
}

func (t *table) assign(e Element) (_ []Window, err error) {
	if t.pane.contains(e.Time) {
		return t.assigned, nil
	}
	if t.assigned, err = t.spec.Assigner.AssignWindows(t.assigned[:0], t.keepable(e)); err != nil {
		return nil, err
	}
	if t.aligned != nil {
		t.pane = t.aligned.pane(e.Time)
	} else if t.spec.Bounded() {
		return t.checkAssigned()
	}
	return t.assigned, nil
}

func (t *table) keepable(e Element) Element {
	if t.copiesRows {
		e.Row = e.Row.Clone()
	}
	return e
}

// checkAssigned holds a user's assigner to its contract.
func (t *table) checkAssigned() ([]Window, error) {
	limit := MaxWindowsPerRow
	if t.merging {
		limit = 1
	}
	if len(t.assigned) > limit {
		return nil, fmt.Errorf("the assigner gave a row %d windows, and the limit is %d", len(t.assigned), limit)
	}
	for _, w := range t.assigned {
		if w.Start >= w.End || w.Start < -maxSpan || w.End > maxSpan {
			return nil, fmt.Errorf("the assigner gave the bounds %d and %d, which are not increasing times in milliseconds", w.Start, w.End)
		}
	}
	if len(t.assigned) > 1 {
		slices.SortFunc(t.assigned, func(a, b Window) int { return cmp.Or(cmp.Compare(a.End, b.End), cmp.Compare(a.Start, b.Start)) })
		t.assigned = slices.Compact(t.assigned)
	}
	return t.assigned, nil
}

// identify sets t.id to that of the current key's window, which is not a session.
func (t *table) identify(w Window) []byte {
	t.id = t.id[:0]
	if t.byEnd {
		t.id = appendWindow(t.id, w)
	}
	t.id = append(t.id, t.key...)
	return t.id
}

func endOf(id []byte) int64 {
	r := record.NewReader(id)
	return r.Int()
}

// enter returns a cell for editing, which it creates if need be.
func (t *table) enter(id []byte, w Window) *cell {
	c, created := t.cells.Upsert(id)
	if created {
		t.initialise(c)
		t.firstEnd = min(t.firstEnd, w.End)
	}
	c.window = w
	return c
}

func (t *table) initialise(c *cell) {
	c.newest, c.expires, c.queued = record.StartOfTime, record.StartOfTime, [2]int64{never, never}
	if len(t.triggers) > 0 {
		c.triggers = make([]triggerState, len(t.triggers))
		for i := range c.triggers {
			c.triggers[i].timers = c.queued
		}
	}
}

// open returns the cell that a queue names, for editing, and makes its key and window the current ones.
func (t *table) open(id []byte) (*cell, error) {
	t.key, t.window = id, endless
	if t.byEnd {
		r := record.NewReader(id)
		t.window = readWindow(&r)
		t.key = r.Rest()
	}
	c := t.cells.Edit(id)
	if c == nil {
		return nil, errMissing
	}
	if t.merging {
		r := record.NewReader(id)
		t.keyRow = r.Row(t.keyRow[:0], len(t.spec.GroupBy))
		t.key, t.window = id[:len(id)-len(r.Rest())], c.window
	}
	c.window = t.window
	return c, nil
}

// change applies a row to the cell at t.id, and notes what the triggers make of it.
// It reports false for a retraction of what the cell does not hold.
func (t *table) change(c *cell, e Element, eventTime int64) (changed bool, err error) {
	if t.merging {
		t.window = c.window
	}
	c.window = t.window
	if e.Retraction {
		changed, err = t.retract(c, e)
	} else {
		changed, err = true, t.add(c, e)
	}
	if !changed || err != nil {
		return false, err
	}
	c.newest, c.expires = max(c.newest, eventTime), max(c.expires, e.Time+t.ttl)
	c.closed = t.closed(c.window)
	result := fireIf(c.closed && !t.spec.IgnoreClose)
	for i, trigger := range t.triggers {
		r, err := trigger.OnElement(t.contextOf(c, i), t.keepable(e))
		if err != nil {
			return false, err
		}
		result |= r & FireAndPurge
	}
	if c.asked == Continue && result != Continue {
		t.askers = record.AppendBytes(t.askers, t.id)
	}
	c.asked |= result
	t.schedule(t.id, c, t.domain, record.StartOfTime)
	if len(t.triggers) > 0 {
		t.schedule(t.id, c, 1-t.domain, record.StartOfTime)
	}
	return true, nil
}

func (t *table) contextOf(c *cell, trigger int) *TriggerContext {
	t.context.window, t.context.state = c.window, &c.triggers[trigger]
	return &t.context
}

// drop removes a window with all that it holds.
func (t *table) drop(id []byte, c *cell) {
	t.empty(c)
	t.forget(c)
	t.env.Region.DropScope(c.state)
	t.unqueue(id, c)
	t.cells.Delete(id)
}
