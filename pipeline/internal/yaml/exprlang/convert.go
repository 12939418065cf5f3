package exprlang

import (
	"fmt"

	"github.com/mullion/mullion/internal/expr"
	"github.com/mullion/mullion/record"
)

// convert applies the implicit conversions, which are those of Expr.As.
func convert(x *term, want record.Type) (*term, error) {
	sameKind := x.is(want.Kind)
	switch {
	case x.typ == want, want == anyType, want == numberType && (isNil(x) || isDecimal(x)):
		return x, nil
	case want == numberType && x.typ.Kind.Numeric():
		return convert(x, record.Type{Kind: x.typ.Kind}) // narrow numbers compute in 64 bits
	case want == arrayType && (isJSON(x) || isArray(x)):
		return x, nil
	case want == arrayType && isNil(x):
		return cast(x, jsonType)
	case isNil(x),
		want == jsonType && (sameKind || isNested(x.typ)),
		want.Kind == record.KindDouble && x.typ.Kind.Numeric(),
		sameKind && (x.is(record.KindInt) || x.is(record.KindTimestamp) || x.is(record.KindTime)):
		return cast(x, want)
	case want.Kind == record.KindDecimal && exactly(x) != nil:
		return cast(exactly(x), want)
	case isTypedArray(want) && (isJSON(x) || isArray(x)):
		return convertArray(x, want)
	case isOpenJSON(x) && want == numberType:
		return readJSON(x, doubleType)
	case isOpenJSON(x) && expr.IsJSONScalar(record.Type{Kind: want.Kind}):
		return readJSON(x, want)
	}
	return nil, fmt.Errorf("expected %s, not %s%s", typeName(want), x.typeName(), conversionHint(x.typ.Plain(), want))
}

// cast converts a constant at once, so that the function which takes it sees a literal.
func cast(x *term, t record.Type) (*term, error) {
	converted, err := invokeAs(t, "cast", x)
	if err != nil {
		return nil, err
	}
	return fold(converted)
}

func readJSON(x *term, want record.Type) (*term, error) {
	held, err := invokeAs(record.Type{Kind: want.Kind}, "read_json", x)
	if err != nil {
		return nil, err
	}
	if held, err = fold(held); err != nil {
		return nil, err
	}
	return convert(held, want)
}

// asJSON converts a term of any type to plain json.
func asJSON(x *term) (*term, error) {
	if x.typ == jsonType {
		return x, nil
	}
	return cast(x, jsonType)
}

// convertAll is convert for several terms, except that json takes anything.
func convertAll(terms []*term, t record.Type) ([]*term, error) {
	converted := make([]*term, len(terms))
	for i, x := range terms {
		var err error
		if t == jsonType {
			converted[i], err = asJSON(x)
		} else {
			converted[i], err = convert(x, t)
		}
		if err != nil {
			return nil, err
		}
	}
	return converted, nil
}

// convertArray converts an array to another type of array, element by element.
func convertArray(array *term, want record.Type) (*term, error) {
	if _, err := convertAll([]*term{someValueOf(array.element())}, expr.ElementType(want)); err != nil {
		return nil, fmt.Errorf("the elements: %w", err)
	}
	return invokeAs(want, "cast", array)
}

// convertElements returns an array with elements of the wanted type.
func convertElements(array *term, element record.Type) (*term, error) {
	if array.element() == element {
		return array, nil
	}
	return convertArray(array, expr.JSONArray(element))
}

// conversionHint says how to get from one type to another, if there is a way.
func conversionHint(have, want record.Type) string {
	wantsNumber := want.Kind.Numeric() || want == numberType
	isText := have == stringType || have == jsonType
	switch {
	case want == stringType && have == bytesType:
		return "; convert with from_bytes(x) or toBase64(x)"
	case want == stringType:
		return "; convert with string(x)"
	case want == arrayType && have == stringType:
		return "; join strings with +, or make an array with split(x, sep) or fromJSON(x)"
	case want.Kind == record.KindTimestamp && have.Kind == record.KindInt:
		return "; convert with from_millis(n)"
	case want.Kind == record.KindTimestamp && (isText || have == dateType):
		return "; convert with date(x)"
	case want == dateType && (isText || have.Kind == record.KindTimestamp):
		return "; convert with to_date(x)"
	case want.Kind == record.KindTime && (isText || have.Kind == record.KindTimestamp):
		return "; convert with to_time(x)"
	case want == bytesType && isText:
		return "; convert with to_bytes(x)"
	case want == durationType:
		return `; write one as duration("90s")`
	case wantsNumber && have.Kind == record.KindTimestamp:
		return "; convert with to_millis(ts)"
	case wantsNumber && have == durationType:
		return `; use its .Seconds() or .Milliseconds(), or a duration such as duration("90s") beside it`
	case have != stringType && !have.Kind.Numeric():
		return ""
	case want.Kind == record.KindInt:
		return "; convert with int(x)"
	case want.Kind == record.KindDecimal:
		return fmt.Sprintf("; convert with decimal(x, %d, %d)", want.Precision, want.Scale)
	case wantsNumber:
		return "; convert with int(x) or float(x)"
	}
	return ""
}

// mismatchHint says how to make two types meet. Text is converted rather than converted to.
func mismatchHint(a, b record.Type) string {
	if a.Kind == record.KindTimestamp || a == durationType || b == stringType || b == jsonType && !hasJSONForm(a) {
		a, b = b, a
	}
	return conversionHint(a.Plain(), b.Plain())
}

// hasJSONForm reports whether JSON has values of a type, rather than strings or numbers that stand for them.
func hasJSONForm(t record.Type) bool {
	switch t.Kind {
	case record.KindTimestamp, record.KindDate, record.KindTime, record.KindBytes, kindDuration:
		return false
	default:
		return true
	}
}
