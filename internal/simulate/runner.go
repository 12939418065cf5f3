// Package simulate runs a plan with no broker: the same tasks, frames and
// store as the daemon's, on one goroutine and on a clock that the caller sets.
//
// Each shuffle has one partition, which changes no group's results and keeps
// the order of the output repeatable. No partition is ever idle.
package simulate

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"github.com/mullion/mullion/internal/engine"
	"github.com/mullion/mullion/internal/kafka"
	"github.com/mullion/mullion/internal/operator"
	"github.com/mullion/mullion/internal/plan"
	"github.com/mullion/mullion/record"
	"github.com/mullion/mullion/statestore"
	"github.com/mullion/mullion/windowing"
)

// A Partition is one partition of a source topic.
type Partition struct {
	Topic  string
	Number int32
}

// Setup is what a Runner needs.
type Setup struct {
	Plan *plan.Plan
	// Partitions are all that will get records. A step waits for the watermark of each.
	Partitions []Partition
	DB         *statestore.DB
	Logger     *slog.Logger
	// Output gets each committed message, and may keep it.
	Output func(engine.Message) error
}

// Counts sum up a run.
type Counts struct {
	operator.SourceCounters
	Late, FailedExpressions, OrphanRetractions, Unassigned int64
}

// A Runner is not safe for concurrent use. After an error it is only fit for Close.
type Runner struct {
	Counts Counts

	setup  Setup
	layout engine.Layout
	// The sources come first, and then one task for each later stage.
	tasks   []*task
	sources map[Partition]*task

	now, lastCommit int64
}

type task struct {
	*engine.Task
	id    engine.TaskID
	store *statestore.Store
}

// NewRunner returns a runner whose clock has yet to be set.
func NewRunner(setup Setup) (*Runner, error) {
	r := &Runner{setup: setup, sources: map[Partition]*task{}, now: record.MinTimestamp, lastCommit: record.MinTimestamp}
	// The tasks are numbered without holes, whatever the partitions' own numbers.
	r.layout = engine.Layout{
		Source:   []int32{int32(len(setup.Partitions))},
		Shuffles: slices.Repeat([]int32{1}, len(setup.Plan.Stages)),
	}
	for stage := range setup.Plan.Stages {
		for _, id := range r.layout.Tasks(stage) {
			r.tasks = append(r.tasks, &task{id: id})
		}
	}
	for i, partition := range setup.Partitions {
		r.sources[partition] = r.tasks[i]
	}
	if err := r.open(); err != nil {
		return nil, errors.Join(err, r.Close())
	}
	return r, nil
}

func (r *Runner) open() (err error) {
	for _, t := range r.tasks {
		if t.store, err = r.setup.DB.Store(t.id.Store()); err != nil {
			return err
		}
		t.Task, err = engine.NewTask(engine.Options{
			Plan: r.setup.Plan, Layout: r.layout, ID: t.id, Store: t.store, Logger: r.setup.Logger,
			Metrics: func(string) windowing.Metrics { return noMetrics{} },
			Yield: func(full bool) error {
				if full {
					return r.commit(t)
				}
				return nil
			},
		})
		if err != nil {
			return err
		}
	}
	return r.tick()
}

// Close ends the tasks without a commit.
func (r *Runner) Close() error {
	var errs []error
	for _, t := range r.tasks {
		if t.Task != nil {
			errs = append(errs, t.Close())
		}
		if t.store != nil {
			errs = append(errs, t.store.Close())
		}
		t.Task, t.store = nil, nil
	}
	return errors.Join(errs...)
}

// Restart commits, and builds every task again from the DB.
func (r *Runner) Restart() error {
	if err := r.Commit(); err != nil {
		return err
	}
	if err := r.Close(); err != nil {
		return err
	}
	return r.open()
}

