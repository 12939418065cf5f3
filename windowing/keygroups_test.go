package windowing

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/cespare/xxhash/v2"
	"pgregory.net/rapid"

	"github.com/mullion/mullion/record"
	"github.com/mullion/mullion/statestore"
)

func taskOf(key []byte, tasks int) int { return int(xxhash.Sum64(key) % uint64(tasks)) }

func everyKey([]byte) bool { return true }

// copyFrom starts h on the selected keys of old tasks. It commits and evicts at each yield, and counts those.
func (h *harness) copyFrom(old []*harness, selected func(key []byte) bool) (yields int) {
	h.watermark = record.EndOfTime
	for _, source := range old {
		h.watermark = min(h.watermark, source.watermark)
	}
	h.start()
	yield := func() error {
		yields++
		h.commit()
		h.store.Evict()
		return nil
	}
	for _, source := range old {
		source.commit()
		h.check(source.store.Store.Persist())
		h.check(source.store.Snapshot(func(snapshot *statestore.Store) error {
			return h.op.CopyKeys(snapshot.Region(1), selected, yield)
		}))
	}
	h.commit()
	return yields
}

// stopAtYield runs a call up to its n-th yield, and reports whether it had that many.
// The operator is of no use afterwards, but its state is fit to commit.
func (h *harness) stopAtYield(n int64, call func() error) (stopped bool) {
	h.onYield = func() error {
		n--
		if n == 0 {
			return errKilled
		}
		return nil
	}
	err := call()
	if errors.Is(err, errKilled) {
		return true
	}
	h.check(err)
	return false
}

// A stage is the tasks that share a step's keys by hash. Each has its own watermark, clock and model.
type stage struct {
	t        *rapid.T
	config   testConfig
	usePanes bool
	tasks    []*trial
	// got and want collect the output from before a rescale until the new tasks have caught up.
	got, want []string
}

func (s *stage) taskOf(key string, tasks int) int {
	if s.config.NonKeyed {
		return taskOf(nil, tasks)
	}
	return taskOf(storedKey(key), tasks)
}

func (s *stage) newTasks() []*trial {
	tasks := make([]*trial, between(s.t, "tasks", 1, 3))
	for i := range tasks {
		keys := slices.DeleteFunc(strings.Fields("a b c d e"), func(key string) bool { return s.taskOf(key, len(tasks)) != i })
		tasks[i] = newTrial(s.t, s.config, s.usePanes, keys)
	}
	return tasks
}

func (s *stage) collectOutput() {
	for _, tr := range s.tasks {
		s.got = append(s.got, tr.harness.takeOutput()...)
		s.want = append(s.want, tr.model.takeOutput()...)
	}
}

// interrupt stops each task between inputs, with deferred firings, or within a firing or an advance.
// It returns the highest watermark and clock that any may have begun.
func (s *stage) interrupt() (target domainTimes) {
	t := s.t
	target[EventTime] = record.StartOfTime
	for _, tr := range s.tasks {
		target[EventTime] = max(target[EventTime], tr.harness.watermark, tr.at-between(t, "lag", 0, 20))
		target[ProcessingTime] = max(target[ProcessingTime], tr.harness.clock+between(t, "elapsed", 0, 12))
	}
	domain := EventTime
	if chance(t, "stops in processing time", 4) {
		// The new tasks advance their watermark first. For the model's order of firings, that must find nothing to do.
		domain = ProcessingTime
		for _, tr := range s.tasks {
			tr.model.advance(EventTime, target[EventTime])
			tr.harness.advance(target[EventTime])
		}
	}
	for _, tr := range s.tasks {
		h := tr.harness
		switch stop := oneOf(t, "stop", "advance", "firing", "row", "idle"); {
		case stop == "advance":
			tr.model.advance(domain, target[domain])
			h.stopAtYield(between(t, "yields", 1, 8), func() error { return h.op.advanceTime(domain, target[domain]) })
		case stop != "idle" && len(tr.keys) > 0:
			change := tr.nextChange()
			h.check(h.op.Receive(&change))
			if stop == "firing" {
				h.stopAtYield(between(t, "yields", 1, 4), h.op.Resume)
			}
		}
	}
	return target
}

// rescale replaces the tasks with new ones, and moves the models' windows as CopyKeys should move the operators'.
func (s *stage) rescale() {
	s.collectOutput()
	var old []*harness
	for _, tr := range s.tasks {
		old = append(old, tr.harness)
	}
	tasks := s.newTasks()
	for i, tr := range tasks {
		tr.harness.copyFrom(old, func(key []byte) bool { return taskOf(key, len(tasks)) == i })
		if chance(s.t, "restores the copy", 2) {
			tr.harness.kill()
		}
		for _, from := range s.tasks {
			tr.at = max(tr.at, from.at)
			tr.model.arrivals = max(tr.model.arrivals, from.model.arrivals)
			for _, w := range from.model.windows {
				if s.taskOf(w.key, len(tasks)) == i {
					tr.model.windows = append(tr.model.windows, w)
				}
			}
			for _, row := range from.live {
				if s.taskOf(row.key, len(tasks)) == i {
					tr.live = append(tr.live, row)
				}
			}
		}
	}
	s.tasks = tasks
}

