package runtime

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mullion/mullion/internal/faults"
	"github.com/mullion/mullion/internal/runtime/commit"
	"github.com/mullion/mullion/internal/runtime/restore"
	"github.com/mullion/mullion/internal/syncutil"
	"github.com/mullion/mullion/statestore"
)

// These say how far Pebble may lag, and so how much changelog a restart reads.
const (
	persistInterval = 3 * time.Second
	persistRecords  = 32 << 10
)

// A taskState decides when a task's committed state is written to Pebble, and lets other goroutines read it there.
// They cannot read the task's cache, which also holds work that may yet be aborted.
//
// Apart from read, its methods belong to the task's goroutine.
type taskState struct {
	db    *statestore.DB
	id    statestore.TaskID
	store *statestore.Store
	// position is the end of the task's last commit in its changelog.
	position    restore.Position
	persistedAt time.Time
	// unpersisted counts the changelog records committed since then.
	unpersisted int

	// waitingReaders holds channels that the task closes once Pebble has its last commit.
	waitingReaders chan chan struct{}
	// readersWait is set after a reader has been queued, and then wake is notified.
	readersWait atomic.Bool
	wake        syncutil.Signal
	// reading is shared by the readers. The task outlasts them, and so its copy and the DB do.
	reading sync.RWMutex
}

func newTaskState(db *statestore.DB, id statestore.TaskID, wake syncutil.Signal) *taskState {
	return &taskState{db: db, id: id, wake: wake, waitingReaders: make(chan chan struct{}, 8)}
}

func (s *taskState) restoredTo(position restore.Position) { s.position = position }

// open returns the restored store, which the caller closes.
func (s *taskState) open() (_ *statestore.Store, err error) {
	s.store, err = s.db.Store(s.id)
	s.persistedAt = time.Now()
	return s.store, err
}

// changelogEnd returns the offset after the last committed changelog record.
func (s *taskState) changelogEnd() int64 { return s.position.Offset }

// committed counts a committed changeset, and returns the position to store with it.
func (s *taskState) committed(r *commit.Request) restore.Position {
	s.position.Offset = r.Progress.Changelog
	s.position.Current = r.FrozenAt
	s.unpersisted += max(len(r.Changeset.Changelog), 1)
	return s.position
}

func (s *taskState) persistIfDue(now time.Time) error {
	due := now.Sub(s.persistedAt) >= persistInterval || s.unpersisted >= persistRecords || faults.Has(faults.EarlyPebble)
	if s.unpersisted == 0 || !due {
		return nil
	}
	s.persistedAt = now
	s.unpersisted = 0
	err := s.store.Persist()
	faults.Pass(faults.Persisted)
	return err
}

// read calls use with a snapshot of the task's last commit. The task must be restored. taskCtx ends when it stops,
// and so does the context that use gets.
func (s *taskState) read(ctx, taskCtx context.Context, use func(context.Context, *statestore.Store) error) error {
	s.reading.RLock()
	defer s.reading.RUnlock()
	if taskCtx.Err() != nil {
		return ErrStopped
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(taskCtx, func() { cancel(ErrStopped) })()

	persisted := make(chan struct{})
	select {
	case s.waitingReaders <- persisted:
		s.readersWait.Store(true)
		s.wake.Notify()
	case <-ctx.Done():
	}
	select {
	case <-persisted:
		return s.db.ReadSnapshot(s.id, func(snapshot *statestore.Store) error { return use(ctx, snapshot) })
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (s *taskState) hasWaitingReaders() bool { return s.readersWait.Load() }

func (s *taskState) takeWaitingReaders() (readers []chan struct{}) {
	s.readersWait.Store(false)
	for range len(s.waitingReaders) {
		readers = append(readers, <-s.waitingReaders)
	}
	return readers
}

func (s *taskState) persistFor(readers []chan struct{}) error {
	if len(readers) == 0 {
		return nil
	}
	if err := s.store.Persist(); err != nil {
		return err
	}
	for _, persisted := range readers {
		close(persisted)
	}
	return nil
}

// awaitReaders returns once no snapshot of the task is being read.
func (s *taskState) awaitReaders() {
	s.reading.Lock()
	defer s.reading.Unlock()
}
