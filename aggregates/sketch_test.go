package aggregates_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/mullion/mullion/aggregates"
	"github.com/mullion/mullion/record"
	"github.com/mullion/mullion/statestore"
)

// sketchOf spreads values over three groups, and merges them by way of their stored form.
func sketchOf(t *testing.T, u usage, values []record.Value) (result float64, storedSize int) {
	set := aggregates.NewSet(statestore.Region{}, u.calls(t), nil)
	var parts [3]aggregates.Group
	for i := range values {
		must(t, set.Accumulate(&parts[i%len(parts)], values[i:i+1], 0))
	}
	var whole, copied aggregates.Group
	for i := range parts {
		must(t, groupCodec{set}.Decode(set.Append(nil, &parts[i]), &copied))
		must(t, set.Merge(&whole, &copied))
	}
	return resultOf(t, set, &whole).Double(), len(set.Append(nil, &whole))
}

func TestApproxCountDistinctError(t *testing.T) {
	for _, n := range []int{1, 100, 3000, 10_000, 40_000, 300_000} {
		var values []record.Value
		for i := range n + n/2 {
			values = append(values, record.String("user-"+strconv.Itoa(i%n)))
		}
		tolerance := 0.025
		if n <= 3000 {
			tolerance = 0.001
		}
		got, size := sketchOf(t, usage{name: "approx_count_distinct", x: stringType}, values)
		if math.Abs(got/float64(n)-1) > tolerance || size > 20<<10 {
			t.Errorf("%d values: got %v from %d bytes", n, got, size)
		}
	}
}

func TestApproxPercentileError(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for name, draw := range map[string]func() float64{
		"uniform":       random.Float64,
		"long tail":     func() float64 { return math.Exp(3 * random.NormFloat64()) },
		"negative":      func() float64 { return -random.ExpFloat64() },
		"17 magnitudes": func() float64 { return math.Pow(10, 17*random.Float64()) },
	} {
		for _, n := range []int{2, 20_000} {
			values := make([]record.Value, n)
			for i := range values {
				values[i] = record.Double(draw())
			}
			sorted := slices.SortedFunc(slices.Values(values), record.Value.Compare)
			for _, p := range []float64{0, 0.01, 0.5, 0.999, 1} {
				got, _ := sketchOf(t, usage{name: "approx_percentile", x: doubleType, constant: record.Double(p)}, values)
				if want := naivePercentile(sorted, p); math.Abs(got/want-1) > 0.01 {
					t.Errorf("%s, %d values, p=%v: got %v, want %v", name, n, p, got, want)
				}
			}
		}
	}
}

func TestApproxPercentileSizeIsBounded(t *testing.T) {
	var values []record.Value
	for f := 1e300; f > 1e-300; f *= 0.99 {
		values = append(values, record.Double(f), record.Double(-f))
	}
	got, size := sketchOf(t, usage{name: "approx_percentile", x: doubleType, constant: record.Int(1)}, values)
	if math.Abs(got/1e300-1) > 0.01 || size > 32<<10 {
		t.Errorf("got %v from %d bytes", got, size)
	}
}
