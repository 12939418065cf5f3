package aggregates_test

import (
	"cmp"
	"encoding/json"
	"math"
	"math/big"
	"slices"
	"strings"

	"github.com/mullion/mullion/record"
)

// An arrival is a value that a group holds.
type arrival struct {
	x, order record.Value
	number   uint64
}

// naive recomputes a function from the values that it holds, none null, in order of arrival.
func naive(c usage, held []arrival) record.Value {
	switch {
	case c.name == "count":
		return record.Int(int64(len(held)))
	case c.name == "count_distinct" || c.name == "approx_count_distinct":
		return record.Int(int64(len(slices.CompactFunc(sortedValues(held), record.Value.Equal))))
	case len(held) == 0:
		return record.Value{}
	}
	switch c.name {
	case "min":
		return sortedValues(held)[0]
	case "max":
		return sortedValues(held)[len(held)-1]
	case "first_value":
		return slices.MinFunc(held, byOrder).x
	case "last_value":
		return slices.MaxFunc(held, byOrder).x
	case "listagg":
		return record.String(join(held, c.constant.Text(), record.Value.String))
	case "array_agg":
		return record.JSON("[" + join(held, ",", asJSON) + "]")
	case "percentile", "approx_percentile":
		return record.Double(naivePercentile(sortedValues(held), c.constant.Double()))
	case "sum", "avg":
		return naiveSum(c, held)
	}
	return naiveVariance(c.name, held)
}

func byOrder(a, b arrival) int {
	return cmp.Or(a.order.Compare(b.order), cmp.Compare(a.number, b.number))
}

func sortedValues(held []arrival) (values []record.Value) {
	for _, a := range held {
		values = append(values, a.x)
	}
	slices.SortFunc(values, record.Value.Compare)
	return values
}

func join(held []arrival, separator string, text func(record.Value) string) string {
	var parts []string
	for _, a := range held {
		parts = append(parts, text(a.x))
	}
	return strings.Join(parts, separator)
}

func asJSON(v record.Value) string {
	if v.Kind() != record.KindString && json.Valid([]byte(v.String())) {
		return v.String()
	}
	quoted, _ := json.Marshal(v.String())
	return string(quoted)
}

func naivePercentile(sorted []record.Value, p float64) float64 {
	position := p * float64(len(sorted)-1)
	below, above := math.Floor(position), math.Ceil(position)
	low, high := sorted[int(below)].Double(), sorted[int(above)].Double()
	if below == above || low == high {
		return low
	}
	return float64((above-position)*low) + float64((position-below)*high)
}

// rationals returns the finite values exactly, and the IEEE sum of the others, or 0.
func rationals(held []arrival) (finite []*big.Rat, others float64) {
	for _, a := range held {
		if a.x.Kind() != record.KindDouble {
			r, _ := new(big.Rat).SetString(a.x.String())
			finite = append(finite, r)
		} else if r := new(big.Rat).SetFloat64(a.x.Double()); r != nil {
			finite = append(finite, r)
		} else {
			others += a.x.Double()
		}
	}
	return finite, others
}

func total(terms []*big.Rat, divisor int) *big.Rat {
	sum := new(big.Rat)
	for _, term := range terms {
		sum.Add(sum, term)
	}
	return sum.Quo(sum, big.NewRat(int64(divisor), 1))
}

func naiveSum(c usage, held []arrival) record.Value {
	finite, others := rationals(held)
	if others != 0 {
		return record.Double(others)
	}
	divisor, scale := 1, c.x.Scale
	if c.name == "avg" {
		divisor, scale = len(held), max(scale, 6)
	}
	sum := total(finite, divisor)
	switch {
	case c.x.Kind == record.KindDecimal:
		unscaled, _ := new(big.Int).SetString(strings.Replace(sum.FloatString(scale), ".", "", 1), 10)
		if d, fits := record.DecimalFromBig(unscaled, scale, scale); fits {
			return d.Value()
		}
	case c.x.Kind == record.KindDouble || c.name == "avg":
		f, _ := sum.Float64()
		return nullIfInfinite(f)
	case sum.Num().IsInt64():
		return record.Int(sum.Num().Int64())
	}
	return record.Value{}
}

func naiveVariance(name string, held []arrival) record.Value {
	freedom := len(held)
	if strings.HasSuffix(name, "_samp") {
		freedom--
	}
	finite, others := rationals(held)
	if freedom == 0 {
		return record.Value{}
	} else if others != 0 {
		return record.Double(math.NaN())
	}
	mean := total(finite, len(held))
	for _, x := range finite {
		x.Sub(x, mean).Mul(x, x)
	}
	variance := new(big.Float).SetPrec(200).SetRat(total(finite, freedom))
	if strings.HasPrefix(name, "stddev") {
		variance.Sqrt(variance)
	}
	f, _ := variance.Float64()
	return nullIfInfinite(f)
}

func nullIfInfinite(f float64) record.Value {
	if math.IsInf(f, 0) {
		return record.Value{}
	}
	return record.Double(f)
}
