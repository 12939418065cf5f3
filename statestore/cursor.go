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

// A cursor walks the live keys of [from, to), merging those in the cache with the cold ones in Pebble.
//
// The body of a loop over a cursor may write, commit and evict, as a firing that yields does. So the cursor holds
// no iterator open, and each step returns the next key as the store has it at that moment. To spare most steps a
// seek it reads ahead, and what it has read can go stale in two ways:
//
//   - A key that it has read is changed or deleted. That leaves an entry in the cache, and peek looks at the entry.
//   - A key is added, or an entry leaves the cache, where peek would not notice. That raises the space's version,
//     and the cursor reads again from behind the last key that it returned.
//
// Say it has read a, c and d, and has returned a. If c is deleted, peek finds c's entry not live and skips to d.
// If b is added, the version differs, and the next read finds b.
//
// The first read takes one key, and each further one four times as many. So a seek pays for one key, as does a
// loop that adds a key at each step, and a long scan pays one seek per maxLookAhead keys.
type cursor struct {
	space *space
	// [from, to) is the range that was left at the last read.
	from, to string
	reverse  bool

	// ahead is what the last read found, in the order of the walk, and next is the index of the first not consumed.
	ahead []item
	next  int
	// version is the space's at the last read.
	version uint64
	// reachesEnd is set if the range has no key beyond ahead.
	reachesEnd bool
}

// scan yields the live keys of [from, to).
func (sp *space) scan(from, to string, reverse bool) iter.Seq[item] {
	return func(yield func(item) bool) {
		c := cursor{space: sp, from: from, to: to, reverse: reverse}
		for {
			found, ok := c.peek()
			if !ok || !yield(found) {
				return
			}
			c.next++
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
				// The key was cold, but may have been loaded, written or deleted since.
				found.cached = c.space.entries.get(bytesOf(found.key))
			}
			if found.cached == nil || found.cached.live {
				return *found, true
			}
			c.next++
		case c.reachesEnd:
			return item{}, false
		default:
			c.read(min(max(4*len(c.ahead), 1), maxLookAhead))
		}
	}
	return item{}, false
}

// read replaces the look-ahead with the next items: at most limit from the cache, and as many from Pebble.
//
// The look-ahead must have no holes. Whichever of the two stops at the limit may have more keys, so the other's
// are of use only up to its last. With a limit of 2, cached keys b, f, g and cold keys a, c, d, the cache gives
// b and f, Pebble a and c, and the look-ahead is a, b, c. Keeping f would skip d.
func (c *cursor) read(limit int) {
	c.dropConsumed()
	c.version = c.space.version
	c.readCached(limit)
	c.reachesEnd = len(c.ahead) < limit

	from, to := c.from, c.to
	switch {
	case c.reachesEnd:
	case c.reverse:
		from = c.ahead[limit-1].key
	default:
		to = c.ahead[limit-1].key
	}
	if coldMax := c.space.coldMax; from <= coldMax {
		c.mergeCold(from, min(to, successor(coldMax)), limit)
	}
}

// dropConsumed narrows the range to what lies beyond the keys that were consumed, and empties the look-ahead.
func (c *cursor) dropConsumed() {
	switch {
	case c.next == 0:
	case c.reverse:
		c.to = c.ahead[c.next-1].key
	default:
		c.from = successor(c.ahead[c.next-1].key)
	}
	c.ahead = c.ahead[:0]
	c.next = 0
}

func (c *cursor) readCached(limit int) {
	take := func(key string, e *entry) (more bool) {
		if c.from <= key && key < c.to {
			c.ahead = append(c.ahead, item{key: key, cached: e})
		}
		// A descent starts at c.to itself if the tree has it. That key is outside the range, but the next may be in.
		return len(c.ahead) < limit && c.from <= key && key <= c.to
	}
	if c.reverse {
		c.space.tree.Descend(c.to, take)
	} else {
		c.space.tree.Ascend(c.from, take)
	}
}

// mergeCold adds the first cold items of [from, to) to the cached ones.
func (c *cursor) mergeCold(from, to string, limit int) {
	cold := coldReader{space: c.space, reverse: c.reverse, items: c.ahead, room: limit, roomBytes: maxLookAheadBytes}
	cold.readAroundGaps(from, to)
	if len(cold.items) == len(c.ahead) {
		return
	}
	lastCold := cold.items[len(cold.items)-1].key
	c.ahead = cold.items
	slices.SortFunc(c.ahead, func(a, b item) int {
		if c.reverse {
			a, b = b, a
		}
		return strings.Compare(a.key, b.key)
	})
	if cold.full() {
		// More cold keys may come before the cached ones beyond this.
		c.ahead = c.ahead[:1+slices.IndexFunc(c.ahead, func(i item) bool { return i.key == lastCold })]
		c.reachesEnd = false
	}
}

// A coldReader appends cold items from Pebble to a list, until it has no room. It does not cache them.
type coldReader struct {
	space           *space
	reverse         bool
	items           []item
	room, roomBytes int
}

func (r *coldReader) full() bool { return r.room == 0 || r.roomBytes <= 0 }

// readAroundGaps reads [from, to), and seeks past each gap in it. Where no gap is left, an empty one at the end
// of the range stands in.
func (r *coldReader) readAroundGaps(from, to string) {
	for from < to && !r.full() {
		if r.reverse {
			next, found := r.space.gaps.lastStartingBefore(to)
			if !found {
				next = gap{from, from}
			}
			r.readRange(max(from, next.to), to)
			to = next.from
		} else {
			next, found := r.space.gaps.firstEndingAfter(from)
			if !found {
				next = gap{to, to}
			}
			r.readRange(from, min(to, next.from))
			from = next.to
		}
	}
}

// readRange reads a range that overlaps no known gap, and records the gaps that it finds between cold keys.
func (r *coldReader) readRange(from, to string) {
	if from >= to {
		return
	}
	sp, s := r.space, r.space.store
	it := s.diskRange(from, to)
	if it == nil {
		return
	}
	start, step := it.First, it.Next
	if r.reverse {
		start, step = it.Last, it.Prev
	}
	it.ResetStats()
	for valid := start(); s.positioned(it, valid); valid = step() {
		key := it.Key()[len(s.prefix):]
		if sp.entries.get(key) != nil {
			continue // The cache overrides Pebble, with a newer value or a deletion.
		}
		found := item{key: string(key)}
		found.cold = s.valueAt(it, bytesOf(found.key))
		r.items = append(r.items, found)
		r.room--
		r.roomBytes -= len(found.key) + len(found.cold)
		if r.reverse {
			r.noteGap(it, gap{successor(found.key), to})
			to = found.key
		} else {
			r.noteGap(it, gap{from, found.key})
			from = successor(found.key)
		}
		if r.full() {
			return
		}
	}
	r.noteGap(it, gap{from, to})
}

// noteGap remembers a range that the iterator has just crossed with no cold key, if that took many steps. The
// iterator hides tombstones, so only its statistics tell how many it has stepped over.
func (r *coldReader) noteGap(it *pebble.Iterator, crossed gap) {
	stats := it.Stats()
	steps := stats.ForwardStepCount[pebble.InternalIterCall] + stats.ReverseStepCount[pebble.InternalIterCall]
	if steps >= gapWorthKeeping {
		r.space.gaps.add(crossed)
	}
	it.ResetStats()
}
