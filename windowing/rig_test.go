package windowing

import (
	"errors"
	"fmt"
	"iter"
	"strings"
	"time"

	"github.com/mullion/mullion/aggregates"
	"github.com/mullion/mullion/internal/operator"
	"github.com/mullion/mullion/internal/testutil/statestoretest"
	"github.com/mullion/mullion/record"
	"github.com/mullion/mullion/statestore"
)

var (
	intType    = record.Type{Kind: record.KindInt}
	stringType = record.Type{Kind: record.KindString}
	testInput  = record.Schema{{Name: "k", Type: stringType}, {Name: "n", Type: intType}}
)

func testRow(key string, n int64) record.Row { return record.Row{record.String(key), record.Int(n)} }
func field(i int) Expression                 { return func(row record.Row) record.Value { return row[i] } }
func millis(n int64) time.Duration           { return time.Duration(n) * time.Millisecond }
func span(n int64) Span                      { return Span{Duration: millis(n)} }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// A setting describes a window step over testInput, for both the operator and the model.
type setting struct {
	// Text adds a call that no result shows, but that keeps panes from sharing a cell.
	Text               bool
	Assigner           string // tumbling, sliding, cumulating, session, dynamic, count or global
	Size, Step, Offset int64
	Processing         bool
	Lateness, TTL      int64
	Whole, Updating    bool

	IgnoreClose, Purge             bool
	Count, Every, EveryWall, Delta int64

	Evictor    string // count, time or delta
	Evict      int64
	EvictAfter bool

	Function string // totals, list, reduce, fold or passthrough
	Apply    bool
}

func (s setting) spec() Spec {
	spec := Spec{
		Input: testInput, GroupBy: []int{0}, Updating: s.Updating, Assigner: s.assigner(), Lateness: millis(s.Lateness),
		TTL: millis(s.TTL), IgnoreClose: s.IgnoreClose, Purge: s.Purge, EvictAfter: s.EvictAfter,
	}
	if s.Whole {
		spec.GroupBy = nil
	}
	if s.Processing {
		spec.Domain = ProcessingTime
	}
	for i, trigger := range []Trigger{
		CountTrigger(s.Count), EveryTrigger(millis(s.Every)), EveryWallTrigger(millis(s.EveryWall)), DeltaTrigger(field(1), float64(s.Delta)),
	} {
		if []int64{s.Count, s.Every, s.EveryWall, s.Delta}[i] > 0 {
			spec.Triggers = append(spec.Triggers, trigger)
		}
	}
	spec.Evictor = map[string]Evictor{
		"count": CountEvictor(s.Evict), "time": TimeEvictor(millis(s.Evict)), "delta": DeltaEvictor(field(1), float64(s.Evict)),
	}[s.Evictor]
	s.addFunction(&spec)
	return spec
}

func (s setting) assigner() Assigner {
	align := Alignment{Offset: millis(s.Offset)}
	switch s.Assigner {
	case "tumbling":
		return must(Tumbling(span(s.Size), align))
	case "sliding":
		return must(Sliding(span(s.Size), span(s.Step), align))
	case "cumulating":
		return must(Cumulating(span(s.Size), span(s.Step), align))
	case "session":
		return Session(func(record.Row) record.Value { return record.Int(s.Size) })
	case "dynamic":
		return Session(field(1))
	case "count":
		return must(Count(s.Size, s.Step))
	}
	return Global()
}

func (s setting) addFunction(spec *Spec) {
	switch s.Function {
	case "totals":
		selectCalls(spec, "count", "sum", "max", "last_value")
		if s.Text {
			text := must(aggregates.Lookup("max", aggregates.Signature{Args: []aggregates.Argument{{Type: stringType}}, Updating: spec.Updating}))
			spec.Select.Calls = append(spec.Select.Calls, aggregates.Call{Function: text, Args: []Expression{field(0)}})
		}
	case "list":
		selectCalls(spec, "array_agg")
		spec.Select.Fields = append(spec.Select.Fields, record.Field{Name: "closed", Type: record.Type{Kind: record.KindBool}})
		spec.Select.Entries = append(spec.Select.Entries, field(len(spec.GroupBy)+SlotClosed))
	case "reduce":
		spec.Reduce = &Reduce{Steps: []Expression{nil, func(r record.Row) record.Value { return record.Int((r[3].Int()*3 + r[1].Int()) % 1000) }}}
	case "fold":
		spec.Fold = &Fold{
			Fields: record.Schema{{Name: "text", Type: stringType}}, Initial: record.Row{record.String("start-")},
			Steps: []Expression{func(r record.Row) record.Value { return record.String(r[2].Text() + r[1].String()) }},
		}
	}
	if s.Apply {
		spec.Apply = &Apply{Function: &numbering{}, Fields: record.Schema{{Name: "said", Type: stringType}}}
	}
}

func selectCalls(spec *Spec, names ...string) {
	spec.Select = &Select{}
	for i, name := range names {
		function := must(aggregates.Lookup(name, aggregates.Signature{Args: []aggregates.Argument{{Type: intType}}, Updating: spec.Updating}))
		spec.Select.Calls = append(spec.Select.Calls, aggregates.Call{Function: function, Args: []Expression{field(1)}})
		spec.Select.Fields = append(spec.Select.Fields, record.Field{Name: name, Type: function.Type()})
		spec.Select.Entries = append(spec.Select.Entries, field(len(spec.GroupBy)+SlotResults+i))
	}
}

// numbering emits the last value of each row, and then how many rows the window's firings have seen in all.
type numbering struct{ runtime *RuntimeContext }

