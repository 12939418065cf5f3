// Package operators holds the interface between a task and its stateful steps,
// and the steps aggregate, top and deduplicate.
//
// An operator serves one task. It does no I/O, reads no clock and is not safe
// for concurrent use. Rows are lent for the call, in both directions.
package operators

import (
	"log/slog"

	"github.com/mullion/mullion/aggregates"
	"github.com/mullion/mullion/internal/tally"
	"github.com/mullion/mullion/record"
	"github.com/mullion/mullion/statestore"
	"github.com/mullion/mullion/windowing"
)

// An Operator is a stateful step. It may also be Clocked, a Resumer, a
// Drainer, a PartialReceiver or an io.Closer.
type Operator interface {
	// Receive takes one change, which it judges by the last watermark. It never calls Host.Rest.
	Receive(c *record.Change) error
	// AdvanceWatermark is called when the watermark has risen, and again after
	// a restart that interrupted it. record.EndOfTime is a flush.
	AdvanceWatermark(watermark int64) error
}

// A Clocked operator has timers in processing time.
type Clocked interface {
	AdvanceClock(now int64) error
}

// A Resumer may defer a firing, or be interrupted in one.
type Resumer interface {
	// Resume finishes such firings. It is cheap if there are none.
	Resume() error
}

// A Drainer holds results back until a commit.
type Drainer interface {
	// Drain emits them. It is called before every commit, and never calls Host.Rest.
	Drain() error
}

// A PartialReceiver takes rows that were combined before a shuffle.
type PartialReceiver interface {
	// ReceivePartial merges partial, which is lent, into the group with that
	// key. The caller has shifted its arrival numbers into the task's own.
	ReceivePartial(key []byte, time int64, partial *aggregates.Group) error
}

// A Host is the task around an operator.
type Host interface {
	// Emit runs the downstream steps at once.
	Emit(c *record.Change) error
	// Rest is called after each timer firing, with the state consistent: the
	// task may evict, commit and be killed here.
	Rest() error
	// Late takes a change that came after its window was dropped.
	Late(c *record.Change) error
}

// Env is what a task gives to a new operator.
type Env struct {
	Region statestore.Region
	Host   Host
	// Watermark is the one that the step has fired through.
	Watermark int64
	Tally     *tally.Step
	Logger    *slog.Logger
	Metrics   windowing.Metrics
}
