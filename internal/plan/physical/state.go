package physical

import (
	"fmt"
	"strings"
	"time"

	"github.com/mullion/mullion/aggregates"
	"github.com/mullion/mullion/internal/plan/logical"
	"github.com/mullion/mullion/record"
)

// StoresRows reports whether a stateful step's state holds rows of its input, or may. Even the order of
// their columns then matters to what is stored.
func (s *Step) StoresRows() bool {
	switch op := s.Op.(type) {
	case *logical.Aggregate:
		return false
	case *logical.Dedup:
		return op.KeepLast
	case *logical.Window:
		_, whole := op.Reads() // a reduce stores one row, and users' code may store any
		return whole || s.keepsAllRows(op)
	}
	return true
}

// keepsAllRows reports whether a window must keep its rows, where most keep one value that sums them up.
func (s *Step) keepsAllRows(op *logical.Window) bool {
	merging := op.Shape(&s.Input().Properties).Merging()
	incremental := (op.Reduce != nil || op.Fold != nil) && !merging
	if op.Select != nil {
		incremental = !merging || aggregates.Mergeable(logical.CallShapes(op.Select.Calls))
	}
	return !incremental || op.Evictor != nil || op.Assigner.Kind == logical.CountWindows
}

// StateText says what a stateful step keeps, and for how long.
func (s *Step) StateText() string {
	in := s.Input()
	switch op := s.Op.(type) {
	case *logical.KeyIndex:
		return "the primary keys under each Kafka key"
	case *logical.Normalize:
		if key := op.GroupKey(); len(key) > 0 {
			return "the last row per " + list(namesAt(in.Schema, key))
		}
		return "the last row per Kafka key"
	case *logical.Aggregate:
		return accumulatorText(&op.Select, in.Schema) + " per group" + retention(op.TTL)
	case *logical.Dedup:
		if op.KeepLast {
			return "the last row per key" + retention(op.TTL)
		}
		return "each key" + retention(op.TTL)
	case *logical.Rank:
		if in.Updating() {
			return "every row, since any may move up"
		}
		if op.PerWindow(in) {
			return fmt.Sprintf("up to %d rows per group, until its window ends", op.Limit)
		}
		return fmt.Sprintf("up to %d rows per group", op.Limit) + retention(op.TTL)
	case *logical.Window:
		return s.windowStateText(op)
	}
	return ""
}

func (s *Step) windowStateText(op *logical.Window) string {
	text := "one row"
	if s.keepsAllRows(op) {
		text = "the rows"
	} else if op.Select != nil {
		text = accumulatorText(op.Select, s.Input().Schema)
	}
	switch {
	case !op.Bounded():
		return text + " per group" + retention(op.TTL)
	case op.Lateness > 0:
		return text + " per group and window, until " + logical.Duration(op.Lateness) + " after it closes"
	}
	return text + " per group and window, until it closes"
}

func accumulatorText(s *logical.Select, input record.Schema) string {
	var growing []string
	for i := range s.Calls {
		if !aggregates.Inline(logical.CallShapes(s.Calls[i : i+1])) {
			growing = append(growing, s.Calls[i].Show(input))
		}
	}
	if len(growing) == 0 {
		return "one accumulator"
	}
	return "one accumulator, and the values of " + strings.Join(growing, ", ") + ","
}

func retention(ttl time.Duration) string {
	if ttl == 0 {
		return ", with no ttl"
	}
	return ", until " + logical.Duration(ttl) + " after its newest row"
}
