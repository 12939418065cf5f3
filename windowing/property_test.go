package windowing

import (
	"cmp"
	"flag"
	"os"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/mullion/mullion/aggregates"
	"github.com/mullion/mullion/record"
)

// TestMain fixes the seed, which -rapid.seed overrides.
func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

func between(t *rapid.T, name string, low, high int64) int64 {
	return rapid.Int64Range(low, high).Draw(t, name)
}

func oneOf(t *rapid.T, name string, choices ...string) string {
	return rapid.SampledFrom(choices).Draw(t, name)
}

func chance(t *rapid.T, name string, oneIn int) bool {
	// Unlike a range, these bits are not drawn towards their extremes.
	n := 0
	for range 5 {
		n *= 2
		if rapid.Bool().Draw(t, name) {
			n++
		}
	}
	return n%oneIn == oneIn-1
}

func sometimes(t *rapid.T, name string, oneIn int, high int64) int64 {
	if !chance(t, name, oneIn) {
		return 0
	}
	return between(t, name, 1, high)
}

func drawConfig(t *rapid.T, assigner, function string) testConfig {
	s := testConfig{
		Assigner: assigner, Size: between(t, "size", 1, 24), Step: between(t, "step", 1, 8),
		Offset: between(t, "offset", -5, 5), Processing: chance(t, "processing", 6), NonKeyed: chance(t, "non-keyed", 5),
		Purge: chance(t, "purge", 5), Function: function, Apply: chance(t, "apply", 4),
	}
	if assigner == "cumulating" {
		s.Step = min(s.Step, s.Size)
	}
	if assigner == "count" {
		s.Size = 1 + s.Size%5
		s.TTL = sometimes(t, "ttl", 2, 20)
		s.Step = cmp.Or(sometimes(t, "slide", 2, 5), s.Size)
		return s
	}
	s.Count = sometimes(t, "count", 3, 4)
	s.Delta = sometimes(t, "delta", 5, 6)
	s.Every = sometimes(t, "every", 4, 9)
	s.EveryWall = sometimes(t, "wall", 5, 9)
	triggered := s.Count+s.Delta+s.Every+s.EveryWall > 0
	s.IgnoreClose = triggered && chance(t, "ignore close", 4)
	if chance(t, "evicts", 3) {
		s.Evictor = oneOf(t, "evictor", "count", "time", "delta")
		s.Evict = between(t, "evict", 1, 6)
		s.EvictAfter = chance(t, "after", 2)
	}
	switch {
	case assigner == "global":
		s.TTL = sometimes(t, "ttl", 2, 20)
		if !triggered {
			s.Count = 2
		}
	case !s.Processing:
		s.Lateness = sometimes(t, "lateness", 2, 25)
	}
	// After a purge, count and sum would processRow the retraction of a row that they no longer hold.
	s.Updating = slices.Contains([]string{"tumbling", "sliding", "cumulating"}, assigner) && !s.Processing &&
		(function == "totals" || function == "list") && !s.Purge && chance(t, "updating", 3)
	return s
}

// A trial feeds the same random input to a model and to a harness that is committed and killed at random.
type trial struct {
	t       *rapid.T
	model   *model
	harness *harness
	// keys are those that its rows are drawn from.
	keys []string
	at   int64
	live []modelRow
	// killNext is set if the next yield is a kill. It must be cleared before each new input:
	// a task would read lost input again, which a harness cannot.
	killNext bool
}

// newTrial returns a trial whose harness is not yet started.
func newTrial(t *rapid.T, s testConfig, usePanes bool, keys []string) *trial {
	h := newHarness(t, s.spec)
	h.usePanes = usePanes
	h.yieldAfterBytes = int(between(t, "yield after", 1, 1000))
	tr := &trial{t: t, model: &model{testConfig: s, now: [2]int64{record.StartOfTime}}, harness: h, keys: keys, at: -20}

	// Yields are too many to draw for each. A kill comes one yield after a commit, to lose some work.
	period := int(between(t, "yields per commit", 2, 30))
	yields := 0
	killsLeft := 4
	h.onYield = func() error {
		yields++
		if tr.killNext {
			tr.killNext = false
			return errKilled
		}
		if yields%period == 0 {
			h.commit()
			h.store.Evict()
			tr.killNext = killsLeft > 0
			killsLeft--
		}
		return nil
	}
	return tr
}

