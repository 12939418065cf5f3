package operators

import (
	"github.com/mullion/mullion/aggregates"
	"github.com/mullion/mullion/internal/operator"
	"github.com/mullion/mullion/record"
)

// Grouping says how a step divides its input, and how long it keeps a group.
type Grouping struct {
	Input record.Schema
	// Key lists the fields of group_by, or of by.
	Key []int
	// TTL is in milliseconds, or 0 for none. It needs insert-only input.
	TTL int64
}

// AggregateSpec describes an aggregate step. Its output is the key's fields,
// then one field for each entry of Select.
type AggregateSpec struct {
	Grouping
	// Calls and Select bind the step's expressions to one task's counts.
	// Select reads a row of the key's fields, then the result of each call.
	Calls  func(*operator.Counters) []aggregates.Call
	Select func(*operator.Counters) []func(record.Row) record.Value
	// EveryChange emits at each input change, instead of at each commit.
	EveryChange bool
}

// TopSpec describes a top step. Its output is the input's fields and, if
// Ranked, the position from 1.
type TopSpec struct {
	Grouping
	OrderBy []Order
	Limit   int
	Ranked  bool
	// Updating is set if the input has retractions.
	Updating bool
	// PerWindow is set if the input is the insert-only result of an event-time
	// window, grouped by its bounds. Each group is then emitted once, when the
	// watermark reaches its rows' event time plus Lateness, the window's
	// allowed lateness in milliseconds. TTL has no effect.
	PerWindow bool
	Lateness  int64
}

// An Order is one term of order_by. Nulls come last in either direction.
type Order struct {
	Field      int
	Descending bool
}

// DeduplicateSpec describes a deduplicate step. Its input is insert-only.
type DeduplicateSpec struct {
	Grouping
	KeepLast bool
}
