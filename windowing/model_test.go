package windowing

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/mullion/mullion/record"
)

// A model is the manual read naively: every window keeps its rows in a slice,
// and every firing computes its results afresh.
type model struct {
	testConfig
	now                 [2]int64
	windows             []*modelWindow
	arrivals            int64
	lines               []string
	unassigned, orphans int64
}

type modelRow struct {
	key            string
	n, at, arrival int64
}

type modelWindow struct {
	key string
	Window
	rows    []modelRow
	emitted []modelResult
	closed  bool
	newest  int64

	counted        int64
	every, wall    int64
	first, trigger *modelRow
	seen           int
}

type modelResult struct {
	Window
	text string
}

func (m *model) takeOutput() []string {
	lines := m.lines
	m.lines = nil
	return lines
}

func (m *model) domain() TimeDomain {
	if m.Processing {
		return ProcessingTime
	}
	return EventTime
}

func (m *model) sessions() bool { return m.Assigner == "session" || m.Assigner == "dynamic" }

// closeTime is the time at which a bounded window closes.
func (m *model) closeTime(w Window) int64 {
	if m.Processing {
		return w.End
	}
	return w.End - 1
}

func (m *model) passed(w Window, extra int64) bool {
	return w.Bounded() && m.closeTime(w)+extra <= m.now[m.domain()]
}

func (m *model) assign(row modelRow) (windows []Window) {
	switch m.Assigner {
	case "session":
		return []Window{{row.at, row.at + m.Size}}
	case "dynamic":
		return []Window{{row.at, row.at + max(1, row.n)}}
	case "count", "global":
		return []Window{globalWindow}
	}
	for start := row.at - m.Size + 1; start <= row.at; start++ {
		switch {
		case m.Assigner == "sliding" && (start-m.Offset)%m.Step == 0, m.Assigner == "tumbling" && (start-m.Offset)%m.Size == 0:
			windows = append(windows, Window{start, start + m.Size})
		case m.Assigner == "cumulating" && (start-m.Offset)%m.Size == 0:
			for end := row.at + 1; end <= start+m.Size; end++ {
				if (end-start)%m.Step == 0 || end == start+m.Size {
					windows = append(windows, Window{start, end})
				}
			}
		}
	}
	return windows
}

func (m *model) receive(old, next *modelRow) {
	var due []*modelWindow
	var late []string
	for i, half := range []*modelRow{old, next} {
		if half != nil && m.processRow(*half, i == 0, &due) {
			late = append(late, fmt.Sprintf("late %c[%s %d] at %d", "-+"[i], half.key, half.n, half.at))
		}
	}
	for _, w := range due {
		m.fire(w)
	}
	m.lines = append(m.lines, late...)
}

func (m *model) processRow(row modelRow, retraction bool, due *[]*modelWindow) (late bool) {
	m.arrivals++
	row.arrival = m.arrivals
	if m.Processing {
		row.at = m.now[ProcessingTime]
	}
	key := row.key
	if m.NonKeyed {
		key = "*"
	}
	windows := m.assign(row)
	if len(windows) == 0 {
		m.unassigned++
		return false
	}
	late = true
	held := false
	for _, bounds := range windows {
		w := m.find(key, bounds)
		if w == nil {
			continue
		}
		late = false
		if !retraction {
			w.rows = append(w.rows, row)
		} else if i := slices.IndexFunc(w.rows, func(r modelRow) bool { return r.key == row.key && r.n == row.n }); i >= 0 {
			w.rows = slices.Delete(w.rows, i, i+1)
		} else {
			continue
		}
		held = true
		if m.triggered(w, row) && !slices.Contains(*due, w) {
			*due = append(*due, w)
		}
	}
	if !late && !held {
		m.orphans++
	}
	return late
}

// find returns the window that takes a row, or nil if that is cleaned up.
func (m *model) find(key string, bounds Window) *modelWindow {
	joined := &modelWindow{key: key, Window: bounds, every: never, wall: never, newest: record.StartOfTime}
	var others []*modelWindow
	slices.SortStableFunc(m.windows, func(a, b *modelWindow) int { return cmp.Compare(a.Start, b.Start) })
	for _, w := range m.windows {
		switch {
		case w.key == key && w.Window == bounds && !m.sessions():
			return w
		case w.key == key && m.sessions() && w.Start <= bounds.End && bounds.Start <= w.End:
			joined.merge(w)
		default:
			others = append(others, w)
		}
	}
	if m.passed(joined.Window, m.Lateness) {
		return nil
	}
	m.windows = append(others, joined)
	return joined
}

func (w *modelWindow) merge(from *modelWindow) {
	w.Start, w.End = min(w.Start, from.Start), max(w.End, from.End)
	w.rows = append(w.rows, from.rows...)
	slices.SortFunc(w.rows, func(a, b modelRow) int { return cmp.Compare(a.arrival, b.arrival) })
	w.emitted = append(w.emitted, from.emitted...)
	w.counted += from.counted
	w.every = min(w.every, from.every)
	w.wall = min(w.wall, from.wall)
	w.seen = cmp.Or(w.seen, from.seen)
	if w.first == nil || from.first != nil && from.first.arrival < w.first.arrival {
		w.first = from.first
	}
	if w.trigger == nil || from.trigger != nil && from.trigger.arrival > w.trigger.arrival {
		w.trigger = from.trigger
	}
}

func nextMultiple(after, interval int64) int64 {
	next := after + 1
	for next%interval != 0 {
		next++
	}
	return next
}

