package exprlang

import (
	"cmp"
	"fmt"

	"github.com/mullion/mullion/record"
)

var conversionFunctions = map[string]function{
	"int":     numberConversion(intType),
	"float":   numberConversion(doubleType),
	"decimal": takes(anyType, intType, intType).does(decimalOf).evenOfNil(),
	"string":  takes(anyType).does(stringOf).evenOfNil(),
	"json":    takes(anyType).does(jsonOf).evenOfNil(),
	"type":    takes(anyType).does(typeOf),

	"to_bytes":   takes(stringType).invokes("encode_utf8").evenOfNil(),
	"from_bytes": takes(bytesType).invokes("decode_utf8").evenOfNil(),
}

func numberConversion(t record.Type) function {
	return takes(anyType).does(func(args []*term) (*term, error) { return toNumber(args[0], t) }).evenOfNil()
}

// toNumber converts a number, or text or json that holds one.
func toNumber(x *term, t record.Type) (*term, error) {
	if x.typ.Kind.Numeric() || x.typ == stringType || isOpenJSON(x) || isNil(x) {
		return invokeAs(t, "cast", x)
	}
	return convert(x, numberType) // for its error
}

func decimalOf(args []*term) (*term, error) {
	precision, isConstantPrecision := args[1].tree.Constant()
	scale, isConstantScale := args[2].tree.Constant()
	if !isConstantPrecision || precision.Int() < 1 || precision.Int() > record.MaxPrecision ||
		!isConstantScale || scale.Int() < 0 || scale.Int() > precision.Int() {
		return nil, fmt.Errorf("the precision must be a constant from 1 to %d, and the scale one from 0 to the precision",
			record.MaxPrecision)
	}
	return toNumber(cmp.Or(args[0].exact, args[0]), record.DecimalType(int(precision.Int()), int(scale.Int())))
}

func stringOf(args []*term) (*term, error) {
	if args[0].typ == durationType {
		return invoke("duration_text", args[0])
	}
	return invoke("to_text", args[0])
}

// jsonOf forgets all that is known about a value, such as the type of an array's elements.
func jsonOf(args []*term) (*term, error) {
	x, err := asJSON(args[0])
	if err != nil {
		return nil, err
	}
	return termOf(x.tree), nil
}

func typeOf(args []*term) (*term, error) {
	if args[0].typ != durationType {
		return invoke("kind_name", args[0])
	}
	isKnown, err := invoke("is_not_null", args[0])
	if err != nil {
		return nil, err
	}
	return invoke("case", isKnown, stringLiteral("duration"), literal(record.Value{}, stringType))
}
