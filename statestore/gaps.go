package statestore

import "github.com/tidwall/btree"

const (
	// gapWorthKeeping is the number of Pebble's keys and tombstones that a seek must cross to be remembered.
	gapWorthKeeping = 16
	maxGaps         = 4096
)

// A gap is a range [from, to) of a space in which no key is cold, so that a cursor need not ask Pebble about it.
type gap struct{ from, to string }

// gaps are the disjoint gaps that seeks have found.
//
// They keep a queue from costing quadratic time. Once a queue has lost its first million entries, Pebble holds a
// million tombstones before its head until it compacts them, and each seek for the head would step over them all.
// The first seek records them as a gap, and later ones start behind it.
//
// A write inside a gap leaves it true, since the new key is in the cache. Only eviction makes a key cold, and it
// splits the gap around that key. Forgetting a gap is always safe, and none is stored.
type gaps struct {
	startByEnd btree.Map[string, string]
}

// firstEndingAfter returns the gap that holds key, or else the next above it.
func (g *gaps) firstEndingAfter(key string) (first gap, found bool) {
	g.startByEnd.Ascend(key, func(to, from string) (more bool) {
		first = gap{from, to}
		found = to > key
		return !found
	})
	return first, found
}

// lastStartingBefore returns the gap that holds the keys just below key, or else the next below it.
func (g *gaps) lastStartingBefore(key string) (last gap, found bool) {
	if around, ok := g.firstEndingAfter(key); ok && around.from < key {
		return around, true
	}
	g.startByEnd.Descend(key, func(to, from string) (more bool) {
		last = gap{from, to}
		found = true
		return false
	})
	return last, found
}

// add records a gap that overlaps no other, and joins it to those that it touches.
func (g *gaps) add(added gap) {
	if added.from >= added.to {
		return
	}
	start, touchesBelow := g.startByEnd.Delete(added.from)
	if touchesBelow {
		added.from = start
	}
	if above, found := g.firstEndingAfter(added.to); found && above.from == added.to {
		added.to = above.to // Set replaces that gap, which has the same end.
	}
	g.startByEnd.Set(added.to, added.from)
	if g.startByEnd.Len() > maxGaps {
		g.startByEnd.PopMin()
	}
}

// exclude takes a key that has become cold out of its gap.
func (g *gaps) exclude(key string) {
	if around, found := g.firstEndingAfter(key); found && around.from <= key {
		g.startByEnd.Delete(around.to)
		g.add(gap{around.from, key})
		g.add(gap{successor(key), around.to})
	}
}
