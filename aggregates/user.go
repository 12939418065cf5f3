package aggregates

import (
	"encoding/json"
	"fmt"

	"github.com/mullion/mullion/record"
	"github.com/mullion/mullion/statestore"
)

// An Accumulator is a user's aggregate function. One value serves every group
// of every task, concurrently, so whatever it must remember goes in views of
// the scope. These belong to one group, commit with the pipeline's output, and
// are dropped with the group. A scope is valid only during the call.
//
// An error or a panic stops the pipeline.
type Accumulator interface {
	// Accumulate takes in one row. The arguments may be null, and may be kept.
	// Later rows have higher arrival numbers.
	Accumulate(state statestore.Scope, args []record.Value, arrival uint64) error
	// Result returns null or a value of the declared type. It must not write to state.
	Result(state statestore.Scope) (record.Value, error)
}

// A Retractor is an Accumulator that accepts updating input.
type Retractor interface {
	Accumulator
	// Retract undoes an Accumulate of the same arguments.
	Retract(state statestore.Scope, args []record.Value) error
}

// A Merger is an Accumulator that works in session windows.
type Merger interface {
	Accumulator
	// Merge adds the state of from, which is then dropped, to into. Either may
	// hold the earlier rows: from is the one with fewer.
	Merge(into, from statestore.Scope) error
}

// Define returns the function that a computes, with results of the given type.
// It can retract if a is a Retractor, and merge if a is a Merger.
func Define(result record.Type, a Accumulator) Function {
	f := withViews[delegate](result, parameters{user: a})
	_, f.retracts = a.(Retractor)
	_, f.merges = a.(Merger)
	return f
}

// A delegate stands for a user's function, whose state is all in views.
type delegate struct{ flat }

func (*delegate) accumulate(c *site) {
	c.guard(func() error { return c.user.Accumulate(c.scopeOf(c.group), c.args.Clone(), c.arrival) })
}

func (*delegate) retract(c *site) {
	c.guard(func() error { return c.user.(Retractor).Retract(c.scopeOf(c.group), c.args.Clone()) })
}

func (*delegate) merge(c *site, _ accumulator) {
	c.guard(func() error { return c.user.(Merger).Merge(c.scopeOf(c.group), c.scopeOf(c.merged)) })
}

func (*delegate) result(c *site) (v record.Value) {
	c.guard(func() (err error) {
		if v, err = c.user.Result(c.scopeOf(c.group)); err != nil {
			return err
		}
		v, err = conform(v, c.Type())
		return err
	})
	return v
}

func (*delegate) encode(dst []byte) []byte { return dst }

func (*delegate) decode(*record.Reader) error { return nil }

// guard runs a user's code, and records its error or panic.
func (c *site) guard(call func() error) {
	defer func() {
		if cause := recover(); cause != nil {
			c.fail(fmt.Errorf("aggregate function %T panicked: %v", c.user, cause))
		}
	}()
	if err := call(); err != nil {
		c.fail(fmt.Errorf("aggregate function %T: %w", c.user, err))
	}
}

// conform keeps a user's result from breaking the steps and sinks that trust its type.
func conform(v record.Value, t record.Type) (record.Value, error) {
	if v.Kind() == record.KindDecimal && t.Kind == record.KindDecimal {
		if rescaled, ok := v.Decimal().Rescale(t.Scale); ok {
			v = rescaled.Value()
		}
	}
	switch {
	case !t.Admits(v),
		v.Kind() == record.KindJSON && !json.Valid([]byte(v.Text())),
		v.Kind() == record.KindTimestamp && (v.Int() < record.MinTimestamp || v.Int() > record.MaxTimestamp):
		return record.Value{}, fmt.Errorf("its result, the %s %.40q, is not a valid %s", v.Kind(), v.String(), t)
	}
	return v, nil
}
