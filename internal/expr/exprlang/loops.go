package exprlang

import (
	"errors"
	"fmt"
	"slices"

	"github.com/expr-lang/expr/ast"

	"github.com/mullion/mullion/record"
)

// A predicate is evaluated on a frame: a copy of the row, and then these
// slots, counted from the end. That keeps the closures free of state.
const (
	stepsSlot = 1 + iota
	elementSlot
	indexSlot
	accSlot
	frameSlots = accSlot
)

// A loop is the scope of a predicate.
type loop struct {
	owner   *compiler
	level   int
	element record.Type
	acc     *record.Type // only in reduce
}

func (c *compiler) pointer(name string, in scope) (*node, error) {
	l := in.loop
	if l == nil || l.owner != c {
		return nil, errors.New("an aggregate function cannot read the # of a predicate around it")
	}
	var t record.Type
	var back int
	switch {
	case name == "":
		t, back = l.element, elementSlot
	case name == "index":
		t, back = intType, indexSlot
	case name == "acc" && l.acc != nil:
		t, back = *l.acc, accSlot
	default:
		return nil, fmt.Errorf("unknown name %s; a predicate has # and #index, and in reduce #acc", quote("#"+name))
	}
	c.reads++
	back += (c.loops - l.level) * frameSlots
	return &node{typ: t, eval: func(frame record.Row) (record.Value, error) { return frame[len(frame)-back], nil }}, nil
}

// An iteration is a compiled call such as filter(array, body).
type iteration struct {
	array, body *node
	// third is the order of sortBy, or the initial value of reduce.
	third *node
	// start is the first #acc of reduce. Without an initial value, its row is the elements.
	start *node
	// nested says that the row is itself a frame, whose allowance of steps is shared.
	nested bool
}

// run evaluates the body for items[from:] until visit returns false. Each result is the next #acc.
func (it *iteration) run(row record.Row, items []record.Value, from int, acc record.Value, visit func(i int, result record.Value) bool) (err error) {
	frame := append(make(record.Row, 0, len(row)+frameSlots), row...)[:len(row)+frameSlots]
	end := len(frame)
	frame[end-stepsSlot] = record.Int(maxSteps)
	if it.nested {
		frame[end-stepsSlot] = row[len(row)-stepsSlot]
		defer func() { row[len(row)-stepsSlot] = frame[end-stepsSlot] }()
	}
	for i := from; i < len(items); i++ {
		if err := spend(frame, 1); err != nil {
			return err
		}
		frame[end-elementSlot], frame[end-indexSlot], frame[end-accSlot] = items[i], record.Int(int64(i)), acc
		if acc, err = it.body.eval(frame); err != nil || !visit(i, acc) {
			return err
		}
	}
	return nil
}

// over returns an evaluator that hands f the elements and the body's results, up to the first that stop accepts.
func over[T any](it *iteration, stop func(record.Value) bool, f func(items, results []record.Value, a arguments) (T, error)) func(record.Row) (T, error) {
	var operands []*node
	if it.third != nil {
		operands = []*node{it.third}
	}
	return func(row record.Row) (T, error) {
		return withItems(it.array, operands, func(items []record.Value, a arguments) (none T, _ error) {
			results, size := make([]record.Value, 0, len(items)), 0
			err := it.run(row, items, 0, null, func(_ int, v record.Value) bool {
				results, size = append(results, v), size+len(v.Text())
				return size <= maxText && (stop == nil || !stop(v))
			})
			if size > maxText {
				return none, errTextTooLong
			}
			if err != nil {
				return none, err
			}
			return f(items, results, a)
		})(row)
	}
}

// A loopFunction takes an array and a predicate, whose result has the type body.
type loopFunction struct {
	body  record.Type
	build func(*iteration) (*node, error)
}

var loops = map[string]loopFunction{
	"any":           {boolType, quantifier(true, true)},
	"none":          {boolType, quantifier(true, false)},
	"all":           {boolType, quantifier(false, false)},
	"one":           {boolType, counter(boolType, func(n int64) record.Value { return record.Bool(n == 1) })},
	"count":         {boolType, counter(intType, record.Int)},
	"find":          {boolType, finder(false, false)},
	"findIndex":     {boolType, finder(false, true)},
	"findLast":      {boolType, finder(true, false)},
	"findLastIndex": {boolType, finder(true, true)},
	"filter":        {boolType, filterLoop},
	"map":           {anyType, mapLoop},
	"sum":           {numberType, sumLoop},
	"groupBy":       {anyType, groupByLoop},
	"sortBy":        {anyType, sortByLoop},
	"reduce":        {anyType, reduceLoop},
}

// loop relies on the parser for the number of arguments.
func (c *compiler) loop(name string, trees []ast.Node, in scope) (*node, error) {
	args, err := c.compileAll(slices.Concat(trees[:1], trees[min(2, len(trees)):]), in)
	if err != nil {
		return nil, err
	}
	it := &iteration{nested: c.loops > 0}
	if it.array, err = convert(args[0], arrayType); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	if len(args) > 1 {
		it.third = args[1]
	}
	var body ast.Node = &ast.PointerNode{}
	if len(trees) > 1 {
		body = trees[1].(*ast.PredicateNode).Node
	}
	in.loop = &loop{owner: c, level: c.loops + 1, element: it.array.element}
	c.loops++
	if name == "reduce" {
		err = c.reducer(it, body, in)
	} else if it.body, err = c.compile(body, in); err == nil {
		it.body, err = convert(it.body, loops[name].body)
	}
	c.loops--
	c.reads++ // a frame needs a row
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return loops[name].build(it)
}

