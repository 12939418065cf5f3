package expr

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/mullion/mullion/record"
)

func init() {
	register("abs", takes(aNumber).derives(typeOfFirst).safeIf(givesNoInt).
		compiles(func(call *Node, args []*code) *code { return narrowed(call.Type, unary(args[0], abs)) }))
	// ceil and floor give a whole decimal for a decimal, and otherwise a double.
	register("ceil", towards(1, math.Ceil))
	register("floor", towards(-1, math.Floor))
	// round(x, digits) rounds half away from zero, and keeps the kind of x. A
	// literal number of digits cuts a decimal's scale.
	register("round", takes(aNumber, anInt).derives(roundedType).compiles(compileRound))
	register("round_double", ofDouble(math.Round))
	register("log2", ofDouble(math.Log2))

	// mean and median take numbers. The others take one array, and skip its nulls.
	register("mean", statistic(mean))
	register("median", statistic(median))
	register("array_mean", arrayStatistic(mean))
	register("array_median", arrayStatistic(median))

	register("bit_and", bitwise(func(x, y int64) int64 { return x & y }))
	register("bit_or", bitwise(func(x, y int64) int64 { return x | y }))
	register("bit_xor", bitwise(func(x, y int64) int64 { return x ^ y }))
	register("bit_and_not", bitwise(func(x, y int64) int64 { return x &^ y }))
	register("bit_not", takes(anInt).returns(intType).neverFails().
		unary(func(v record.Value) (record.Value, error) { return record.Int(^v.Int()), nil }))
	// A shift fails for a negative count.
	register("shift_left", shift("bitshl", func(x, count int64) int64 { return x << count }))
	register("shift_right", shift("bitshr", func(x, count int64) int64 { return x >> count }))
	register("shift_right_unsigned", shift("bitushr", func(x, count int64) int64 { return int64(uint64(x) >> count) }))
}

func abs(v record.Value) (record.Value, error) {
	if order(v, record.Int(0)) == less {
		return negate(v)
	}
	return v, nil
}

func ofDouble(f func(float64) float64) function {
	return takes(aNumber).returns(doubleType).neverFails().
		unary(func(v record.Value) (record.Value, error) { return double(f(v.Double())), nil })
}

func towards(direction int, wholeDouble func(float64) float64) function {
	result := func(args []*Node) record.Type {
		if args[0].Type.Kind == record.KindDecimal {
			return DecimalWith(args[0].WholeDigits()+1, 0)
		}
		return doubleType
	}
	return takes(aNumber).derives(result).neverFails().unary(func(v record.Value) (record.Value, error) {
		if v.Kind() == record.KindDecimal {
			return wholeDecimal(v.Decimal(), direction).Value(), nil
		}
		return double(wholeDouble(v.Double())), nil
	})
}

func roundedType(args []*Node) record.Type {
	x := args[0]
	if x.Type.Kind != record.KindDecimal {
		return record.Type{Kind: x.Type.Kind}
	}
	scale := x.Type.Scale
	if digits, ok := args[1].Constant(); ok {
		scale = max(0, min(scale, clampDigits(digits)))
	}
	return DecimalWith(x.WholeDigits()+1, scale)
}

func compileRound(call *Node, args []*code) *code {
	t := call.Type
	return binary(args[0], args[1], func(v, digits record.Value) (record.Value, error) {
		if t.Kind == record.KindDouble {
			return double(roundDouble(v.Double(), clampDigits(digits))), nil
		}
		d, ok := roundDecimal(v.Decimal(), clampDigits(digits), t.Scale)
		switch {
		case !ok:
			return null, unfit(v, t)
		case t.Kind == record.KindInt:
			return toInt(d.Value())
		}
		return d.Value(), nil
	})
}

// clampDigits keeps a number of digits to where it can make a difference, even to a double.
func clampDigits(digits record.Value) int { return int(max(-400, min(400, digits.Int()))) }

func roundDecimal(d record.Decimal, digits, scale int) (record.Decimal, bool) {
	if digits < 0 {
		units, _ := record.DecimalFromBig(d.Unscaled(), d.Scale()-digits, 0)
		return record.DecimalFromBig(units.Unscaled(), digits, scale)
	}
	d, _ = d.Rescale(min(digits, d.Scale()))
	return d.Rescale(scale)
}

// roundDouble rounds the digits that a double prints as. Scaling by a power of
// ten would round 1.005 down, as that is stored a hair below.
func roundDouble(f float64, digits int) float64 {
	mantissa, exponent, _ := strings.Cut(strconv.FormatFloat(f, 'e', -1, 64), "e")
	shift, _ := strconv.Atoi(exponent)
	units, err := record.ParseDecimal(mantissa+"e"+strconv.Itoa(shift+digits), record.MaxPrecision, 0)
	if err != nil {
		return f // it is not finite, or has no digits that far down
	}
	rounded, _ := strconv.ParseFloat(units.String()+"e"+strconv.Itoa(-digits), 64) // infinite if out of range
	return rounded
}

func mean(numbers []float64) float64 {
	sum := 0.0
	for _, f := range numbers {
		sum += f
	}
	return sum / float64(len(numbers))
}

func median(numbers []float64) float64 {
	slices.Sort(numbers)
	middle := len(numbers) / 2
	if len(numbers)%2 == 1 {
		return numbers[middle]
	}
	return (numbers[middle-1] + numbers[middle]) / 2
}

// summarize applies a statistic to the values that are not null, and gives null if there are none.
func summarize(values []record.Value, compute func([]float64) float64) record.Value {
	var numbers []float64
	for _, v := range values {
		if !v.IsNull() {
			numbers = append(numbers, v.Double())
		}
	}
	if len(numbers) == 0 {
		return null
	}
	return double(compute(numbers))
}

func statistic(compute func([]float64) float64) function {
	return takes(aNumber).repeated().returns(doubleType).neverFails().compiles(func(_ *Node, args []*code) *code {
		return &code{eval: func(row record.Row) (record.Value, error) {
			values, err := evaluateAll(args, row)
			if err != nil || slices.ContainsFunc(values, record.Value.IsNull) {
				return null, err
			}
			return summarize(values, compute), nil
		}}
	})
}

func arrayStatistic(compute func([]float64) float64) function {
	return takes(arrayOf(aNumber)).returns(doubleType).
		ofElements(func(elements []record.Value, _ arguments) (record.Value, error) {
			return summarize(elements, compute), nil
		})
}

func bitwise(f func(x, y int64) int64) function {
	return takes(anInt, anInt).returns(intType).neverFails().
		binary(func(x, y record.Value) (record.Value, error) { return record.Int(f(x.Int(), y.Int())), nil })
}

// shift takes the name that its error shows to users.
func shift(name string, f func(x, count int64) int64) function {
	return takes(anInt, anInt).returns(intType).binary(func(x, count record.Value) (record.Value, error) {
		if count.Int() < 0 {
			return null, fmt.Errorf(`%s: "invalid operation: negative shift count %d (type int)"`, name, count.Int())
		}
		return record.Int(f(x.Int(), count.Int())), nil
	})
}
