package statestore

import (
	"bytes"
	"iter"

	"github.com/mullion/mullion/record"
)

// This file copies state from one task's store to another's, for a change of parallelism.
//
// The source is a store that nobody writes, such as a snapshot. Its cache is trimmed as it is read, and the
// target may commit at each call of yield, so the state may be larger than memory. A copy is not resumable:
// a target that was killed during one must be dropped.

// copySlice and copySliceBytes bound what is read between two calls of yield.
const (
	copySlice      = 256
	copySliceBytes = 256 << 10
)

// readAll calls visit with each live entry of [from, to) in a source, and yield between slices.
func (sp *space) readAll(from, to string, visit func(item) error, yield func() error) error {
	entries, size := 0, 0
	for found := range sp.ordered().scan(from, to, false) {
		entries++
		size += len(found.key) + len(found.raw())
		if err := visit(found); err != nil {
			return err
		}
		if entries < copySlice && size < copySliceBytes {
			continue
		}
		entries, size = 0, 0
		sp.store.Trim()
		if err := yield(); err != nil {
			return err
		}
	}
	return sp.store.err
}

// Err returns the first failure of the region's store. A loop over All ends early after one.
func (r Region) Err() error { return r.store.err }

// RaiseArrivals makes all further arrival numbers higher than any that the source has given out, so that a new
// row comes after the rows that were copied.
func (r Region) RaiseArrivals(from Region) {
	r.store.lastArrival = max(r.store.lastArrival, from.store.lastArrival)
}

// All yields the cells of a source in the order of their keys. Each is a copy, which the caller may keep and
// change. Keys may be kept but not modified. The caller checks Region.Err afterwards.
func (c *Cells[T]) All() iter.Seq2[[]byte, *T] {
	return func(yield func([]byte, *T) bool) {
		sp := c.space
		for found := range sp.ordered().scan(sp.prefix, sp.end, false) {
			value := c.decodeCopy(sp.store, found)
			if sp.store.err != nil || !yield(bytesOf(found.key[len(sp.prefix):]), value) {
				return
			}
			sp.store.Trim()
		}
	}
}

func (c *Cells[T]) decodeCopy(source *Store, found item) *T {
	stored := found.raw()
	if found.cached != nil && found.cached.object != nil {
		stored = found.cached.object.appendTo(nil)
	}
	value := new(T)
	source.failDecoding(found.key, c.codec.Decode(stored, value))
	return value
}

// CopyFrom copies the selected cells that a source holds under the same tag. Adopt, if not nil, sees each cell
// before it is stored, to copy its scopes; it may call yield.
func (c *Cells[T]) CopyFrom(
	from Region, selected func(key []byte) bool, adopt func(key []byte, cell *T) error, yield func() error,
) error {
	source := from.space(c.space.tag())
	return source.readAll(source.prefix, source.end, func(found item) error {
		key := bytesOf(found.key[len(source.prefix):])
		if !selected(key) {
			return nil
		}
		value := c.decodeCopy(from.store, found)
		if err := from.Err(); err != nil {
			return err
		}
		if adopt != nil {
			if err := adopt(key, value); err != nil {
				return err
			}
		}
		c.space.put(c.space.fullKey(key), nil, &cell[T]{value: *value, owner: c})
		return nil
	}, yield)
}

// All yields the time and key of each timer of a source, earliest first. Keys may be kept but not modified.
// The caller checks Region.Err afterwards.
func (t *Timers) All() iter.Seq2[int64, []byte] {
	return func(yield func(int64, []byte) bool) {
		for _, page := range t.pages.All() {
			for _, timer := range page.timers {
				if !yield(readTimer(timer)) {
					return
				}
			}
		}
	}
}

// CopyFrom adds the timers with selected keys that a source holds under the same tag.
func (t *Timers) CopyFrom(from Region, selected func(key []byte) bool, yield func() error) error {
	timers, size := 0, 0
	for time, key := range NewTimers(from, t.pages.space.tag()).All() {
		if selected(key) {
			t.Add(time, key)
		}
		timers++
		size += len(key)
		if timers < copySlice && size < copySliceBytes {
			continue
		}
		timers, size = 0, 0
		if err := yield(); err != nil {
			return err
		}
	}
	return from.Err()
}

// CopyScope copies a scope of a source, with all its parts and views, and returns the copy's id. That is zero
// if id is. A journal needs CopyJournal.
func (r Region) CopyScope(from Region, id ScopeID, yield func() error) (ScopeID, error) {
	if id == 0 {
		return 0, nil
	}
	var copied ScopeID
	r.Scope(&copied).allocate()
	source, target := from.store, r.store
	prefix := string(source.scopeKey(source.views, id))
	err := source.views.readAll(prefix, prefixEnd(bytesOf(prefix)), func(found item) error {
		key := append(target.scopeKey(target.views, copied), found.key[len(prefix):]...)
		target.views.put(key, bytes.Clone(found.raw()), nil)
		return nil
	}, yield)
	return copied, err
}

// CopyJournal copies a scope that was given to Scope.Journaled, and returns the copy's id. A journal names the
// entries that it restores by their scope, so it needs the id of each scope's copy, by the id in the source.
// What it says of any other scope is left out.
func (r Region) CopyJournal(from Region, id ScopeID, copies map[ScopeID]ScopeID, yield func() error) (ScopeID, error) {
	if id == 0 {
		return 0, nil
	}
	var copied ScopeID
	source, target := from.store, r.store
	prefix := from.Scope(&id).journalView().start()
	err := source.views.readAll(prefix, prefixEnd(bytesOf(prefix)), func(found item) error {
		journaled := record.NewReader(bytesOf(found.key[len(prefix)+len(source.views.prefix):]))
		if scope := copies[ScopeID(journaled.Uint())]; scope != 0 {
			key := append(bytes.Clone(target.scopeKey(target.views, scope)), journaled.Rest()...)
			r.Scope(&copied).journalView().put(key, found.raw())
		}
		return nil
	}, yield)
	return copied, err
}
