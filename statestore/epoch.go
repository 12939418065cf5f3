package statestore

import (
	"bytes"
	"errors"
	"slices"

	"github.com/mullion/mullion/internal/spare"
	"github.com/mullion/mullion/record"
)

// An Epoch is what changed between two calls of Freeze.
type Epoch struct {
	// Changes are in the order in which Changelog gives them. They must not be modified.
	Changes   []Change
	entries   []*entry // one for each change
	size      int64
	committed bool
}

var (
	spareChanges spare.Lists[Change]
	spareEntries spare.Lists[*entry]
)

// Recycle empties the epoch if it was committed, and lets later ones use its lists.
func (e *Epoch) Recycle() {
	if !e.committed {
		return
	}
	spareChanges.Give(e.Changes)
	spareEntries.Give(e.entries)
	*e = Epoch{}
}

// blockSize is the size of the blocks in which an epoch's values are packed.
const blockSize = 32 << 10

// Dirty reports whether an entry was touched in this epoch.
func (s *Store) Dirty() bool { return len(s.dirty) > 0 }

// Freeze ends the epoch. The one before it must have been committed.
func (s *Store) Freeze() (*Epoch, error) {
	if s.frozen != nil {
		return nil, errors.New("statestore: Freeze before the last epoch's Commit")
	}
	epoch := &Epoch{Changes: spareChanges.Take(len(s.dirty) + 1), entries: spareEntries.Take(len(s.dirty) + 1)}
	block := make([]byte, 0, min(64*len(s.dirty), blockSize))
	freezeDirty := func() {
		// Freezing a large value adds its parts to the list.
		for i := 0; i < len(s.dirty); i++ { //nolint:intrange // The length changes.
			block = s.freezeEntry(s.dirty[i], epoch, block)
		}
		clear(s.dirty)
		s.dirty, s.memory.measured = s.dirty[:0], 0
	}
	freezeDirty()
	checkpoint := append(record.AppendUint(record.AppendUint(nil, s.lastArrival), s.lastScope), s.checkpoint...)
	key := []byte(s.checkpoints.prefix)
	if old := s.checkpoints.find(key); old == nil || !bytes.Equal(old.raw, checkpoint) || len(epoch.Changes) > 0 {
		s.checkpoints.put(key, checkpoint, nil)
		freezeDirty()
	}
	s.db.hits.Add(s.hits)
	s.hits = 0
	s.closeIterators()
	if s.err != nil {
		return nil, s.err
	}
	s.frozen, s.memory.dirty, s.memory.derived = epoch, 0, 0
	s.memory.encoded += epoch.size
	return epoch, nil
}

// freezeEntry adds an entry's change to the epoch. It packs the value into
// block, and returns the block that has room for the next.
func (s *Store) freezeEntry(e *entry, epoch *Epoch, block []byte) []byte {
	e.dirty = false
	if !e.live && !e.logged {
		e.release()
		return block
	}
	s.value = append(s.value[:0], valueWhole)
	if e.object != nil {
		s.value = e.object.appendTo(s.value)
		e.measure()
	} else {
		s.value = append(s.value, e.raw...)
	}
	if e.space != s.parts {
		if parts := s.storeParts(e.key, s.value[1:]); parts > 0 {
			s.value = record.AppendUint([]byte{valueInParts}, parts)
		}
	}
	change := Change{Key: lend(e.key)}
	if e.live {
		if len(block)+len(s.value) > cap(block) {
			block = make([]byte, 0, max(len(s.value), min(2*cap(block), blockSize)))
		}
		block = append(block, s.value...)
		change.Value = slices.Clip(block[len(block)-len(s.value):])
	}
	e.frozen, e.logged = true, e.live
	epoch.Changes, epoch.entries = append(epoch.Changes, change), append(epoch.entries, e)
	epoch.size += int64(len(change.Value))
	return block
}

// Commit notes that the changelog durably holds the epoch, and ends at position.
func (s *Store) Commit(epoch *Epoch, position []byte) {
	for i, e := range epoch.entries {
		e.frozen, e.committed = false, epoch.Changes[i].Value
		switch {
		case e.committed == nil && !e.stored:
			// Born and removed behind Pebble's back.
			e.pending = false
			e.release()
		case !e.pending:
			e.pending = true
			s.pending = append(s.pending, e)
		}
	}
	s.frozen, s.position, epoch.committed = nil, bytes.Clone(position), true
	s.memory.exhausted = false
	if len(s.pending) > 2*s.memory.pendingKept+1024 {
		s.pending = slices.DeleteFunc(s.pending, func(e *entry) bool { return !e.pending })
		s.memory.pendingKept = len(s.pending)
	}
}

// Persist writes the committed epochs to Pebble, atomically with their position.
func (s *Store) Persist() error {
	s.closeIterators()
	if s.err != nil || s.position == nil && len(s.pending) == 0 {
		return s.err
	}
	// The list may hold an entry twice, or one that is pending no more.
	entries := slices.DeleteFunc(s.pending, func(e *entry) bool {
		pending := e.pending
		e.pending = false
		return !pending
	})
	// A sorted batch enters the memtable much faster.
	changes := spareChanges.Take(len(entries))
	for e := range inKeyOrder(entries) {
		changes = append(changes, Change{Key: lend(e.key), Value: e.committed})
		e.stored, e.committed = e.committed != nil, nil
		e.space.shape++
		if e.release(); e.live && !e.pinned() {
			s.memory.evictable.add(e)
		}
	}
	s.fail(s.db.Restore(s.task, changes, s.position))
	spareChanges.Give(changes)
	clear(entries)
	s.pending, s.position = entries[:0], nil
	s.memory.encoded, s.memory.pendingKept = 0, 0
	if s.frozen != nil {
		s.memory.encoded = s.frozen.size
	}
	return s.err
}
