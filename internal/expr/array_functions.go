package expr

import (
	"fmt"
	"slices"

	"github.com/mullion/mullion/record"
)

// A function that gives an array gives a json array, unless CallAs chooses a record.ArrayOf the same elements.
func init() {
	// array takes elements of one type, and nulls among them.
	register("array", takes().maybe(anything).repeated().returnsArrayOf(typeOfElements).checks(checkElements).
		compiles(compileArray))
	// int_range(from, to) includes both.
	register("int_range", takes(anInt, anInt).returnsArrayOf(always(intType)).
		compiles(func(call *Node, args []*code) *code { return arrayFrom(call.Type, args, intRange) }))

	register("array_length", takes(anArray).returns(intType).safeIf(isOfNativeArray).compiles(compileArrayLength))
	// array_contains(array, x) is "in" over the elements.
	register("array_contains", takes(anArray, anything).returns(boolType).checks(checkContainable).compiles(compileContains))
	// array_min and array_max skip nulls.
	register("array_min", arrayExtreme(less))
	register("array_max", arrayExtreme(greater))

	// array_slice(array, from, to) counts a negative position from the end.
	register("array_slice", takes(anArray, anInt, anInt).rearranges(sliceElements))
	register("array_take", takes(anArray, anInt).rearranges(takeElements))
	register("array_reverse", takes(anArray).rearranges(reverseElements))
	register("array_distinct", takes(anArray).rearranges(distinctElements))
	// array_sort(array[, "asc" or "desc"]) is stable, and puts nulls last.
	register("array_sort", takes(anArray).maybe(aString).checks(checkDirectionAt(1)).
		rearranges(func(elements []record.Value, a arguments) ([]record.Value, error) {
			return sortedBy(elements, elements, a[0])
		}))
	// array_concat takes arrays with one type of elements.
	register("array_concat", takes(anArray).repeated().returnsArrayOf(elementOfFirst).checks(checkConcat).
		compiles(compileConcat))
	// array_flatten gives the elements of the arrays in an array, however deep they nest.
	register("array_flatten", takes(anArray).returnsArrayOf(innermostElement).compiles(compileFlatten))
}

// arrayOf takes an array whose elements suit p.
func arrayOf(p param) param {
	return param{admits: func(t record.Type) bool {
		return anArray.admits(t) && (ElementType(t) == nullType || p.admits(ElementType(t)))
	}}
}

// isOfNativeArray reports whether a call's first argument is an array that needs no parsing.
func isOfNativeArray(call *Node) bool { return call.Args[0].Type.Kind == record.KindArray }

func typeOfElements(args []*Node) record.Type {
	if len(args) == 0 {
		return nullType
	}
	return args[0].Type
}

func checkElements(call *Node) error { return checkAllOfType(call, ElementType(call.Type), call.Args) }

func compileArray(call *Node, args []*code) *code {
	return newArray(call.Type, func(row record.Row) ([]record.Value, error) { return evaluateAll(args, row) })
}

func intRange(a arguments) ([]record.Value, error) {
	from, to := a[0].Int(), a[1].Int()
	if to < from {
		return []record.Value{}, nil
	}
	if uint64(to-from) >= maxElements {
		return nil, errTooManyElements
	}
	elements := make([]record.Value, to-from+1)
	for i := range elements {
		elements[i] = record.Int(from + int64(i))
	}
	return elements, nil
}

func compileArrayLength(_ *Node, args []*code) *code {
	array := *args[0]
	if array.elements == nil && array.typ.Kind == record.KindArray {
		return unary(&array, func(v record.Value) (record.Value, error) { return record.Int(int64(v.Len())), nil })
	}
	array.typ = jsonType // counting needs no typed elements
	return &code{eval: withElements(&array, nil, func(elements []record.Value, _ arguments) (record.Value, error) {
		return record.Int(int64(len(elements))), nil
	})}
}

func checkContainable(call *Node) error {
	if element, x := elementOfFirst(call.Args), call.Args[1].Type; !canCompare(element, x) {
		return fmt.Errorf("cannot compare %s with %s", x, element)
	}
	return nil
}

func compileContains(_ *Node, args []*code) *code {
	return &code{eval: withElements(args[0], []*code{unwrapped(args[1])}, containsElement)}
}

func containsElement(elements []record.Value, a arguments) (record.Value, error) {
	result := record.Bool(false)
	for _, element := range elements {
		if element.IsNull() {
			result = null
		} else if order(a[0], unwrap(element)) == equal {
			return record.Bool(true), nil
		}
	}
	return result, nil
}

func arrayExtreme(wins outcome) function {
	prefer := preferring(wins)
	return takes(anArray).derives(elementOfFirst).
		ofElements(func(elements []record.Value, _ arguments) (best record.Value, err error) {
			for _, v := range elements {
				switch {
				case best.IsNull():
					best = v
				case !v.IsNull():
					if best, err = prefer(best, v); err != nil {
						return null, err
					}
				}
			}
			return best, nil
		})
}

