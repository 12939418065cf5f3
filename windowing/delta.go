package windowing

import (
	"cmp"
	"math"
	"strconv"
	"strings"

	"github.com/mullion/mullion/record"
)

// A delta measures the distance between the values of two rows against a threshold.
type delta struct {
	value     func(record.Row) record.Value
	threshold float64
	// exact is the threshold as it was written, so that 0.4 is exactly 0.3 from 0.1.
	exact   record.Decimal
	isExact bool
}

func newDelta(value func(record.Row) record.Value, threshold float64) delta {
	text := strconv.FormatFloat(threshold, 'f', -1, 64)
	_, fraction, _ := strings.Cut(text, ".")
	d := delta{value: value, threshold: threshold}
	if len(fraction) <= record.MaxPrecision {
		var err error
		d.exact, err = record.ParseDecimal(text, record.MaxPrecision, len(fraction))
		d.isExact = err == nil
	}
	return d
}

// compare orders the distance between two numbers against the threshold. A distance to NaN counts as less.
func (d delta) compare(a, b record.Value) int {
	if a.Kind() == record.KindTimestamp {
		a, b = record.Int(a.Int()), record.Int(b.Int())
	}
	if d.isExact && a.Kind() != record.KindDouble {
		if distance, fits := a.Decimal().Add(b.Decimal().Neg()); fits {
			if distance.Sign() < 0 {
				distance = distance.Neg()
			}
			return distance.Compare(d.exact)
		}
	}
	return cmp.Compare(math.Abs(a.Double()-b.Double()), d.threshold)
}
