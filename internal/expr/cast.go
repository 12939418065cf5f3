package expr

import (
	"fmt"
	"math"
	"strconv"

	"github.com/mullion/mullion/record"
)

func init() {
	// cast converts to the type that CallAs chooses, and fails if a value does not fit:
	//
	//   - a number, or a string or json that holds one, to any number. Towards an
	//     int it cuts the fraction, and towards a decimal it rounds half away from zero;
	//   - a timestamp or a time to another precision, a date to its midnight
	//     in UTC, and a time to that time of 1970-01-01 in UTC;
	//   - anything to plain json, as a sink would write it;
	//   - an array to an array, element by element;
	//   - a null of no type to anything.
	register("cast", takes(anything).returnsChosen(anything).checks(checkCast).safeIf(isSafeCast).notMetered().
		compiles(compileCast))
	// read_json gives the string, bool, int or double that json holds, and fails if it holds something else.
	register("read_json", takes(someJSON).returnsChosen(param{admits: IsJSONScalar}).notMetered().
		compiles(func(call *Node, args []*code) *code { return unary(args[0], jsonReader(call.Type)) }))
}

func checkCast(call *Node) error {
	if from := call.Args[0].Type; caster(from, call.Type) == nil {
		return fmt.Errorf("cannot cast %s to %s", from, call.Type)
	}
	return nil
}

func isSafeCast(call *Node) bool {
	from, to := call.Args[0].Type, call.Type
	switch {
	case keepsValues(from, to), to == jsonType:
		return true
	case to.Kind == record.KindDouble:
		return from.Kind.Numeric()
	case to.Kind == record.KindDecimal && anExactNumber.admits(from):
		return from.Scale <= to.Scale && call.Args[0].WholeDigits() <= to.Precision-to.Scale
	}
	return from.Kind == to.Kind && (to.Kind == record.KindTimestamp || to.Kind == record.KindTime)
}

// keepsValues reports whether each value of one type is, unchanged, the same value of another.
func keepsValues(from, to record.Type) bool {
	switch {
	case from == to, from == nullType:
		return true
	case from.Kind != to.Kind:
		return false
	}
	switch to.Kind {
	case record.KindInt:
		return from.Bits() <= to.Bits()
	case record.KindDouble:
		return to.Bits() == 64
	case record.KindDecimal:
		return from.Scale == to.Scale && from.Precision <= to.Precision
	case record.KindJSON:
		// A float32 is written with fewer digits than the double that it equals.
		return to == jsonType || from != jsonType && to.Elem() != doubleType && keepsValues(from.Elem(), to.Elem())
	default:
		return false
	}
}

func compileCast(call *Node, args []*code) *code {
	x := args[0]
	switch {
	case call.Type == jsonType && x.typ.Kind == record.KindJSON:
		return &code{eval: x.eval} // its elements are json now, so the typed ones are of no use
	case keepsValues(x.typ, call.Type):
		return x
	case isTypedArray(call.Type):
		return compileConvertElements(call, args)
	}
	return unary(x, caster(x.typ, call.Type))
}

func unchanged(v record.Value) (record.Value, error) { return v, nil }

// caster returns what casts a value that is not null, or nil if there is no such cast.
func caster(from, to record.Type) unaryOperation {
	holdsNumber := from.Kind.Numeric() || from.Kind == record.KindString || from.Kind == record.KindJSON
	switch {
	case keepsValues(from, to):
		return unchanged
	case to == jsonType:
		return func(v record.Value) (record.Value, error) { return wrapAs(from, v), nil }
	case to.Kind.Numeric() && holdsNumber:
		return numberCaster(from, to)
	case to.Kind == record.KindTimestamp && from.Kind == record.KindTimestamp:
		return func(v record.Value) (record.Value, error) { return to.Timestamp(v.Int(), v.Nanos()), nil }
	case to.Kind == record.KindTimestamp && from.Kind == record.KindDate:
		return func(v record.Value) (record.Value, error) { return to.Timestamp(v.Int()*record.MillisPerDay, 0), nil }
	case to.Kind == record.KindTimestamp && from.Kind == record.KindTime:
		return func(v record.Value) (record.Value, error) { return to.Timestamp(v.Int(), 0), nil }
	case to.Kind == record.KindTime && from.Kind == record.KindTime:
		return func(v record.Value) (record.Value, error) { return to.Time(v.Int()), nil }
	case isTypedArray(to) && anArray.admits(from):
		return arrayCaster(from, to)
	}
	return nil
}

