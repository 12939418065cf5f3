package exprlang

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/mullion/mullion/record"
)

// intDigits is the precision of an int as a decimal.
const intDigits = 19

// convert applies the implicit conversions, which are those of Expr.As.
func convert(n *node, want record.Type) (*node, error) {
	switch {
	case n.typ == want, want == anyType, want == numberType && (n.typ.Kind.Numeric() || isNil(n)):
		return n, nil
	case want == arrayType && (n.typ == jsonType || isNil(n)):
		return asArray(n), nil
	case isNil(n):
		return retyped(n, want), nil
	case want == doubleType && n.typ.Kind.Numeric():
		return stillConstant(n, unary(want, n, toDouble))
	case want.Kind == record.KindDecimal && exactly(n) != nil:
		return stillConstant(n, unary(want, exactly(n), toDecimal(want)))
	case n.typ == jsonType && n.items == nil:
		if want == numberType {
			want = doubleType
		}
		if read := jsonReader(want); read != nil {
			return stillConstant(n, unary(want, n, read))
		}
	}
	return nil, fmt.Errorf("expected %s, not %s%s", typeName(want), n.typeName(), conversionHint(n.typ, want))
}

func stillConstant(original, converted *node) (*node, error) {
	if original.isConstant {
		return fold(converted)
	}
	return converted, nil
}

// conversionHint says how to get from one type to another, if there is a way.
func conversionHint(have, want record.Type) string {
	wantsNumber := want.Kind.Numeric() || want == numberType
	switch {
	case want == stringType:
		return "; convert with string(x)"
	case want == arrayType && have == stringType:
		return "; join strings with +, or make an array with split(x, sep) or fromJSON(x)"
	case want == timestampType && have == intType:
		return "; convert with from_millis(n)"
	case want == timestampType && (have == stringType || have == jsonType):
		return `; convert with date(x)`
	case want == durationType:
		return `; write one as duration("90s")`
	case wantsNumber && have == timestampType:
		return "; convert with to_millis(ts)"
	case wantsNumber && have == durationType:
		return `; use its .Seconds() or .Milliseconds(), or a duration such as duration("90s") beside it`
	case have != stringType && !have.Kind.Numeric():
		return ""
	case want == intType:
		return "; convert with int(x)"
	case want.Kind == record.KindDecimal:
		return fmt.Sprintf("; convert with decimal(x, %d, %d)", want.Precision, want.Scale)
	case wantsNumber:
		return "; convert with int(x) or float(x)"
	}
	return ""
}

// exactly returns a node that yields ints or decimals, or nil if n has no such reading.
func exactly(n *node) *node {
	if n.typ == intType || n.typ.Kind == record.KindDecimal {
		return n
	}
	return n.exact
}

func isDecimal(n *node) bool { return n.typ.Kind == record.KindDecimal }

// wholeDigits is the number of digits before the point, of an int or a decimal.
func wholeDigits(n *node) int {
	switch {
	case n.typ != intType:
		return n.typ.Precision - n.typ.Scale
	case n.isConstant:
		return len(strings.TrimPrefix(strconv.FormatInt(n.value.Int(), 10), "-"))
	}
	return intDigits
}

func decimalType(whole, scale int) record.Type {
	return record.DecimalType(min(max(1, whole+scale), record.MaxPrecision), scale)
}

// fractionLiteral is a double, and the decimal with the digits that were written, if they fit one.
func fractionLiteral(value float64, digits string) *node {
	n := constant(doubleType, record.Double(value))
	mantissa, exponent, _ := strings.Cut(digits, "e")
	_, fraction, _ := strings.Cut(mantissa, ".")
	shift, _ := strconv.ParseInt(exponent, 10, 16) // 0 if absent, and saturated if huge
	scale := max(0, len(fraction)-int(shift))
	if scale > record.MaxPrecision {
		return n
	}
	if d, err := record.ParseDecimal(digits, record.MaxPrecision, scale); err == nil {
		n.exact = constant(decimalType(max(0, len(d.Unscaled().String())-scale), scale), d.Value())
	}
	return n
}

// unify converts alternatives to their common type, and builds the node that picks among them.
func unify(nodes []*node, pick func([]*node) evaluator) (*node, error) {
	t, err := commonType(nodes)
	if err != nil {
		return nil, err
	}
	converted, err := convertAll(nodes, t)
	if err != nil {
		return nil, err
	}
	result := &node{typ: t, eval: pick(converted)}
	if exact := allExactly(nodes); t == doubleType && exact != nil {
		result.exact, _ = unify(exact, pick) // without it, the double is used
	}
	return result, nil
}

// allExactly returns the exact reading of each node, or nil if one has none.
func allExactly(nodes []*node) []*node {
	exact := slices.Clone(nodes)
	for i, n := range nodes {
		if !isNil(n) {
			if exact[i] = exactly(n); exact[i] == nil {
				return nil
			}
		}
	}
	return exact
}

func convertAll(nodes []*node, t record.Type) ([]*node, error) {
	converted := make([]*node, len(nodes))
	for i, n := range nodes {
		var err error
		if t == jsonType {
			converted[i] = asJSON(n)
		} else if converted[i], err = convert(n, t); err != nil {
			return nil, err
		}
	}
	return converted, nil
}

