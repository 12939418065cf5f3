package aggregates_test

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"testing"
	"unsafe"

	"pgregory.net/rapid"

	"github.com/mullion/mullion/aggregates"
	"github.com/mullion/mullion/internal/testutil/statestoretest"
	"github.com/mullion/mullion/record"
	"github.com/mullion/mullion/statestore"
)

// TestAgainstRecomputation drives every function, for every type, through
// seeded changes, merges, commits, evictions and restarts.
func TestAgainstRecomputation(t *testing.T) {
	steps := rapid.SliceOfN(rapid.Custom(drawStep), 150, 150)
	for i, u := range usages() {
		t.Run(u.String(), func(t *testing.T) {
			m := &model{t: t, usage: u, harness: statestoretest.New(t, 1<<20)}
			m.open()
			for seed := range 3 {
				if u.constant.Kind() == record.KindDouble {
					m.usage.constant = record.Double([]float64{0, 0.3, 0.5, 0.95, 1}[(i+seed)%5])
					m.open()
				}
				// Without its most extreme values, a sum is more often an ordinary number.
				m.values = samples[u.x][:len(samples[u.x])*(seed+2)/4]
				for _, s := range steps.Example(3*i + seed) {
					m.apply(s)
				}
				m.empty()
			}
		})
	}
}

const groupCount = 3

type step struct{ action, group, pick, order int }

func drawStep(t *rapid.T) step {
	// rapid favours small numbers, and these should be spread evenly.
	n := int(rapid.Uint64Min(1<<32).Draw(t, "step") * 0x9E3779B97F4A7C15 >> 34)
	return step{action: n % 40, group: n / 40 % groupCount, pick: n / 120 % 1000, order: n / 120000 % 4}
}

type model struct {
	t       *testing.T
	usage   usage
	values  []record.Value
	harness *statestoretest.Harness

	region statestore.Region
	set    *aggregates.Set
	inline bool
	cells  *statestore.Cells[aggregates.Group]

	rows, committed [groupCount][]arrival
}

// open builds a set of the call under test, and of the same call twice with a where that they share.
func (m *model) open() {
	calls := slices.Repeat(m.usage.calls(m.t), 3)
	calls[1].Where, calls[1].WhereText = func(row record.Row) bool { return wanted(row[0]) }, "wanted"
	calls[2] = calls[1]
	m.region, m.inline = m.harness.Store.Region(1), aggregates.Inline(calls)
	m.set = aggregates.NewSet(m.region, calls, nil)
	m.cells = statestore.NewCells[aggregates.Group](m.region, 1, groupCodec{m.set})
}

func wanted(x record.Value) bool { return len(x.String())%2 == 1 }

func (m *model) group(i int) *aggregates.Group {
	g, _ := m.cells.Upsert([]byte{byte(i)})
	return g
}

func (m *model) apply(s step) {
	rows := m.rows[s.group]
	switch {
	case s.action == 0:
		m.harness.Restart()
		m.rollBack()
	case s.action == 1:
		m.harness.Rebuild()
		m.rollBack()
	case s.action <= 3:
		m.commit()
	case s.action <= 5:
		m.commit()
		m.harness.Evict()
	case s.action <= 7:
		m.merge(s.group, (s.group+1)%groupCount)
	case s.action <= 21 && m.usage.updating && len(rows) > 0:
		m.retract(s.group, rows[s.pick%len(rows)])
	default:
		m.accumulate(s)
	}
	m.check(s.group)
}

func (m *model) commit() {
	m.harness.Commit()
	for i, rows := range m.rows {
		m.committed[i] = slices.Clone(rows)
	}
}

func (m *model) rollBack() {
	m.open()
	for i, rows := range m.committed {
		m.rows[i] = slices.Clone(rows)
	}
}

func (m *model) accumulate(s step) {
	a := arrival{number: m.region.Arrival()}
	if i := s.pick % (len(m.values) + 1); i < len(m.values) {
		a.x = m.values[i]
	}
	if m.usage.ordered && s.order > 0 {
		a.order = record.Int(int64(s.order - 2))
	}
	lent := a.x.Clone()
	must(m.t, m.set.Accumulate(m.group(s.group), record.Row{lent, a.order}, a.number))
	clear(unsafe.Slice(unsafe.StringData(lent.Text()), len(lent.Text())))
	m.rows[s.group] = append(m.rows[s.group], a)
}

func (m *model) retract(group int, a arrival) {
	must(m.t, m.set.Retract(m.group(group), record.Row{a.x, a.order}))
	earliest := slices.IndexFunc(m.rows[group], func(b arrival) bool { return a.x.Equal(b.x) && a.order.Equal(b.order) })
	m.rows[group] = slices.Delete(m.rows[group], earliest, earliest+1)
}

func (m *model) merge(into, from int) {
	must(m.t, m.set.Merge(m.group(into), m.group(from)))
	m.rows[into] = append(m.rows[into], m.rows[from]...)
	slices.SortFunc(m.rows[into], func(a, b arrival) int { return cmp.Compare(a.number, b.number) })
	if m.inline {
		m.check(from)
		m.set.Reset(m.group(from))
	}
	m.rows[from] = nil
	m.check(from)
}

// empty checks that retracting everything, or else Reset, leaves no entry in any view.
func (m *model) empty() {
	for i := range m.rows {
		for m.usage.updating && len(m.rows[i]) > 0 {
			m.retract(i, m.rows[i][len(m.rows[i])-1])
			m.check(i)
		}
		if !m.usage.updating {
			m.set.Reset(m.group(i))
		}
		m.rows[i] = nil
		m.cells.Delete([]byte{byte(i)})
	}
	m.commit()
	if n := m.harness.Entries(); n != 0 {
		m.t.Fatalf("%d entries are left", n)
	}
}

func (m *model) check(group int) {
	g := cmp.Or(m.cells.Get([]byte{byte(group)}), new(aggregates.Group))
	results, err := m.set.Results(nil, g)
	must(m.t, err)
	if g.Rows != int64(len(m.rows[group])) {
		m.t.Fatalf("Rows is %d, want %d", g.Rows, len(m.rows[group]))
	}
	for call, got := range results {
		held := slices.DeleteFunc(slices.Clone(m.rows[group]), func(a arrival) bool {
			return a.x.IsNull() || m.usage.ordered && a.order.IsNull() || call > 0 && !wanted(a.x)
		})
		if want := naive(m.usage, held); !m.agrees(got, want, held) {
			m.t.Fatalf("call %d over %v is %v, want %v", call, sortedValues(held), got, want)
		}
	}
}

// agrees allows no difference, but for a square root's last digit, subnormals, and a sketch's stated error.
func (m *model) agrees(got, want record.Value, held []arrival) bool {
	if got.Equal(want) || got.Kind() != record.KindDouble || want.Kind() != record.KindDouble {
		return got.Equal(want)
	}
	tolerance := 5e-324
	if strings.HasPrefix(m.usage.name, "stddev") {
		tolerance += want.Double() * 3e-16
	}
	if m.usage.name == "approx_percentile" {
		largest := 0.0
		for _, a := range held {
			if size := math.Abs(a.x.Double()); size <= math.MaxFloat64 {
				largest = max(largest, size)
			}
		}
		if tolerance = 1e-307 + 0.01*largest; largest > 1e308 {
			tolerance = 0.3 * largest // beyond the highest bucket
		}
	}
	return math.Abs(got.Double()-want.Double()) <= tolerance
}

type groupCodec struct{ *aggregates.Set }

func (c groupCodec) Decode(src []byte, g *aggregates.Group) error {
	r := record.NewReader(src)
	return c.Set.Decode(&r, g)
}
