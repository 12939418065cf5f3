package statestore

import "github.com/tidwall/btree"

const (
	// gapWorthKeeping is the number of dead keys that a seek must cross to be remembered.
	gapWorthKeeping = 16
	maxGaps         = 4096
)

// gaps are disjoint ranges [from, to) in which no key is cold. A seek jumps
// them, so the tombstones at the head of a queue or a sorted view are crossed
// once, and not by every seek until Pebble compacts them away.
type gaps struct {
	starts btree.Map[string, string] // from, by to
}

// ahead returns the first gap that ends after key.
func (g *gaps) ahead(key string) (from, to string, found bool) {
	g.starts.Ascend(key, func(end, start string) bool {
		from, to, found = start, end, end > key
		return !found
	})
	return from, to, found
}

// behind returns the last gap that starts before key.
func (g *gaps) behind(key string) (from, to string, found bool) {
	if from, to, found = g.ahead(key); found && from < key {
		return from, to, true
	}
	found = false
	g.starts.Descend(key, func(end, start string) bool {
		from, to, found = start, end, true
		return false
	})
	return from, to, found
}

// add records a gap that overlaps no other, and joins it to those that it touches.
func (g *gaps) add(from, to string) {
	if from >= to {
		return
	}
	if start, touches := g.starts.Delete(from); touches {
		from = start
	}
	if start, end, found := g.ahead(to); found && start == to {
		to = end
	}
	g.starts.Set(to, from)
	if g.starts.Len() > maxGaps {
		g.starts.PopMin()
	}
}

// exclude takes a key that has become cold out of its gap.
func (g *gaps) exclude(key string) {
	if from, to, found := g.ahead(key); found && from <= key {
		g.starts.Delete(to)
		g.add(from, key)
		g.add(successor(key), to)
	}
}
