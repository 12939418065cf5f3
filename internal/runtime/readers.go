package runtime

import (
	"context"
	"sync"

	"github.com/mullion/mullion/statestore"
)

// reading lets other goroutines read a task's committed state. The task's cache
// also holds work that may yet be aborted, so they read a snapshot of Pebble,
// which the task first brings up to its last commit.
type reading struct {
	// persistAsks holds channels that the task closes once it has done so.
	persistAsks chan chan struct{}
	// readers is shared by those who read. The task outlasts them, and so its copy and the DB do.
	readers sync.RWMutex
}

// readCommitted calls read, whose context also ends when the task stops. The task must be restored.
func (t *task) readCommitted(ctx context.Context, read func(context.Context, *statestore.Store) error) error {
	t.readers.RLock()
	defer t.readers.RUnlock()
	if t.ctx.Err() != nil {
		return errStopped
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(t.ctx, func() { cancel(errStopped) })()

	persisted := make(chan struct{})
	select {
	case t.persistAsks <- persisted:
		t.call(callPersist)
	case <-ctx.Done():
	}
	select {
	case <-persisted:
		return t.s.db.ReadSnapshot(t.input.Task.Store(), func(store *statestore.Store) error { return read(ctx, store) })
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (t *task) waitingReaders() (asks []chan struct{}) {
	if t.take(callPersist) {
		for range len(t.persistAsks) {
			asks = append(asks, <-t.persistAsks)
		}
	}
	return asks
}

func (t *task) persistFor(asks []chan struct{}) error {
	if len(asks) == 0 {
		return nil
	}
	if err := t.store.Persist(); err != nil {
		return err
	}
	for _, persisted := range asks {
		close(persisted)
	}
	return nil
}

func (t *task) awaitReaders() {
	t.readers.Lock()
	defer t.readers.Unlock()
}
