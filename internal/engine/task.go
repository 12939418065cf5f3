// Package engine runs one task: a partition of a stage's input, through the
// stage's steps, to sinks and to the next shuffle.
//
// A Task does no I/O of its own, reads no clock and starts no goroutine. Its
// owner feeds it records and time, takes an Epoch from it now and then, commits
// all of that epoch at once, and says so. A task that is built again from a
// committed store carries on as if it had never stopped, even from the middle
// of a frame or of a firing.
package engine

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"

	"github.com/mullion/mullion/internal/format"
	"github.com/mullion/mullion/internal/kafka"
	"github.com/mullion/mullion/internal/plan"
	"github.com/mullion/mullion/record"
	"github.com/mullion/mullion/statestore"
	"github.com/mullion/mullion/windowing"
)

// Options say what a task is and give it what it needs.
type Options struct {
	Plan   *plan.Plan
	Layout Layout
	ID     TaskID
	Store  *statestore.Store
	// MaxBytes caps key, value and headers together, by topic. A topic that is absent has no cap.
	MaxBytes map[string]int
	// Yield is called wherever Freeze and Committed may be: after each record,
	// item of a frame, and firing. If full is set, it must not return before
	// the task has been frozen once more. An error from it unwinds the task.
	Yield  func(full bool) error
	Logger *slog.Logger
	// Metrics returns where a step's user functions report.
	Metrics func(step string) windowing.Metrics
	// Transcoder reads a binary source, and BinarySinks stand in for the plan's
	// sinks. Without them all is JSON, whatever format the plan names.
	Transcoder  format.BinaryReader
	BinarySinks map[*format.Sink]*format.Sink
}

// A Task is not safe for concurrent use. After an error it is only fit for Close.
type Task struct {
	options Options
	store   *statestore.Store
	progress
	// moved is set when the progress has changed in this epoch.
	moved bool

	nodes, stateful []*node
	encoders        []*format.Encoder
	// A task has a source or an inbox, and an outbox if a shuffle follows it.
	source *source
	inbox  *inbox
	outbox *outbox
	output output

	// failure is the first error, as it was before the operators around it wrapped it.
	failure error
}

// NewTask builds a task that goes on from the store's checkpoint. Its first call must be Tick.
func NewTask(o Options) (*Task, error) {
	t := &Task{options: o, store: o.Store}
	if err := t.decodeCheckpoint(o.Store.Checkpoint()); err != nil {
		return nil, fmt.Errorf("the checkpoint of %s: %w", o.ID, err)
	}
	if next := o.ID.Stage + 1; next < len(o.Plan.Stages) {
		t.outbox = newOutbox(t, next)
	}
	if err := t.buildNodes(o.Plan.Stages[o.ID.Stage].Steps); err != nil {
		return nil, errors.Join(err, t.Close())
	}
	if o.ID.Stage == 0 {
		t.source = newSource(t)
	} else {
		t.inbox = newInbox(t)
	}
	return t, nil
}

// Offset returns the next input offset to give to Process, if the task has ever had one.
func (t *Task) Offset() (next int64, ok bool) { return t.offset, t.offset >= 0 }

// Watermark returns the watermark of the task's input. A flush does not move it.
func (t *Task) Watermark() int64 { return t.watermark }

// Flushed reports whether a flush has passed all the task's steps.
func (t *Task) Flushed() bool { return t.fired == record.EndOfTime }

// Tick sets the clock, and does the work that needs no input: timers in
// processing time, whatever a restart interrupted, and housekeeping.
func (t *Task) Tick(now int64) error {
	// A clock that went back would reopen processing-time windows that have fired.
	t.clock = max(t.clock, now)
	if t.source != nil {
		t.source.now = now
	}
	// Downstream first, so that what a step emits now meets steps that know the time.
	for _, n := range slices.Backward(t.stateful) {
		if n.clocked != nil {
			if err := n.blame(n.clocked.AdvanceClock(t.clock)); err != nil {
				return err
			}
		}
	}
	if err := t.settle(); err != nil {
		return err
	}
	for t.store.Sweep() {
		if err := t.yield(); err != nil {
			return err
		}
	}
	return nil
}

