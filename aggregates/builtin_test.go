package aggregates_test

import (
	"errors"
	"math"
	"strings"
	"testing"

	"github.com/mullion/mullion/aggregates"
	"github.com/mullion/mullion/internal/testutil/statestoretest"
	"github.com/mullion/mullion/record"
	"github.com/mullion/mullion/statestore"
)

func TestLookup(t *testing.T) {
	type args = []aggregates.Argument
	n, text, price := aggregates.Argument{Type: intType}, aggregates.Argument{Type: stringType}, aggregates.Argument{Type: record.DecimalType(12, 2)}
	for _, c := range []struct {
		name string
		args args
		want string
	}{
		{"COUNT", nil, "int"},
		{"sum", args{n}, "int"},
		{"sum", args{price}, "decimal(38,2)"},
		{"sum", args{{Type: record.IntType(8)}}, "int"},
		{"sum", args{{Type: record.FloatType(32)}}, "double"},
		{"avg", args{n}, "double"},
		{"avg", args{price}, "decimal(38,6)"},
		{"avg", args{{Type: record.DecimalType(20, 9)}}, "decimal(38,9)"},
		{"Max", args{price}, "decimal(12,2)"},
		{"last_value", args{text, n}, "string"},
		{"array_agg", args{n}, "json"},
		{"percentile", args{price, constant(record.Int(1))}, "double"},
		{"sum", nil, "sum has the wrong number of arguments (0); write sum(x)"},
		{"sum", args{text}, "sum needs a number (int, double or decimal), not string"},
		{"min", args{{Type: jsonType}}, "min cannot order json values"},
		{"first_value", args{n, {Type: jsonType}}, "first_value cannot order by json values"},
		{"listagg", args{text, text}, `listagg needs a constant string as its separator, such as ", "`},
		{"percentile", args{n, n}, "percentile needs a constant from 0 to 1 as p, such as 0.95"},
		{"percentile", args{n, constant(record.Int(95))}, "percentile needs a constant from 0 to 1 as p, such as 0.95"},
		{"approx_count_distinct", args{n}, "approx_count_distinct cannot retract, and its input is updating; use count_distinct"},
		{"approx_percentile", args{n, constant(record.Double(0.5))}, "approx_percentile cannot retract, and its input is updating; use percentile"},
	} {
		f, err := aggregates.Lookup(c.name, aggregates.Signature{Args: c.args, Updating: true})
		got := f.Type().String()
		if err != nil {
			got = err.Error()
		}
		if got != c.want {
			t.Errorf("%s%v: got %s, want %s", c.name, c.args, got, c.want)
		}
	}
	if _, err := aggregates.Lookup("median", aggregates.Signature{}); !errors.Is(err, aggregates.ErrUnknown) {
		t.Errorf("median: got %v, want ErrUnknown", err)
	}
}

func TestSumIsNullOnlyWhileItDoesNotFit(t *testing.T) {
	for x, large := range map[record.Type]record.Value{
		intType: record.Int(math.MinInt64), decimalType: largestDecimal.Value(), doubleType: record.Double(math.MaxFloat64),
	} {
		overflows := 0
		set := aggregates.NewSet(statestore.Region{}, usage{name: "sum", x: x, updating: true}.calls(t), func() { overflows++ })
		var g aggregates.Group
		const copies = 5 // enough to wrap 128 bits
		for range copies {
			must(t, set.Accumulate(&g, record.Row{large}, 0))
		}
		for range copies - 1 {
			if got := resultOf(t, set, &g); !got.IsNull() {
				t.Errorf("%d × %v is %v, want null", g.Rows, large, got)
			}
			must(t, set.Retract(&g, record.Row{large}))
		}
		if got := resultOf(t, set, &g); !got.Equal(large) || overflows != copies-1 {
			t.Errorf("got %v after %d overflows, want %v after %d", got, overflows, large, copies-1)
		}
	}
}

func TestRetractionOfAValueNotHeldIsIgnored(t *testing.T) {
	h := statestoretest.New(t, 1<<20)
	for _, u := range usages() {
		calls := u.calls(t)
		if !u.updating || u.x != intType || aggregates.Inline(calls) {
			continue
		}
		set, g := aggregates.NewSet(h.Store.Region(1), calls, nil), new(aggregates.Group)
		for i, x := range []int64{2, 8, 4, 6} {
			must(t, set.Accumulate(g, record.Row{record.Int(x), record.Int(0)}, uint64(i)))
		}
		want := resultOf(t, set, g)
		for _, x := range []int64{1, 3, 9} {
			must(t, set.Retract(g, record.Row{record.Int(x), record.Int(0)}))
			if got := resultOf(t, set, g); !got.Equal(want) {
				t.Errorf("%v: retracting %d changed %v to %v", u, x, want, got)
			}
		}
	}
}

func TestValuesLargerThanAStateKey(t *testing.T) {
	h, huge := statestoretest.New(t, 1<<20), record.Row{record.String(strings.Repeat("x", 5<<20))}
	for name, want := range map[string]record.Value{"last_value": huge[0], "listagg": huge[0], "count_distinct": record.Int(1)} {
		set := aggregates.NewSet(h.Store.Region(1), usage{name: name, x: stringType, updating: true}.calls(t), nil)
		var g aggregates.Group
		must(t, errors.Join(set.Accumulate(&g, huge, 1), set.Accumulate(&g, huge, 2), set.Retract(&g, huge), h.Store.Err()))
		if !resultOf(t, set, &g).Equal(want) {
			t.Errorf("%s has the wrong result", name)
		}
	}
}

func TestShiftPlacesAPartialAfterEarlierRows(t *testing.T) {
	calls := append(usage{name: "first_value", x: intType}.calls(t), usage{name: "last_value", x: intType}.calls(t)...)
	set := aggregates.NewSet(statestore.Region{}, calls, nil)
	var g, partial aggregates.Group
	must(t, set.Accumulate(&g, record.Row{record.Int(1)}, 100))
	must(t, set.Accumulate(&partial, record.Row{record.Int(2)}, 1))
	set.Shift(&partial, 100)
	must(t, set.Merge(&g, &partial))
	if got, err := set.Results(nil, &g); err != nil || !got.Equal(record.Row{record.Int(1), record.Int(2)}) {
		t.Errorf("got %v, %v; want [1 2]", got, err)
	}
}

func TestInlineFunctionsAllocateNothingPerRow(t *testing.T) {
	for _, u := range usages() {
		calls := u.calls(t)
		if !aggregates.Inline(calls) || u.name == "approx_percentile" && u.x == decimalType {
			continue // a decimal of over 15 digits allocates to become a double
		}
		set, row := aggregates.NewSet(statestore.Region{}, calls, nil), record.Row{{}, record.Int(0)}
		var g aggregates.Group
		var number uint64
		allocations := testing.AllocsPerRun(20, func() {
			for _, row[0] = range samples[u.x] {
				number++
				must(t, set.Accumulate(&g, row, number))
			}
		})
		if allocations != 0 {
			t.Errorf("%v: %v allocations", u, allocations)
		}
	}
}
