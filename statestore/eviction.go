package statestore

import "slices"

// An evictionQueue holds every live entry that is not pinned, oldest first.
// It may also hold entries that were pinned or deleted after they joined. Evicting in order of age
// keeps coldMax low where keys rise, so that new ones cost no read.
type evictionQueue struct {
	entries []*entry
	// kept is its length when it was last filtered.
	kept int
}

func (q *evictionQueue) add(e *entry) {
	if e.queued {
		return
	}
	e.queued = true
	q.entries = append(q.entries, e)
	// A store that is never short of memory would otherwise hold on to all that it has deleted.
	if len(q.entries) > 2*q.kept+1024 {
		q.entries = slices.DeleteFunc(q.entries, func(e *entry) bool {
			e.queued = e.live
			return !e.live
		})
		q.kept = len(q.entries)
	}
}

func (q *evictionQueue) pop() *entry {
	e := q.entries[0]
	q.entries[0] = nil
	q.entries = q.entries[1:]
	e.queued = false
	return e
}

// evictDownTo gives each entry that was used since it joined the queue a
// second chance. It reports whether it reached the target.
func (s *Store) evictDownTo(target int64) bool {
	q := &s.memory.evictable
	for s.memory.used() > target && len(q.entries) > 0 {
		e := q.pop()
		switch {
		case e.pinned() || !e.live:
			// Persist queues a pinned entry again.
		case e.recentlyUsed:
			e.recentlyUsed = false
			q.add(e)
		default:
			e.evict()
		}
	}
	return s.memory.used() <= target
}

// Evict persists what is committed and empties the cache of it.
func (s *Store) Evict() {
	if s.Persist() == nil {
		s.evictDownTo(0)
	}
}