// Process takes the next record of the task's partition: a source record or a
// shuffle frame. It keeps nothing of the record.
func (t *Task) Process(r *kafka.Record) error {
	switch {
	case r.Offset < t.offset:
		return nil
	case t.inbox != nil:
		return t.inbox.process(r)
	}
	if err := t.source.process(r); err != nil {
		return err
	}
	t.Skip(r.Offset + 1)
	return t.settle()
}

// Skip moves the offset on without a record.
func (t *Task) Skip(next int64) {
	if next > t.offset {
		t.offset, t.within, t.moved = next, framePosition{}, true
	}
}

// RaiseWatermark moves an idle source partition's watermark.
func (t *Task) RaiseWatermark(watermark int64) error {
	t.raise(watermark)
	return t.settle()
}

func (t *Task) raise(watermark int64) {
	if watermark > t.watermark {
		t.watermark, t.moved = watermark, true
	}
}

// Flush ends a source partition's time, which closes all event-time windows.
func (t *Task) Flush() error {
	t.flushing, t.moved = true, true
	return t.settle()
}

// EndOfInput gives the warnings that were waiting for more records.
func (t *Task) EndOfInput() {
	if t.source != nil {
		t.source.decoder.EndOfInput()
	}
}

// Close ends the task's operators. The store stays open.
func (t *Task) Close() error {
	var errs []error
	for _, n := range t.stateful {
		if closer, ok := n.operator.(io.Closer); ok {
			if err := closer.Close(); err != nil {
				errs = append(errs, n.named(err))
			}
		}
	}
	return errors.Join(errs...)
}

// settle finishes all that an input has set off. The progress already counts
// that input, so a commit in here is sound and the first Tick does the rest.
func (t *Task) settle() error {
	if err := t.finishChange(t.stateful); err != nil {
		return err
	}
	// The last real watermark goes first, since it may expire a ttl and a flush does not.
	if t.fired < t.watermark {
		if err := t.fireThrough(t.watermark); err != nil {
			return err
		}
	}
	if t.flushing && !t.Flushed() {
		if err := t.fireThrough(record.EndOfTime); err != nil {
			return err
		}
	}
	return t.yield()
}

// finishChange ends a change or a firing, and runs the firings that it left to the given steps.
func (t *Task) finishChange(downstream []*node) error {
	t.releaseTombstones()
	for _, n := range downstream {
		if n.resumer != nil {
			if err := n.blame(n.resumer.Resume()); err != nil {
				return err
			}
		}
	}
	return nil
}

func (t *Task) releaseTombstones() {
	for _, encoder := range t.encoders {
		encoder.EndChange()
	}
}

func (t *Task) fireThrough(watermark int64) error {
	for i, n := range t.stateful {
		if err := n.blame(n.operator.AdvanceWatermark(watermark)); err != nil {
			return err
		}
		if err := t.finishChange(t.stateful[i+1:]); err != nil {
			return err
		}
	}
	t.fired, t.moved = watermark, true
	if t.outbox != nil {
		t.outbox.advance(watermark)
	}
	return nil
}

// minOutput is what an epoch's output may take, however many tasks share the budget.
const minOutput = 256 << 10

// outputBudget is for the output of one epoch of all a process's tasks.
func (t *Task) outputBudget() int64 {
	return min(max(int64(t.options.Plan.Config.State.Memory)/8, 8<<20), 32<<20)
}

func (t *Task) yield() error {
	t.store.Trim()
	if err := t.store.Err(); err != nil {
		return t.fail(err)
	}
	full := t.store.Full() || t.output.size > minOutput && t.output.size > t.store.Share(t.outputBudget())
	return t.fail(t.options.Yield(full))
}

// fail returns the task's first error if err is not nil.
func (t *Task) fail(err error) error {
	if err == nil {
		return nil
	}
	if t.failure == nil {
		t.failure = err
		if cause := t.store.Err(); cause != nil {
			// An operator that could not read its state fails in misleading ways.
			t.failure = cause
		}
	}
	return t.failure
}
