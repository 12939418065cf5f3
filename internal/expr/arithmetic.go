package expr

import (
	"errors"
	"fmt"
	"math"
	"math/bits"
	"strconv"
	"strings"

	"github.com/mullion/mullion/record"
)

func init() {
	// These give an int, or the narrower one that CallAs chooses, and fail if the result does not fit.
	register("add_int", intArithmetic(addInts))
	register("subtract_int", intArithmetic(subtractInts))
	register("multiply_int", intArithmetic(multiplyInts))
	// Division cuts towards zero, and a remainder has the sign of the dividend.
	// A divisor of zero is a failure, except in the functions whose names end in or_null.
	register("divide_int", intArithmetic(divideInts))
	register("modulo_int", intArithmetic(moduloInts))
	register("modulo_int_or_null", intArithmetic(nullForZeroDivisor(moduloInts)).safeIf(isFullWidth))

	// These read any numbers as doubles. They give a double, or the float32 that CallAs chooses.
	register("add_double", doubleArithmetic(addDoubles))
	register("subtract_double", doubleArithmetic(subtractDoubles))
	register("multiply_double", doubleArithmetic(multiplyDoubles))
	register("divide_double", doubleArithmetic(divideDoubles)) // infinite or NaN for a divisor of zero
	register("divide_double_or_null", doubleArithmetic(divideDoublesOrNull))
	register("power", doubleArithmetic(power))

	// These take ints and decimals. The usual result type holds every result, as
	// far as 38 digits go. One that CallAs chooses is rounded to, half away from zero.
	register("add_decimal", decimalArithmetic("+", sumType, addDecimals))
	register("subtract_decimal", decimalArithmetic("-", sumType, subtractDecimals))
	register("multiply_decimal", decimalArithmetic("*", productType, record.Decimal.Mul).checks(checkProductScale))
	register("divide_decimal", decimalArithmetic("/", quotientType, record.Decimal.Quo))
	register("divide_decimal_or_null", takes(anExactNumber, anExactNumber).derives(quotientType).returnsChosen(aDecimal).
		compiles(func(call *Node, args []*code) *code {
			return binary(args[0], args[1], nullForZeroDivisor(decimalOperation("/", call.Type, record.Decimal.Quo)))
		}))

	register("negate", takes(aNumber).derives(typeOfFirst).safeIf(givesNoInt).
		compiles(func(call *Node, args []*code) *code { return narrowed(call.Type, unary(args[0], negate)) }))
}

var errDivisionByZero = errors.New("division by zero")

func isFullWidth(call *Node) bool { return call.Type.Bits() == 64 }

func givesNoInt(call *Node) bool { return call.Type.Kind != record.KindInt }

// narrowed fits the results of 64-bit arithmetic into a type that may have fewer bits.
func narrowed(t record.Type, c *code) *code {
	switch {
	case t.Bits() == 64:
		return c
	case t.Kind == record.KindDouble:
		return unary(c, func(v record.Value) (record.Value, error) { return double(float64(float32(v.Double()))), nil })
	}
	return unary(c, func(v record.Value) (record.Value, error) {
		if !t.Admits(v) {
			return null, fmt.Errorf("integer overflow: %s does not fit %s", v, t)
		}
		return v, nil
	})
}

func nullForZeroDivisor(divide binaryOperation) binaryOperation {
	return func(x, y record.Value) (record.Value, error) {
		if y.Decimal().Sign() == 0 {
			return null, nil
		}
		return divide(x, y)
	}
}

func intArithmetic(compute binaryOperation) function {
	return takes(anInt, anInt).returns(intType).returnsChosen(anInt).compiles(func(call *Node, args []*code) *code {
		return narrowed(call.Type, binary(args[0], args[1], compute))
	})
}

func intOverflow(x record.Value, operator string, y record.Value) (record.Value, error) {
	return null, fmt.Errorf("integer overflow in %s %s %s", x, operator, y)
}

func addInts(x, y record.Value) (record.Value, error) {
	sum := x.Int() + y.Int()
	if (sum > x.Int()) != (y.Int() > 0) {
		return intOverflow(x, "+", y)
	}
	return record.Int(sum), nil
}

func subtractInts(x, y record.Value) (record.Value, error) {
	difference := x.Int() - y.Int()
	if (difference < x.Int()) != (y.Int() > 0) {
		return intOverflow(x, "-", y)
	}
	return record.Int(difference), nil
}

func multiplyInts(x, y record.Value) (record.Value, error) {
	a, b := x.Int(), y.Int()
	hi, lo := bits.Mul64(uint64(a), uint64(b))
	// The product fits if its upper half, corrected for the signs, only repeats the sign of the lower.
	if int64(hi)-(a>>63&b)-(b>>63&a) != int64(lo)>>63 {
		return intOverflow(x, "*", y)
	}
	return record.Int(int64(lo)), nil
}

func divideInts(x, y record.Value) (record.Value, error) {
	switch {
	case y.Int() == 0:
		return null, errDivisionByZero
	case x.Int() == math.MinInt64 && y.Int() == -1:
		return intOverflow(x, "/", y)
	}
	return record.Int(x.Int() / y.Int()), nil
}