func (f *numbering) Open(c *RuntimeContext) error {
	f.runtime = c
	return nil
}

func (f *numbering) Apply(_ record.Row, _ Window, rows iter.Seq[record.Row], out Collector) error {
	seen := statestore.NewValue(f.runtime.WindowState(), "seen", statestore.Int64s)
	for row := range rows {
		n, _ := seen.Get()
		seen.Set(n + 1)
		last := len(row) - 1
		for row[last].Kind() == record.KindTimestamp {
			last--
		}
		if err := out.Collect(record.Row{record.String(row[last].String())}); err != nil {
			return err
		}
	}
	n, _ := seen.Get()
	return out.Collect(record.Row{record.String(fmt.Sprint("seen=", n))})
}

var errKilled = errors.New("killed")

// A rig drives an operator as a task does, and is its Host.
type rig struct {
	tb      statestoretest.TB
	store   *statestoretest.Harness
	spec    func() Spec
	inPanes bool
	// restAfter, if set, replaces the operator's own.
	restAfter int
	// onRest may commit, and return errKilled.
	onRest func() error

	op               *Operator
	output           record.Schema
	watermark, clock int64
	counters         operator.Counters
	// lines are the output, of which so many are committed.
	lines     []string
	committed int
}

func newRig(tb statestoretest.TB, spec func() Spec) *rig {
	first := spec()
	r := &rig{
		tb: tb, store: statestoretest.New(tb, 16<<20), spec: spec, output: first.Output(),
		inPanes: prefersPanes(&first), watermark: record.StartOfTime,
	}
	return r
}

func (r *rig) check(err error) {
	r.tb.Helper()
	if err != nil {
		r.tb.Fatal(err)
	}
}

func (r *rig) start() *rig {
	var err error
	r.op, err = newOperator(r.spec(), operator.Env{
		Region: r.store.Store.Region(1), Host: r, Watermark: r.watermark, Counters: &r.counters,
	}, r.inPanes)
	r.check(err)
	if t, ok := r.op.windows.(*table); ok && r.restAfter > 0 {
		t.restAfter = r.restAfter
	}
	return r
}

func (r *rig) commit() {
	r.store.Commit()
	r.committed = len(r.lines)
}

// kill loses what is not committed, and starts again from the changelog.
func (r *rig) kill() {
	r.store.Rebuild()
	r.lines = r.lines[:r.committed]
	r.start()
}

func (r *rig) restart() {
	r.commit()
	r.store.Restart()
	r.start()
	r.tick(r.clock)
}

// survive repeats a call for as long as it is killed.
func (r *rig) survive(call func() error) {
	r.tb.Helper()
	err := call()
	for ; errors.Is(err, errKilled); err = call() {
		r.kill()
	}
	r.check(err)
}

func (r *rig) receive(c record.Change) {
	r.tb.Helper()
	r.check(r.op.Receive(&c))
	// Rows are only lent.
	clear(c.Old)
	clear(c.New)
	r.survive(func() error { return r.op.Resume() })
	r.tick(r.clock)
}

func (r *rig) send(key string, n, at int64) {
	r.tb.Helper()
	r.receive(record.Change{New: testRow(key, n), NewTime: at})
}

func (r *rig) advance(watermark int64) {
	r.tb.Helper()
	r.survive(func() error { return r.op.AdvanceWatermark(watermark) })
	r.watermark = watermark
	r.tick(r.clock)
}

// tick calls the operator only if its clock is behind, as it is after a restart.
func (r *rig) tick(now int64) {
	r.tb.Helper()
	if r.clock = now; r.op.now[ProcessingTime] != now {
		r.survive(func() error { return r.op.AdvanceClock(now) })
	}
}

// drain returns the output since its last call.
func (r *rig) drain() []string {
	lines := r.lines
	r.lines, r.committed = nil, 0
	return lines
}

func (r *rig) Emit(c *record.Change) error {
	ofOld, ofNew := c.Ops()
	if c.Old != nil {
		r.lines = append(r.lines, r.describe(ofOld, c.Old, c.OldTime))
	}
	if c.New != nil {
		r.lines = append(r.lines, r.describe(ofNew, c.New, c.NewTime))
	}
	return nil
}

// describe writes a result as its key, its bounds, its op and its other values.
func (r *rig) describe(op record.Op, row record.Row, at int64) string {
	key, bounds, values := "*", "", []string{op.String()}
	for i, f := range r.output {
		switch {
		case f.Name == "k" && len(r.op.spec.GroupBy) > 0:
			key = row[i].Text()
		case f.Name == StartField:
			bounds = fmt.Sprintf(" [%d,", row[i].Int())
		case f.Name == EndField:
			bounds += fmt.Sprintf("%d)", row[i].Int())
			if r.op.spec.FixedTime() && at != row[i].Int()-1 {
				r.tb.Fatal("the result for", bounds, "has the time", at)
			}
		case f.Name != "k":
			values = append(values, row[i].String())
		}
	}
	return key + bounds + " " + strings.Join(values, " ")
}

func (r *rig) Reject(_ *record.Change, cause error) error { return cause }

func (r *rig) Late(c *record.Change) error {
	if c.Old != nil {
		r.lines = append(r.lines, fmt.Sprintf("late -%v at %d", c.Old, c.OldTime))
	}
	if c.New != nil {
		r.lines = append(r.lines, fmt.Sprintf("late +%v at %d", c.New, c.NewTime))
	}
	return nil
}

func (r *rig) Yield() error {
	if r.onRest == nil {
		return nil
	}
	return r.onRest()
}
