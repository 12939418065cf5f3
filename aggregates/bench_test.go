package aggregates_test

import (
	"fmt"
	"testing"

	"github.com/mullion/mullion/aggregates"
	"github.com/mullion/mullion/internal/testutil/statestoretest"
	"github.com/mullion/mullion/record"
	"github.com/mullion/mullion/statestore"
)

func BenchmarkAccumulate(b *testing.B) {
	values := map[record.Type]func(n int64) record.Value{
		intType:     record.Int,
		doubleType:  func(n int64) record.Value { return record.Double(float64(n) / 100) },
		decimalType: func(n int64) record.Value { return record.NewDecimal(n, 2).Value() },
	}
	for _, u := range usages() {
		value := values[u.x]
		if value == nil || u.updating || u.ordered || !aggregates.Inline(u.calls(b)) {
			continue
		}
		b.Run(fmt.Sprintf("%s(%s)", u.name, u.x.Kind), func(b *testing.B) {
			set, row := aggregates.NewSet(statestore.Region{}, u.calls(b), nil), make(record.Row, 1)
			var g aggregates.Group
			b.ReportAllocs()
			for i := int64(0); b.Loop(); i++ {
				row[0] = value(i * 7919 % 100_000)
				must(b, set.Accumulate(&g, row, uint64(i)))
			}
		})
	}
}

// BenchmarkRetractResult retracts the value that is a group's result, and adds
// one that does not take its place, so that dead entries pile up at the head.
// Commits are included.
func BenchmarkRetractResult(b *testing.B) {
	for _, name := range []string{"last_value", "first_value", "min", "max"} {
		for _, rows := range []int64{2000, 200_000, 2_000_000} {
			for values, distinct := range map[string]int64{"distinct": 1 << 62, "three": 3} {
				b.Run(fmt.Sprintf("%s/rows=%d/values=%s", name, rows, values), func(b *testing.B) {
					benchmarkRetractResult(b, name, rows, distinct)
				})
			}
		}
	}
}

func benchmarkRetractResult(b *testing.B, name string, rows, distinct int64) {
	const changesPerCommit = 2000
	h := statestoretest.New(b, 64<<20)
	set := aggregates.NewSet(h.Store.Region(1), usage{name: name, x: intType, updating: true}.calls(b), nil)
	var g aggregates.Group
	row := make(record.Row, 1)
	add := func(i int64) {
		value, arrival := i%distinct, i
		if name == "max" || name == "last_value" {
			value, arrival = -value, 1<<40-i
		}
		row[0] = record.Int(value)
		must(b, set.Accumulate(&g, row, uint64(arrival)))
		if i%changesPerCommit == 0 {
			h.CommitAndDropChangelog()
		}
	}
	for i := range rows {
		add(i)
	}
	h.Commit()
	h.Evict()
	b.ReportAllocs()
	for i := rows; b.Loop(); i++ {
		row, _ = set.Results(row[:0], &g)
		must(b, set.Retract(&g, row))
		add(i)
	}
}

func BenchmarkPercentileAfterEachChange(b *testing.B) {
	h := statestoretest.New(b, 64<<20)
	set := aggregates.NewSet(h.Store.Region(1), usage{name: "percentile", x: intType, constant: record.Double(0.5)}.calls(b), nil)
	var g aggregates.Group
	row := make(record.Row, 1)
	b.ReportAllocs()
	for i := int64(0); b.Loop(); i++ {
		row[0] = record.Int(i * 7919 % 100_003)
		must(b, set.Accumulate(&g, row, uint64(i)))
		row, _ = set.Results(row[:0], &g)
	}
}
