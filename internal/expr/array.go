package expr

import "github.com/mullion/mullion/record"

// An array is stored in one of three ways: as a value of KindArray, as json text
// whose type names its elements (record.JSONArrayOf), or as plain json, whose
// elements are json. Functions see the same slice of elements for all three.

// ElementType returns the type of an array's elements, which is json for plain json.
func ElementType(array record.Type) record.Type {
	if array == jsonType {
		return jsonType
	}
	return array.Elem()
}

// JSONArray returns the type of a json array of the given elements.
func JSONArray(element record.Type) record.Type {
	if element == jsonType {
		return jsonType
	}
	return record.JSONArrayOf(element)
}

func isTypedArray(t record.Type) bool { return anArray.admits(t) && t != jsonType }

// arrayReader returns what takes an array of type t apart.
func arrayReader(t record.Type) func(record.Value) ([]record.Value, error) {
	switch {
	case t.Kind == record.KindArray:
		return func(v record.Value) ([]record.Value, error) {
			elements := make([]record.Value, v.Len())
			for i, element := range v.Elements() {
				elements[i] = element
			}
			return elements, nil
		}
	case ElementType(t).Kind == record.KindJSON:
		return jsonElements
	}
	restore := restorer(t.Elem())
	return func(v record.Value) ([]record.Value, error) {
		elements, err := jsonElements(v)
		if err != nil {
			return nil, err
		}
		return convertEach(elements, restore)
	}
}

// writeArray puts an array of type t together.
func writeArray(t record.Type, elements []record.Value) (record.Value, error) {
	if t.Kind == record.KindArray {
		return record.Array(elements...), nil
	}
	return enclose('[', ']', elements, ElementType(t).AppendJSON)
}

// elementsOf returns the evaluator of an array's elements.
func elementsOf(array *code) arrayEvaluator {
	if array.elements != nil {
		return array.elements
	}
	read := arrayReader(array.typ)
	eval := array.eval
	return func(row record.Row) ([]record.Value, error) {
		v, err := eval(row)
		if v.IsNull() {
			return nil, err
		}
		return read(v)
	}
}

// withConstantElements takes a literal array apart once, ahead of the first row.
func withConstantElements(literal *code, t record.Type) *code {
	if isArray(literal.value) || literal.value.Kind() == record.KindArray {
		elements, err := arrayReader(t)(literal.value)
		literal.elements = func(record.Row) ([]record.Value, error) { return elements, err }
	}
	return literal
}

// newArray returns the code of an array of type t, which is put together only if its caller needs it whole.
func newArray(t record.Type, elements arrayEvaluator) *code {
	return &code{elements: elements, eval: func(row record.Row) (record.Value, error) {
		list, err := elements(row)
		if err != nil || list == nil {
			return null, err
		}
		return writeArray(t, list)
	}}
}

// arrayFrom builds an array from operands, and is null if one of them is.
func arrayFrom(t record.Type, operands []*code, f func(arguments) ([]record.Value, error)) *code {
	return newArray(t, func(row record.Row) ([]record.Value, error) {
		args, ok, err := evaluate(operands, row)
		if !ok {
			return nil, err
		}
		return f(args)
	})
}

// withElements evaluates an array and further operands, and calls f unless one of them is null.
func withElements[T any](
	array *code, operands []*code, f func([]record.Value, arguments) (T, error),
) func(record.Row) (T, error) {
	list := elementsOf(array)
	return func(row record.Row) (none T, _ error) {
		elements, err := list(row)
		if err != nil || elements == nil {
			return none, err
		}
		args, ok, err := evaluate(operands, row)
		if !ok {
			return none, err
		}
		return f(elements, args)
	}
}

// ofElements completes a function whose first argument is an array. The others follow in a, from a[0] on.
func (f function) ofElements(compute func(elements []record.Value, a arguments) (record.Value, error)) function {
	return f.compiles(func(_ *Node, args []*code) *code { return &code{eval: withElements(args[0], args[1:], compute)} })
}

// evaluateAll returns the values of the operands, nulls included.
func evaluateAll(operands []*code, row record.Row) ([]record.Value, error) {
	values := make([]record.Value, len(operands))
	size := 0
	for i, operand := range operands {
		var err error
		if values[i], err = operand.eval(row); err != nil {
			return nil, err
		}
		size += len(values[i].Text())
		if size > maxText {
			return nil, errTextTooLong
		}
	}
	return values, nil
}

// mapped never returns nil, which would be a null array.
func mapped[T any](from []T, f func(T) record.Value) []record.Value {
	elements := make([]record.Value, len(from))
	for i, v := range from {
		elements[i] = f(v)
	}
	return elements
}
