package engine

import (
	"errors"
	"fmt"
	"time"

	"github.com/mullion/mullion/internal/format"
	"github.com/mullion/mullion/internal/kafka"
	"github.com/mullion/mullion/internal/operator"
	"github.com/mullion/mullion/internal/plan"
	"github.com/mullion/mullion/record"
)

// A source turns the records of a source partition into changes. It tries all
// that can make a record bad before any of it reaches state or the watermark.
type source struct {
	task    *Task
	spec    *plan.Source
	decoder *format.Decoder
	tally   operator.SourceCounters
	now     int64
	warned  bool

	// These hold what is left of one record after the first stateless steps.
	changes []record.Change
	values  record.Row
}

// february1970 ends the times that seconds give when they are read as milliseconds.
const february1970 = 31 * 24 * 3600 * 1000

func newSource(t *Task) *source {
	spec := &t.options.Plan.Source
	decoder := spec.Format.NewDecoder(func(message string) { t.options.Logger.Warn(message) })
	if t.options.Transcoder != nil {
		decoder.ReadBinary(t.options.Transcoder)
	}
	return &source{task: t, spec: spec, decoder: decoder}
}

func (s *source) process(r *kafka.Record) error {
	t := s.task
	s.tally.Records++
	latest, err := s.admit(r)
	if err != nil {
		if errors.Is(err, format.ErrTombstone) {
			s.tally.Tombstones++
			return nil
		}
		s.tally.Bad++
		return t.badRecord(r, err.Error())
	}
	for i := range s.changes {
		if err := s.deliver(&s.changes[i]); err != nil {
			return err
		}
		t.releaseTombstones()
	}
	if latest != record.StartOfTime {
		t.raise(latest - s.spec.OutOfOrder - 1)
	}
	return nil
}

func (s *source) deliver(c *record.Change) error {
	switch t := s.task; {
	case c.Old == nil && c.New == nil:
		return nil
	case s.spec.Guard > 0:
		return t.nodes[s.spec.Guard-1].Emit(c)
	case len(t.nodes) > 0:
		return t.nodes[0].receive(c)
	default:
		return t.pass(nil, c)
	}
}

// admit fills s.changes and returns the record's highest event time, or says why the record is bad.
func (s *source) admit(r *kafka.Record) (latest int64, err error) {
	decoded, err := s.decoder.Decode(r)
	if err != nil {
		return 0, err
	}
	s.changes, s.values, latest = decoded, s.values[:0], record.StartOfTime
	for i := range decoded {
		c := &decoded[i]
		if c.Old != nil && (s.spec.TimeField < 0 || !s.spec.Format.KeyOnly(c.Old)) {
			if c.OldTime, err = s.eventTime(r, c.Old); err != nil {
				return 0, err
			}
			latest = max(latest, c.OldTime)
		}
		if c.New != nil {
			if c.NewTime, err = s.eventTime(r, c.New); err != nil {
				return 0, err
			}
			latest = max(latest, c.NewTime)
		}
		if err := s.screen(c); err != nil {
			return 0, err
		}
	}
	return latest, nil
}

func (s *source) eventTime(r *kafka.Record, row record.Row) (int64, error) {
	millis := r.Timestamp
	if field := s.spec.TimeField; field >= 0 {
		if row[field].IsNull() {
			return 0, fmt.Errorf("%s is null", s.timeName())
		}
		millis = row[field].Int()
	}
	switch {
	case millis > s.now+s.spec.MaxFuture:
		return 0, fmt.Errorf("%s is %s, more than max_future (%s) ahead of the clock",
			s.timeName(), record.Timestamp(millis), time.Duration(s.spec.MaxFuture)*time.Millisecond)
	case millis < record.MinTimestamp:
		return 0, fmt.Errorf("%s is %d, which is before the year 0", s.timeName(), millis)
	case millis < february1970 && millis > 0 && s.spec.TimeField >= 0 && !s.warned:
		s.warned = true
		s.task.options.Logger.Warn(s.timeName()+" is in January 1970; if it counts seconds, declare it as timestamp(s)", "time", record.Timestamp(millis).String())
	}
	return millis, nil
}

func (s *source) timeName() string {
	if s.spec.TimeField < 0 {
		return "the Kafka timestamp"
	}
	return "the event time " + s.spec.Format.Schema()[s.spec.TimeField].Name
}

// screen runs the steps before the first stateful one on a change, which may be left with neither half.
func (s *source) screen(c *record.Change) error {
	if c.Old != nil && !s.spec.Format.KeyOnly(c.Old) {
		if err := s.screenRow(&c.Old, record.Delete); err != nil {
			return err
		}
	}
	if c.New != nil {
		if err := s.screenRow(&c.New, record.Insert); err != nil {
			return err
		}
	}
	return nil
}

func (s *source) screenRow(row *record.Row, op record.Op) (err error) {
	for _, field := range s.spec.PartitionedBy {
		if (*row)[field].IsNull() {
			return fmt.Errorf("%s is null, but the topic is partitioned_by it", s.spec.Format.Schema()[field].Name)
		}
	}
	// A row that lacks values gets them from the table, so it cannot be judged here.
	if len(s.spec.DryRun) > 0 && s.spec.Format.Layout().Complete(*row) {
		for i, tried := 0, *row; i < len(s.spec.DryRun) && tried != nil && err == nil; i++ {
			tried, err = s.try(&s.spec.DryRun[i], tried)
		}
	}
	for i, n := range s.task.nodes[:s.spec.Guard] {
		n.tally.In[op]++
		if *row, err = s.try(n.step, *row); *row == nil {
			break
		}
		if i < s.spec.Guard-1 {
			n.tally.Out[op]++
		}
	}
	return err
}

// try runs a stateless step on a row. It returns nil if the step drops the row or fails.
func (s *source) try(step *plan.Step, row record.Row) (record.Row, error) {
	if step.Filter != nil {
		keep, err := step.Filter.Eval(row)
		if err != nil {
			return nil, fmt.Errorf("step %s: %w", step.ID, err)
		}
		if !keep.Bool() {
			return nil, nil
		}
	}
	if step.Project == nil {
		return row, nil
	}
	start := len(s.values)
	for i, field := range step.Project {
		if from, copied := field.Field(); copied {
			s.values = append(s.values, row[from])
			continue
		}
		value, err := field.Eval(row)
		if err != nil {
			return nil, fmt.Errorf("step %s, field %s: %w", step.ID, step.Output[i].Name, err)
		}
		s.values = append(s.values, value)
	}
	return s.values[start:], nil
}
