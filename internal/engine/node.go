package engine

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/mullion/mullion/internal/expr/exprlang"
	"github.com/mullion/mullion/internal/format"
	"github.com/mullion/mullion/internal/operator"
	"github.com/mullion/mullion/internal/plan"
	"github.com/mullion/mullion/record"
)

// A node is one step in a task, and the Host of its operator.
type node struct {
	task  *Task
	step  *plan.Step
	tally operator.Counters
	sinks []*sink
	next  *node
	// downstream are the stateful nodes after this one.
	downstream []*node

	operator operator.Operator
	clocked  operator.Clocked
	resumer  operator.Resumer
	drainer  operator.Drainer
	lateRows *format.RowWriter

	filter         *filter
	project        []func(record.Row) record.Value
	oldRow, newRow record.Row
	projected      record.Change
}

func (t *Task) buildNodes(steps []plan.Step) error {
	for i := range steps {
		n := &node{task: t, step: &steps[i]}
		if i > 0 {
			t.nodes[i-1].next = n
		}
		t.nodes = append(t.nodes, n)
		n.filter = newFilter(n.step.Filter, &n.tally)
		for _, field := range n.step.Project {
			n.project = append(n.project, field.Lenient(&n.tally.FailedExpressions))
		}
		for _, spec := range n.step.Sinks {
			s := &sink{node: n, topic: spec.Topic, where: newFilter(spec.Where, &n.tally)}
			s.encoder = cmp.Or(t.options.BinarySinks[spec.Format], spec.Format).NewEncoder(t.maxBytes(spec.Topic), s)
			n.sinks, t.encoders = append(n.sinks, s), append(t.encoders, s.encoder)
		}
		if n.step.New != nil {
			if err := n.open(); err != nil {
				return n.named(err)
			}
			t.stateful = append(t.stateful, n)
		}
	}
	for i, n := range t.stateful {
		n.downstream = slices.Clone(t.stateful[i+1:])
	}
	return nil
}

func (n *node) open() (err error) {
	t := n.task
	n.operator, err = n.step.New(operator.Env{
		Region: t.store.Region(n.step.Region), Host: n, Watermark: t.fired, Counters: &n.tally,
		Logger: t.options.Logger.With("step", n.step.ID), Metrics: t.options.Metrics(n.step.ID),
	})
	n.clocked, _ = n.operator.(operator.Clocked)
	n.resumer, _ = n.operator.(operator.Resumer)
	n.drainer, _ = n.operator.(operator.Drainer)
	return err
}

func (t *Task) maxBytes(topic string) int {
	if limit, capped := t.options.MaxBytes[topic]; capped {
		return limit
	}
	return math.MaxInt32
}

func (n *node) named(err error) error { return fmt.Errorf("step %s: %w", n.step.ID, err) }

// blame names this step in an error of its operator, unless the error began further downstream.
func (n *node) blame(err error) error {
	if err == nil {
		return nil
	}
	return n.task.fail(n.named(err))
}

// pass gives a change to a node, or with none to the shuffle at the end of the stage.
func (t *Task) pass(n *node, c *record.Change) error {
	switch {
	case n != nil:
		return n.receive(c)
	case t.outbox != nil:
		return t.fail(t.outbox.send(c))
	}
	return nil
}

func (n *node) receive(c *record.Change) error {
	count(&n.tally.In, c)
	switch {
	case n.operator != nil:
		return n.blame(n.operator.Receive(c))
	case n.filter != nil:
		if c = n.filter.apply(c); c == nil {
			return nil
		}
	case n.project != nil:
		n.projected = record.Change{OldTime: c.OldTime, NewTime: c.NewTime}
		if c.Old != nil {
			n.oldRow = n.evaluate(n.oldRow[:0], c.Old)
			n.projected.Old = n.oldRow
		}
		if c.New != nil {
			n.newRow = n.evaluate(n.newRow[:0], c.New)
			n.projected.New = n.newRow
		}
		c = &n.projected
	}
	return n.Emit(c)
}

func (n *node) evaluate(dst, row record.Row) record.Row {
	for _, field := range n.project {
		dst = append(dst, field(row))
	}
	return dst
}

// Emit writes a change to the step's sinks and passes it on.
func (n *node) Emit(c *record.Change) error {
	count(&n.tally.Out, c)
	for _, s := range n.sinks {
		if err := s.receive(c); err != nil {
			return n.blame(err)
		}
	}
	return n.task.pass(n.next, c)
}

// Rest ends a firing, and lets the task commit.
func (n *node) Yield() error {
	if err := n.task.finishChange(n.downstream); err != nil {
		return err
	}
	return n.task.yield()
}

func count(counts *[4]int64, c *record.Change) {
	ofOld, ofNew := c.Ops()
	if c.Old != nil {
		counts[ofOld]++
	}
	if c.New != nil {
		counts[ofNew]++
	}
}

// A filter keeps the halves of a change for which a condition is true.
type filter struct {
	condition func(record.Row) bool
	kept      record.Change
}

func newFilter(condition *exprlang.Expr, counts *operator.Counters) *filter {
	if condition == nil {
		return nil
	}
	return &filter{condition: condition.Condition(&counts.FailedExpressions)}
}

// apply returns nil if nothing is left.
func (f *filter) apply(c *record.Change) *record.Change {
	f.kept = *c
	if c.Old != nil && !f.condition(c.Old) {
		f.kept.Old = nil
	}
	if c.New != nil && !f.condition(c.New) {
		f.kept.New = nil
	}
	if f.kept.Old == nil && f.kept.New == nil {
		return nil
	}
	return &f.kept
}

// A sink is the format.Output of one of a step's sinks.
type sink struct {
	node    *node
	topic   string
	where   *filter
	encoder *format.Encoder
}

func (s *sink) receive(c *record.Change) error {
	if s.where != nil {
		if c = s.where.apply(c); c == nil {
			return nil
		}
	}
	return s.encoder.Encode(c)
}

func (s *sink) Write(key, value []byte) { s.node.task.output.add(s.topic, key, value) }

func (s *sink) TooLarge(key []byte, size int) error { return s.node.tooLarge(s.topic, key, size) }
