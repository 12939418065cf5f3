package exprlang

import (
	"fmt"
	"slices"

	"github.com/mullion/mullion/record"
)

// The functions of the library behind +, -, * and /. A quotient of ints is a double.
var (
	intFunctions = map[string]string{"+": "add_int", "-": "subtract_int", "*": "multiply_int"}

	doubleFunctions = map[string]string{
		"+": "add_double", "-": "subtract_double", "*": "multiply_double", "/": "divide_double_or_null",
	}
	decimalFunctions = map[string]string{
		"+": "add_decimal", "-": "subtract_decimal", "*": "multiply_decimal", "/": "divide_decimal_or_null",
	}
)

// arithmetic builds +, -, * and /.
func arithmetic(operator string, a, b *term) (*term, error) {
	either := func(kind record.Kind) bool { return a.is(kind) || b.is(kind) }
	switch {
	case either(record.KindNull):
		return nilLiteral, nil
	case either(record.KindTimestamp) || either(kindDuration):
		return timeArithmetic(operator, a, b)
	case operator == "+" && either(record.KindString):
		operands, err := convertAll([]*term{a, b}, stringType)
		if err != nil {
			return nil, fmt.Errorf("cannot add %s and %s; convert with string(x), or with int(x) or float(x)",
				a.typeName(), b.typeName())
		}
		return invoke("concat_text", operands...)
	case operator == "+" && isOpenJSON(a) && isOpenJSON(b):
		return invoke("json_add", a, b)
	}
	operands, err := convertAll([]*term{a, b}, numberType)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", operator, err)
	}
	return numberArithmetic(operator, operands)
}

func numberArithmetic(operator string, operands []*term) (*term, error) {
	exact := allExactly(operands)
	switch {
	case operands[0].typ == intType && operands[1].typ == intType && operator != "/":
		return invoke(intFunctions[operator], operands...)
	case exact != nil && slices.ContainsFunc(operands, isDecimal):
		return invoke(decimalFunctions[operator], exact...)
	}
	result, err := invoke(doubleFunctions[operator], operands...)
	if err == nil && exact != nil && operator != "/" {
		result.exact, _ = invoke(decimalFunctions[operator], exact...) // without it, the double is used
	}
	return result, err
}

// signed converts a term to what has a sign: a number or a duration.
func signed(x *term) (*term, error) {
	if x.typ == durationType {
		return x, nil
	}
	return convert(x, numberType)
}

func negate(x *term) (*term, error) {
	result, err := invokeAs(x.typ, "negate", x)
	if err == nil && x.exact != nil {
		result.exact, err = negate(x.exact)
	}
	return result, err
}

func timeArithmetic(operator string, a, b *term) (*term, error) {
	const timestamp, duration, number = record.KindTimestamp, kindDuration, record.KindInt
	is := func(left record.Kind, wanted string, right record.Kind) bool {
		return a.is(left) && operator == wanted && b.is(right)
	}
	switch {
	case is(timestamp, "+", duration):
		return invokeKeepingZone("add_millis", a, b)
	case is(duration, "+", timestamp):
		return invokeKeepingZone("add_millis", b, a)
	case is(timestamp, "-", duration):
		return invokeKeepingZone("subtract_millis", a, b)
	case is(timestamp, "-", timestamp):
		return invokeAs(durationType, "subtract_timestamps", a, b)
	case is(duration, "+", duration), is(duration, "-", duration), is(duration, "*", number), is(number, "*", duration):
		return invokeAs(durationType, intFunctions[operator], a, b)
	case is(duration, "/", duration):
		return invoke(doubleFunctions[operator], a, b)
	}
	return nil, fmt.Errorf(`cannot compute %s %s %s; use a duration such as duration("90s"), `+
		"or make numbers with to_millis(ts) or d.Seconds()", a.typeName(), operator, b.typeName())
}
