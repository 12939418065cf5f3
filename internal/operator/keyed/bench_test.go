package keyed_test

import (
	"fmt"
	"testing"

	"github.com/mullion/mullion/internal/operator"
	"github.com/mullion/mullion/internal/operator/dedup"
	"github.com/mullion/mullion/internal/operator/topn"
	"github.com/mullion/mullion/record"
)

// quietHost keeps only the last row that was emitted.
type quietHost struct {
	operator.Host
	last record.Row
}

func (h *quietHost) Emit(c *record.Change) error {
	if c.New != nil {
		h.last = append(h.last[:0], c.New[userField], c.New[nField], record.Value{})
	}
	return nil
}

func (*quietHost) Yield() error { return nil }

func newQuietRig(tb testing.TB, build builder) (*rig, *quietHost) {
	host := new(quietHost)
	return newRig(tb, func(env operator.Env) operator.Operator {
		env.Host = host
		return build(env)
	}), host
}

// steadyOperators allocate nothing for a row of a group that they hold.
var steadyOperators = map[string]builder{
	"aggregate":              aggregateOf(byUser(1000), false, call("sum", nField, false), call("last_value", tagField, false)),
	"aggregate_every_change": aggregateOf(byUser(0), true, call("sum", nField, false), call("last_value", tagField, false)),
	"deduplicate_first":      deduplicateOf(dedup.Spec{Grouping: byUser(1000)}),
	"deduplicate_last":       deduplicateOf(dedup.Spec{Grouping: byUser(1000), KeepLast: true}),
	"top_not_entered":        topOf(topn.Spec{Grouping: byUser(0), OrderBy: []topn.Order{{Field: nField}}, Limit: 1}),
}

func steadyRows(tb testing.TB, build builder) (send func()) {
	r, _ := newQuietRig(tb, build)
	c := record.Change{New: parseRow("a/1000000/x")}
	return func() {
		c.New[nField] = record.Int(c.New[nField].Int() + 1)
		c.NewTime++
		r.must(r.operator.Receive(&c))
	}
}

func TestNoAllocationPerRow(t *testing.T) {
	for name, build := range steadyOperators {
		if n := testing.AllocsPerRun(100, steadyRows(t, build)); n != 0 {
			t.Errorf("%s: %v allocations", name, n)
		}
	}
}

func BenchmarkReceive(b *testing.B) {
	for name, build := range steadyOperators {
		b.Run(name, func(b *testing.B) {
			send := steadyRows(b, build)
			b.ReportAllocs()
			for b.Loop() {
				send()
			}
		})
	}
}

// BenchmarkRetractTop retracts the first row of a group and adds one behind the
// others, so that dead entries pile up at the head. Commits are included.
func BenchmarkRetractTop(b *testing.B) {
	for _, rows := range []int64{2000, 200_000, 2_000_000} {
		for values, distinct := range map[string]int64{"distinct": 1 << 62, "three": 3} {
			b.Run(fmt.Sprintf("rows=%d/values=%s", rows, values), func(b *testing.B) { benchmarkRetractTop(b, rows, distinct) })
		}
	}
}

func benchmarkRetractTop(b *testing.B, rows, distinct int64) {
	const changesPerCommit = 2000
	spec := topn.Spec{Grouping: byUser(0), OrderBy: []topn.Order{{Field: nField}}, Limit: 1, Ranked: true, Updating: true}
	r, host := newQuietRig(b, topOf(spec))
	insertion, deletion := record.Change{New: record.Row{{}, {}, {}}}, record.Change{}
	add := func(i int64) {
		insertion.New[nField] = record.Int(i % distinct)
		r.must(r.operator.Receive(&insertion))
		if i%changesPerCommit == 0 {
			r.harness.CommitAndDropChangelog()
		}
	}
	for i := range rows {
		add(i)
	}
	r.commit()
	r.harness.Evict()
	b.ReportAllocs()
	for i := rows; b.Loop(); i++ {
		deletion.Old = append(deletion.Old[:0], host.last...)
		r.must(r.operator.Receive(&deletion))
		add(i)
	}
	if r.counters.OrphanRetractions > 0 {
		b.Fatal("retracted rows were not held")
	}
}

// BenchmarkEnterWindowTop sends rows that each take first place, and push the
// last row out. Firings and commits are included.
func BenchmarkEnterWindowTop(b *testing.B) {
	const limit, rowsPerWindow = 10, 2000
	spec := topn.Spec{Grouping: byUser(0), OrderBy: []topn.Order{{Field: nField, Descending: true}}, Limit: limit, PerWindow: true}
	r, host := newQuietRig(b, topOf(spec))
	c := record.Change{New: parseRow("a/0/x")}
	b.ReportAllocs()
	for n := int64(1); b.Loop(); n++ {
		c.New[nField] = record.Int(n)
		r.must(r.operator.Receive(&c))
		if n%rowsPerWindow == 0 {
			r.advance(c.NewTime)
			if len(host.last) == 0 || host.last[nField].Int() != n-limit+1 {
				b.Fatalf("after row %d, the last of the top is %v", n, host.last)
			}
			r.harness.CommitAndDropChangelog()
			c.NewTime++
		}
	}
}
