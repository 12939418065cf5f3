package exprlang

import (
	"errors"
	"fmt"
	"slices"

	"github.com/expr-lang/expr/ast"

	"github.com/mullion/mullion/internal/expr"
	"github.com/mullion/mullion/record"
)

// A predicate is the scope of the second argument of a function such as filter.
type predicate struct {
	owner *compiler
	// level counts this predicate and those around it.
	level       int
	element     record.Type
	accumulator *record.Type // only in reduce
}

// pointer compiles #, #index and #acc.
func (c *compiler) pointer(name string, in scope) (*term, error) {
	p := in.predicate
	if p == nil || p.owner != c {
		return nil, errors.New("an aggregate function cannot read the # of a predicate around it")
	}
	variable := func(role expr.Role, t record.Type) (*term, error) {
		// A let can carry a # into a predicate inside its own.
		return &term{tree: expr.Variable(role, c.predicates-p.level, treeType(t)), typ: t}, nil
	}
	switch {
	case name == "":
		return variable(expr.ElementRole, p.element)
	case name == "index":
		return variable(expr.IndexRole, intType)
	case name == "acc" && p.accumulator != nil:
		return variable(expr.AccumulatorRole, *p.accumulator)
	}
	return nil, fmt.Errorf("unknown name %s; a predicate has # and #index, and in reduce #acc", quote("#"+name))
}

// A loopFunction takes an array and a predicate, whose result has the type body.
type loopFunction struct {
	body record.Type
	// build gets the array, the predicate as a lambda, and any third argument.
	build builder
}

var loops = map[string]loopFunction{
	"any":           {boolType, invoking("any_match")},
	"none":          {boolType, invoking("none_match")},
	"all":           {boolType, invoking("all_match")},
	"one":           {boolType, invoking("one_match")},
	"count":         {boolType, invoking("count_matches")},
	"find":          {boolType, finding("find_first")},
	"findIndex":     {boolType, invoking("find_first_index")},
	"findLast":      {boolType, finding("find_last")},
	"findLastIndex": {boolType, invoking("find_last_index")},
	"filter":        {boolType, rearranging("filter")},
	"map":           {anyType, mapLoop},
	"sum":           {numberType, sumLoop},
	"groupBy":       {anyType, invoking("group_by")},
	"sortBy":        {anyType, sortByLoop},
	"reduce":        {anyType, reduceLoop},
}

// loop relies on the parser for the number of arguments.
func (c *compiler) loop(name string, arguments []ast.Node, in scope) (*term, error) {
	// All arguments but the second, which is the predicate.
	operands, err := c.compileAll(slices.Concat(arguments[:1], arguments[min(2, len(arguments)):]), in)
	if err != nil {
		return nil, err
	}
	array, err := convert(operands[0], arrayType)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	var syntax ast.Node = &ast.PointerNode{}
	if len(arguments) > 1 {
		syntax = arguments[1].(*ast.PredicateNode).Node
	}

	var body *term
	rest := operands[1:]
	if name == "reduce" {
		body, rest, err = c.reducer(syntax, in, array.element(), rest)
	} else if body, err = c.predicate(syntax, in, array.element(), nil); err == nil {
		body, err = convert(body, loops[name].body)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return loops[name].build(append([]*term{array, lambda(body)}, rest...))
}

func (c *compiler) predicate(syntax ast.Node, in scope, element record.Type, accumulator *record.Type) (*term, error) {
	c.predicates++
	defer func() { c.predicates-- }()
	in.predicate = &predicate{owner: c, level: c.predicates, element: element, accumulator: accumulator}
	return c.compile(syntax, in)
}

func lambda(body *term) *term { return &term{tree: expr.Lambda(body.tree), typ: body.typ} }

// reducer returns the body of a reduce and its initial value, if it has one, both
// in the type of #acc. It compiles the body twice: the first time only tells how
// wide #acc must be. An array in #acc is plain json, as each step may change its elements.
func (c *compiler) reducer(syntax ast.Node, in scope, element record.Type, initial []*term) (*term, []*term, error) {
	start := someValueOf(element)
	if len(initial) > 0 {
		start = initial[0]
	}
	accumulator := start.typ.Plain()
	body, err := c.predicate(syntax, in, element, &accumulator)
	if err != nil {
		return nil, nil, err
	}
	if accumulator, err = commonType([]*term{start, body}); err != nil {
		return nil, nil, err
	}
	accumulator = accumulator.Plain()
	if accumulator.Kind == record.KindDecimal {
		accumulator.Precision = record.MaxPrecision
	}
	if body, err = c.predicate(syntax, in, element, &accumulator); err != nil {
		return nil, nil, err
	}
	converted, err := convertAll([]*term{body, start}, accumulator)
	if err != nil {
		return nil, nil, err
	}
	return converted[0], converted[1 : 1+len(initial)], nil
}

func reduceLoop(args []*term) (*term, error) { return invokeAs(args[1].typ, "reduce", args...) }

func finding(function string) builder {
	return func(args []*term) (*term, error) { return invokeAs(args[0].element(), function, args...) }
}

func mapLoop(args []*term) (*term, error) {
	array, step := args[0], args[1]
	if step.typ.Depth() >= record.MaxDepth {
		body, err := asJSON(termOf(step.tree.Args[0]))
		if err != nil {
			return nil, err
		}
		step = lambda(body)
	}
	return invokeForArray(step.typ, "transform", array, step)
}

func sumLoop(args []*term) (*term, error) {
	if isNil(args[1]) {
		return nilLiteral, nil
	}
	return invoke("array_sum", args...)
}

func sortByLoop(args []*term) (*term, error) {
	direction, err := convertAll(args[2:], stringType)
	if err != nil {
		return nil, err
	}
	return rearranging("sort_by")(slices.Concat(args[:2], direction))
}
