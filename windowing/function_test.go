package windowing

import (
	"errors"
	"fmt"
	"iter"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/mullion/mullion/record"
	"github.com/mullion/mullion/statestore"
)

var tumbling10 = testConfig{Assigner: "tumbling", Size: 10}

func applying(s testConfig, f WindowFunction[record.Row], fields record.Schema) func() Spec {
	return func() Spec {
		spec := s.spec()
		spec.Apply = &Apply{Function: f, Fields: fields, Params: Params{"unit": "kg"}}
		return spec
	}
}

func wantLines(t *testing.T, h *harness, want ...string) {
	t.Helper()
	if got := h.takeOutput(); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func sumRows(acc, row record.Row) (record.Row, error) {
	acc[1] = record.Int(acc[1].Int() + row[1].Int())
	return acc, nil
}

func appendDigit(acc []string, row record.Row) ([]string, error) {
	acc[0] += row[1].String()
	return acc, nil
}

// firstText is a non-keyed rich function that notes the calls that it gets.
type firstText struct{ calls []string }

func (f *firstText) Open(c *RuntimeContext) error {
	c.Metrics.Counter("opened").Add(1)
	f.calls = append(f.calls, fmt.Sprint("open ", c.Params["unit"]))
	return nil
}

func (f *firstText) Close() error {
	f.calls = append(f.calls, "close")
	return nil
}

func (f *firstText) ApplyAll(_ Window, values iter.Seq[[]string], out Collector) error {
	value := slices.Collect(values)[0]
	defer clear(value)
	return out.Collect(record.Row{record.String(value[0])})
}

var textField = record.Schema{{Name: "text", Type: stringType}}

func TestFunctionsKeyedAndNot(t *testing.T) {
	double := WindowFunc[record.Row](func(key record.Row, _ Window, rows iter.Seq[record.Row], out Collector) error {
		clear(key)
		return out.Collect(testRow("x", 2*slices.Collect(rows)[0][1].Int()))
	})
	fold := FoldApply([]string{"start-"}, statestore.JSON[[]string](), appendDigit, All(&firstText{}))
	for _, c := range []struct {
		function Function
		fields   record.Schema
		want     []string
	}{
		{ReduceIterable(sumRows), testInput, []string{"15", "6"}},
		{ReduceApply(sumRows, double), testInput, []string{"30", "12"}},
		{fold, textField, []string{"start-12345", "start-6"}},
		{PassThrough(), testInput, []string{"1", "2", "3", "4", "5", "6"}},
	} {
		for _, s := range []testConfig{tumbling10, {Assigner: "tumbling", Size: 10, NonKeyed: true}, {Assigner: "session", Size: 2}} {
			h := newHarness(t, applying(s, All(c.function), c.fields)).start()
			for i, at := range []int64{1, 2, 3, 4, 5, 10} {
				h.send("a", int64(i+1), at)
				h.restart()
			}
			h.advance(record.EndOfTime)
			var got []string
			for _, line := range h.lines {
				_, value, _ := strings.Cut(line, "+I ")
				got = append(got, value)
			}
			if !slices.Equal(got, c.want) {
				t.Errorf("%+v: got %q, want %q", s, h.lines, c.want)
			}
		}
	}
}

func TestApplyAllOutsideAnOperator(t *testing.T) {
	var out singleCollector
	rows := slices.Values([]record.Row{testRow("a", 1), testRow("b", 2)})
	if err := ReduceIterable(sumRows).ApplyAll(Window{}, rows, &out); err != nil || !out.row.Equal(testRow("a", 3)) {
		t.Errorf("got %v, %v", out.row, err)
	}
}

func TestFoldApplyKeepsOneValueAndPassesOpenAndCloseOn(t *testing.T) {
	inner := &firstText{}
	s := testConfig{Assigner: "tumbling", Size: 10, Lateness: 5}
	function := FoldApply([]string{""}, statestore.JSON[[]string](), appendDigit, All(inner))
	h := newHarness(t, applying(s, function, textField)).start()
	for n := range int64(5) {
		h.send("a", n, 0)
	}
	if got := h.store.Entries(); got != 2 {
		t.Errorf("%d entries, want the window and its timer", got)
	}
	h.advance(9)
	h.send("a", 5, 0)
	wantLines(t, h, "a [0,10) +I 01234", "a [0,10) -D 01234", "a [0,10) +I 012345")
	h.check(h.op.Close())
	if !slices.Equal(inner.calls, []string{"open kg", "close"}) {
		t.Errorf("calls: %q", inner.calls)
	}
}

// running emits each row's number among those of its key, in all windows.
type running struct{ runtime *RuntimeContext }

func (f *running) Open(c *RuntimeContext) error {
	f.runtime = c
	return nil
}

func (f *running) Apply(_ record.Row, _ Window, rows iter.Seq[record.Row], out Collector) error {
	total := statestore.NewValue(f.runtime.KeyState(), "total", statestore.Int64s)
	for range rows {
		n, _ := total.Get()
		total.Set(n + 1)
		// A function that ignores the error must not hide it.
		_ = out.Collect(record.Row{record.String(fmt.Sprint(n+1, f.runtime.Closed()))})
	}
	return nil
}

func TestKeyStateAppliesOnceAcrossAKillAtAnyYield(t *testing.T) {
	yields := 1 // in the last run
	for killAt := 1; killAt <= yields; killAt++ {
		h := newHarness(t, applying(tumbling10, &running{}, textField))
		h.yieldAfterBytes = 1
		yields = 0
		h.onYield = func() error {
			h.commit()
			yields++
			if yields == killAt {
				return errKilled
			}
			return nil
		}
		h.start()
		for _, at := range []int64{1, 2, 11, 12} {
			h.send("a", 0, at)
		}
		h.send("b", 0, 13)
		h.advance(record.EndOfTime)
		wantLines(t, h, "a [0,10) +I 1 true", "a [0,10) +I 2 true",
			"a [10,20) +I 3 true", "a [10,20) +I 4 true", "b [10,20) +I 1 true")
	}
}

func TestLongFiringYieldsOftenAndNeverInReceive(t *testing.T) {
	const rows = 20_000
	h := newHarness(t, testConfig{Assigner: "global", Count: rows, Function: "passthrough"}.spec).start()
	for n := range int64(rows - 1) {
		h.send("a", n, 0)
	}
	h.onYield = func() error { return errors.New("yielded in Receive") }
	h.check(h.op.Receive(&record.Change{New: testRow("a", rows-1)}))
	wantLines(t, h)
	h.commit()
	h.kill()

	var yields, longest int
	h.onYield = func() error {
		longest = max(longest, len(h.lines)-h.committed)
		yields++
		if yields == 10 {
			return errKilled
		}
		h.commit()
		return nil
	}
	h.retryAfterKills(func() error { return h.op.Resume() })
	if len(h.lines) != rows || yields < 10 || longest > 1000 {
		t.Fatalf("%d rows in %d commits of at most %d", len(h.lines), yields, longest)
	}
	for n, line := range h.lines {
		if line != fmt.Sprint("a +I ", n) {
			t.Fatalf("row %d is %q", n, line)
		}
	}
}

func TestDeferredFiringComesBeforeTheNextRow(t *testing.T) {
	h := newHarness(t, testConfig{Assigner: "count", Size: 1, Step: 1, Function: "fold", Apply: true}.spec).start()
	h.onYield = func() error { return errors.New("yielded in Receive") }
	h.check(h.op.Receive(&record.Change{New: testRow("a", 1)}))
	h.check(h.op.Receive(&record.Change{New: testRow("a", 2)}))
	wantLines(t, h, "a +I start-1", "a +I seen=1")
}

// closures are a trigger, an evictor and an assigner made of closures.
type closures struct {
	onElement func(*TriggerContext, Element) (TriggerResult, error)
	onTimer   func(*TriggerContext, Timer) (TriggerResult, error)
	evict     func(Elements) error
	assign    func(Element) ([]Window, error)
}

func (f closures) OnElement(c *TriggerContext, e Element) (TriggerResult, error) {
	return f.onElement(c, e)
}
func (f closures) OnTimer(c *TriggerContext, t Timer) (TriggerResult, error) { return f.onTimer(c, t) }
func (f closures) Evict(_ Window, rows Elements) error                       { return f.evict(rows) }
func (f closures) AssignWindows(_ []Window, e Element) ([]Window, error)     { return f.assign(e) }

func changed(s testConfig, change func(*Spec)) func() Spec {
	return func() Spec {
		spec := s.spec()
		change(&spec)
		return spec
	}
}

func TestUsersTrigger(t *testing.T) {
	var kept []record.Row
	trigger := closures{
		onElement: func(c *TriggerContext, e Element) (TriggerResult, error) {
			kept = append(kept, e.Row)
			if e.Row[1].Int() == 9 {
				c.SetTimer(EventTime, e.Time)
				return Continue, nil
			}
			return TriggerResult(e.Row[1].Int()), nil
		},
		onTimer: func(c *TriggerContext, t Timer) (TriggerResult, error) {
			c.SetTimer(EventTime, t.Time)
			return Fire, nil
		},
	}
	h := newHarness(t, changed(testConfig{Function: "fold"}, func(s *Spec) { s.Triggers = []Trigger{trigger} })).start()
	for _, result := range []TriggerResult{Continue, Fire, FireAndPurge, Continue, Purge, Fire} {
		h.send("a", int64(result), 0)
	}
	wantLines(t, h, "a +I start-01", "a -U start-01", "a +U start-013", "a +I start-1")
	if !kept[1].Equal(testRow("a", 1)) {
		t.Errorf("a kept row became %v", kept[1])
	}
	// A timer that is always set in the past fires once for each advance, and lets a flush end.
	h.send("b", 9, 0)
	h.advance(5)
	h.send("b", 0, 0)
	h.advance(record.EndOfTime)
	wantLines(t, h, "b +I start-9", "b -U start-9", "b +U start-90")
}

func TestUsersEvictorSeesTheSameRowsAfterAKill(t *testing.T) {
	// Run twice on what it left, this would remove too much.
	evictor := closures{evict: func(rows Elements) error {
		for _, every := range []int{2, 3} {
			i := 0
			for range rows.All() {
				i++
				if i%every == 0 {
					rows.Remove()
				}
			}
		}
		return nil
	}}
	for killAt := 1; killAt < 30; killAt++ {
		h := newHarness(t, changed(testConfig{Assigner: "tumbling", Size: 10, Function: "fold"}, func(s *Spec) { s.Evictor = evictor }))
		yields := 0
		h.yieldAfterBytes = 1
		h.onYield = func() error {
			h.commit()
			yields++
			if yields == killAt {
				return errKilled
			}
			return nil
		}
		h.start()
		for n := range int64(9) {
			h.send("a", n+1, 0)
		}
		h.advance(9)
		wantLines(t, h, "a [0,10) +I start-157")
		if h.store.Entries() != 0 {
			t.Errorf("state is left after a kill at yield %d", killAt)
		}
	}
}

func TestUsersAssigner(t *testing.T) {
	assigner := closures{assign: func(e Element) ([]Window, error) {
		return []Window{{0, e.Row[1].Int()}, {0, 5}, {0, 5}}, nil
	}}
	h := newHarness(t, changed(testConfig{Function: "fold"}, func(s *Spec) { s.Assigner = assigner })).start()
	h.send("a", 9, 0)
	h.send("a", 3, 0)
	h.advance(record.EndOfTime)
	wantLines(t, h, "a [0,3) +I start-3", "a [0,5) +I start-93", "a [0,9) +I start-9")
}

func TestFailuresNameKeyAndWindow(t *testing.T) {
	const place = `key {k: "a\n"}, window [1970-01-01T00:00:00.000Z, 1970-01-01T00:00:00.010Z): `
	broken := errors.New("broken")
	emitting := func(row record.Row) func() Spec {
		return applying(tumbling10, WindowFunc[record.Row](func(_ record.Row, _ Window, _ iter.Seq[record.Row], out Collector) error {
			_ = out.Collect(row)
			return nil
		}), textField)
	}
	assigning := func(w Window, err error) func() Spec {
		return changed(tumbling10, func(s *Spec) {
			s.Assigner = closures{assign: func(Element) ([]Window, error) { return []Window{w}, err }}
		})
	}
	failing := func(_, _ record.Row) (record.Row, error) { return nil, broken }
	panicking := func(record.Row, Window, iter.Seq[record.Row], Collector) error { panic("boom") }
	failingEvictor := closures{evict: func(Elements) error { return broken }}
	unstorable := func(float64, record.Row) (float64, error) { return math.NaN(), nil }
	for _, c := range []struct {
		spec func() Spec
		want string
	}{
		{applying(tumbling10, ReduceIterable(failing), testInput), place + "broken"},
		{applying(tumbling10, WindowFunc[record.Row](panicking), nil), place + "panic: boom"},
		{applying(tumbling10, FoldApply(0, statestore.JSON[float64](), unstorable, nil), nil), place + "json: unsupported value: NaN"},
		{emitting(testRow("a", 1)), place + `the window function emitted a row of 2 values, but declared the fields ["text"]`},
		{emitting(record.Row{record.Int(1)}), place + `the window function emitted the int "1" for text, which it declared as string`},
		{changed(tumbling10, func(s *Spec) { s.Triggers = []Trigger{closures{}} }), place + "panic: runtime error"},
		{changed(tumbling10, func(s *Spec) { s.Evictor = failingEvictor }), place + "broken"},
		{assigning(Window{}, broken), `key {k: "a\n"}: broken`},
		{assigning(Window{5, 5}, nil), `key {k: "a\n"}: the assigner gave the bounds 5 and 5`},
	} {
		op := newHarness(t, c.spec).start().op
		var err error
		for i := 0; i < 2 && err == nil; i++ {
			err = op.Receive(&record.Change{New: testRow("a\n", 1)})
		}
		if err == nil {
			err = op.AdvanceWatermark(9)
		}
		if !strings.HasPrefix(fmt.Sprint(err), c.want) {
			t.Errorf("got %v, want %s", err, c.want)
		}
	}
}

func TestDeltaIsExact(t *testing.T) {
	tenths := func(n int64) record.Value { return record.NewDecimal(n, 1).Value() }
	for _, c := range []struct {
		a, b      record.Value
		threshold float64
		want      int
	}{
		{tenths(1), tenths(4), 0.3, 0},
		{record.Int(math.MaxInt64), record.Int(math.MaxInt64 - 1), 0.5, 1},
		{record.Int(math.MinInt64), record.Int(math.MaxInt64), 1e18, 1},
		{record.Timestamp(7), record.Timestamp(2), 5, 0},
		{record.Int(1), record.Int(2), 1e300, -1},
		{record.Double(math.NaN()), record.Double(1), 0, -1},
	} {
		if got := newDelta(nil, c.threshold).compare(c.a, c.b); got != c.want {
			t.Errorf("%v to %v against %v: got %d", c.a, c.b, c.threshold, got)
		}
	}
}

func TestLongestSessionGapDoesNotOverflow(t *testing.T) {
	h := newHarness(t, testConfig{Assigner: "dynamic", Lateness: math.MaxInt64 / 1_000_000, Function: "reduce"}.spec).start()
	h.send("a", math.MaxInt64, record.MinTimestamp)
	h.advance(record.MaxTimestamp - 2)
	wantLines(t, h)
	h.advance(record.EndOfTime)
	wantLines(t, h, fmt.Sprintf("a [%d,%d) +I %d", record.MinTimestamp, record.MaxTimestamp, math.MaxInt64))
}
