package keyed_test

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/mullion/mullion/internal/operator/dedup"
	"github.com/mullion/mullion/internal/operator/topn"
	"github.com/mullion/mullion/record"
)

// A subject is an operator, and the batch query that it must agree with.
type subject struct {
	build    builder
	updating bool
	ttl      int64
	// query gives the result for the rows of one group, in order of arrival.
	query func(rows []record.Row) []record.Row
	// dropsDuplicates says that only a group's first row counts.
	dropsDuplicates bool
}

func subjects() map[string]subject {
	subjects := map[string]subject{}
	for _, input := range []subject{{}, {ttl: 6}, {updating: true}} {
		for _, option := range []bool{false, true} {
			name := fmt.Sprintf("updating=%t,ttl=%d,", input.updating, input.ttl)
			subjects[fmt.Sprint("aggregate,", name, "everyChange=", option)] = aggregateSubject(input, option)
			for _, limit := range []int{1, 3} {
				subjects[fmt.Sprint("top,", name, "limit=", limit, ",ranked=", option)] = topSubject(input, limit, option)
			}
			if !input.updating {
				subjects[fmt.Sprint("deduplicate,", name, "keepLast=", option)] = deduplicateSubject(input, option)
			}
		}
	}
	return subjects
}

func TestAgainstRecomputation(t *testing.T) {
	steps := rapid.SliceOfN(rapid.Uint64Min(1<<32), 400, 400)
	for name, s := range subjects() {
		t.Run(name, func(t *testing.T) {
			for seed := range 6 {
				m := model{t: t, subject: s, rig: newRig(t, s.build)}
				for _, n := range steps.Example(seed) {
					// rapid favours small numbers, and choices should be even.
					m.dice = n * 0x9E3779B97F4A7C15 >> 16
					m.step()
				}
				m.empty()
			}
		})
	}
}

func aggregateSubject(s subject, everyChange bool) subject {
	s.build = aggregateOf(byUser(s.ttl), everyChange, call("count", tagField, s.updating), call("max", nField, s.updating))
	s.query = func(rows []record.Row) []record.Row {
		tags := slices.DeleteFunc(slices.Clone(rows), func(row record.Row) bool { return row[tagField].IsNull() })
		highest := slices.MaxFunc(rows, func(a, b record.Row) int { return a[nField].Compare(b[nField]) })
		return []record.Row{{rows[0][userField], record.Int(int64(len(tags))), highest[nField]}}
	}
	return s
}

// topSubject orders by n descending, and with a limit of 1 by tag too. Without that, distinct rows tie.
func topSubject(s subject, limit int, ranked bool) subject {
	order := []topn.Order{{Field: nField, Descending: true}}
	if limit == 1 {
		order = append(order, topn.Order{Field: tagField, Descending: ranked})
	}
	s.build = topOf(topn.Spec{Grouping: byUser(s.ttl), OrderBy: order, Limit: limit, Ranked: ranked, Updating: s.updating})
	s.query = func(rows []record.Row) []record.Row {
		rows = slices.SortedStableFunc(slices.Values(rows), func(a, b record.Row) (result int) {
			for _, term := range order {
				x, y := a[term.Field], b[term.Field]
				if term.Descending || x.IsNull() || y.IsNull() {
					x, y = y, x
				}
				result = cmp.Or(result, x.Compare(y))
			}
			return result
		})[:min(limit, len(rows))]
		for i := range rows {
			if ranked {
				rows[i] = append(rows[i].Clone(), record.Int(int64(i+1)))
			}
		}
		return rows
	}
	return s
}

func deduplicateSubject(s subject, keepLast bool) subject {
	s.build = deduplicateOf(dedup.Spec{Grouping: byUser(s.ttl), KeepLast: keepLast})
	s.dropsDuplicates = !keepLast
	s.query = func(rows []record.Row) []record.Row { return rows[len(rows)-1:] }
	return s
}

type timedRow struct {
	row  record.Row
	time int64
}

type input struct {
	// held is in order of arrival. passed lists the rows that keep: first has let through.
	held      []timedRow
	passed    []record.Row
	watermark int64
}

type model struct {
	subject
	t                *testing.T
	rig              *rig
	dice             uint64
	input, committed input
}

func (m *model) roll(sides int) int {
	n := m.dice % uint64(sides)
	m.dice /= uint64(sides)
	return int(n)
}

