package windowing

import (
	"errors"

	"github.com/mullion/mullion/record"
)

var errMissing = errors.New("the stored state has a timer for a window that it does not hold")

// endAt returns when a window is dropped or expires, in the table's own domain.
func (t *table) endAt(c *cell) int64 {
	if t.ttl > 0 && t.now[t.domain] != record.EndOfTime {
		return c.expires
	}
	return t.dropAt(c.window)
}

// due returns the earliest time in a domain at which a cell needs attention.
func (t *table) due(c *cell, d TimeDomain) int64 {
	at := int64(never)
	for i := range c.triggers {
		at = min(at, c.triggers[i].timers[d])
	}
	if d != t.domain {
		return at
	}
	if !c.closed && !t.spec.IgnoreClose {
		at = min(at, t.closeAt(c.window))
	}
	return min(at, t.endAt(c))
}

// schedule sees that a cell is woken when it is due, but not before earliest.
// An entry that is too early stays, since moving it for every row that extends
// a session or a ttl would cost more than waking once for nothing.
func (t *table) schedule(id []byte, c *cell, d TimeDomain, earliest int64) {
	at := max(t.due(c, d), earliest)
	if at >= c.queued[d] || t.byEnd && d == t.domain && at >= t.dropAt(c.window) {
		return
	}
	if c.queued[d] != never {
		t.timers[d].Remove(c.queued[d], id)
	}
	c.queued[d] = at
	t.timers[d].Add(at, id)
}

func (t *table) unqueue(id []byte, c *cell) {
	for d, at := range c.queued {
		if at != never {
			t.timers[d].Remove(at, id)
			c.queued[d] = never
		}
	}
}

func (t *table) advance(d TimeDomain) error {
	for {
		firstDrop := int64(never)
		if t.byEnd && d == t.domain && t.firstEnd != never {
			firstDrop = t.dropAt(Window{End: t.firstEnd})
		}
		var err error
		if at, id, ok := t.timers[d].Pop(min(t.now[d], firstDrop)); ok {
			err = t.wake(id, d, at)
		} else if reached(firstDrop, t.now[d]) {
			err = t.dropFirst()
		} else {
			return nil
		}
		if err != nil {
			return err
		}
	}
}

func (t *table) wake(id []byte, d TimeDomain, at int64) error {
	c, err := t.open(id)
	if err != nil {
		return err
	}
	c.queued[d] = never
	if t.due(c, d) <= at {
		return t.ring(id, c, d)
	}
	// Even if it is due by now, other windows may be due before it.
	t.schedule(id, c, d, record.StartOfTime)
	return t.rest()
}

// dropFirst ends the windows that end at t.firstEnd, and moves that on.
func (t *table) dropFirst() error {
	for id := range t.cells.Ascend(record.AppendInt(nil, t.firstEnd), nil) {
		if end := endOf(id); end != t.firstEnd {
			t.firstEnd = end
			return nil
		}
		c, err := t.open(id)
		if err == nil {
			err = t.ring(id, c, t.domain)
		}
		if err != nil {
			return err
		}
	}
	t.firstEnd = never
	return nil
}

// ring does all that is due for a cell in one domain, with at most one firing.
func (t *table) ring(id []byte, c *cell, d TimeDomain) error {
	now := t.now[d]
	if d == ProcessingTime {
		// Another machine's clock may be behind, and must not open this window again.
		last, _ := t.clock.Upsert(nil)
		*last = now
	}
	o := order{ending: d == t.domain && reached(t.endAt(c), now)}
	through := now
	if o.ending {
		through = t.endAt(c)
	}
	for i, trigger := range t.triggers {
		if at := c.triggers[i].timers[d]; reached(at, through) {
			c.triggers[i].timers[d] = never
			result, err := trigger.OnTimer(t.contextOf(c, i), Timer{Domain: d, Time: at})
			if err != nil {
				return err
			}
			o.action |= result & FireAndPurge
		}
	}
	if d == t.domain && !c.closed && t.closed(c.window) {
		c.closed = true
		o.action |= fireIf(!t.spec.IgnoreClose)
	}
	if !o.ending {
		// A timer that was just set in the past waits, or a trigger could fire for ever.
		t.schedule(id, c, d, min(now, never-1)+1)
		t.schedule(id, c, 1-d, record.StartOfTime)
	}
	if err := t.carryOut(id, c, o, true); err != nil {
		return err
	}
	return t.rest()
}
