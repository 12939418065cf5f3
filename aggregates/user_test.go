package aggregates_test

import (
	"errors"
	"strings"
	"testing"
	"unsafe"

	"github.com/mullion/mullion/aggregates"
	"github.com/mullion/mullion/internal/testutil/statestoretest"
	"github.com/mullion/mullion/record"
	"github.com/mullion/mullion/statestore"
)

// mode is the most frequent value.
type mode struct{}

func (mode) counts(state statestore.Scope) statestore.MapView[record.Value, int64] {
	return statestore.NewMapView(state, "counts", statestore.Values, statestore.Int64s)
}

func (m mode) add(state statestore.Scope, v record.Value, copies int64) {
	n, _ := m.counts(state).Get(v)
	m.counts(state).Put(v, n+copies)
}

func (m mode) Accumulate(state statestore.Scope, args []record.Value, _ uint64) error {
	m.add(state, args[0], 1)
	return nil
}

func (m mode) Retract(state statestore.Scope, args []record.Value) error {
	m.add(state, args[0], -1)
	return nil
}

func (m mode) Merge(into, from statestore.Scope) error {
	for v, n := range m.counts(from).All() {
		m.add(into, v, n)
	}
	return nil
}

func (m mode) Result(state statestore.Scope) (best record.Value, _ error) {
	var most int64
	for v, n := range m.counts(state).All() {
		if n > most {
			best, most = v, n
		}
	}
	return best, nil
}

// scripted neither retracts nor merges.
type scripted struct {
	accumulate func(args []record.Value) error
	result     record.Value
}

func (s scripted) Accumulate(_ statestore.Scope, args []record.Value, _ uint64) error {
	return s.accumulate(args)
}

func (s scripted) Result(statestore.Scope) (record.Value, error) { return s.result, nil }

func callOf(result record.Type, a aggregates.Accumulator) []aggregates.Call {
	return []aggregates.Call{{Function: aggregates.Define(result, a), Args: []func(record.Row) record.Value{field(0)}}}
}

func TestUserFunctionKeepsStateInViews(t *testing.T) {
	h := statestoretest.New(t, 1<<20)
	set := aggregates.NewSet(h.Store.Region(1), callOf(intType, mode{}), nil)
	var g, other aggregates.Group
	for _, x := range []int64{1, 1, 1, 2, 2} {
		must(t, set.Accumulate(&other, record.Row{record.Int(x)}, 0))
	}
	must(t, set.Accumulate(&g, record.Row{record.Int(2)}, 0))
	must(t, set.Merge(&g, &other))
	must(t, set.Retract(&g, record.Row{record.Int(1)}))
	stored := set.Append(nil, &g)
	h.Commit()
	h.Rebuild()

	set = aggregates.NewSet(h.Store.Region(1), callOf(intType, mode{}), nil)
	var restored aggregates.Group
	must(t, groupCodec{set}.Decode(stored, &restored))
	if got := resultOf(t, set, &restored); !got.Equal(record.Int(2)) {
		t.Errorf("got %v, want 2", got)
	}
	if set.Reset(&restored); h.Entries() != 0 {
		t.Errorf("%d entries are left", h.Entries())
	}
}

func TestUserFunctionAbilitiesAreKnownAtLoad(t *testing.T) {
	if calls := callOf(intType, mode{}); !calls[0].Function.CanRetract() || !aggregates.Mergeable(calls) || aggregates.Inline(calls) {
		t.Error("mode should retract and merge, and not be inline")
	}
	if calls := callOf(intType, scripted{}); calls[0].Function.CanRetract() || aggregates.Mergeable(calls) {
		t.Error("scripted should neither retract nor merge")
	}
}

func TestUserFunctionMayKeepItsArguments(t *testing.T) {
	var kept []record.Value
	keep := scripted{accumulate: func(args []record.Value) error { kept = args; return nil }}
	set, buffer := aggregates.NewSet(statestore.Region{}, callOf(intType, keep), nil), []byte("lent")
	must(t, set.Accumulate(new(aggregates.Group), record.Row{record.String(unsafe.String(&buffer[0], len(buffer)))}, 0))
	if clear(buffer); kept[0].Text() != "lent" {
		t.Errorf("the argument became %q", kept[0])
	}
}

func TestUserFunctionFailures(t *testing.T) {
	succeed := func([]record.Value) error { return nil }
	for _, c := range []struct {
		result   record.Type
		function scripted
		want     string
	}{
		{intType, scripted{accumulate: func([]record.Value) error { return errors.New("no luck") }}, "scripted: no luck"},
		{intType, scripted{accumulate: func([]record.Value) error { panic("oops") }}, "scripted panicked: oops"},
		{intType, scripted{succeed, record.String("a\n")}, `the string "a\n", is not a valid int`},
		{jsonType, scripted{succeed, record.JSON("{")}, "is not a valid json"},
		{record.DecimalType(3, 2), scripted{succeed, record.NewDecimal(10, 0).Value()}, "is not a valid decimal(3,2)"},
	} {
		set, g := aggregates.NewSet(statestore.Region{}, callOf(c.result, c.function), nil), new(aggregates.Group)
		err := set.Accumulate(g, record.Row{{}}, 0)
		if err == nil {
			_, err = set.Results(nil, g)
		}
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}
