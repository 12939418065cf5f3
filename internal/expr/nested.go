package expr

import (
	"fmt"

	"github.com/mullion/mullion/record"
)

func init() {
	// row_field(row, name) takes the name as a literal.
	register("row_field", takes(ofKind(record.KindRow), aString).derives(typeOfField).checks(checkField).neverFails().
		compiles(compileRowField))
	// element_at(array, position) counts from 0, or from the end for a negative position. What is not there is null.
	register("element_at", takes(anArray, anInt).derives(elementOfFirst).safeIf(isOfNativeArray).
		compiles(compileElementAt))

	// map_value(map, key) is null for a key that is not there.
	register("map_value", takes(aMap, anything).derives(elementOfFirst).checks(checkKey).neverFails().binary(mapValue))
	register("map_contains", takes(aMap, anything).returns(boolType).checks(checkKey).neverFails().binary(mapContains))
	// map_keys and map_values are in the order of the keys. They give a json array, or the array that CallAs chooses.
	register("map_keys", mapListing(record.Type.Key, func(key, _ record.Value) record.Value { return key }))
	register("map_values", mapListing(record.Type.Elem, func(_, value record.Value) record.Value { return value }))
	register("map_size", takes(aMap).returns(intType).neverFails().
		unary(func(v record.Value) (record.Value, error) { return record.Int(int64(v.Len())), nil }))
}

func fieldIndex(args []*Node) int { return args[0].Type.Fields().Index(args[1].Value.Text()) }

func typeOfField(args []*Node) record.Type {
	if i := fieldIndex(args); i >= 0 {
		return args[0].Type.Fields()[i].Type
	}
	return nullType
}

func checkField(call *Node) error {
	if fieldIndex(call.Args) < 0 {
		return fmt.Errorf("%s has no field %s", call.Args[0].Type, quote(call.Args[1].Value.Text()))
	}
	return nil
}

func compileRowField(call *Node, args []*code) *code {
	index := fieldIndex(call.Args)
	return unary(args[0], func(v record.Value) (record.Value, error) { return v.At(index), nil })
}

func elementOfFirst(args []*Node) record.Type { return ElementType(args[0].Type) }

func compileElementAt(_ *Node, args []*code) *code {
	if args[0].typ.Kind == record.KindArray && args[0].elements == nil {
		return binary(args[0], args[1], func(array, position record.Value) (record.Value, error) {
			return array.At(fromEitherEnd(position.Int(), array.Len())), nil
		})
	}
	return &code{eval: withElements(args[0], args[1:], func(elements []record.Value, a arguments) (record.Value, error) {
		return elementAt(elements, a[0].Int()), nil
	})}
}

// fromEitherEnd returns the index that a position stands for, or -1 if it is outside.
func fromEitherEnd(position int64, length int) int {
	if position < 0 {
		position += int64(length)
	}
	if position < 0 || position >= int64(length) {
		return -1
	}
	return int(position)
}

func elementAt(elements []record.Value, position int64) record.Value {
	if i := fromEitherEnd(position, len(elements)); i >= 0 {
		return elements[i]
	}
	return null
}

func checkKey(call *Node) error {
	want, have := call.Args[0].Type.Key(), call.Args[1].Type
	if have != nullType && have.Kind != want.Kind {
		return fmt.Errorf("the keys of the map are %s, not %s", want, have)
	}
	return nil
}

func mapValue(m, key record.Value) (record.Value, error) {
	v, _ := m.Lookup(key)
	return v, nil
}

func mapContains(m, key record.Value) (record.Value, error) {
	_, found := m.Lookup(key)
	return record.Bool(found), nil
}

func mapListing(elementType func(record.Type) record.Type, pick func(key, value record.Value) record.Value) function {
	return takes(aMap).returnsArrayOf(func(args []*Node) record.Type { return elementType(args[0].Type) }).
		compiles(func(call *Node, args []*code) *code {
			return arrayFrom(call.Type, args, func(a arguments) ([]record.Value, error) {
				elements := make([]record.Value, 0, a[0].Len())
				for key, value := range a[0].Entries() {
					elements = append(elements, pick(key, value))
				}
				return elements, nil
			})
		})
}

// returnsArrayOf makes the result a json array of the given elements. CallAs may choose a record.ArrayOf them.
func (f function) returnsArrayOf(element func(args []*Node) record.Type) function {
	return f.derives(func(args []*Node) record.Type { return JSONArray(element(args)) }).
		returnsChosen(ofKind(record.KindArray)).
		checks(func(call *Node) error {
			if want := element(call.Args); ElementType(call.Type) != want {
				return fmt.Errorf("the function %s gives elements of %s, not %s", call.Function, want, call.Type)
			}
			return nil
		})
}
