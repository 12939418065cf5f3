package expr

import (
	"fmt"
	"slices"

	"github.com/mullion/mullion/record"
)

// These take an array and a lambda, which is given each element and its index.
func init() {
	test := takes(anArray, lambdaOf(aBool))
	// The first three are three-valued, as a chain of "or" or "and" is.
	register("any_match", test.returns(boolType).loops(quantifier(true, true)))
	register("none_match", test.returns(boolType).loops(quantifier(true, false)))
	register("all_match", test.returns(boolType).loops(quantifier(false, false)))
	register("one_match", test.returns(boolType).loops(counter(func(n int64) record.Value { return record.Bool(n == 1) })))
	register("count_matches", test.returns(intType).loops(counter(record.Int)))
	register("find_first", test.derives(elementOfFirst).loops(finder(record.Value.Bool, foundElement)))
	register("find_first_index", test.returns(intType).loops(finder(record.Value.Bool, foundIndex)))
	register("find_last", test.derives(elementOfFirst).loops(finder(nil, foundElement)))
	register("find_last_index", test.returns(intType).loops(finder(nil, foundIndex)))
	register("filter", test.returnsArrayOf(elementOfFirst).loops(filterLoop))

	each := takes(anArray, lambdaOf(anything))
	register("transform", each.returnsArrayOf(typeOfSecond).loops(transformLoop))
	// group_by gives a json object of arrays.
	register("group_by", each.returns(jsonType).loops(groupByLoop))
	// sort_by(array, key[, "asc" or "desc"]) is stable, and puts nulls last.
	register("sort_by", each.maybe(aString).returnsArrayOf(elementOfFirst).checks(checkDirectionAt(2)).loops(sortByLoop))
	// reduce(array, step[, initial]) gives the last result of step, whose accumulator is the
	// result before. Without an initial value, it starts from the first element, cast to the step's type.
	register("reduce", each.maybe(anything).derives(typeOfSecond).checks(checkReduce).loops(reduceLoop))
	// array_sum skips nulls, and gives 0 for no numbers.
	register("array_sum", takes(anArray, lambdaOf(aNumber)).derives(totalType).loops(sumLoop))
}

// A loop is the compiled arguments of a call that takes a lambda.
type loop struct {
	result      record.Type
	elementType record.Type
	elements    arrayEvaluator
	body        *code
	rest        []*code // the arguments after the lambda
}

// loops completes a function that takes an array and a lambda.
func (f function) loops(build func(*loop) *code) function {
	return f.compiles(func(call *Node, args []*code) *code {
		array := args[0]
		return build(&loop{
			result:      call.Type,
			elementType: ElementType(array.typ),
			elements:    elementsOf(array),
			body:        args[1],
			rest:        args[2:],
		})
	})
}

// run evaluates the body for elements[from:], until visit returns false. Each result is the next accumulator.
func (l *loop) run(
	row record.Row, elements []record.Value, from int, accumulator record.Value, visit func(record.Value) bool,
) error {
	end := len(row) + frameSlots
	frame := make(record.Row, end)
	copy(frame, row)
	frame[end-stepsSlot] = record.Int(maxSteps)
	if l.body.isNested {
		// The row is the frame of the lambda around this one, and lends its allowance.
		frame[end-stepsSlot] = row[len(row)-stepsSlot]
		defer func() { row[len(row)-stepsSlot] = frame[end-stepsSlot] }()
	}
	for i := from; i < len(elements); i++ {
		if err := spend(frame, 1); err != nil {
			return err
		}
		frame[end-elementSlot] = elements[i]
		frame[end-indexSlot] = record.Int(int64(i))
		frame[end-accumulatorSlot] = accumulator
		result, err := l.body.eval(frame)
		if err != nil {
			return err
		}
		if !visit(result) {
			break
		}
		accumulator = result
	}
	return nil
}

// overResults returns an evaluator that hands finish the elements, the body's
// results and the remaining arguments. If stop is not nil, the results end with
// the first that it accepts.
func overResults[T any](
	l *loop, stop func(record.Value) bool, finish func(elements, results []record.Value, a arguments) (T, error),
) func(record.Row) (T, error) {
	return func(row record.Row) (none T, _ error) {
		elements, err := l.elements(row)
		if err != nil || elements == nil {
			return none, err
		}
		args, ok, err := evaluate(l.rest, row)
		if !ok {
			return none, err
		}
		results := make([]record.Value, 0, len(elements))
		size := 0
		err = l.run(row, elements, 0, null, func(v record.Value) bool {
			results = append(results, v)
			size += len(v.Text())
			return size <= maxText && (stop == nil || !stop(v))
		})
		switch {
		case size > maxText:
			return none, errTextTooLong
		case err != nil:
			return none, err
		}
		return finish(elements, results, args)
	}
}

