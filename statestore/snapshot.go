package statestore

import "errors"

// snapshotCache is the budget of a snapshot's own cache.
const snapshotCache = 4 << 20

// ReadSnapshot calls read with a task's state as Pebble has it now, which is
// that of one commit. The task may run meanwhile, but must not be dropped.
// What read changes is discarded; it must not Commit.
func (db *DB) ReadSnapshot(task TaskID, read func(*Store) error) (err error) {
	snapshot := db.pebble.NewSnapshot()
	defer func() { err = errors.Join(err, snapshot.Close()) }()
	// A DB of its own keeps it out of the tasks' budget and counts.
	s, err := (&DB{cacheBudget: snapshotCache}).open(task, snapshot)
	if err != nil {
		return err
	}
	defer func() {
		// Whoever could not read the state fails in misleading ways.
		if failure := s.Close(); failure != nil {
			err = failure
		}
	}()
	return read(s)
}
