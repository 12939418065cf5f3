package exprlang

import (
	"errors"
	"fmt"
	"math"

	"github.com/expr-lang/expr/ast"

	"github.com/mullion/mullion/record"
)

// mapped never returns nil, which would be a null array.
func mapped[T any](from []T, f func(T) record.Value) []record.Value {
	items := make([]record.Value, len(from))
	for i, v := range from {
		items[i] = f(v)
	}
	return items
}

func newArray(element record.Type, items lister) *node {
	return &node{typ: jsonType, element: element, items: items, eval: func(row record.Row) (record.Value, error) {
		list, err := items(row)
		if err != nil || list == nil {
			return null, err
		}
		return writeArray(list)
	}}
}

// listOf builds an array from operands, and is null if one of them is.
func listOf(element record.Type, operands []*node, f func(arguments) ([]record.Value, error)) *node {
	return newArray(element, func(row record.Row) ([]record.Value, error) {
		args, ok, err := evaluate(operands, row)
		if !ok {
			return nil, err
		}
		return f(args)
	})
}

// withItems evaluates an array and further operands, and calls f unless one of them is null.
func withItems[T any](array *node, operands []*node, f func([]record.Value, arguments) (T, error)) func(record.Row) (T, error) {
	return func(row record.Row) (none T, _ error) {
		items, err := array.items(row)
		if err != nil || items == nil {
			return none, err
		}
		args, ok, err := evaluate(operands, row)
		if !ok {
			return none, err
		}
		return f(items, args)
	}
}

// ofItems builds a value from an array and further operands.
func ofItems(t record.Type, array *node, operands []*node, f func([]record.Value, arguments) (record.Value, error)) *node {
	return &node{typ: t, eval: withItems(array, operands, f)}
}

// listed is the array of some nodes' values.
func listed(element record.Type, nodes []*node) *node {
	return newArray(element, func(row record.Row) (items []record.Value, err error) {
		items = make([]record.Value, len(nodes))
		size := 0
		for i, n := range nodes {
			if items[i], err = n.eval(row); err != nil {
				return nil, err
			}
			if size += len(items[i].Text()); size > maxText {
				return nil, errTextTooLong
			}
		}
		return items, nil
	})
}

func arrayLiteral(nodes []*node) (*node, error) {
	element, err := commonType(nodes)
	if err != nil {
		element = jsonType
	}
	nodes, err = convertAll(nodes, element)
	return listed(element, nodes), err
}

// asArray reads json as an array, unless its elements are at hand.
func asArray(n *node) *node {
	if n.items != nil {
		return n
	}
	array := listOf(jsonType, []*node{n}, func(a arguments) ([]record.Value, error) { return elements(a[0]) })
	array.eval = n.eval
	return array
}

// arrayOf converts the elements of an array.
func arrayOf(n *node, element record.Type) (*node, error) {
	array := asArray(n)
	if array.element == element {
		return array, nil
	}
	conversion, err := convertAll([]*node{slot(0, array.element)}, element)
	if err != nil {
		return nil, fmt.Errorf("the elements: %w", err)
	}
	return newArray(element, withItems(array, nil, func(items []record.Value, _ arguments) (converted []record.Value, err error) {
		converted = make([]record.Value, len(items))
		for i := 0; i < len(items) && err == nil; i++ {
			converted[i], err = conversion[0].eval(items[i:])
		}
		return converted, err
	})), nil
}

func intRange(args []*node) (*node, error) {
	return listOf(intType, args, func(a arguments) ([]record.Value, error) {
		from, to := a[0].Int(), a[1].Int()
		if to < from {
			return []record.Value{}, nil
		}
		if uint64(to-from) >= maxElements {
			return nil, errTooManyItems
		}
		items := make([]record.Value, to-from+1)
		for i := range items {
			items[i] = record.Int(from + int64(i))
		}
		return items, nil
	}), nil
}

// index builds x[key], x.key and get(x, key). What is not there is null.
func index(args []*node) (*node, error) {
	x, key := args[0], args[1]
	switch {
	case isNil(x) || isNil(key):
		return constant(nilType, null), nil
	case x.typ == stringType && key.typ == intType:
		return nil, errors.New("a string has no elements; take a slice, such as text[0:1]")
	case x.typ != jsonType:
		return nil, fmt.Errorf("%s has no members; to reach into a value, declare its field as json, or declare the part with from", x.typeName())
	case x.items != nil:
		key, err := convert(key, intType)
		if err != nil {
			return nil, fmt.Errorf("the index of an array: %w", err)
		}
		return ofItems(x.element, x, []*node{key}, func(items []record.Value, a arguments) (record.Value, error) {
			return elementAt(items, a[0].Int()), nil
		}), nil
	case key.typ != stringType && key.typ != intType && key.typ != jsonType:
		return nil, fmt.Errorf("a key is a string or an int, not %s", key.typeName())
	}
	if len(x.entries) > 0 {
		if n, err := lookUp(x.entries, key); err == nil {
			return n, nil
		}
	}
	return binary(jsonType, x, unwrapped(key), func(v, key record.Value) (record.Value, error) {
		if key.Kind() != record.KindInt || !isArray(v) {
			return memberOf(v, keyOf(key)), nil
		}
		items, err := elements(v)
		return orNull(elementAt(items, key.Int()), err)
	}), nil
}

func elementAt(items []record.Value, i int64) record.Value {
	if i < 0 {
		i += int64(len(items))
	}
	if i < 0 || i >= int64(len(items)) {
		return null
	}
	return items[i]
}

func elementAtEnd(i int64) function {
	return takes(arrayType).does(func(args []*node) (*node, error) {
		return index([]*node{args[0], constant(intType, record.Int(i))})
	})
}

func (c *compiler) slice(n *ast.SliceNode, in scope) (*node, error) {
	from, to := n.From, n.To
	if from == nil {
		from = &ast.IntegerNode{}
	}
	if to == nil {
		to = &ast.IntegerNode{Value: math.MaxInt}
	}
	return c.apply(in, func(args []*node) (*node, error) {
		return takes(anyType, intType, intType).does(slice).call("slice", args)
	}, n.Node, from, to)
}

func slice(args []*node) (*node, error) {
	cut := func(items []record.Value, from, to record.Value) []record.Value {
		start, end := bounds(len(items), from.Int(), to.Int())
		return items[start:end]
	}
	switch x := args[0]; {
	case x.items != nil:
		return rearranging(func(items []record.Value, a arguments) ([]record.Value, error) { return cut(items, a[0], a[1]), nil })(args)
	case x.typ == stringType:
		return nary(stringType, args, func(a arguments) (record.Value, error) {
			return record.String(sliceText(a[0].Text(), a[1].Int(), a[2].Int())), nil
		}), nil
	case x.typ != jsonType:
		return nil, fmt.Errorf("expected string or array, not %s", x.typeName())
	}
	return nary(jsonType, args, func(a arguments) (record.Value, error) {
		if held := unwrap(a[0]); held.Kind() == record.KindString {
			return wrap(record.String(sliceText(held.Text(), a[1].Int(), a[2].Int()))), nil
		}
		items, err := elements(a[0])
		if err != nil {
			return null, err
		}
		return writeArray(cut(items, a[1], a[2]))
	}), nil
}

// bounds counts negative positions from the end, and keeps both inside.
func bounds(length int, from, to int64) (start, end int) {
	place := func(i int64) int {
		if i < 0 {
			i += int64(length)
		}
		return int(max(0, min(int64(length), i)))
	}
	return min(place(from), place(to)), place(to)
}
