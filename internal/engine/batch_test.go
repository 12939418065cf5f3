package engine_test

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"pgregory.net/rapid"
)

// Every step of a random chain takes and gives the fields g, h and n, so any can follow any.
type row struct {
	G, H string
	N    int64
	time int64
}

func (r row) compare(s row) int {
	return cmp.Or(cmp.Compare(s.N, r.N), strings.Compare(r.H, s.H), strings.Compare(r.G, s.G))
}

// A batchStep recomputes a step's whole result. Only windows that the watermark has closed count.
type batchStep func(rows []row, watermark int64) []row

// A chain is the YAML of some steps, and their meaning.
type chain struct {
	yaml  []string
	batch []batchStep
	// updating and timed describe the rows at the end.
	updating, timed bool
	// lateness makes windows correct their results, in place of waiting for disorder.
	lateness bool
	// sessions can reopen, so their results are right only after the flush.
	sessions bool
}

func (c *chain) add(step batchStep, yaml ...string) {
	c.yaml, c.batch = append(c.yaml, yaml...), append(c.batch, step)
}

func (c *chain) compute(rows []row, watermark int64) []row {
	for _, step := range c.batch {
		rows = step(slices.Clone(rows), watermark)
	}
	return rows
}

const keepFields = "keep: [g, h, n]"

func (c *chain) draw(t *rapid.T) {
	kinds := []func(*rapid.T){c.filter, c.swap, c.aggregate, c.top}
	if !c.updating {
		kinds = append(kinds, c.deduplicate)
	}
	if c.timed {
		kinds = append(kinds, c.window, c.window)
	}
	kinds[rapid.IntRange(0, len(kinds)-1).Draw(t, "step")](t)
}

func (c *chain) filter(*rapid.T) {
	c.add(func(rows []row, _ int64) []row {
		return slices.DeleteFunc(rows, func(r row) bool { return r.N%3 == 0 })
	}, "filter: n % 3 != 0")
}

func (c *chain) swap(*rapid.T) {
	c.add(func(rows []row, _ int64) []row {
		for i, r := range rows {
			rows[i] = row{G: r.H, H: fmt.Sprint(r.N % 2), N: r.N + 1, time: r.time}
		}
		return rows
	}, "map: {g: h, h: string(n % 2), n: n + 1}")
}

// A grouping is a group_by and a select.
type grouping struct {
	byG, byH bool
	function string
}

func drawGrouping(t *rapid.T) grouping {
	return grouping{
		byG: rapid.Bool().Draw(t, "byG"), byH: rapid.Bool().Draw(t, "byH"),
		function: rapid.SampledFrom([]string{"sum(n)", "count()", "min(n)", "max(n)", "count_distinct(n)", "last_value(n, n)"}).Draw(t, "function"),
	}
}

func (g grouping) by() string {
	var fields []string
	if g.byG {
		fields = append(fields, "g")
	}
	if g.byH {
		fields = append(fields, "h")
	}
	if fields == nil {
		return ""
	}
	return "group_by: [" + strings.Join(fields, ", ") + "], "
}

func (g grouping) yaml() string {
	entries := fmt.Sprintf("n: %q", g.function)
	if !g.byG {
		entries += ", g: min(g)"
	}
	if !g.byH {
		entries += ", h: max(h)"
	}
	return g.by() + "select: {" + entries + "}"
}

func (g grouping) split(rows []row) [][]row {
	groups := map[row][]row{}
	for _, r := range rows {
		var key row
		if g.byG {
			key.G = r.G
		}
		if g.byH {
			key.H = r.H
		}
		groups[key] = append(groups[key], r)
	}
	return slices.Collect(maps.Values(groups))
}

func (g grouping) result(rows []row, time int64) row {
	result, sum, distinct := row{G: rows[0].G, time: time}, int64(0), map[int64]bool{}
	for _, r := range rows {
		result.G, result.H, sum, distinct[r.N] = min(result.G, r.G), max(result.H, r.H), sum+r.N, true
	}
	sorted := slices.Sorted(maps.Keys(distinct))
	result.N = map[string]int64{
		"sum(n)": sum, "count()": int64(len(rows)), "count_distinct(n)": int64(len(sorted)),
		"min(n)": sorted[0], "max(n)": sorted[len(sorted)-1], "last_value(n, n)": sorted[len(sorted)-1],
	}[g.function]
	return result
}