// catchUp does what CopyKeys asks of a new task before its first row.
func (s *stage) catchUp(target domainTimes) {
	for _, tr := range s.tasks {
		h := tr.harness
		h.retryAfterKills(func() error { return h.op.AdvanceWatermark(target[EventTime]) })
		h.watermark = target[EventTime]
		tr.killNext = false
		h.retryAfterKills(func() error { return h.op.AdvanceClock(target[ProcessingTime]) })
		h.clock = target[ProcessingTime]
		tr.killNext = false
		tr.model.advance(EventTime, target[EventTime])
		tr.model.advance(ProcessingTime, target[ProcessingTime])
	}
	s.collectOutput()
	compareOutput(s.t, s.config, s.got, s.want)
}

func runRescale(t *rapid.T, config testConfig, usePanes bool) {
	t.Logf("%+v", config)
	s := &stage{t: t, config: config, usePanes: usePanes}
	s.tasks = s.newTasks()
	for _, tr := range s.tasks {
		tr.harness.start()
		tr.runSteps(between(t, "steps before", 8, 30))
	}
	target := s.interrupt()
	s.rescale()
	if chance(t, "rescales again", 4) {
		s.rescale()
	}
	s.catchUp(target)
	for _, tr := range s.tasks {
		tr.runSteps(between(t, "steps after", 3, 15))
		tr.finish()
	}
}

func TestCopyKeysAgainstModel(t *testing.T) {
	for _, assigner := range allAssigners {
		t.Run(assigner, rapid.MakeCheck(func(t *rapid.T) {
			runRescale(t, drawConfig(t, assigner, oneOf(t, "function", allFunctions...)), false)
		}))
	}
	t.Run("panes", rapid.MakeCheck(func(t *rapid.T) { runRescale(t, drawPanes(t), true) }))
}

// Both old tasks stop at the same yield, so the new one has two firings to resume, each with a journal.
func TestCopyKeysRollsBackKeyStateAtAnyYield(t *testing.T) {
	spec := applying(tumbling10, &running{}, textField)
	var want []string
	for _, key := range []string{"a", "b"} {
		want = append(want, key+" [0,10) +I 1 true", key+" [0,10) +I 2 true", key+" [10,20) +I 3 true", key+" [10,20) +I 4 true")
	}
	stopped := true
	for n := int64(1); stopped; n++ {
		var old []*harness
		var got []string
		for _, key := range []string{"a", "b"} {
			h := newHarness(t, spec)
			h.yieldAfterBytes = 1
			h.start()
			for _, at := range []int64{1, 2, 11, 12} {
				h.send(key, 0, at)
			}
			stopped = h.stopAtYield(n, func() error { return h.op.AdvanceWatermark(19) })
			got = append(got, h.takeOutput()...)
			old = append(old, h)
		}
		h := newHarness(t, spec)
		h.copyFrom(old, everyKey)
		h.advance(19)
		got = append(got, h.takeOutput()...)
		slices.Sort(got)
		if !slices.Equal(got, want) {
			t.Errorf("after a stop at yield %d: got %q", n, got)
		}
		if entries := h.store.Entries(); entries != 4 {
			t.Errorf("after a stop at yield %d: %d entries, want a scope id and a total for each key", n, entries)
		}
	}
}

// These windows are large enough for accumulators to keep views, and for a copy to yield within one scope.
func TestCopyKeysOfLargeWindows(t *testing.T) {
	const rows = 4000
	for name, config := range map[string]testConfig{
		"an accumulator's view":    {Function: "list"},
		"a view within the firing": {Function: "list", Evictor: "count", Evict: rows - 10},
		"results being compared":   {Function: "passthrough", Evictor: "count", Evict: rows - 10},
	} {
		config.Assigner = "tumbling"
		config.Size = 10
		config.Lateness = 5
		config.Count = rows / 2
		fill := func() *harness {
			h := newHarness(t, config.spec).start()
			for n := range int64(rows + 50) {
				h.send("a", n, 0)
			}
			h.takeOutput()
			return h
		}
		finish := func(h *harness) []string {
			h.advance(9)
			h.send("a", -1, 0)
			h.advance(record.EndOfTime)
			return h.takeOutput()
		}
		want := finish(fill())
		for _, n := range []int64{2, 8} {
			t.Run(fmt.Sprint(name, " at yield ", n), func(t *testing.T) {
				old := fill()
				old.stopAtYield(n, func() error { return old.op.AdvanceWatermark(9) })
				h := newHarness(t, config.spec)
				if yields := h.copyFrom([]*harness{old}, everyKey); yields < 10 {
					t.Errorf("the copy yielded %d times", yields)
				}
				if got := append(old.takeOutput(), finish(h)...); !slices.Equal(got, want) {
					t.Errorf("the output has %d changes, and differs from the %d of one task", len(got), len(want))
				}
				if left := h.store.Entries(); left != 0 {
					t.Errorf("%d entries are left", left)
				}
			})
		}
	}
}

func TestCopyKeysKeepsTheClockFromGoingBack(t *testing.T) {
	spec := testConfig{Assigner: "tumbling", Size: 10, Processing: true, Function: "fold"}.spec
	ahead, behind := newHarness(t, spec).start(), newHarness(t, spec).start()
	ahead.advanceClock(15)
	ahead.send("a", 1, 0)
	ahead.advanceClock(20)
	wantLines(t, ahead, "a [10,20) +I start-1")
	behind.send("b", 1, 0)
	behind.advanceClock(12)

	h := newHarness(t, spec)
	h.copyFrom([]*harness{ahead, behind}, everyKey)
	h.kill()
	h.advanceClock(12)
	h.send("a", 2, 0)
	h.advanceClock(30)
	wantLines(t, h, "a [20,30) +I start-2")
}