// commonType is the type that holds all the alternatives. Json holds anything.
func commonType(nodes []*node) (record.Type, error) {
	nodes = slices.DeleteFunc(slices.Clone(nodes), isNil)
	switch {
	case len(nodes) == 0:
		return nilType, nil
	case slices.ContainsFunc(nodes, func(n *node) bool { return n.typ == jsonType }):
		return jsonType, nil
	}
	t := nodes[0].typ
	for _, n := range nodes {
		if n.typ != t && (!n.typ.Kind.Numeric() || !t.Kind.Numeric()) {
			return nilType, fmt.Errorf("the alternatives must have one type, but are %s and %s%s", typeName(t), n.typeName(), mismatchHint(t, n.typ))
		}
		if n.typ != t {
			t = doubleType
		}
	}
	if exact := allExactly(nodes); exact != nil && slices.ContainsFunc(nodes, isDecimal) {
		whole, scale := 0, 0
		for _, n := range exact {
			whole, scale = max(whole, wholeDigits(n)), max(scale, n.typ.Scale)
		}
		return decimalType(whole, scale), nil
	}
	return t, nil
}

// mismatchHint says how to make two types meet.
func mismatchHint(a, b record.Type) string {
	if a == timestampType || a == durationType || b == stringType {
		a, b = b, a
	}
	return conversionHint(a, b)
}

var conversionFunctions = map[string]function{
	"int":     converter(intType, toInt),
	"float":   converter(doubleType, toDouble),
	"decimal": takes(anyType, intType, intType).does(decimalOf).evenOfNil(),
	"string":  takes(anyType).does(stringOf).evenOfNil(),
	"type":    takes(anyType).does(typeOf),
}

func converter(t record.Type, to func(record.Value) (record.Value, error)) function {
	return takes(anyType).does(func(args []*node) (*node, error) { return explicitly(args[0], t, to) }).evenOfNil()
}

// explicitly converts a number, or text or json that holds one.
func explicitly(n *node, t record.Type, to func(record.Value) (record.Value, error)) (*node, error) {
	if n.typ == boolType || n.typ == timestampType || n.typ == durationType || n.items != nil {
		return convert(n, numberType)
	}
	return unary(t, unwrapped(n), to), nil
}

func decimalOf(args []*node) (*node, error) {
	x, precision, scale := args[0], args[1].value.Int(), args[2].value.Int()
	if !args[1].isConstant || !args[2].isConstant || precision < 1 || precision > record.MaxPrecision || scale < 0 || scale > precision {
		return nil, fmt.Errorf("the precision must be a constant from 1 to %d, and the scale one from 0 to the precision", record.MaxPrecision)
	}
	t := record.DecimalType(int(precision), int(scale))
	if x.typ == jsonType && x.items == nil {
		return unary(t, unary(stringType, x, toText), toDecimal(t)), nil // every digit, not the nearest double
	}
	if x.exact != nil {
		x = x.exact
	}
	return explicitly(x, t, toDecimal(t))
}

func unfit(v record.Value, t record.Type) error {
	return fmt.Errorf("%s does not fit %s", quote(v.String()), t)
}

func toInt(v record.Value) (record.Value, error) {
	switch v.Kind() {
	case record.KindInt:
		return v, nil
	case record.KindDouble:
		if f := v.Double(); f >= math.MinInt64 && f < -math.MinInt64 {
			return record.Int(int64(f)), nil
		}
	case record.KindDecimal:
		if hi, lo := wholeDecimal(v.Decimal(), -v.Decimal().Sign()).Words(); hi == int64(lo)>>63 {
			return record.Int(int64(lo)), nil
		}
	case record.KindString:
		if n, err := strconv.ParseInt(v.Text(), 10, 64); err == nil {
			return record.Int(n), nil
		}
	default:
	}
	return null, unfit(v, intType)
}

func toDouble(v record.Value) (record.Value, error) {
	if v.Kind().Numeric() {
		return record.Double(v.Double()), nil
	}
	if f, err := strconv.ParseFloat(v.Text(), 64); err == nil {
		return double(f), nil
	}
	return null, unfit(v, doubleType)
}

// toDecimal reads a double by its shortest digits, so that 1.005 rounds to 1.01.
func toDecimal(t record.Type) func(record.Value) (record.Value, error) {
	return func(v record.Value) (record.Value, error) {
		if v.Kind() == record.KindInt || v.Kind() == record.KindDecimal {
			if d, ok := v.Decimal().Rescale(t.Scale); ok && d.Fits(t.Precision) {
				return d.Value(), nil
			}
		} else if d, err := record.ParseDecimal(v.String(), t.Precision, t.Scale); err == nil {
			return d.Value(), nil
		}
		return null, unfit(v, t)
	}
}

func stringOf(args []*node) (*node, error) {
	if args[0].typ == durationType {
		return unary(stringType, args[0], durationText), nil
	}
	return unary(stringType, args[0], toText), nil
}

func toText(v record.Value) (record.Value, error) {
	switch v.Kind() {
	case record.KindString:
		return v, nil
	case record.KindDouble:
		return record.String(strings.TrimSuffix(v.String(), ".0")), nil
	case record.KindJSON:
		if held := unwrap(v); held.IsNull() || held.Kind() == record.KindString {
			return held, nil
		}
	default:
	}
	return record.String(v.String()), nil
}

func typeOf(args []*node) (*node, error) {
	return unary(stringType, unwrapped(args[0]), func(v record.Value) (record.Value, error) {
		switch {
		case args[0].typ == durationType:
			return record.String("duration"), nil
		case v.Kind() == record.KindDouble:
			return record.String("float"), nil
		case isArray(v):
			return record.String("array"), nil
		case isObject(v):
			return record.String("map"), nil
		}
		return record.String(v.Kind().String()), nil
	}), nil
}