// quantifier gives answer as soon as one result equals decisive.
func quantifier(decisive, answer bool) func(*loop) *code {
	decides := func(v record.Value) bool { return !v.IsNull() && v.Bool() == decisive }
	return func(l *loop) *code {
		return &code{eval: overResults(l, decides, func(_, results []record.Value, _ arguments) (record.Value, error) {
			switch {
			case decides(elementAt(results, -1)):
				return record.Bool(answer), nil
			case slices.ContainsFunc(results, record.Value.IsNull):
				return null, nil
			}
			return record.Bool(!answer), nil
		})}
	}
}

func counter(result func(count int64) record.Value) func(*loop) *code {
	return func(l *loop) *code {
		return &code{eval: overResults(l, nil, func(_, results []record.Value, _ arguments) (record.Value, error) {
			var count int64
			for _, v := range results {
				if v.Bool() {
					count++
				}
			}
			return result(count), nil
		})}
	}
}

func foundElement(elements []record.Value, i int) record.Value { return elements[i] }
func foundIndex(_ []record.Value, i int) record.Value          { return record.Int(int64(i)) }

// finder finds the last match among the results, which is the first one if they stop there.
func finder(stop func(record.Value) bool, found func([]record.Value, int) record.Value) func(*loop) *code {
	return func(l *loop) *code {
		return &code{eval: overResults(l, stop, func(elements, results []record.Value, _ arguments) (record.Value, error) {
			for i, v := range slices.Backward(results) {
				if v.Bool() {
					return found(elements, i), nil
				}
			}
			return null, nil
		})}
	}
}

func filterLoop(l *loop) *code {
	keep := func(elements, results []record.Value, _ arguments) ([]record.Value, error) {
		kept := results[:0] // each result is read before its place is reused
		for i, v := range results {
			if v.Bool() {
				kept = append(kept, elements[i])
			}
		}
		return kept, nil
	}
	return newArray(l.result, overResults(l, nil, keep))
}

func transformLoop(l *loop) *code {
	return newArray(l.result, overResults(l, nil, func(_, results []record.Value, _ arguments) ([]record.Value, error) {
		return results, nil
	}))
}

func groupByLoop(l *loop) *code {
	groupType := JSONArray(l.elementType)
	return &code{eval: overResults(l, nil, func(elements, keys []record.Value, _ arguments) (record.Value, error) {
		var o object
		groups := map[string][]record.Value{}
		for i, v := range keys {
			key := ObjectKey(l.body.typ, v)
			o.set(key, null)
			groups[key] = append(groups[key], elements[i])
		}
		for i, m := range o.members {
			group, err := writeArray(groupType, groups[m.key])
			if err != nil {
				return null, err
			}
			o.members[i].value = group
		}
		return o.write()
	})}
}

func sortByLoop(l *loop) *code {
	return newArray(l.result, overResults(l, nil, func(elements, keys []record.Value, a arguments) ([]record.Value, error) {
		return sortedBy(elements, keys, a[0])
	}))
}

func checkReduce(call *Node) error {
	if element := elementOfFirst(call.Args); len(call.Args) == 2 && elementCaster(element, call.Type) == nil {
		return fmt.Errorf("cannot cast %s to %s", element, call.Type)
	}
	return checkAllOfType(call, call.Type, call.Args[2:])
}

func reduceLoop(l *loop) *code {
	castFirst := elementCaster(l.elementType, l.result)
	start := func(row record.Row, elements []record.Value) (accumulator record.Value, next int, err error) {
		if len(l.rest) > 0 {
			accumulator, err = l.rest[0].eval(row)
			return accumulator, 0, err
		}
		if first := elementAt(elements, 0); !first.IsNull() {
			accumulator, err = castFirst(first)
		}
		return accumulator, 1, err
	}
	return &code{eval: func(row record.Row) (record.Value, error) {
		elements, err := l.elements(row)
		if err != nil || elements == nil {
			return null, err
		}
		last, next, err := start(row, elements)
		if err != nil {
			return null, err
		}
		err = l.run(row, elements, next, last, func(v record.Value) bool {
			last = v
			return true
		})
		return orNull(last, err)
	}}
}

func totalType(args []*Node) record.Type {
	t := args[1].Type
	if t.Kind == record.KindDecimal {
		return record.DecimalType(record.MaxPrecision, t.Scale)
	}
	return record.Type{Kind: t.Kind}
}

func sumLoop(l *loop) *code {
	var zero record.Value
	var add binaryOperation
	switch l.result.Kind {
	case record.KindInt:
		zero = record.Int(0)
		add = addInts
	case record.KindDouble:
		zero = record.Double(0)
		add = addDoubles
	case record.KindDecimal:
		zero = record.NewDecimal(0, l.result.Scale).Value()
		add = decimalOperation("+", l.result, addDecimals)
	default:
		return constant(null)
	}
	return &code{eval: overResults(l, nil, func(_, results []record.Value, _ arguments) (sum record.Value, err error) {
		sum = zero
		for _, v := range results {
			if v.IsNull() {
				continue
			}
			if sum, err = add(sum, v); err != nil {
				return null, err
			}
		}
		return sum, nil
	})}
}
