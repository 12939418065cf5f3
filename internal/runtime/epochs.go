package runtime

import (
	"sync/atomic"
	"time"

	"github.com/mullion/mullion/internal/faults"
	"github.com/mullion/mullion/internal/runtime/cluster"
	"github.com/mullion/mullion/internal/runtime/commit"
	"github.com/mullion/mullion/internal/runtime/restore"
)

// These say how far Pebble may lag, and so how much changelog a restart reads.
const (
	persistInterval = 3 * time.Second
	persistRecords  = 32 << 10
)

// What a task can be called on to do, as bits of task.calls.
const (
	callFreeze   = 1 << iota // make an offer, or say that there is none
	callAnswered             // the pending offer is dealt with
	callStop                 // never cleared
	callPersist              // readers wait in persistAsks
)

// An offer is what a task hands to the committer, which owns it until it answers.
type offer struct {
	commit.Share
	task   *task
	frozen time.Time
	// failed is set if an offer without an epoch could not be reported.
	failed bool
}

// epochs is the task's side of the commit. A task has at most one offer
// pending, and works on the next epoch meanwhile.
type epochs struct {
	// calls and called are written by any goroutine.
	calls  atomic.Uint32
	called chan struct{}

	pending *offer
	// reported is what the group holds of the task.
	reported cluster.Progress
	// logged is the offset after the last committed changelog record.
	logged            int64
	workDone, maxWork int
	persisted         time.Time
	// unpersisted counts the changelog records since then.
	unpersisted int
}

func (t *task) call(bit uint32) {
	t.calls.Or(bit)
	signal(t.called)
}

func (t *task) take(bit uint32) bool { return t.calls.And(^bit)&bit != 0 }

// yield is called by the engine wherever the epoch may end.
func (t *task) yield(full bool) error {
	t.workDone++
	if full = full || t.workDone > t.maxWork; !full && t.calls.Load() == 0 {
		return nil
	}
	return t.serve(time.Now(), full)
}

// serve answers the task's calls. A full task waits here for its pending
// offer, which is the back pressure of a slow broker.
func (t *task) serve(now time.Time, full bool) error {
	if t.calls.Load()&callStop != 0 {
		if err := t.settle(); err != nil {
			return err
		}
		return errStopped
	}
	readers := t.waitingReaders()
	// In this order: the committer answers one round before it asks in the next.
	asked := t.take(callFreeze)
	if t.take(callAnswered) {
		t.answered()
	}
	if err := t.persistFor(readers); err != nil {
		return err
	}
	if full {
		if err := t.awaitAnswer(); err != nil {
			return err
		}
	}
	if (asked || full) && t.pending == nil {
		if err := t.freeze(full); err != nil {
			return err
		}
	}
	return t.persistIfDue(now)
}

// settle returns once all that the task has done is committed.
func (t *task) settle() error {
	if err := t.awaitAnswer(); err != nil {
		return err
	}
	if err := t.freeze(true); err != nil {
		return err
	}
	return t.awaitAnswer()
}

func (t *task) awaitAnswer() error {
	for t.pending != nil && t.s.ctx.Err() == nil {
		if t.take(callAnswered) {
			t.answered()
			break
		}
		t.s.committer.hurry(t.pending)
		select {
		case <-t.called:
		case <-t.s.ctx.Done():
		}
	}
	if t.s.ctx.Err() != nil {
		return errStopped
	}
	return nil
}

// freeze ends the epoch, and offers whatever the group does not have yet.
func (t *task) freeze(urgent bool) error {
	epoch, err := t.engine.Freeze()
	if err != nil {
		return err
	}
	t.workDone, t.maxWork = 0, t.s.size.work()
	progress := cluster.Progress{Offset: t.next, Watermark: t.engine.Watermark(), Changelog: t.logged, IdleAt: t.idleAt}
	if epoch != nil {
		progress.Offset, progress.Watermark = max(epoch.Offset, t.input.Start), epoch.Watermark
	}
	if epoch != nil || progress != t.reported {
		t.pending = &offer{Share: commit.Share{Input: t.input.Partition, Progress: progress, Epoch: epoch}, task: t, frozen: time.Now()}
	}
	t.s.committer.submit(t, t.pending, urgent)
	return nil
}

func (t *task) answered() {
	o := t.pending
	t.pending = nil
	if o.failed {
		return
	}
	t.reported = o.Progress
	if o.Epoch != nil {
		t.logged = o.Progress.Changelog
		t.unpersisted += max(len(o.Epoch.Changelog), 1)
		t.engine.Committed(o.Epoch, restore.Position{TopicID: t.s.view.LogID(t.changelog), Offset: t.logged, Current: o.frozen}.Encode())
		o.Epoch.Recycle()
	}
}

func (t *task) persistIfDue(now time.Time) error {
	due := now.Sub(t.persisted) >= persistInterval || t.unpersisted >= persistRecords || faults.Has(faults.EarlyPebble)
	if t.unpersisted == 0 || !due {
		return nil
	}
	t.persisted, t.unpersisted = now, 0
	err := t.store.Persist()
	faults.Pass(faults.Persisted)
	return err
}
