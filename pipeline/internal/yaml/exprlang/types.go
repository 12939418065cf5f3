package exprlang

import (
	"fmt"
	"slices"

	"github.com/mullion/mullion/internal/expr"
	"github.com/mullion/mullion/record"
)

const (
	// kindDuration exists only inside an expression. In the tree, a duration is an int of milliseconds.
	kindDuration record.Kind = 255 - iota
	// The others only describe what a parameter takes.
	kindNumber
	kindArray
	kindAny
)

var (
	nilType       = record.Type{}
	stringType    = record.Type{Kind: record.KindString}
	intType       = record.Type{Kind: record.KindInt}
	doubleType    = record.Type{Kind: record.KindDouble}
	boolType      = record.Type{Kind: record.KindBool}
	timestampType = record.Type{Kind: record.KindTimestamp}
	jsonType      = record.Type{Kind: record.KindJSON}
	bytesType     = record.Type{Kind: record.KindBytes}
	dateType      = record.Type{Kind: record.KindDate}
	timeType      = record.Type{Kind: record.KindTime}
	durationType  = record.Type{Kind: kindDuration}
	numberType    = record.Type{Kind: kindNumber}
	arrayType     = record.Type{Kind: kindArray}
	anyType       = record.Type{Kind: kindAny}
)

func typeName(t record.Type) string {
	switch t {
	case durationType:
		return "duration"
	case numberType:
		return "number"
	case arrayType:
		return "array"
	}
	return t.Plain().String()
}

// isTypedArray reports whether a type names the elements of an array, declared or stored as json.
func isTypedArray(t record.Type) bool {
	return t.Kind == record.KindArray || t.Kind == record.KindJSON && t != jsonType
}

// isNested reports whether a type is a declared array, map or row.
func isNested(t record.Type) bool {
	return t.Kind == record.KindArray || t.Kind == record.KindMap || t.Kind == record.KindRow
}

// treeType returns the type that stands for t in the tree, which knows no durations.
func treeType(t record.Type) record.Type {
	switch {
	case t == durationType:
		return intType
	case t.Kind == record.KindJSON && t != jsonType:
		return record.JSONArrayOf(treeType(t.Elem()))
	}
	return t
}

// innermost returns the type of what an array holds below all its levels.
func innermost(t record.Type) record.Type {
	for isTypedArray(t) {
		t = t.Elem()
	}
	return t
}

// commonType is the type that holds all the alternatives. Json holds anything.
func commonType(terms []*term) (record.Type, error) {
	terms = slices.DeleteFunc(slices.Clone(terms), isNil)
	switch {
	case len(terms) == 0:
		return nilType, nil
	case slices.ContainsFunc(terms, isJSON):
		return commonJSON(terms), nil
	}
	common := terms[0].typ
	for _, next := range terms[1:] {
		wider, ok := widerType(common, next.typ)
		if !ok {
			return nilType, fmt.Errorf("the alternatives must have one type, but are %s and %s%s",
				typeName(common), next.typeName(), mismatchHint(common, next.typ))
		}
		common = wider
	}
	if exact := allExactly(terms); exact != nil && slices.ContainsFunc(terms, isDecimal) {
		whole, scale := 0, 0
		for _, x := range exact {
			whole = max(whole, x.tree.WholeDigits())
			scale = max(scale, x.typ.Scale)
		}
		return expr.DecimalWith(whole, scale), nil
	}
	return common, nil
}

// widerType returns the type in which two scalars meet, unless they are exact numbers.
func widerType(a, b record.Type) (record.Type, bool) {
	switch {
	case a == b:
		return a, true
	case a.Kind == record.KindInt && b.Kind == record.KindInt:
		return intType, true
	case a.Kind.Numeric() && b.Kind.Numeric():
		return doubleType, true
	case a.Kind == record.KindTimestamp && b.Kind == record.KindTimestamp:
		digits := max(a.FractionDigits(), b.FractionDigits())
		if a.NTZ() && b.NTZ() {
			return record.TimestampNTZ(digits), true
		}
		return record.TimestampLTZ(digits), true
	case a.Kind == record.KindTime && b.Kind == record.KindTime:
		return timeType, true
	}
	return nilType, false
}

// commonJSON is plain json, unless all the alternatives are arrays whose elements share a type.
func commonJSON(terms []*term) record.Type {
	element := nilType
	for _, x := range terms {
		if !isTypedArray(x.typ) {
			return jsonType
		}
		element = sharedElement(element, x.typ.Elem())
	}
	return expr.JSONArray(element)
}

// sharedElement returns the type that holds two types of elements and writes
// them as they are written now, or else json. So c ? [1] : [2.5] is plain json:
// as an array of doubles, it would reach a sink as [1.0].
func sharedElement(a, b record.Type) record.Type {
	switch {
	case a == b, b == nilType:
		return a
	case a == nilType:
		return b
	case a.Kind == record.KindInt && b.Kind == record.KindInt:
		return intType
	case a.Kind == record.KindDecimal && b.Kind == record.KindDecimal && a.Scale == b.Scale:
		return record.DecimalType(max(a.Precision, b.Precision), a.Scale)
	case isTypedArray(a) && isTypedArray(b):
		return expr.JSONArray(sharedElement(a.Elem(), b.Elem()))
	}
	return jsonType
}
