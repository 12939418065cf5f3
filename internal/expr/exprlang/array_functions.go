package exprlang

import (
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/mullion/mullion/record"
)

var arrayFunctions = map[string]function{
	"len":     takes(anyType).does(length),
	"get":     takes(anyType, anyType).does(index),
	"first":   elementAtEnd(0),
	"last":    elementAtEnd(-1),
	"take":    takes(arrayType, intType).does(rearranging(take)),
	"reverse": takes(arrayType).does(rearranging(reverse)),
	"uniq":    takes(arrayType).does(rearranging(uniq)),
	"sort":    takes(arrayType).maybe(stringType).does(sortArray),
	"concat":  takes(arrayType).repeated().does(concat),
	"flatten": takes(arrayType).does(flatten),
}

func length(args []*node) (*node, error) {
	count := func(items []record.Value, err error) (record.Value, error) {
		return orNull(record.Int(int64(len(items))), err)
	}
	switch x := args[0]; {
	case x.items != nil:
		return ofItems(intType, x, nil, func(items []record.Value, _ arguments) (record.Value, error) { return count(items, nil) }), nil
	case x.typ != stringType && x.typ != jsonType:
		return nil, fmt.Errorf("expected string, array or object, not %s", x.typeName())
	}
	return unary(intType, args[0], func(v record.Value) (record.Value, error) {
		switch held := unwrap(v); {
		case held.Kind() == record.KindString:
			return record.Int(int64(utf8.RuneCountInString(held.Text()))), nil
		case isObject(v):
			return count(mapMembers(v, func(member) record.Value { return null }))
		}
		return count(elements(v))
	}), nil
}

// rearranging builds a function from an array to one with the same type of elements.
func rearranging(f func([]record.Value, arguments) ([]record.Value, error)) builder {
	return func(args []*node) (*node, error) {
		return newArray(args[0].element, withItems(args[0], args[1:], f)), nil
	}
}

func take(items []record.Value, a arguments) ([]record.Value, error) {
	if a[0].Int() < 0 {
		return nil, fmt.Errorf("take: cannot take %d elements", a[0].Int())
	}
	return items[:min(int64(len(items)), a[0].Int())], nil
}

func reverse(items []record.Value, _ arguments) ([]record.Value, error) {
	items = slices.Clone(items)
	slices.Reverse(items)
	return items, nil
}

func uniq(items []record.Value, _ arguments) ([]record.Value, error) {
	seen := map[string]bool{}
	return slices.DeleteFunc(slices.Clone(items), func(v record.Value) bool {
		key := identity(v)
		repeated := seen[key]
		seen[key] = true
		return repeated
	}), nil
}

func sortArray(args []*node) (*node, error) {
	if len(args) > 1 {
		if _, err := prepare(args[1], isDescending); err != nil {
			return nil, err
		}
	}
	return rearranging(func(items []record.Value, a arguments) ([]record.Value, error) { return sortedBy(items, items, a[0]) })(args)
}

func isDescending(direction string) (bool, error) {
	if direction != "asc" && direction != "desc" {
		return false, fmt.Errorf(`the order is "asc" or "desc", not %s`, quote(direction))
	}
	return direction == "desc", nil
}

// sortedBy is stable and puts nulls last. The direction is null if it was left out.
func sortedBy(items, keys []record.Value, direction record.Value) (_ []record.Value, err error) {
	descending := false
	if !direction.IsNull() {
		descending, err = isDescending(direction.Text())
	}
	type keyed struct{ key, item record.Value }
	pairs := make([]keyed, len(items))
	for i := range items {
		pairs[i] = keyed{unwrap(keys[i]), items[i]}
	}
	slices.SortStableFunc(pairs, func(a, b keyed) int {
		if a.key.IsNull() || b.key.IsNull() {
			return b.key.Compare(a.key)
		}
		result := order(a.key, b.key)
		switch {
		case result == unlike && err == nil:
			err = cannotOrder(a.key, b.key)
		case result != less && result != greater:
		case (result == less) != descending:
			return -1
		default:
			return 1
		}
		return 0
	})
	return mapped(pairs, func(p keyed) record.Value { return p.item }), err
}

func concat(arrays []*node) (*node, error) {
	samples := make([]*node, len(arrays))
	for i, array := range arrays {
		samples[i] = &node{typ: array.element}
	}
	element, err := commonType(samples)
	if err != nil {
		element = jsonType
	}
	for i := range arrays {
		if arrays[i], err = arrayOf(arrays[i], element); err != nil {
			return nil, err
		}
	}
	return newArray(element, func(row record.Row) ([]record.Value, error) {
		all := []record.Value{}
		for _, array := range arrays {
			items, err := array.items(row)
			if err != nil || items == nil {
				return nil, err
			}
			if all = append(all, items...); len(all) > maxElements {
				return nil, errTooManyItems
			}
		}
		return all, nil
	}), nil
}

func flatten(args []*node) (*node, error) {
	if args[0].element != jsonType {
		return args[0], nil
	}
	return listOf(jsonType, args, func(a arguments) ([]record.Value, error) {
		if !isArray(a[0]) {
			return nil, notA("array", a[0])
		}
		return collect(decoderOf(a[0]), []record.Value{}, true)
	}), nil
}
