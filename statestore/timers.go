package statestore

import "github.com/mullion/mullion/record"

// Timers are a durable queue of keys by time. A pair of time and key is held once.
type Timers struct {
	space *space
	// head never has a timer before it, so tombstones are not walked again.
	head cursor
	// The earliest timer, if known.
	known, empty bool
	time         int64
	key          []byte
}

// NewTimers returns the queue that has the given tag in a region.
func NewTimers(r Region, tag byte) *Timers {
	sp := r.space(tag, true)
	return &Timers{space: sp, head: cursor{space: sp, from: sp.prefix, to: sp.end}}
}

func (t *Timers) entryKey(time int64, key []byte) []byte {
	s := t.space.store
	s.key = append(record.AppendInt(t.space.fullKey(nil), time), key...)
	return s.key
}

// Add registers a timer.
func (t *Timers) Add(time int64, key []byte) {
	c, entryKey := &t.head, t.entryKey(time, key)
	current := c.shape == t.space.shape
	t.space.put(entryKey, nil, nil)
	t.known = t.known && !t.empty && time > t.time
	switch {
	case string(entryKey) < c.from || string(entryKey) <= c.passed:
		*c = cursor{space: t.space, from: string(entryKey), to: c.to, ahead: c.ahead[:0]}
	case current && len(c.ahead) > 0 && string(entryKey) > c.ahead[len(c.ahead)-1].key:
		// Most timers are set beyond the look-ahead, which then stays right.
		c.shape, c.whole = t.space.shape, false
	}
}

// Remove cancels a timer, if it is registered.
func (t *Timers) Remove(time int64, key []byte) {
	t.space.delete(t.entryKey(time, key))
	t.known = t.known && time != t.time
}

// Next returns the time of the earliest timer.
func (t *Timers) Next() (time int64, ok bool) {
	if !t.known {
		found, ok := t.head.peek()
		t.known, t.empty = true, !ok
		if ok {
			r := record.NewReader(lend(found.key[len(t.space.prefix):]))
			t.time, t.key = r.Int(), r.Rest()
			t.space.store.failDecoding(found.key, r.Err())
		}
	}
	return t.time, !t.empty
}

// Pop removes and returns the earliest timer, if its time is at most through.
// The key may be kept but not modified.
func (t *Timers) Pop(through int64) (time int64, key []byte, ok bool) {
	if time, ok = t.Next(); !ok || time > through {
		return 0, nil, false
	}
	key = t.key
	t.head.consume()
	t.Remove(time, key)
	return time, key, true
}
