package windowing

import (
	"slices"

	"github.com/mullion/mullion/record"
)

// An order says what to do with a window now.
type order struct {
	action TriggerResult
	// ending is set if the window is then dropped, or expires.
	ending bool
	// closed is the value of window_closed().
	closed bool
}

func (o order) fires() bool  { return o.action&Fire != 0 }
func (o order) purges() bool { return o.action&Purge != 0 }

// shortFiring is the most rows that a firing may read and retract without a chance to rest.
const shortFiring = 256

func (t *table) respond() error {
	askers := record.NewReader(t.askers)
	t.askers = t.askers[:0]
	for askers.More() {
		id := askers.Bytes()
		c, err := t.open(id)
		if err != nil {
			return err
		}
		if t.unfinished || t.mayBeLong(c) {
			t.unfinished = true
			t.deferred.Add(int64(t.env.Region.Arrival()), id)
		} else if err := t.answer(id, c, false); err != nil {
			return err
		}
	}
	return nil
}

func (t *table) mayBeLong(c *cell) bool {
	if t.spec.Apply != nil {
		return true
	}
	rows := c.count
	for _, f := range c.fired {
		rows += f.count
	}
	return t.storage == asRows && rows > shortFiring
}

// answer does what rows have asked of a cell.
func (t *table) answer(id []byte, c *cell, mayRest bool) error {
	o := order{action: c.asked}
	c.asked = Continue
	return t.carryOut(id, c, o, mayRest)
}

func (t *table) resume(mayRest bool) error {
	if !t.unfinished {
		return nil
	}
	if saved := t.firing.Get(nil); saved != nil {
		if err := t.run.resume(t, saved, mayRest); err != nil {
			return err
		}
	}
	for {
		_, id, ok := t.deferred.Pop(never)
		if !ok {
			t.unfinished = false
			return nil
		}
		c, err := t.open(id)
		if err == nil {
			err = t.answer(id, c, mayRest)
		}
		if err == nil && mayRest {
			err = t.rest()
		}
		if err != nil {
			return err
		}
	}
}

// carryOut fires, purges and ends a window as ordered. Afterwards c may be stale.
func (t *table) carryOut(id []byte, c *cell, o order, mayRest bool) error {
	// After a restart within an advance, the cell can be ahead of the watermark.
	o.closed = c.closed || t.closed(c.window)
	if o.fires() && t.purges {
		o.action |= Purge
	}
	if !t.single || t.storage == asRows {
		if o.fires() || t.expires(o) {
			return t.run.start(t, id, c, o, mayRest)
		}
	} else if o.fires() {
		if err := t.fireSingle(c, o); err != nil {
			return err
		}
	}
	return t.settle(id, c, o)
}

func (t *table) expires(o order) bool { return o.ending && t.ttl > 0 && !o.purges() }

// remembers reports whether the results of a firing may have to be retracted.
func (t *table) remembers(o order) bool {
	return !o.purges() && !t.counts && (!o.ending || t.expires(o))
}

// silent reports whether a firing leaves the results as they are: an empty
// window emits nothing, unless it was retractions that emptied it.
func (t *table) silent(c *cell) bool { return c.count == 0 && !t.spec.Updating }

// fireSingle fires a window that holds a group or a value, and has one result.
func (t *table) fireSingle(c *cell, o order) (err error) {
	key := t.keyValues()
	var result record.Row
	switch {
	case t.silent(c):
		return nil
	case c.count == 0:
	case t.storage == asGroup:
		result, err = t.selector.result(key, c.window, o.closed, &c.group)
	default:
		err = t.incremental.finish(c.value, key, c.window, &t.capture)
		result = t.capture.row
	}
	if err != nil {
		return err
	}
	return t.publish(c, key, result, t.remembers(o))
}

// A capture is the Collector of a function that has one result.
type capture struct{ row record.Row }

func (c *capture) Collect(row record.Row) error {
	c.row = append(c.row[:0], row...)
	return nil
}

// publish emits how a window's one result, or nil, differs from what it emitted before.
func (t *table) publish(c *cell, key, result record.Row, remember bool) error {
	var old record.Row
	for _, f := range c.fired {
		if f.window == c.window {
			old = f.row
		} else if err := t.emit(key, f.window, t.resultTime(c, f.window), f.row, nil); err != nil {
			return err
		}
	}
	c.fired = slices.Delete(c.fired, 0, len(c.fired))
	if remember && result != nil {
		c.fired = append(c.fired, fired{window: c.window, row: result.Clone()})
	}
	if (old == nil) == (result == nil) && old.Equal(result) {
		return nil
	}
	return t.emit(key, c.window, t.resultTime(c, c.window), old, result)
}

func (t *table) resultTime(c *cell, w Window) int64 {
	if t.fixedTime {
		return w.MaxTimestamp()
	}
	return c.newest
}

// settle does what an order leaves to do after any firing.
func (t *table) settle(id []byte, c *cell, o order) error {
	if t.expires(o) && t.single {
		if err := t.publish(c, t.keyValues(), nil, false); err != nil {
			return err
		}
	}
	switch {
	case o.ending:
		t.drop(id, c)
	case !o.purges():
	case t.counts && t.ttl == 0 && c.state == 0:
		// It has just counted to its slide, so it is as good as new.
		t.drop(id, c)
	default:
		t.empty(c)
		t.forget(c)
	}
	return nil
}

// forget lets a window's results stand for good.
func (t *table) forget(c *cell) {
	for _, f := range c.fired {
		t.env.Region.DropScope(f.rows)
	}
	c.fired = nil
}
