package runtime

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/mullion/mullion/internal/engine"
	"github.com/mullion/mullion/internal/format/registry"
	"github.com/mullion/mullion/internal/kafka/fetch"
	"github.com/mullion/mullion/internal/runtime/cluster"
	"github.com/mullion/mullion/internal/runtime/restore"
	"github.com/mullion/mullion/internal/runtime/watermark"
	"github.com/mullion/mullion/internal/server"
	"github.com/mullion/mullion/statestore"
)

// largeBatch is the decoded size from which a batch needs a turn.
const largeBatch = 256 << 10

// errStopped unwinds a task that is to stop.
var errStopped = errors.New("the task was stopped")

// A task restores and then processes one partition, on a goroutine of its own.
type task struct {
	s         *session
	input     cluster.Input
	changelog *cluster.Topic
	logger    *slog.Logger
	gauges    *server.Task
	// ctx ends when the task is to stop: after a last commit, unless the session has ended too.
	ctx      context.Context
	cancel   context.CancelFunc
	done     chan struct{}
	restored atomic.Bool
	// news wakes the task between batches.
	news chan struct{}
	goal atomic.Pointer[goal]
	reading

	// The rest belongs to the task's goroutine, unless noted.
	store  *statestore.Store
	engine *engine.Task
	cursor *fetch.Cursor
	// schemas is nil unless the task reads Avro or Protobuf.
	schemas            *registry.Reader
	hasTurn, wantsTurn bool
	// next is the offset after what the engine has been given.
	next int64
	// smallBatches is set if the last batch was not large.
	smallBatches bool
	epochs
	pacing
}

func newTask(s *session, input cluster.Input) *task {
	t := &task{
		s: s, input: input, changelog: s.view.Topics[s.plan.ChangelogTopic(input.Task.Stage, input.Task.Input)],
		logger: s.Logger.With("task", input.String()), gauges: s.metrics.Task(input.Topic, input.Index),
		done: make(chan struct{}), news: make(chan struct{}, 1),
		epochs: epochs{called: make(chan struct{}, 1)}, reading: reading{persistAsks: make(chan chan struct{}, 8)},
	}
	t.idleAt = cluster.NotIdle
	t.idleTarget.Store(watermark.None)
	for i := range t.passed {
		t.passed[i] = watermark.None
	}
	t.ctx, t.cancel = context.WithCancel(s.ctx)
	context.AfterFunc(t.ctx, func() { t.call(callStop) })
	return t
}

func (t *task) run(verify func() error) error {
	defer close(t.done)
	defer t.awaitReaders()
	defer t.gauges.Close()
	defer t.s.survivePebble()
	err := t.restore(verify)
	if err == nil {
		err = t.work()
	} else if t.ctx.Err() != nil {
		err = nil // the next owner restores
	}
	if err != nil {
		// Before done is closed, which lets a rebalance go on.
		t.s.fail(err)
	}
	return nil
}

func (t *task) restore(verify func() error) error {
	if err := verify(); err != nil {
		return err
	}
	progress, known, err := t.s.cluster.Settled(t.ctx, t.input.Partition)
	if err != nil {
		return err
	}
	if t.reported = progress; known {
		t.gauges.Progress(progress.Offset, progress.Watermark, false)
	}
	position, err := restore.Job{
		Cluster: t.s.cluster, DB: t.s.db, Task: t.input.Task.Store(),
		Changelog: t.changelog, LogID: t.s.view.LogID(t.changelog), Partition: t.input.Index,
		Committed: progress.Changelog, Turns: t.s.restoreTurns, Logger: t.logger,
		Progress: func(records int, left int64) {
			t.s.metrics.RestoredRecords.Add(float64(records))
			t.gauges.RestoreLeft(left)
		},
	}.Run(t.ctx)
	t.logged = position.Offset
	return err
}

// work opens the restored state and processes until the task is stopped.
func (t *task) work() (err error) {
	if t.store, err = t.s.db.Store(t.input.Task.Store()); err != nil {
		return t.broken(err)
	}
	t.engine, err = engine.NewTask(engine.Options{
		Plan: t.s.plan, Layout: t.s.view.Layout, ID: t.input.Task, Store: t.store, MaxBytes: t.s.maxBytes,
		Yield: t.yield, Logger: t.logger, Metrics: t.s.metrics.User, Transcoder: t.transcoder(), BinarySinks: t.s.binarySinks,
	})
	if err != nil {
		return t.broken(errors.Join(err, t.store.Close()))
	}
	if err = t.loop(); errors.Is(err, errStopped) {
		err = nil
	}
	if closing := errors.Join(t.engine.Close(), t.store.Close()); err == nil {
		err = t.broken(closing)
	}
	return err
}