func runTrial(t *rapid.T, s testConfig, usePanes bool) {
	t.Logf("%+v", s)
	tr := newTrial(t, s, usePanes, []string{"a", "b"})
	tr.harness.start()
	tr.runSteps(between(t, "steps", 15, 50))
	// A window that only passes its rows through forgets them once they are emitted.
	if s.Function != "passthrough" || s.Apply || s.Evictor != "" {
		tr.compareInspection()
	}
	tr.finish()
}

func (tr *trial) runSteps(n int64) {
	for range n {
		tr.step()
		tr.compare()
		tr.killNext = false
	}
}

func (tr *trial) step() {
	t := tr.t
	m, h := tr.model, tr.harness
	tr.at += between(t, "gap", 0, 3)
	if chance(t, "jump", 16) {
		tr.at += 40
	}
	switch {
	case chance(t, "watermark", 4):
		if watermark := tr.at - between(t, "lag", 0, 10); watermark > h.watermark {
			m.advance(EventTime, watermark)
			h.advance(watermark)
		}
	case chance(t, "clock", 6):
		now := h.clock + between(t, "elapsed", 1, 12)
		m.advance(ProcessingTime, now)
		h.advanceClock(now)
	case chance(t, "restart", 16):
		h.restart()
	case chance(t, "commit", 8):
		h.commit()
		h.store.Evict()
	case len(tr.keys) > 0:
		h.receive(tr.nextChange())
	}
}

// nextChange draws a change, and applies it to the model only.
func (tr *trial) nextChange() record.Change {
	t := tr.t
	var old, next *modelRow
	var c record.Change
	if tr.model.Updating && len(tr.live) > 0 && chance(t, "retracts", 2) {
		i := len(tr.live) - 1 - int(between(t, "which", 0, int64(len(tr.live)-1)))
		row := tr.live[i]
		old = &row
		tr.live = slices.Delete(tr.live, i, i+1)
		c.Old, c.OldTime = testRow(row.key, row.n), row.at
	}
	if old == nil || chance(t, "updates", 2) {
		next = &modelRow{key: oneOf(t, "key", tr.keys...), n: between(t, "n", 0, 9), at: tr.at - between(t, "delay", 0, 30)}
		if tr.model.NonKeyed {
			next.key = "a" // the model does not carry a key that is just another field
		}
		tr.live = append(tr.live, *next)
		c.New, c.NewTime = testRow(next.key, next.n), next.at
	}
	tr.model.receive(old, next)
	return c
}

func windowOf(line string) string {
	for _, op := range []string{" +I", " -U", " +U", " -D"} {
		line, _, _ = strings.Cut(line, op)
	}
	return line
}

// compare checks the output since its last call, and the counters.
func (tr *trial) compare() {
	m := tr.model
	got := tr.harness.takeOutput()
	if m.manyResults() && m.TTL == 0 {
		for i := 1; i < len(got); i++ {
			window := windowOf(got[i])
			if strings.HasPrefix(got[i-1], window+" +I") && strings.HasPrefix(got[i], window+" -D") {
				tr.t.Fatalf("a firing inserted before it retracted: %q", got)
			}
		}
	}
	compareOutput(tr.t, m.testConfig, got, m.takeOutput())
	if c := tr.harness.counters; c.Unassigned != m.unassigned || c.OrphanRetractions != m.orphans {
		tr.t.Fatalf("%d unassigned and %d orphans, want %d and %d", c.Unassigned, c.OrphanRetractions, m.unassigned, m.orphans)
	}
}

func (s testConfig) manyResults() bool { return s.Apply || s.Function == "passthrough" }

