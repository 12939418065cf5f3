package exprlang

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/mullion/mullion/record"
)

var numberFunctions = map[string]function{
	"abs":   takes(anyType).does(absolute),
	"ceil":  towards(1, math.Ceil),
	"floor": towards(-1, math.Floor),
	"round": takes(numberType).maybe(intType).does(round),
	"log2": takes(doubleType).gives(doubleType, func(a arguments) (record.Value, error) {
		return double(math.Log2(a[0].Double())), nil
	}),
	"min":    extreme(less),
	"max":    extreme(greater),
	"mean":   statistic("mean"),
	"median": statistic("median"),

	"bitand":  bitwise(func(x, y int64) int64 { return x & y }),
	"bitor":   bitwise(func(x, y int64) int64 { return x | y }),
	"bitxor":  bitwise(func(x, y int64) int64 { return x ^ y }),
	"bitnand": bitwise(func(x, y int64) int64 { return x &^ y }),
	"bitnot":  takes(intType).borrows("bitnot", intType),
	"bitshl":  takes(intType, intType).borrows("bitshl", intType),
	"bitshr":  takes(intType, intType).borrows("bitshr", intType),
	"bitushr": takes(intType, intType).borrows("bitushr", intType),
}

func bitwise(f func(x, y int64) int64) function {
	return takes(intType, intType).gives(intType, func(a arguments) (record.Value, error) { return record.Int(f(a[0].Int(), a[1].Int())), nil })
}

func absolute(args []*node) (*node, error) {
	x, err := prefix("+", args[0])
	if err != nil {
		return nil, fmt.Errorf("expected number, not %s", args[0].typeName())
	}
	return unary(x.typ, x, func(v record.Value) (record.Value, error) {
		if order(v, record.Int(0)) == less {
			return negative(v)
		}
		return v, nil
	}), nil
}

// towards builds ceil and floor.
func towards(direction int, ofDouble func(float64) float64) function {
	return takes(numberType).does(func(args []*node) (*node, error) {
		x := args[0]
		if !isDecimal(x) {
			return unary(doubleType, x, func(v record.Value) (record.Value, error) { return double(ofDouble(v.Double())), nil }), nil
		}
		return unary(decimalType(wholeDigits(x)+1, 0), x, func(v record.Value) (record.Value, error) {
			return wholeDecimal(v.Decimal(), direction).Value(), nil
		}), nil
	})
}

// wholeDecimal rounds up for direction 1 and down for -1. Dropping a fraction frees the digit for a carry.
func wholeDecimal(d record.Decimal, direction int) record.Decimal {
	whole, _ := d.Rescale(0)
	if whole.Compare(d) == -direction {
		whole, _ = whole.Add(record.NewDecimal(int64(direction), 0))
	}
	return whole
}

func round(args []*node) (*node, error) {
	x, digits := args[0], constant(intType, record.Int(0))
	switch {
	case len(args) == 2:
		digits = args[1]
	case !isDecimal(x):
		return towards(0, math.Round).build(args)
	}
	t := x.typ
	if isDecimal(x) {
		if digits.isConstant {
			t.Scale = max(0, min(t.Scale, clampDigits(digits.value)))
		}
		t = decimalType(wholeDigits(x)+1, t.Scale)
	}
	return binary(t, x, digits, func(v, digits record.Value) (record.Value, error) {
		if t == doubleType {
			return double(roundDouble(v.Double(), clampDigits(digits))), nil
		}
		d, ok := roundDecimal(v.Decimal(), clampDigits(digits), t.Scale)
		switch {
		case !ok:
			return null, unfit(v, t)
		case t == intType:
			return toInt(d.Value())
		}
		return d.Value(), nil
	}), nil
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

// extreme builds min and max, of several values or of one array.
func extreme(wins outcome) function {
	pick := func(best, v record.Value) (record.Value, error) {
		switch order(unwrap(v), unwrap(best)) {
		case wins:
			return v, nil
		case unlike:
			return null, cannotOrder(best, v)
		default:
			return best, nil
		}
	}
	return takes(anyType).repeated().does(func(args []*node) (*node, error) {
		if len(args) > 1 {
			return unify(args, func(args []*node) evaluator {
				best := args[0]
				for _, next := range args[1:] {
					best = binary(best.typ, best, next, pick)
				}
				return best.eval
			})
		}
		array, err := convert(args[0], arrayType)
		if err != nil {
			return nil, err
		}
		return ofItems(array.element, array, nil, func(items []record.Value, _ arguments) (best record.Value, err error) {
			for _, v := range items {
				if best.IsNull() {
					best = v
				} else if !v.IsNull() {
					if best, err = pick(best, v); err != nil {
						break
					}
				}
			}
			return best, err
		}), nil
	})
}

// statistic builds mean and median, of several numbers or of one array. Only an array's nulls are skipped.
func statistic(name string) function {
	return takes(anyType).repeated().does(func(args []*node) (*node, error) {
		several := len(args) > 1 || args[0].typ != jsonType
		array := args[0]
		if several {
			numbers, err := convertAll(args, doubleType)
			if err != nil {
				return nil, err
			}
			array = listed(doubleType, numbers)
		}
		array, err := arrayOf(array, doubleType)
		if err != nil {
			return nil, err
		}
		return ofItems(doubleType, array, nil, func(items []record.Value, _ arguments) (record.Value, error) {
			var numbers []float64
			for _, v := range items {
				if !v.IsNull() {
					numbers = append(numbers, v.Double())
				}
			}
			if len(numbers) == 0 || several && slices.ContainsFunc(items, record.Value.IsNull) {
				return null, nil
			}
			result, err := callLibrary(name, numbers)
			return orNull(fromGo(result), err)
		}), nil
	})
}