func distance(a, b int64) int64 { return max(a-b, b-a) }

func (m *model) triggered(w *modelWindow, row modelRow) bool {
	w.newest = max(w.newest, row.at)
	w.closed = m.passed(w.Window, 0)
	fires := w.closed && !m.IgnoreClose
	every := m.Count
	if m.Assigner == "count" {
		every = m.Step
	}
	w.counted++
	if every > 0 && w.counted >= every {
		w.counted = 0
		fires = true
	}
	if m.Every > 0 && w.every == never {
		w.every = nextMultiple(row.at, m.Every)
	}
	if m.EveryWall > 0 && w.wall == never {
		w.wall = nextMultiple(m.now[ProcessingTime], m.EveryWall)
	}
	w.first = cmp.Or(w.first, &row)
	if m.Delta > 0 && distance(row.n, cmp.Or(w.trigger, w.first).n) > m.Delta {
		w.trigger = &row
		fires = true
	}
	return fires
}

func (m *model) advance(d TimeDomain, now int64) {
	m.now[d] = now
	own := d == m.domain()
	m.windows = slices.DeleteFunc(m.windows, func(w *modelWindow) bool {
		through := now
		var ends, fires bool
		if own && m.passed(w.Window, m.Lateness) {
			through = m.closeTime(w.Window) + m.Lateness
			ends = true
		} else if own && m.TTL > 0 && now != record.EndOfTime && w.newest+m.TTL <= now {
			through = w.newest + m.TTL
			ends = true
		}
		if own && w.every != never && w.every <= through {
			w.every = never
			fires = true
			if now != record.EndOfTime {
				w.every = nextMultiple(now, m.Every)
			}
		}
		if d == ProcessingTime && w.wall <= through {
			w.wall = nextMultiple(now, m.EveryWall)
			fires = true
		}
		if own && !w.closed && m.passed(w.Window, 0) {
			w.closed = true
			fires = fires || !m.IgnoreClose
		}
		if fires {
			m.fire(w)
		}
		if ends && m.TTL > 0 {
			m.emitDifference(w, nil)
		}
		return ends
	})
}

func (m *model) fire(w *modelWindow) {
	if m.Assigner == "count" {
		w.rows = w.rows[max(0, int64(len(w.rows))-m.Size):]
	}
	if !m.EvictAfter {
		m.evict(w)
	}
	if len(w.rows) > 0 {
		m.emitDifference(w, m.results(w))
	} else if m.Updating {
		m.emitDifference(w, nil)
	}
	if m.EvictAfter {
		m.evict(w)
	}
	if m.Purge {
		w.rows = nil
	}
	if m.Purge || m.Assigner == "count" {
		w.emitted = nil
	}
}

func (m *model) evict(w *modelWindow) {
	all := w.rows
	w.rows = nil
	for i, row := range all {
		newest := slices.MaxFunc(all, func(a, b modelRow) int { return cmp.Compare(a.at, b.at) })
		if !map[string]bool{
			"count": int64(len(all)-i) > m.Evict,
			"time":  newest.at-row.at >= m.Evict,
			"delta": distance(row.n, all[len(all)-1].n) >= m.Evict,
		}[m.Evictor] {
			w.rows = append(w.rows, row)
		}
	}
}

func (m *model) results(w *modelWindow) (results []string) {
	var texts []string
	var sum int64
	highest := w.rows[0].n
	reduced := w.rows[0].n
	for i, row := range w.rows {
		texts = append(texts, fmt.Sprint(row.n))
		sum += row.n
		highest = max(highest, row.n)
		if i > 0 {
			reduced = (reduced*3 + row.n) % 1000
		}
	}
	results = map[string][]string{
		"totals":      {fmt.Sprint(len(texts), sum, highest, w.rows[len(texts)-1].n)},
		"list":        {fmt.Sprintf("[%s] %v", strings.Join(texts, ","), w.closed)},
		"reduce":      {fmt.Sprint(reduced)},
		"fold":        {"start-" + strings.Join(texts, "")},
		"passthrough": texts,
	}[m.Function]
	if !m.Apply {
		return results
	}
	for i, text := range results {
		results[i] = text[strings.LastIndex(text, " ")+1:]
	}
	w.seen += len(results)
	return append(results, fmt.Sprint("seen=", w.seen))
}

func (m *model) emit(w *modelWindow, op string, r modelResult) {
	bounds := ""
	if r.Bounded() {
		bounds = fmt.Sprintf(" [%d,%d)", r.Start, r.End)
	}
	m.lines = append(m.lines, fmt.Sprintf("%s%s %s %s", w.key, bounds, op, r.text))
}

func (m *model) emitDifference(w *modelWindow, texts []string) {
	old := w.emitted
	w.emitted = nil
	for _, text := range texts {
		w.emitted = append(w.emitted, modelResult{w.Window, text})
	}
	fresh := slices.Clone(w.emitted)
	updates := !m.Apply && m.Function != "passthrough" && len(fresh) > 0
	for _, result := range old {
		if i := slices.Index(fresh, result); i >= 0 {
			fresh = slices.Delete(fresh, i, i+1)
		} else if updates && result.Window == w.Window {
			m.emit(w, "-U", result)
			m.emit(w, "+U", fresh[0])
			fresh = nil
		} else {
			m.emit(w, "-D", result)
		}
	}
	for _, result := range fresh {
		m.emit(w, "+I", result)
	}
}
