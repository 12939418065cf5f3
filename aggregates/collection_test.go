package aggregates_test

import (
	"math/rand/v2"
	"testing"

	"github.com/mullion/mullion/aggregates"
	"github.com/mullion/mullion/internal/testutil/statestoretest"
	"github.com/mullion/mullion/record"
)

// newModel returns one over many ints, which are negative and positive, dense and sparse.
func newModel(t *testing.T, u usage) *model {
	m := &model{t: t, usage: u, harness: statestoretest.New(t, 8<<20)}
	for n := range int64(500) {
		m.values = append(m.values, record.Int(n-250), record.Int((n-250)*1_000_003))
	}
	m.open()
	return m
}

// TestAcrossTheMoveToViews has groups that are packed, that move to views for
// their size or for their slow change, and that merge with each other.
func TestAcrossTheMoveToViews(t *testing.T) {
	for i, u := range usages() {
		if u.x != intType || aggregates.Inline(u.calls(t)) {
			continue
		}
		t.Run(u.String(), func(t *testing.T) {
			m, random := newModel(t, u), rand.New(rand.NewPCG(uint64(i), 0))
			draw := func(group int) step {
				return step{action: random.IntN(40), group: group, pick: random.IntN(1 << 20), order: random.IntN(4)}
			}
			for _, sizes := range [][groupCount]int{{5, 300, 40}, {1500, 3, 200}} {
				for group, size := range sizes {
					for range size {
						m.accumulate(draw(group))
					}
					m.check(group)
				}
				m.commit()
				for range 60 {
					m.apply(draw(random.IntN(groupCount)))
				}
				for group := range m.rows {
					m.set.Reset(m.group(group))
					m.rows[group] = nil
				}
				m.empty()
			}
		})
	}
}

func TestChangelogPerChangeIsBounded(t *testing.T) {
	m := newModel(t, usage{name: "last_value", x: intType, updating: true})
	for pick := range 200 {
		m.accumulate(step{pick: pick})
	}
	if m.commit(); m.harness.Entries() != 1 {
		t.Fatalf("a burst of rows took %d entries, not 1", m.harness.Entries())
	}
	const changes = 500
	m.harness.Changelog = nil
	for pick := range changes {
		m.accumulate(step{pick: pick})
		m.commit()
	}
	written := 0
	for _, change := range m.harness.Changelog {
		written += len(change.Key) + len(change.Value)
	}
	// Rewriting the group each time would take over 2,000 bytes a change.
	if written/changes > 500 {
		t.Errorf("a commit of one change wrote %d bytes on average", written/changes)
	}
}

func TestPackedGroupsFillAnEpoch(t *testing.T) {
	h := statestoretest.New(t, 1<<20)
	set := aggregates.NewSet(h.Store.Region(1), usage{name: "min", x: intType, updating: true}.calls(t), nil)
	groups := make([]aggregates.Group, 100)
	for n := range int64(1000) {
		for i := range groups {
			must(t, set.Accumulate(&groups[i], record.Row{record.Int(n)}, 0))
		}
	}
	if !h.Store.Full() {
		t.Error("over a megabyte of values did not end the epoch")
	}
}

// A large set of ints answers most rows from its memory of recent ones.
func TestLargeDistinctCount(t *testing.T) {
	h := statestoretest.New(t, 8<<20)
	set := aggregates.NewSet(h.Store.Region(1), usage{name: "count_distinct", x: intType}.calls(t), nil)
	random := rand.New(rand.NewPCG(1, 2))
	var g aggregates.Group
	for range 2 {
		seen := map[int64]bool{}
		for i := range int64(20_000) {
			n := i/4 - 2000 - random.Int64N(3000)
			seen[n] = true
			must(t, set.Accumulate(&g, record.Row{record.Int(n)}, uint64(i)))
			if got, err := set.Results(nil, &g); err != nil || got[0].Int() != int64(len(seen)) {
				t.Fatalf("after row %d the count is %v, not %d; error %v", i, got, len(seen), err)
			}
		}
		set.Reset(&g)
	}
}

// One retraction a commit is too little change, so one of them moves the group to its views.
func TestRetractionsAloneMoveAGroup(t *testing.T) {
	for _, u := range usages() {
		if u.x != intType || !u.updating || aggregates.Inline(u.calls(t)) {
			continue
		}
		t.Run(u.String(), func(t *testing.T) {
			m, random := newModel(t, u), rand.New(rand.NewPCG(1, 2))
			for range 300 {
				m.accumulate(step{pick: random.IntN(200), order: 1 + random.IntN(3)})
			}
			if m.commit(); m.harness.Entries() != 1 {
				t.Fatalf("the group starts in %d entries, not 1", m.harness.Entries())
			}
			for range 150 {
				m.retract(0, m.rows[0][random.IntN(len(m.rows[0]))])
				m.commit()
				m.check(0)
			}
			if m.harness.Entries() == 1 {
				t.Error("the group has not moved")
			}
			m.empty()
		})
	}
}