// broken marks an error of the engine or the store, which a replay would repeat.
func (t *task) broken(err error) error {
	if err == nil || errors.Is(err, errStopped) {
		return err
	}
	return finalError{fmt.Errorf("task %s: %w", t.input, err)}
}

func (t *task) loop() error {
	var checkpointed bool
	if t.next, checkpointed = t.engine.Offset(); !checkpointed {
		t.next = t.input.Start
	}
	t.cursor = t.s.cluster.Fetcher.Open(t.s.view.Topics[t.input.Topic].Partition(t.input.Index), t.next, t.s.endOf(t.input), t.news)
	defer t.cursor.Close()
	t.lastRecord, t.persisted = time.Now(), time.Now()
	t.maxWork = t.s.size.work()
	t.gauges.Progress(t.next, t.engine.Watermark(), false)
	t.gauges.Restoring(false)
	t.restored.Store(true)
	t.s.committer.enrol(t)
	defer t.s.committer.withdraw(t)
	defer t.s.pacer.withdraw(t)

	for {
		busy, err := t.step()
		if err != nil {
			return err
		}
		if !busy && t.calls.Load() == 0 {
			t.wait()
		}
	}
}

// wait returns when the task may have something to do.
func (t *task) wait() {
	var turns chan<- struct{}
	if t.wantsTurn {
		turns = t.s.batchTurns
	}
	select {
	case <-t.news:
	case <-t.called:
	case turns <- struct{}{}:
		t.hasTurn = true
	}
}

// step does what is due and one batch, and reports whether more may be waiting.
func (t *task) step() (busy bool, err error) {
	if busy, err = t.advance(); err != nil {
		return false, err
	}
	now := time.Now()
	if err := t.keepPace(now); err != nil {
		return false, t.broken(err)
	}
	if err := t.serve(now, false); err != nil {
		return false, t.broken(err)
	}
	if busy {
		signal(t.s.committer.activity)
		return true, nil
	}
	return false, t.broken(t.pursueGoal())
}

// advance gives the engine the time, and then a batch if it may. The clock is
// read with that batch at hand: a tick can take long, and records that came
// meanwhile would seem to be from the future.
func (t *task) advance() (busy bool, err error) {
	defer t.releaseTurn()
	size, err := t.cursor.Peek()
	if errors.Is(err, kerr.OffsetOutOfRange) {
		err = t.s.cluster.ExplainOutOfRange(t.s.ctx, t.input.Partition, t.next)
	}
	if err != nil {
		return false, err
	}
	if err := t.engine.Tick(time.Now().UnixMilli()); err != nil {
		return false, t.broken(err)
	}
	t.wantsTurn = false
	if t.mustPause() || size == 0 {
		return false, nil
	}
	// Large batches take turns, or a hundred partitions would each hold one
	// decoded. How far one will expand is guessed from the last.
	if (size >= largeBatch || !t.smallBatches) && !t.takeTurn() {
		t.wantsTurn = true
		return false, nil
	}
	if busy, err = t.cursor.Read(t.process); err == nil && t.cursor.Position() > t.next {
		t.next = t.cursor.Position()
		t.engine.Skip(t.next)
	}
	return busy, err
}

func (t *task) takeTurn() bool {
	if !t.hasTurn {
		select {
		case t.s.batchTurns <- struct{}{}:
			t.hasTurn = true
		default:
		}
	}
	return t.hasTurn
}

func (t *task) releaseTurn() {
	if t.hasTurn {
		t.hasTurn = false
		<-t.s.batchTurns
	}
}

// process gives the engine one batch.
func (t *task) process(batch *fetch.Batch) error {
	if batch.Left() > 0 {
		t.sawRecords(batch.Left())
		t.smallBatches = batch.Size() < largeBatch
	}
	for r := batch.Next(); r != nil; r = batch.Next() {
		if t.schemas != nil && !t.schemas.Ready(r) {
			if err := t.awaitSchemas(r); err != nil {
				return err
			}
		}
		if err := t.engine.Process(r); err != nil {
			return t.broken(err)
		}
		t.next = r.Offset + 1
	}
	return nil
}
