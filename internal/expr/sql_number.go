package expr

import (
	"fmt"
	"math"
	"math/big"
	"strconv"

	"github.com/mullion/mullion/record"
)

func init() {
	// These take ints and decimals, and round half up to the decimal that CallAs chooses. As in Flink, a
	// result with too many digits for it is null. A divisor of zero is a failure.
	register("sql_add_decimal", sqlDecimal(sqlSum).neverFails())
	register("sql_subtract_decimal", sqlDecimal(sqlDifference).neverFails())
	register("sql_multiply_decimal", sqlDecimal(record.Decimal.Mul).neverFails())
	register("sql_divide_decimal", sqlDivision(record.Decimal.Quo))
	register("sql_modulo_decimal", sqlDivision(sqlRemainder))

	// sql_round(x, digits) rounds half up to so many digits after the point or, if negative, before it. It
	// gives the type that CallAs chooses, which has the kind of x.
	register("sql_round", takes(aNumber, anInt).returnsChosen(aNumber).compiles(func(call *Node, args []*code) *code {
		return binary(args[0], args[1], sqlRounder(call.Type))
	}))
}

func sqlDecimal(compute decimalComputation) function {
	return takes(anExactNumber, anExactNumber).returnsChosen(aDecimal).compiles(func(call *Node, args []*code) *code {
		return binary(args[0], args[1], sqlDecimalOperation(call.Type, compute))
	})
}

func sqlDivision(compute decimalComputation) function {
	return sqlDecimal(compute).compiles(func(call *Node, args []*code) *code {
		divide := sqlDecimalOperation(call.Type, compute)
		return binary(args[0], args[1], func(x, y record.Value) (record.Value, error) {
			if y.Decimal().Sign() == 0 {
				return null, errDivisionByZero
			}
			return divide(x, y)
		})
	})
}

func sqlDecimalOperation(t record.Type, compute decimalComputation) binaryOperation {
	precision, scale := t.Precision, t.Scale
	return func(x, y record.Value) (record.Value, error) {
		result, ok := compute(x.Decimal(), y.Decimal(), scale)
		if !ok || !result.Fits(precision) {
			return null, nil
		}
		return result.Value(), nil
	}
}

func sqlSum(d, e record.Decimal, scale int) (record.Decimal, bool) {
	if sum, ok := d.Add(e); ok {
		return sum.Rescale(scale)
	}
	// A sum of more than 38 digits may still fit once it is rounded to a smaller scale.
	x, y, common := sqlAligned(d, e)
	return record.DecimalFromBig(x.Add(x, y), common, scale)
}

func sqlDifference(d, e record.Decimal, scale int) (record.Decimal, bool) {
	return sqlSum(d, e.Neg(), scale)
}

// sqlRemainder has the sign of the dividend.
func sqlRemainder(d, e record.Decimal, scale int) (record.Decimal, bool) {
	x, y, common := sqlAligned(d, e)
	return record.DecimalFromBig(x.Rem(x, y), common, scale)
}

// sqlAligned returns two decimals as integers at the larger of their scales.
func sqlAligned(d, e record.Decimal) (x, y *big.Int, scale int) {
	scale = max(d.Scale(), e.Scale())
	x, y = d.Unscaled(), e.Unscaled()
	return x.Mul(x, sqlPowerOfTen(scale-d.Scale())), y.Mul(y, sqlPowerOfTen(scale-e.Scale())), scale
}

func sqlPowerOfTen(n int) *big.Int {
	return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(n)), nil)
}

func sqlRounder(t record.Type) binaryOperation {
	return func(x, places record.Value) (record.Value, error) {
		// No double has a digit further than this from the point.
		const farthest = 400
		digits := int(min(max(places.Int(), -farthest), farthest))
		if t.Kind == record.KindDouble {
			return sqlRoundDouble(x.Double(), digits, t)
		}
		rounded, ok := sqlRoundDecimal(x.Decimal(), digits, t.Scale)
		switch {
		case t.Kind == record.KindInt:
			return toNarrowInt(t)(rounded.Value())
		case !ok || !rounded.Fits(t.Precision):
			return null, nil
		}
		return rounded.Value(), nil
	}
}

func sqlRoundDecimal(d record.Decimal, digits, scale int) (record.Decimal, bool) {
	if digits >= 0 {
		rounded, _ := d.Rescale(min(digits, d.Scale())) // the digit that is dropped leaves room for a carry
		return rounded.Rescale(scale)
	}
	units, _ := record.DecimalFromBig(d.Unscaled(), d.Scale()-digits, 0)
	return record.DecimalFromBig(units.Unscaled(), digits, scale)
}

// sqlRoundDouble rounds the shortest decimal that reads as f, so 2.675 gives 2.68 though the double is below it.
func sqlRoundDouble(f float64, digits int, t record.Type) (record.Value, error) {
	if math.IsNaN(f) || math.IsInf(f, 0) {
		return null, fmt.Errorf("cannot round %v", f)
	}
	exact, _ := new(big.Rat).SetString(strconv.FormatFloat(f, 'e', -1, t.Bits()))
	unit := new(big.Rat).SetInt(sqlPowerOfTen(max(digits, -digits)))
	if digits > 0 {
		unit.Inv(unit)
	}
	units, _ := new(big.Rat).SetString(exact.Quo(exact, unit).FloatString(0)) // FloatString rounds half away from zero
	rounded, _ := units.Mul(units, unit).Float64()
	if t.Bits() == 32 {
		rounded = float64(float32(rounded))
	}
	return double(rounded), nil
}