func (m *model) randomRow() record.Row {
	users := record.Row{{}, record.String("a"), record.String("b")}
	numbers := record.Row{{}, record.Int(-300), record.Int(0), record.Int(1), record.Int(2)}
	tags := record.Row{{}, record.String(""), record.String("x"), record.String("xy")}
	return record.Row{users[m.roll(len(users))], numbers[m.roll(len(numbers))], tags[m.roll(len(tags))]}
}

func (m *model) step() {
	switch action := m.roll(40); {
	case action == 0:
		m.rig.harness.Restart()
		m.rollBack()
	case action == 1:
		m.rig.harness.Rebuild()
		m.rollBack()
	case action <= 4:
		m.commit()
		m.rig.harness.Evict()
	case action <= 10:
		m.rig.drain()
		m.check()
	case action <= 14:
		m.advance(m.input.watermark + 1 + int64(m.roll(8)))
	case action <= 22 && m.updating && len(m.input.held) > 0:
		m.send(m.input.held[m.roll(len(m.input.held))].row, nil)
	case action <= 30 && m.updating && len(m.input.held) > 0:
		m.send(m.input.held[m.roll(len(m.input.held))].row, m.randomRow())
	default:
		m.send(nil, m.randomRow())
	}
}

func (m *model) commit() {
	m.rig.commit()
	m.check()
	m.committed = m.input.clone()
}

func (m *model) rollBack() {
	m.rig.open()
	m.input = m.committed.clone()
}

func (in input) clone() input {
	return input{slices.Clone(in.held), slices.Clone(in.passed), in.watermark}
}

func (m *model) send(before, after record.Row) {
	c := record.Change{Old: before.Clone(), New: after.Clone(), NewTime: m.input.watermark - 8 + int64(m.roll(16))}
	m.rig.must(m.rig.operator.Receive(&c))
	clear(c.Old)
	clear(c.New)
	m.noteChange(before, after, c.NewTime)
}

func (m *model) noteChange(before, after record.Row, time int64) {
	if before.Equal(after) {
		return
	}
	if before != nil {
		earliest := slices.IndexFunc(m.input.held, func(r timedRow) bool { return r.row.Equal(before) })
		m.input.held = slices.Delete(m.input.held, earliest, earliest+1)
	}
	if after != nil && (!m.dropsDuplicates || m.groups()[after[userField].String()] == nil) {
		m.input.held = append(m.input.held, timedRow{after, time})
		m.input.passed = append(m.input.passed, after)
	}
}

func (m *model) advance(watermark int64) {
	kill := m.roll(3) == 0
	m.rig.killAtYield = kill
	m.rig.advance(watermark)
	m.noteWatermark(watermark)
	if kill {
		m.commit()
	}
}

func (m *model) noteWatermark(watermark int64) {
	m.input.watermark = watermark
	for user, rows := range m.groups() {
		latest := slices.MaxFunc(rows, func(a, b timedRow) int { return cmp.Compare(a.time, b.time) })
		if m.ttl > 0 && latest.time+m.ttl <= watermark {
			m.input.held = slices.DeleteFunc(m.input.held, func(r timedRow) bool { return r.row[userField].String() == user })
		}
	}
}

func (m *model) groups() map[string][]timedRow {
	groups := map[string][]timedRow{}
	for _, r := range m.input.held {
		user := r.row[userField].String()
		groups[user] = append(groups[user], r)
	}
	return groups
}

func (m *model) result() (result []record.Row) {
	for _, group := range m.groups() {
		var rows []record.Row
		for _, r := range group {
			rows = append(rows, r.row)
		}
		result = append(result, m.query(rows)...)
	}
	if m.dropsDuplicates {
		return m.input.passed
	}
	return result
}

func (m *model) check() {
	want := map[string]int{}
	for _, row := range m.result() {
		want[text(row)]++
	}
	if !maps.Equal(m.rig.output.table, want) {
		m.t.Fatalf("the table is %v, want %v", m.rig.output.table, want)
	}
}

// empty retracts or expires every row, and checks that no state is left.
func (m *model) empty() {
	for m.updating && len(m.input.held) > 0 {
		m.send(m.input.held[0].row, nil)
	}
	m.advance(m.input.watermark + 100)
	m.commit()
	if n := m.rig.harness.Entries(); n != 0 && (m.updating || m.ttl > 0) {
		m.t.Fatalf("%d entries are left", n)
	}
}
