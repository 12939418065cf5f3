package engine

import (
	"fmt"

	"github.com/mullion/mullion/internal/format"
	"github.com/mullion/mullion/internal/operator"
	"github.com/mullion/mullion/internal/operator/calc"
	"github.com/mullion/mullion/internal/plan/logical"
	"github.com/mullion/mullion/internal/plan/physical"
	"github.com/mullion/mullion/record"
)

// A node is one step in a task, and the operator.Host of its operator.
type node struct {
	task     *Task
	step     *physical.Step
	counters operator.Counters

	// Its output goes to all of these.
	sinks []*sink
	edges []*edge
	next  []link

	// A stateful step has an operator, and those of the other interfaces that it implements.
	operator   operator.Operator
	multiInput operator.MultiInput
	holder     operator.WatermarkHolder
	clocked    operator.Clocked
	resumer    operator.Resumer
	drainer    operator.Drainer
	partials   operator.PartialReceiver
	// statefulIndex is its place in Task.stateful.
	statefulIndex int
	ports         []port
	// fired is the watermark that the operator has fired through, and passedOn the one that follows its output.
	fired, passedOn int64

	// These hold a calc's output until its next input.
	values record.Row
	result record.Change
	// inputRows writes late and bad rows. It is made for the first.
	inputRows *format.RowWriter
}

type link struct {
	node *node
	port int
}

type port struct {
	watermarks watermarkSet
	// reported is the last watermark that the operator was told of.
	reported int64
}

func (n *node) named(err error) error { return fmt.Errorf("step %s: %w", n.step.Name, err) }

// wrapError names this step in an error of its operator, unless the error began further downstream.
func (n *node) wrapError(err error) error {
	if err == nil {
		return nil
	}
	return n.task.fail(n.named(err))
}

func (n *node) receive(port int, c *record.Change) error {
	count(&n.counters.In, c)
	switch {
	case n.multiInput != nil:
		return n.wrapError(n.multiInput.ReceiveAt(port, c))
	case n.operator != nil:
		return n.wrapError(n.operator.Receive(c))
	case n.step.Calc != nil:
		return n.calculate(c)
	}
	return n.Emit(c)
}

// calculate runs a calc behind a stateful step, where a failure can no longer undo the source record.
//
// Unless the calc makes failures null, a new row that fails is set aside. An old one that fails is only
// dropped: it failed in the same way when it was new, so nothing downstream has it.
func (n *node) calculate(c *record.Change) error {
	n.values = n.values[:0]
	n.result = *c
	var oldFailure, newFailure *calc.Failure
	if c.Old != nil {
		n.result.Old, oldFailure = n.step.Calc.Run(&n.values, c.Old)
	}
	if c.New != nil {
		n.result.New, newFailure = n.step.Calc.Run(&n.values, c.New)
	}
	if oldFailure != nil && !n.passAsNull(oldFailure) {
		n.result.Old = nil
	}
	if newFailure != nil && !n.passAsNull(newFailure) {
		n.result.New = nil
		if err := n.badRow(&record.Change{New: c.New}, newFailure.In(n.step.Name).Error()); err != nil {
			return err
		}
	}
	if n.result.Old == nil && n.result.New == nil {
		return nil
	}
	return n.Emit(&n.result)
}

func (n *node) passAsNull(failure *calc.Failure) bool {
	passes := n.step.Op.(*logical.Calc).NullOnError
	if passes {
		n.counters.FailedExpressions += failure.Count
	}
	return passes
}

// Emit gives a change to all that takes the step's output.
func (n *node) Emit(c *record.Change) error {
	count(&n.counters.Out, c)
	if err := n.write(c); err != nil {
		return err
	}
	for _, to := range n.next {
		if err := to.node.receive(to.port, c); err != nil {
			return err
		}
	}
	return nil
}

// write gives a change to the step's sinks and shuffles.
func (n *node) write(c *record.Change) error {
	for _, s := range n.sinks {
		if err := s.receive(c); err != nil {
			return n.wrapError(err)
		}
	}
	for _, e := range n.edges {
		if err := e.sender.Send(c); err != nil {
			return n.task.fail(err)
		}
	}
	return nil
}

// Yield ends a firing or a slice of output, and lets the task commit. The steps after this one first emit
// what it has left paused in them, which bounds that too.
func (n *node) Yield() error {
	if err := n.task.resume(n.task.stateful[n.statefulIndex+1:]); err != nil {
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