// reducer compiles the body twice: the first time only tells how wide #acc must be.
func (c *compiler) reducer(it *iteration, tree ast.Node, in scope) error {
	start := it.third
	if start == nil {
		start = slot(0, it.array.element)
	}
	acc := start.typ
	in.loop.acc = &acc
	body, err := c.compile(tree, in)
	if err != nil {
		return err
	}
	if acc, err = commonType([]*node{start, body}); err != nil {
		return err
	}
	if acc.Kind == record.KindDecimal {
		acc.Precision = record.MaxPrecision
	}
	if body, err = c.compile(tree, in); err != nil {
		return err
	}
	both, err := convertAll([]*node{body, start}, acc)
	if err != nil {
		return err
	}
	it.body, it.start = both[0], both[1]
	return nil
}

func reduceLoop(it *iteration) (*node, error) {
	return &node{typ: it.body.typ, eval: func(row record.Row) (record.Value, error) {
		items, err := it.array.items(row)
		if err != nil || items == nil || len(items) == 0 && it.third == nil {
			return null, err
		}
		from, origin := 0, row
		if it.third == nil {
			from, origin = 1, items
		}
		acc, err := it.start.eval(origin)
		if err == nil {
			err = it.run(row, items, from, acc, func(_ int, v record.Value) bool { acc = v; return true })
		}
		return orNull(acc, err)
	}}, nil
}

// quantifier is three-valued, like a chain of || or &&: one result that equals decisive gives the verdict.
func quantifier(decisive, verdict bool) func(*iteration) (*node, error) {
	decides := func(v record.Value) bool { return !v.IsNull() && v.Bool() == decisive }
	return func(it *iteration) (*node, error) {
		return &node{typ: boolType, eval: over(it, decides, func(_, results []record.Value, _ arguments) (record.Value, error) {
			switch {
			case decides(elementAt(results, -1)):
				return record.Bool(verdict), nil
			case slices.ContainsFunc(results, record.Value.IsNull):
				return null, nil
			}
			return record.Bool(!verdict), nil
		})}, nil
	}
}

func counter(t record.Type, result func(int64) record.Value) func(*iteration) (*node, error) {
	return func(it *iteration) (*node, error) {
		return &node{typ: t, eval: over(it, nil, func(items, results []record.Value, a arguments) (record.Value, error) {
			kept, err := passed(items, results, a)
			return result(int64(len(kept))), err
		})}, nil
	}
}

func finder(last, wantsIndex bool) func(*iteration) (*node, error) {
	return func(it *iteration) (*node, error) {
		t := it.array.element
		if wantsIndex {
			t = intType
		}
		stop := func(v record.Value) bool { return v.Bool() && !last }
		return &node{typ: t, eval: over(it, stop, func(items, results []record.Value, _ arguments) (record.Value, error) {
			for i, v := range slices.Backward(results) {
				if v.Bool() && wantsIndex {
					return record.Int(int64(i)), nil
				} else if v.Bool() {
					return items[i], nil
				}
			}
			return null, nil
		})}, nil
	}
}

func passed(items, results []record.Value, _ arguments) ([]record.Value, error) {
	kept := results[:0]
	for i, v := range results {
		if v.Bool() {
			kept = append(kept, items[i])
		}
	}
	return kept, nil
}

func filterLoop(it *iteration) (*node, error) {
	return newArray(it.array.element, over(it, nil, passed)), nil
}

func mapLoop(it *iteration) (*node, error) {
	return newArray(it.body.typ, over(it, nil, func(_, results []record.Value, _ arguments) ([]record.Value, error) { return results, nil })), nil
}

// sumLoop skips nulls, and gives 0 for no numbers.
func sumLoop(it *iteration) (*node, error) {
	t := it.body.typ
	if t == nilType {
		return constant(nilType, null), nil
	}
	if t.Kind == record.KindDecimal {
		t.Precision = record.MaxPrecision
	}
	zero, err := convert(constant(intType, record.Int(0)), t)
	if err != nil {
		return nil, err
	}
	add, err := numberArithmetic("+", slot(0, t), slot(1, t))
	return &node{typ: t, eval: over(it, nil, func(_, results []record.Value, _ arguments) (_ record.Value, err error) {
		pair := record.Row{zero.value, null}
		for i := 0; i < len(results) && err == nil; i++ {
			if pair[1] = results[i]; !pair[1].IsNull() {
				pair[0], err = add.eval(pair)
			}
		}
		return pair[0], err
	})}, err
}

func groupByLoop(it *iteration) (*node, error) {
	return &node{typ: jsonType, eval: over(it, nil, func(items, keys []record.Value, _ arguments) (_ record.Value, err error) {
		var o object
		groups := map[string][]record.Value{}
		for i, v := range keys {
			key := keyOf(v)
			o.set(key, null)
			groups[key] = append(groups[key], items[i])
		}
		for i, m := range o.members {
			if o.members[i].value, err = writeArray(groups[m.key]); err != nil {
				return null, err
			}
		}
		return o.write()
	})}, nil
}

func sortByLoop(it *iteration) (_ *node, err error) {
	if it.third != nil {
		if it.third, err = convert(it.third, stringType); err == nil {
			_, err = prepare(it.third, isDescending)
		}
	}
	return newArray(it.array.element, over(it, nil, func(items, keys []record.Value, a arguments) ([]record.Value, error) {
		return sortedBy(items, keys, a[0])
	})), err
}
