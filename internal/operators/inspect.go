package operators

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

func (in *Inspection) env() operator.Env {
	return operator.Env{Region: in.Region, Counters: &operator.Counters{}}
}

func (g Grouping) expiry(latest int64) int64 {
	if g.TTL == 0 {
		return record.EndOfTime
	}
	return latest + g.TTL
}

// Inspect gives the row that the step last emitted for the group.
func (spec AggregateSpec) Inspect(in Inspection) error {
	if cell := NewAggregate(spec, in.env()).(*aggregate).groups.Get(in.Key); cell != nil {
		in.Found(spec.expiry(cell.latest))
		in.Result(appendStored(appendStored(nil, in.Key), cell.emitted))
	}
	return nil
}

// Inspect gives the row that is kept, which keep: first has not.
func (spec DeduplicateSpec) Inspect(in Inspection) error {
	if cell := NewDeduplicate(spec, in.env()).(*deduplicate).seen.Get(in.Key); cell != nil {
		if in.Found(spec.expiry(cell.latest)); spec.KeepLast {
			in.Result(appendStored(nil, cell.row))
		}
	}
	return nil
}

// Inspect gives the rows within the limit, in order.
func (spec TopSpec) Inspect(in Inspection) error {
	spec.PerWindow = false // it stores the same
	t := NewTop(spec, in.env()).(*top)
	cell := t.groups.Get(in.Key)
	if cell == nil {
		return nil
	}
	in.Found(spec.expiry(cell.latest))
	t.ranking.open(t.Region, cell)
	var rank int64
	for _, stored := range t.ranking.byPlace.All() {
		rank++
		row := appendStored(nil, stored)
		if spec.Ranked {
			row = append(row, record.Int(rank))
		}
		if !in.Result(row) || rank == t.ranking.limit {
			break
		}
	}
	return nil
}