// rearranges completes a function from an array to one with the same type of elements.
func (f function) rearranges(compute func([]record.Value, arguments) ([]record.Value, error)) function {
	return f.returnsArrayOf(elementOfFirst).compiles(func(call *Node, args []*code) *code {
		return newArray(call.Type, withElements(args[0], args[1:], compute))
	})
}

func sliceElements(elements []record.Value, a arguments) ([]record.Value, error) {
	start, end := sliceBounds(len(elements), a[0].Int(), a[1].Int())
	return elements[start:end], nil
}

// sliceBounds counts negative positions from the end, and keeps both inside.
func sliceBounds(length int, from, to int64) (start, end int) {
	place := func(i int64) int {
		if i < 0 {
			i += int64(length)
		}
		return int(max(0, min(int64(length), i)))
	}
	return min(place(from), place(to)), place(to)
}

func takeElements(elements []record.Value, a arguments) ([]record.Value, error) {
	if a[0].Int() < 0 {
		return nil, fmt.Errorf("take: cannot take %d elements", a[0].Int())
	}
	return elements[:min(int64(len(elements)), a[0].Int())], nil
}

func reverseElements(elements []record.Value, _ arguments) ([]record.Value, error) {
	reversed := slices.Clone(elements)
	slices.Reverse(reversed)
	return reversed, nil
}

func distinctElements(elements []record.Value, _ arguments) ([]record.Value, error) {
	seen := map[string]bool{}
	distinct := make([]record.Value, 0, len(elements))
	for _, v := range elements {
		if key := identity(v); !seen[key] {
			seen[key] = true
			distinct = append(distinct, v)
		}
	}
	return distinct, nil
}

func isDescending(direction string) (bool, error) {
	if direction != "asc" && direction != "desc" {
		return false, fmt.Errorf(`the order is "asc" or "desc", not %s`, quote(direction))
	}
	return direction == "desc", nil
}

func checkDirectionAt(position int) func(*Node) error {
	return func(call *Node) error {
		if position >= len(call.Args) {
			return nil
		}
		return checkLiteral(call.Args[position], isDescending)
	}
}

// sortedBy is stable and puts nulls last. The direction is null if it was left out.
func sortedBy(elements, keys []record.Value, direction record.Value) (_ []record.Value, err error) {
	descending := false
	if !direction.IsNull() {
		if descending, err = isDescending(direction.Text()); err != nil {
			return nil, err
		}
	}
	type keyed struct{ key, element record.Value }
	pairs := make([]keyed, len(elements))
	for i := range elements {
		pairs[i] = keyed{unwrap(keys[i]), elements[i]}
	}
	slices.SortStableFunc(pairs, func(a, b keyed) int {
		if a.key.IsNull() || b.key.IsNull() {
			return b.key.Compare(a.key)
		}
		result := order(a.key, b.key)
		if result == unlike && err == nil {
			err = cannotOrder(a.key, b.key)
		}
		switch {
		case result != less && result != greater:
			return 0
		case (result == less) != descending:
			return -1
		}
		return 1
	})
	return mapped(pairs, func(p keyed) record.Value { return p.element }), err
}

func checkConcat(call *Node) error {
	for _, arg := range call.Args {
		if ElementType(arg.Type) != ElementType(call.Type) {
			return fmt.Errorf("the function %s is given both %s and %s", call.Function, call.Args[0].Type, arg.Type)
		}
	}
	return nil
}

func compileConcat(call *Node, args []*code) *code {
	arrays := make([]arrayEvaluator, len(args))
	for i, arg := range args {
		arrays[i] = elementsOf(arg)
	}
	return newArray(call.Type, func(row record.Row) ([]record.Value, error) {
		all := []record.Value{}
		for _, array := range arrays {
			elements, err := array(row)
			if err != nil || elements == nil {
				return nil, err
			}
			all = append(all, elements...)
			if len(all) > maxElements {
				return nil, errTooManyElements
			}
		}
		return all, nil
	})
}

func innermostElement(args []*Node) record.Type {
	t := args[0].Type
	for isTypedArray(t) {
		t = t.Elem()
	}
	return t
}

// compileFlatten works on the array's JSON, where every depth looks the same.
func compileFlatten(call *Node, args []*code) *code {
	t := args[0].typ
	restore := restorer(ElementType(call.Type))
	return arrayFrom(call.Type, args, func(a arguments) ([]record.Value, error) {
		array := wrapAs(t, a[0])
		if !isArray(array) {
			return nil, notA("array", array)
		}
		elements, err := collect(decoderOf(array), []record.Value{}, true)
		if err != nil || call.Type == jsonType {
			return elements, err
		}
		return convertEach(elements, restore)
	})
}
