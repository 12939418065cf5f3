package keyed

import (
	"github.com/mullion/mullion/internal/operator"
	"github.com/mullion/mullion/record"
	"github.com/mullion/mullion/windowing"
)

// An Inspection asks a step what a snapshot holds of one group. Only a window step calls Show.
type Inspection struct {
	windowing.Inspection
	// Found is called if the group exists, with the end of its ttl or record.EndOfTime.
	Found func(expires int64)
	// Result takes a row of the group's result, which is lent, and reports whether to go on.
	Result func(record.Row) bool
}

// Env returns the environment of an operator that only reads the snapshot.
func (in *Inspection) Env() operator.Env {
	return operator.Env{Region: in.Region, Counters: &operator.Counters{}}
}
