// Package statestoretest drives a store as the runtime does, with a file
// system and a changelog in memory.
package statestoretest

import (
	"bytes"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/mullion/mullion/record"
	"github.com/mullion/mullion/statestore"
)

// TB is what a harness needs of testing.TB or rapid.T.
type TB interface {
	Helper()
	Fatal(args ...any)
	Cleanup(func())
}

const task statestore.TaskID = 1

// A Harness owns a store. Restart and Rebuild replace it, so operators must be built again.
type Harness struct {
	Store *statestore.Store
	// Changelog holds every committed change.
	Changelog []statestore.Change

	tb     TB
	db     *statestore.DB
	frozen *statestore.Changeset
}

// New returns a harness with an empty store and the given memory budget.
func New(tb TB, memory int64) *Harness {
	tb.Helper()
	h := &Harness{tb: tb}
	var err error
	h.db, err = statestore.Open("", statestore.Options{Memory: memory, FS: vfs.NewMem()})
	h.must(err)
	h.Store, err = h.db.Store(task)
	h.must(err)
	tb.Cleanup(func() {
		// A test may have made the store fail on purpose.
		_ = h.Store.Close()
		h.must(h.db.Close())
	})
	return h
}

func (h *Harness) must(err error) {
	h.tb.Helper()
	if err != nil {
		h.tb.Fatal(err)
	}
}

// Freeze ends the commit interval and leaves its commit in flight.
func (h *Harness) Freeze() {
	h.tb.Helper()
	h.Acknowledge()
	var err error
	h.frozen, err = h.Store.Freeze()
	h.must(err)
}

// Acknowledge completes the commit that is in flight, if there is one.
func (h *Harness) Acknowledge() {
	if h.frozen == nil {
		return
	}
	for _, change := range h.frozen.Changes {
		h.Changelog = append(h.Changelog, statestore.Change{Key: bytes.Clone(change.Key), Value: bytes.Clone(change.Value)})
	}
	h.Store.Commit(h.frozen, h.position())
	h.frozen.Recycle()
	h.frozen = nil
}

func (h *Harness) position() []byte { return record.AppendUint(nil, uint64(len(h.Changelog))) }

// Commit sweeps dropped scopes, commits all changes and trims the cache.
func (h *Harness) Commit() {
	h.tb.Helper()
	for h.Store.Sweep() {
		h.Store.Trim()
	}
	h.Freeze()
	h.Acknowledge()
	h.Store.Trim()
}

// CommitAndDropChangelog is Commit for benchmarks, whose memory must not grow
// with their length. Rebuild and Entries are of no use after it.
func (h *Harness) CommitAndDropChangelog() {
	h.tb.Helper()
	h.Commit()
	h.Changelog = nil
}

// Evict empties the cache of all that is committed.
func (h *Harness) Evict() { h.Store.Evict() }

// Restart loses what was not committed, and opens the store again from Pebble.
func (h *Harness) Restart() {
	h.tb.Helper()
	h.must(h.Store.Close())
	h.reopen()
}

// Rebuild loses the disk too, and restores the store from the changelog.
func (h *Harness) Rebuild() {
	h.tb.Helper()
	h.must(h.Store.Close())
	h.must(h.db.Drop(task))
	h.must(h.db.Restore(task, h.Changelog, h.position()))
	h.reopen()
}

func (h *Harness) reopen() {
	h.tb.Helper()
	var err error
	h.Store, err = h.db.Store(task)
	h.frozen = nil
	h.must(err)
}

// Entries commits, and counts the live entries other than the checkpoint.
func (h *Harness) Entries() int {
	h.tb.Helper()
	h.Commit()
	return LiveEntries(h.Changelog)
}

// LiveEntries counts what compaction would leave of a changelog, other than the checkpoint.
func LiveEntries(changelog []statestore.Change) int {
	live := map[string]bool{}
	for _, change := range changelog {
		if change.Value == nil {
			delete(live, string(change.Key))
		} else {
			live[string(change.Key)] = true
		}
	}
	delete(live, "\x00\x00")
	return len(live)
}

// Snapshot calls read with what Pebble holds.
func (h *Harness) Snapshot(read func(*statestore.Store) error) error {
	return h.db.ReadSnapshot(task, read)
}
