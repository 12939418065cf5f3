package exprlang

import (
	"fmt"
	"math"
	"math/bits"

	"github.com/mullion/mullion/record"
)

// minQuotientScale is the least scale of a decimal quotient.
const minQuotientScale = 6

type operation = func(x, y record.Value) (record.Value, error)

// arithmetic builds +, -, * and /.
func arithmetic(operator string, a, b *node) (*node, error) {
	either := func(t record.Type) bool { return a.typ == t || b.typ == t }
	switch {
	case either(nilType):
		return constant(nilType, null), nil
	case either(timestampType) || either(durationType):
		return timeArithmetic(operator, a, b)
	case operator == "+" && either(stringType):
		operands, err := convertAll([]*node{a, b}, stringType)
		if err != nil {
			return nil, fmt.Errorf("cannot add %s and %s; convert with string(x), or with int(x) or float(x)", a.typeName(), b.typeName())
		}
		return binary(stringType, operands[0], operands[1], joinText), nil
	case operator == "+" && a.typ == jsonType && b.typ == jsonType && a.items == nil && b.items == nil:
		return binary(jsonType, unwrapped(a), unwrapped(b), addHeld), nil
	}
	operands, err := convertAll([]*node{a, b}, numberType)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", operator, err)
	}
	return numberArithmetic(operator, operands[0], operands[1])
}

func numberArithmetic(operator string, a, b *node) (*node, error) {
	exact := allExactly([]*node{a, b})
	switch {
	case a.typ == intType && b.typ == intType && operator != "/":
		return binary(intType, a, b, intOperations[operator]), nil
	case exact != nil && (isDecimal(a) || isDecimal(b)):
		return decimalArithmetic(operator, exact[0], exact[1])
	}
	result := binary(doubleType, a, b, doubleOperations[operator])
	if exact != nil && operator != "/" {
		result.exact, _ = decimalArithmetic(operator, exact[0], exact[1]) // without it, the double is used
	}
	return result, nil
}

func overflow(x record.Value, operator string, y record.Value) (record.Value, error) {
	if x.Kind() == record.KindInt && y.Kind() == record.KindInt {
		return null, fmt.Errorf("integer overflow in %s %s %s", x, operator, y)
	}
	return null, fmt.Errorf("decimal overflow in %s %s %s: more than %d digits", x, operator, y, record.MaxPrecision)
}

var intOperations = map[string]operation{"+": addInts, "-": subtractInts, "*": multiplyInts}

func addInts(x, y record.Value) (record.Value, error) {
	sum := x.Int() + y.Int()
	if (sum > x.Int()) != (y.Int() > 0) {
		return overflow(x, "+", y)
	}
	return record.Int(sum), nil
}

func subtractInts(x, y record.Value) (record.Value, error) {
	difference := x.Int() - y.Int()
	if (difference < x.Int()) != (y.Int() > 0) {
		return overflow(x, "-", y)
	}
	return record.Int(difference), nil
}

func multiplyInts(x, y record.Value) (record.Value, error) {
	a, b := x.Int(), y.Int()
	hi, lo := bits.Mul64(uint64(a), uint64(b))
	if int64(hi)-(a>>63&b)-(b>>63&a) != int64(lo)>>63 {
		return overflow(x, "*", y)
	}
	return record.Int(int64(lo)), nil
}

// double never makes -0, which would be a group of its own beside 0.
func double(f float64) record.Value {
	if f == 0 {
		return record.Double(0)
	}
	return record.Double(f)
}

var doubleOperations = map[string]operation{
	"+": func(x, y record.Value) (record.Value, error) { return double(x.Double() + y.Double()), nil },
	"-": func(x, y record.Value) (record.Value, error) { return double(x.Double() - y.Double()), nil },
	"*": func(x, y record.Value) (record.Value, error) { return double(x.Double() * y.Double()), nil },
	"/": func(x, y record.Value) (record.Value, error) {
		if y.Double() == 0 {
			return null, nil
		}
		return double(x.Double() / y.Double()), nil
	},
}

// decimalArithmetic gives each result a type that holds it, as far as 38 digits go.
func decimalArithmetic(operator string, a, b *node) (*node, error) {
	var t record.Type
	var compute func(d, e record.Decimal) (record.Decimal, bool)
	switch operator {
	case "+", "-":
		t = decimalType(max(wholeDigits(a), wholeDigits(b))+1, max(a.typ.Scale, b.typ.Scale))
		if compute = record.Decimal.Add; operator == "-" {
			compute = func(d, e record.Decimal) (record.Decimal, bool) { return d.Add(e.Neg()) }
		}
	case "*":
		if t = decimalType(wholeDigits(a)+wholeDigits(b), a.typ.Scale+b.typ.Scale); t.Scale > record.MaxPrecision {
			return nil, fmt.Errorf("the product would have %d digits after the point, and a decimal holds %d; round an operand first", t.Scale, record.MaxPrecision)
		}
		compute = func(d, e record.Decimal) (record.Decimal, bool) { return d.Mul(e, t.Scale) }
	default:
		t = decimalType(wholeDigits(a)+b.typ.Scale+1, max(minQuotientScale, a.typ.Scale))
		compute = func(d, e record.Decimal) (record.Decimal, bool) { return d.Quo(e, t.Scale) }
	}
	return binary(t, a, b, func(x, y record.Value) (record.Value, error) {
		result, ok := compute(x.Decimal(), y.Decimal())
		switch {
		case ok:
			return result.Value(), nil
		case y.Decimal().Sign() == 0 && operator == "/":
			return null, nil
		}
		return overflow(x, operator, y)
	}), nil
}

func joinText(x, y record.Value) (record.Value, error) {
	if len(x.Text())+len(y.Text()) > maxText {
		return null, errTextTooLong
	}
	return record.String(x.Text() + y.Text()), nil
}

// addHeld is + where only the data tells whether it joins text or adds numbers.
func addHeld(x, y record.Value) (sum record.Value, err error) {
	switch {
	case x.Kind() == record.KindString && y.Kind() == record.KindString:
		sum, err = joinText(x, y)
	case x.Kind() == record.KindInt && y.Kind() == record.KindInt:
		sum, err = addInts(x, y)
	case x.Kind().Numeric() && y.Kind().Numeric():
		sum, err = doubleOperations["+"](x, y)
	default:
		err = fmt.Errorf("cannot add %s and %s", quote(x.String()), quote(y.String()))
	}
	return wrap(sum), err
}

func negate(x *node) *node {
	result := unary(x.typ, x, negative)
	if x.exact != nil {
		result.exact = negate(x.exact)
	}
	return result
}

func negative(v record.Value) (record.Value, error) {
	switch v.Kind() {
	case record.KindInt:
		return subtractInts(record.Int(0), v)
	case record.KindDecimal:
		return v.Decimal().Neg().Value(), nil
	default:
		return double(-v.Double()), nil
	}
}

func modulo(args []*node) (*node, error) {
	return binary(intType, args[0], args[1], func(x, y record.Value) (record.Value, error) {
		if y.Int() == 0 {
			return null, nil
		}
		return record.Int(x.Int() % y.Int()), nil
	}), nil
}

func power(args []*node) (*node, error) {
	return binary(doubleType, args[0], args[1], func(x, y record.Value) (record.Value, error) {
		return double(math.Pow(x.Double(), y.Double())), nil
	}), nil
}