// SetClock moves the clock on, never back, and commits if commit_interval has passed.
func (r *Runner) SetClock(now int64) error {
	if now <= r.now {
		return nil
	}
	// A shuffle takes no time: what was sent arrives before the clock moves.
	last := len(r.setup.Plan.Stages) - 1
	if now-r.lastCommit >= r.setup.Plan.Config.CommitInterval.Milliseconds() {
		last, r.lastCommit = last+1, now
	}
	if err := r.commitBefore(last); err != nil {
		return err
	}
	r.now = now
	return r.tick()
}

func (r *Runner) tick() error {
	// Downstream first, so that what a timer sends meets tasks that know the time.
	for _, t := range slices.Backward(r.tasks) {
		if err := t.Tick(r.now); err != nil {
			return err
		}
	}
	return nil
}

// Send processes a record. An offset that is negative or has been passed becomes the partition's next.
func (r *Runner) Send(rec *kafka.Record) error {
	t := r.sources[Partition{Topic: rec.Topic, Number: rec.Partition}]
	if t == nil {
		return fmt.Errorf("the source has no partition %d of topic %q", rec.Partition, rec.Topic)
	}
	return t.append(rec)
}

func (t *task) append(rec *kafka.Record) error {
	next, _ := t.Offset()
	rec.Offset = max(rec.Offset, next, 0)
	return t.Process(rec)
}

// Commit takes all that was sent through every stage, and gives out its results.
func (r *Runner) Commit() error { return r.commitBefore(len(r.setup.Plan.Stages)) }

func (r *Runner) commitBefore(stage int) error {
	for _, t := range r.tasks {
		if t.id.Stage < stage {
			if err := r.commit(t); err != nil {
				return err
			}
		}
	}
	return nil
}

// Finish commits after the last record, and with flush first closes all event-time windows.
func (r *Runner) Finish(flush bool) error {
	for _, t := range r.tasks[:len(r.sources)] {
		if t.EndOfInput(); flush {
			if err := t.Flush(); err != nil {
				return err
			}
		}
	}
	return r.Commit()
}

func (r *Runner) commit(t *task) error {
	epoch, err := t.Freeze()
	if epoch == nil {
		return err
	}
	t.Committed(epoch, []byte{})
	r.Counts.add(epoch)
	for _, message := range epoch.Messages {
		if err := r.setup.Output(message); err != nil {
			return err
		}
	}
	for _, frame := range engine.Frames(r.setup.Plan, []*engine.Epoch{epoch}) {
		receiver := r.tasks[len(r.sources)+t.id.Stage]
		if err := receiver.append(&kafka.Record{Topic: frame.Topic, Value: frame.Value}); err != nil {
			return err
		}
	}
	return nil
}

func (c *Counts) add(epoch *engine.Epoch) {
	c.Records += epoch.Source.Records
	c.Bad += epoch.Source.Bad
	c.Tombstones += epoch.Source.Tombstones
	c.FailedExpressions += epoch.Combined.FailedExpressions
	for i := range epoch.Steps {
		step := &epoch.Steps[i]
		c.Late += step.Late
		c.FailedExpressions += step.FailedExpressions + step.Overflows
		c.OrphanRetractions += step.OrphanRetractions
		c.Unassigned += step.Unassigned
	}
}

// Partitions returns the first partition of each source topic.
func Partitions(p *plan.Plan) []Partition {
	var partitions []Partition
	for _, topic := range p.Source.Topics {
		partitions = append(partitions, Partition{Topic: topic})
	}
	return partitions
}

func (p Partition) compare(q Partition) int {
	return cmp.Or(cmp.Compare(p.Topic, q.Topic), cmp.Compare(p.Number, q.Number))
}

type noMetrics struct{}

func (noMetrics) Counter(string) windowing.Counter { return noMetrics{} }
func (noMetrics) Gauge(string) windowing.Gauge     { return noMetrics{} }
func (noMetrics) Add(float64)                      {}
func (noMetrics) Set(float64)                      {}