// compareOutput wants the same changes, and for a window with a single result also in the same order.
func compareOutput(t *rapid.T, s testConfig, got, want []string) {
	sortKey := windowOf
	if s.manyResults() {
		sortKey = func(line string) string { return line }
	}
	for _, lines := range [][]string{got, want} {
		slices.SortStableFunc(lines, func(a, b string) int { return cmp.Compare(sortKey(a), sortKey(b)) })
	}
	if !slices.Equal(got, want) {
		t.Fatalf("got\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

// finish lets all time pass, after which only a global window may be left.
func (tr *trial) finish() {
	m, h := tr.model, tr.harness
	watermark := record.EndOfTime
	if chance(tr.t, "no flush", 2) {
		watermark = 1e6
	}
	m.advance(EventTime, watermark)
	h.advance(watermark)
	tr.compare()
	tr.killNext = false
	m.advance(ProcessingTime, 1e6)
	h.advanceClock(1e6)
	tr.compare()
	if len(m.windows) > 0 {
		return
	}
	left := h.store.Entries()
	if cells, ok := h.op.windows.(*cellStore); ok && cells.lastProcessingTime.Get(nil) != nil {
		left--
	}
	if left != 0 {
		tr.t.Fatalf("%d entries are left after the last window", left)
	}
}

var (
	allAssigners = []string{"tumbling", "sliding", "cumulating", "session", "dynamic", "count", "global"}
	allFunctions = []string{"totals", "list", "passthrough", "reduce", "fold"}
)

func TestAgainstModel(t *testing.T) {
	for _, assigner := range allAssigners {
		t.Run(assigner, rapid.MakeCheck(func(t *rapid.T) {
			function := oneOf(t, "function", allFunctions...)
			runTrial(t, drawConfig(t, assigner, function), false)
		}))
	}
}

func drawPanes(t *rapid.T) testConfig {
	s := testConfig{
		Assigner: oneOf(t, "assigner", "sliding", "cumulating"),
		Step:     between(t, "step", 1, 6), Offset: between(t, "offset", -5, 5),
		Lateness: sometimes(t, "lateness", 2, 30), NonKeyed: chance(t, "non-keyed", 4),
		Function: "totals", Text: chance(t, "text", 3),
	}
	s.Size = s.Step + between(t, "overlap", 1, 40)
	return s
}

func TestPanesAgainstModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) { runTrial(t, drawPanes(t), true) })
}

// With no restart, the twoStacks of each key stay in use, and the order between keys and windows is compared too.
func TestPanesPartialsAndCellsAgree(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := drawPanes(t)
		spec := s.spec()
		set := aggregates.NewSet(newHarness(t, s.spec).store.Store.Region(1), spec.Select.Calls, nil)
		paneOf, _ := spec.Panes()
		var harnesses [4]*harness
		for i := range harnesses {
			harnesses[i] = newHarness(t, s.spec)
			harnesses[i].usePanes = i%2 == 1
			harnesses[i].start()
		}
		at := int64(0)
		for range 150 {
			at += between(t, "gap", 0, 2)
			key := oneOf(t, "key", "a", "b")
			n := between(t, "n", 0, 99)
			time := at - between(t, "delay", 0, 40)
			for i, h := range harnesses {
				if i < 2 || time <= h.watermark {
					h.send(key, n, time)
					continue
				}
				var partial aggregates.Group
				h.check(set.Accumulate(&partial, testRow(key, n), h.store.Store.Region(1).Arrival()))
				groupKey := record.AppendFields(nil, testRow(key, n), spec.GroupBy)
				h.check(h.op.ReceivePartial(groupKey, paneOf(time).Start, &partial))
			}
			if at-3 > harnesses[0].watermark && chance(t, "advances", 2) {
				for _, h := range harnesses {
					h.advance(at - 3)
				}
			}
		}
		for i, h := range harnesses {
			h.advance(record.EndOfTime)
			if !slices.Equal(h.lines, harnesses[0].lines) {
				t.Fatalf("harness %d gave\n%s\nwant\n%s", i, strings.Join(h.lines, "\n"), strings.Join(harnesses[0].lines, "\n"))
			}
		}
	})
}
