package statestore

import (
	"iter"
	"slices"
	"strings"

	"github.com/cockroachdb/pebble/v2"
)

// maxLookAhead and maxLookAheadBytes bound what a cursor reads in one go.
const (
	maxLookAhead      = 256
	maxLookAheadBytes = 1 << 20
)

// An item is a live key that a cursor has found: a cached entry, or a cold value.
type item struct {
	key    string
	cached *entry
	cold   []byte
}

func (i item) raw() []byte {
	if i.cached != nil {
		return i.cached.raw
	}
	return i.cold
}

// A cursor walks the live keys of [from, to) in the cache and in Pebble. It
// holds nothing open, and sees every write, commit and eviction made meanwhile.
type cursor struct {
	space    *space
	from, to string
	reverse  bool

	ahead   []item
	next    int    // in ahead
	version uint64 // of the space when ahead was read
	passed  string // the last key that was consumed, if from and to lag behind it
	whole   bool   // ahead reaches the end of the range
}

// scan yields the live keys of [from, to).
func (sp *space) scan(from, to string, reverse bool) iter.Seq[item] {
	return func(yield func(item) bool) {
		c := cursor{space: sp, from: from, to: to, reverse: reverse}
		for found, ok := c.peek(); ok && yield(found); found, ok = c.peek() {
			c.consume()
		}
	}
}

// peek returns the next item.
func (c *cursor) peek() (item, bool) {
	for c.space.store.err == nil {
		switch {
		case c.version != c.space.version:
			c.read(1)
		case c.next < len(c.ahead):
			found := &c.ahead[c.next]
			if found.cached == nil {
				found.cached = c.space.entries.get(bytesOf(found.key))
			}
			if found.cached == nil || found.cached.live {
				return *found, true
			}
			c.consume()
		case c.whole:
			return item{}, false
		default:
			c.read(min(max(4*len(c.ahead), 1), maxLookAhead))
		}
	}
	return item{}, false
}

// consume moves past the item that peek returned.
func (c *cursor) consume() {
	c.passed = c.ahead[c.next].key
	c.next++
}

// read replaces the look-ahead with at most limit items.
func (c *cursor) read(limit int) {
	sp := c.space
	switch {
	case c.passed == "":
	case c.reverse:
		c.to = c.passed
	default:
		c.from = successor(c.passed)
	}
	c.ahead, c.next, c.version, c.passed = c.ahead[:0], 0, sp.version, ""

	from, to := c.from, c.to
	take := func(key string, e *entry) bool {
		if from <= key && key < to {
			c.ahead = append(c.ahead, item{key: key, cached: e})
		}
		return len(c.ahead) < limit && from <= key && key <= to
	}
	if c.reverse {
		sp.tree.Descend(to, take)
	} else {
		sp.tree.Ascend(from, take)
	}
	c.whole = len(c.ahead) < limit
	switch {
	case c.whole:
	case c.reverse:
		from = c.ahead[limit-1].key
	default:
		to = c.ahead[limit-1].key
	}
	if from <= sp.coldMax {
		c.mergeCold(from, min(to, successor(sp.coldMax)), limit)
	}
}

// mergeCold adds the first cold items of [from, to) to the cached ones.
func (c *cursor) mergeCold(from, to string, limit int) {
	walk := coldWalk{space: c.space, reverse: c.reverse, items: c.ahead, room: limit, roomBytes: maxLookAheadBytes}
	walk.run(from, to)
	if len(walk.items) == len(c.ahead) {
		return
	}
	lastCold := walk.items[len(walk.items)-1].key
	c.ahead = walk.items
	slices.SortFunc(c.ahead, func(a, b item) int {
		if c.reverse {
			a, b = b, a
		}
		return strings.Compare(a.key, b.key)
	})
	if walk.full() {
		// More cold keys may come before the cached ones beyond this.
		c.ahead = c.ahead[:1+slices.IndexFunc(c.ahead, func(i item) bool { return i.key == lastCold })]
		c.whole = false
	}
}

// A coldWalk collects cold items from Pebble, around the space's gaps.
type coldWalk struct {
	space           *space
	reverse         bool
	items           []item
	room, roomBytes int
}

func (w *coldWalk) full() bool { return w.room == 0 || w.roomBytes <= 0 }

func (w *coldWalk) run(from, to string) {
	for from < to && !w.full() {
		if w.reverse {
			gapFrom, gapTo, found := w.space.gaps.behind(to)
			if !found {
				gapFrom, gapTo = from, from
			}
			w.stretch(max(from, gapTo), to)
			to = gapFrom
		} else {
			gapFrom, gapTo, found := w.space.gaps.ahead(from)
			if !found {
				gapFrom, gapTo = to, to
			}
			w.stretch(from, min(to, gapFrom))
			from = gapTo
		}
	}
}

// stretch walks a range that holds no gap, and records those that it finds.
func (w *coldWalk) stretch(from, to string) {
	if from >= to {
		return
	}
	sp, s := w.space, w.space.store
	it := s.diskRange(from, to)
	if it == nil {
		return
	}
	start, step := it.First, it.Next
	if w.reverse {
		start, step = it.Last, it.Prev
	}
	it.ResetStats()
	for valid := start(); s.positioned(it, valid); valid = step() {
		key := it.Key()[len(s.prefix):]
		if sp.entries.get(key) != nil {
			continue
		}
		found := item{key: string(key)}
		found.cold = s.valueAt(it, bytesOf(found.key))
		w.items, w.room, w.roomBytes = append(w.items, found), w.room-1, w.roomBytes-len(key)-len(found.cold)
		if w.reverse {
			w.noteGap(it, successor(found.key), to)
			to = found.key
		} else {
			w.noteGap(it, from, found.key)
			from = successor(found.key)
		}
		if w.full() {
			return
		}
	}
	w.noteGap(it, from, to)
}

func (w *coldWalk) noteGap(it *pebble.Iterator, from, to string) {
	stats := it.Stats()
	if stats.ForwardStepCount[pebble.InternalIterCall]+stats.ReverseStepCount[pebble.InternalIterCall] >= gapWorthKeeping {
		w.space.gaps.add(from, to)
	}
	it.ResetStats()
}