func numberCaster(from, to record.Type) unaryOperation {
	var convert unaryOperation
	switch {
	case to.Kind == record.KindDecimal:
		convert = toDecimal(from, to)
	case to == intType:
		convert = toInt
	case to == doubleType:
		convert = toDouble
	case to.Kind == record.KindInt:
		convert = toNarrowInt(to)
	default:
		convert = toFloat32
	}
	if from.Kind != record.KindJSON {
		return convert
	}
	return func(v record.Value) (record.Value, error) {
		held := unwrap(v)
		switch {
		case held.IsNull():
			return null, nil
		case held.Kind().Numeric() && to.Kind == record.KindDecimal:
			return convert(v) // every digit of the text, not the nearest double
		}
		return convert(held)
	}
}

// elementCaster is caster for the elements of an array. It is strict about json,
// so that ["1"] is no array of numbers.
func elementCaster(from, to record.Type) unaryOperation {
	if from == jsonType && IsJSONScalar(to) {
		return jsonReader(to)
	}
	return caster(from, to)
}

func arrayCaster(from, to record.Type) unaryOperation {
	convert := elementCaster(ElementType(from), ElementType(to))
	if convert == nil {
		return nil
	}
	read := arrayReader(from)
	return func(v record.Value) (record.Value, error) {
		elements, err := read(v)
		if err != nil {
			return null, err
		}
		converted, err := convertEach(elements, convert)
		if err != nil {
			return null, err
		}
		return writeArray(to, converted)
	}
}

func compileConvertElements(call *Node, args []*code) *code {
	convert := elementCaster(ElementType(args[0].typ), ElementType(call.Type))
	return newArray(call.Type, withElements(args[0], nil, func(elements []record.Value, _ arguments) ([]record.Value, error) {
		return convertEach(elements, convert)
	}))
}

func convertEach(elements []record.Value, convert unaryOperation) ([]record.Value, error) {
	converted := make([]record.Value, len(elements))
	for i, v := range elements {
		if v.IsNull() {
			continue
		}
		var err error
		if converted[i], err = convert(v); err != nil {
			return nil, err
		}
	}
	return converted, nil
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

// wholeDecimal rounds up for direction 1 and down for -1. Dropping a fraction frees the digit for a carry.
func wholeDecimal(d record.Decimal, direction int) record.Decimal {
	whole, _ := d.Rescale(0)
	if whole.Compare(d) == -direction {
		whole, _ = whole.Add(record.NewDecimal(int64(direction), 0))
	}
	return whole
}

func toNarrowInt(t record.Type) unaryOperation {
	return func(v record.Value) (record.Value, error) {
		n, err := toInt(v)
		if err != nil || !t.Admits(n) {
			return null, unfit(v, t)
		}
		return n, nil
	}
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

func toFloat32(v record.Value) (record.Value, error) {
	wide, err := toDouble(v)
	return orNull(double(float64(float32(wide.Double()))), err)
}

// toDecimal reads a double by its shortest digits, so that 1.005 rounds to 1.01.
func toDecimal(from, to record.Type) unaryOperation {
	return func(v record.Value) (record.Value, error) {
		if v.Kind() == record.KindInt || v.Kind() == record.KindDecimal {
			if d, ok := v.Decimal().Rescale(to.Scale); ok && d.Fits(to.Precision) {
				return d.Value(), nil
			}
		} else if d, err := record.ParseDecimal(string(from.AppendText(nil, v)), to.Precision, to.Scale); err == nil {
			return d.Value(), nil
		}
		return null, unfit(v, to)
	}
}

// IsJSONScalar reports whether read_json can give a type.
func IsJSONScalar(t record.Type) bool {
	return t == stringType || t == boolType || t == intType || t == doubleType
}

func jsonReader(want record.Type) unaryOperation {
	return func(v record.Value) (record.Value, error) {
		switch held := unwrap(v); {
		case held.Kind() == want.Kind || held.IsNull():
			return held, nil
		case want == doubleType && held.Kind() == record.KindInt:
			return toDouble(held)
		case want == intType && held.Kind() == record.KindDouble && held.Double() == math.Trunc(held.Double()):
			return toInt(held)
		}
		return null, notA(want.String(), v)
	}
}