func moduloInts(x, y record.Value) (record.Value, error) {
	if y.Int() == 0 {
		return null, errDivisionByZero
	}
	return record.Int(x.Int() % y.Int()), nil
}

func doubleArithmetic(compute binaryOperation) function {
	return takes(aNumber, aNumber).returns(doubleType).returnsChosen(aDouble).neverFails().
		compiles(func(call *Node, args []*code) *code { return narrowed(call.Type, binary(args[0], args[1], compute)) })
}

// double never makes -0, which would be a group of its own beside 0.
func double(f float64) record.Value {
	if f == 0 {
		return record.Double(0)
	}
	return record.Double(f)
}

func addDoubles(x, y record.Value) (record.Value, error) { return double(x.Double() + y.Double()), nil }
func subtractDoubles(x, y record.Value) (record.Value, error) {
	return double(x.Double() - y.Double()), nil
}
func multiplyDoubles(x, y record.Value) (record.Value, error) {
	return double(x.Double() * y.Double()), nil
}
func divideDoubles(x, y record.Value) (record.Value, error) {
	return double(x.Double() / y.Double()), nil
}

func divideDoublesOrNull(x, y record.Value) (record.Value, error) {
	if y.Double() == 0 {
		return null, nil
	}
	return double(x.Double() / y.Double()), nil
}

func power(x, y record.Value) (record.Value, error) {
	return double(math.Pow(x.Double(), y.Double())), nil
}

const (
	// intDigits is the precision of an int as a decimal.
	intDigits = 19
	// minQuotientScale is the least scale of a decimal quotient.
	minQuotientScale = 6
)

// WholeDigits returns the most digits that an int or a decimal expression can have before the point.
func (n *Node) WholeDigits() int {
	switch {
	case n.Type.Kind != record.KindInt:
		return n.Type.Precision - n.Type.Scale
	case n.Form == LiteralForm:
		return len(strings.TrimPrefix(strconv.FormatInt(n.Value.Int(), 10), "-"))
	}
	return intDigits
}

// DecimalWith returns the decimal type with so many digits before and after the
// point. Beyond 38 digits in all, those before the point give way.
func DecimalWith(whole, scale int) record.Type {
	return record.DecimalType(min(max(1, whole+scale), record.MaxPrecision), scale)
}

func sumType(args []*Node) record.Type {
	a, b := args[0], args[1]
	return DecimalWith(max(a.WholeDigits(), b.WholeDigits())+1, max(a.Type.Scale, b.Type.Scale))
}

func productType(args []*Node) record.Type {
	a, b := args[0], args[1]
	return DecimalWith(a.WholeDigits()+b.WholeDigits(), a.Type.Scale+b.Type.Scale)
}

func quotientType(args []*Node) record.Type {
	a, b := args[0], args[1]
	return DecimalWith(a.WholeDigits()+b.Type.Scale+1, max(minQuotientScale, a.Type.Scale))
}

func checkProductScale(call *Node) error {
	if call.Type.Scale > record.MaxPrecision {
		return fmt.Errorf("the product would have %d digits after the point, and a decimal holds %d; round an operand first",
			call.Type.Scale, record.MaxPrecision)
	}
	return nil
}

// A decimalComputation gives its result at a scale, and reports false if that needs more than 38 digits.
type decimalComputation = func(d, e record.Decimal, scale int) (record.Decimal, bool)

func addDecimals(d, e record.Decimal, scale int) (record.Decimal, bool) {
	sum, ok := d.Add(e)
	if !ok || sum.Scale() == scale {
		return sum, ok
	}
	return sum.Rescale(scale)
}

func subtractDecimals(d, e record.Decimal, scale int) (record.Decimal, bool) {
	return addDecimals(d, e.Neg(), scale)
}

func decimalArithmetic(operator string, usual func([]*Node) record.Type, compute decimalComputation) function {
	return takes(anExactNumber, anExactNumber).derives(usual).returnsChosen(aDecimal).
		compiles(func(call *Node, args []*code) *code {
			return binary(args[0], args[1], decimalOperation(operator, call.Type, compute))
		})
}

func decimalOperation(operator string, t record.Type, compute decimalComputation) binaryOperation {
	precision, scale := t.Precision, t.Scale
	holdsAny := precision == record.MaxPrecision
	return func(x, y record.Value) (record.Value, error) {
		result, ok := compute(x.Decimal(), y.Decimal(), scale)
		switch {
		case ok && (holdsAny || result.Fits(precision)):
			return result.Value(), nil
		case operator == "/" && y.Decimal().Sign() == 0:
			return null, errDivisionByZero
		}
		return null, fmt.Errorf("decimal overflow in %s %s %s: more than %d digits", x, operator, y, precision)
	}
}

func negate(v record.Value) (record.Value, error) {
	switch v.Kind() {
	case record.KindInt:
		return subtractInts(record.Int(0), v)
	case record.KindDecimal:
		return v.Decimal().Neg().Value(), nil
	default:
		return double(-v.Double()), nil
	}
}