func (c *chain) aggregate(t *rapid.T) {
	g := drawGrouping(t)
	c.updating, c.timed = true, false
	c.add(func(rows []row, _ int64) (results []row) {
		for _, group := range g.split(rows) {
			results = append(results, g.result(group, 0))
		}
		return results
	}, fmt.Sprintf("aggregate: {%s, emit: %s}", g.yaml(), rapid.SampledFrom([]string{"on_commit", "every_change"}).Draw(t, "emit")))
}

func (c *chain) top(t *rapid.T) {
	g, limit, ranked := drawGrouping(t), rapid.IntRange(1, 3).Draw(t, "limit"), rapid.Bool().Draw(t, "ranked")
	c.updating, c.timed = true, false
	yaml := []string{fmt.Sprintf("top: {%sorder_by: [n desc, h, g], limit: %d}", g.by(), limit)}
	if ranked {
		yaml = []string{strings.Replace(yaml[0], "}", ", rank: place}", 1), "map: {n: n * place}", keepFields}
	}
	c.add(func(rows []row, _ int64) (results []row) {
		for _, group := range g.split(rows) {
			for i, r := range slices.SortedFunc(slices.Values(group), row.compare)[:min(limit, len(group))] {
				if ranked {
					r.N *= int64(i + 1)
				}
				results = append(results, r)
			}
		}
		return results
	}, yaml...)
}

func (c *chain) deduplicate(t *rapid.T) {
	keep := rapid.SampledFrom([]string{"first", "last"}).Draw(t, "keep")
	// Which duplicate's time survives depends on the order between partitions.
	c.updating, c.timed = keep == "last", false
	c.add(func(rows []row, _ int64) []row {
		slices.SortFunc(rows, row.compare)
		return slices.CompactFunc(rows, func(a, b row) bool { return a.compare(b) == 0 })
	}, "deduplicate: {by: [g, h, n], keep: "+keep+"}")
}

// An assigner returns the bounds of the windows that hold some of the times, which are sorted.
type assigner func(times []int64) [][2]int64

func aligned(bounds func(end int64) (start int64), step int64) assigner {
	return func(times []int64) (windows [][2]int64) {
		for end := times[0] / step * step; end < times[len(times)-1]+100; end += step {
			windows = append(windows, [2]int64{bounds(end), end})
		}
		return windows
	}
}

func sessions(times []int64) (windows [][2]int64) {
	for _, time := range times {
		if last := len(windows) - 1; last >= 0 && time <= windows[last][1] {
			windows[last][1] = time + 7
		} else {
			windows = append(windows, [2]int64{time, time + 7})
		}
	}
	return windows
}

func (c *chain) window(t *rapid.T) {
	assigners := map[string]assigner{
		"tumbling: 20ms":                       aligned(func(end int64) int64 { return end - 20 }, 20),
		"sliding: {size: 30ms, slide: 10ms}":   aligned(func(end int64) int64 { return end - 30 }, 10),
		"cumulating: {size: 40ms, step: 10ms}": aligned(func(end int64) int64 { return (end - 1) / 40 * 40 }, 10),
	}
	if !c.updating {
		assigners["session: 7ms"] = sessions
	}
	kind, g := rapid.SampledFrom(slices.Sorted(maps.Keys(assigners))).Draw(t, "assigner"), drawGrouping(t)
	yaml := "window: {" + kind + ", " + g.yaml()
	if c.lateness {
		yaml, c.updating = yaml+", allowed_lateness: 1h", true
	}
	c.sessions = c.sessions || strings.HasPrefix(kind, "session")
	c.add(func(rows []row, watermark int64) (results []row) {
		for _, group := range g.split(rows) {
			var times []int64
			for _, r := range group {
				times = append(times, r.time)
			}
			for _, w := range assigners[kind](slices.Sorted(slices.Values(times))) {
				inside := slices.DeleteFunc(slices.Clone(group), func(r row) bool { return r.time < w[0] || r.time >= w[1] })
				if len(inside) > 0 && w[1]-1 <= watermark {
					results = append(results, g.result(inside, w[1]-1))
				}
			}
		}
		return results
	}, yaml+"}", keepFields)
}
