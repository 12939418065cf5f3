package exprlang

import (
	"fmt"

	"github.com/mullion/mullion/record"
)

var arrayFunctions = map[string]function{
	"len":     takes(anyType).does(length),
	"get":     takes(anyType, anyType).does(index),
	"first":   elementAt(0),
	"last":    elementAt(-1),
	"take":    takes(arrayType, intType).does(rearranging("array_take")),
	"reverse": takes(arrayType).does(rearranging("array_reverse")),
	"uniq":    takes(arrayType).does(rearranging("array_distinct")),
	"sort":    takes(arrayType).maybe(stringType).does(rearranging("array_sort")),
	"concat":  takes(arrayType).repeated().does(concat),
	"flatten": takes(arrayType).does(flatten),
}

// elementTypeFor returns the type of an array's elements. It is json if they
// have no common type, or if the array would nest deeper than a type may.
func elementTypeFor(elements []*term) record.Type {
	t, err := commonType(elements)
	if err != nil || t.Depth() >= record.MaxDepth {
		return jsonType
	}
	return t
}

func arrayLiteral(elements []*term) (*term, error) {
	t := elementTypeFor(elements)
	converted, err := convertAll(elements, t)
	if err != nil {
		return nil, err
	}
	return invokeForArray(t, "array", converted...)
}

func buildingArray(element record.Type, function string) builder {
	return func(args []*term) (*term, error) { return invokeForArray(element, function, args...) }
}

// rearranging builds a function from an array to one with the same type of elements.
func rearranging(function string) builder {
	return func(args []*term) (*term, error) { return invokeForArray(args[0].element(), function, args...) }
}

func length(args []*term) (*term, error) {
	switch x := args[0]; {
	case isArray(x):
		return invoke("array_length", x)
	case x.typ == stringType:
		return invoke("text_length", x)
	case x.typ == bytesType:
		return invoke("bytes_length", x)
	case x.is(record.KindMap):
		return invoke("map_size", x)
	case isJSON(x):
		return invoke("json_length", x)
	default:
		return nil, fmt.Errorf("expected string, array or object, not %s", x.typeName())
	}
}

func elementAt(position int64) function {
	return takes(arrayType).does(func(args []*term) (*term, error) {
		return invokeAs(args[0].element(), "element_at", args[0], intLiteral(position))
	})
}

func concat(arrays []*term) (*term, error) {
	elements := make([]*term, len(arrays))
	for i, array := range arrays {
		elements[i] = someValueOf(array.element())
	}
	t := elementTypeFor(elements)
	converted := make([]*term, len(arrays))
	for i, array := range arrays {
		var err error
		if converted[i], err = convertElements(array, t); err != nil {
			return nil, err
		}
	}
	return invokeForArray(t, "array_concat", converted...)
}

func flatten(args []*term) (*term, error) {
	array := args[0]
	if element := array.element(); element != jsonType && !isTypedArray(element) {
		return array, nil
	}
	return invokeForArray(innermost(array.typ), "array_flatten", array)
}
