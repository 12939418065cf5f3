package exprlang

import (
	"errors"
	"fmt"
	"slices"

	"github.com/expr-lang/expr/ast"

	"github.com/mullion/mullion/record"
)

// comparisons are the functions of the library behind the operators.
var comparisons = map[string]string{
	"==": "equal", "!=": "not_equal", "<": "less", "<=": "less_or_equal", ">": "greater", ">=": "greater_or_equal",
}

var nullTests = map[string]string{"==": "is_null", "!=": "is_not_null"}

func compare(operator string, a, b *term) (*term, error) {
	nullTest, isEquality := nullTests[operator]
	hasNoOrder := a.typ == boolType || b.typ == boolType || a.isBuiltArray || isNested(a.typ) || isNested(b.typ)
	switch {
	case isEquality && isNil(b):
		return invoke(nullTest, a)
	case isEquality && isNil(a):
		return invoke(nullTest, b)
	case !isEquality && hasNoOrder:
		return nil, fmt.Errorf("%s cannot order %s and %s", operator, a.typeName(), b.typeName())
	}
	operands, err := comparableOperands(a, b)
	if err != nil {
		return nil, err
	}
	return invoke(comparisons[operator], operands...)
}

// comparableOperands checks two operands, and returns the readings of them that are compared.
func comparableOperands(a, b *term) ([]*term, error) {
	operands := []*term{a, b}
	mayHold := func(json, other *term) bool { return isOpenJSON(json) && hasJSONForm(other.typ) }
	exact := allExactly(operands)
	switch {
	case exact != nil && slices.ContainsFunc(operands, isDecimal):
		return exact, nil
	case a.typ == b.typ, isNil(a), isNil(b):
		return operands, nil
	case isNested(a.typ) || isNested(b.typ):
		if a.is(b.typ.Kind) || isJSON(a) || isJSON(b) {
			return convertAll(operands, jsonType)
		}
	case a.is(b.typ.Kind), a.typ.Kind.Numeric() && b.typ.Kind.Numeric(), mayHold(a, b), mayHold(b, a):
		return operands, nil
	}
	return nil, fmt.Errorf("cannot compare %s with %s%s", a.typeName(), b.typeName(), mismatchHint(a.typ, b.typ))
}

// membership compiles "in". It builds no array for a list or a range that is written out.
func (c *compiler) membership(n *ast.BinaryNode, in scope) (*term, error) {
	switch right := n.Right.(type) {
	case *ast.ArrayNode:
		return c.apply(in, inList, append([]ast.Node{n.Left}, right.Nodes...)...)
	case *ast.BinaryNode:
		if right.Operator == ".." {
			return c.apply(in, inRange, n.Left, right.Left, right.Right)
		}
	}
	return c.apply(in, func(x []*term) (*term, error) { return inContainer(x[0], x[1]) }, n.Left, n.Right)
}

func inRange(args []*term) (*term, error) {
	return takes(intType, intType, intType).invokes("in_range").evenOfNil().call("in", args)
}

// inList takes the wanted value, and then the list.
func inList(args []*term) (*term, error) {
	wanted, list := args[0], args[1:]
	if wanted.exact != nil && slices.ContainsFunc(list, isDecimal) {
		wanted = wanted.exact
	}
	operands := []*term{wanted}
	becomesJSON := false
	for _, candidate := range list {
		pair, err := comparableOperands(wanted, candidate)
		if err != nil {
			return nil, err
		}
		operands = append(operands, pair[1])
		becomesJSON = becomesJSON || isNested(wanted.typ) && isJSON(pair[0])
	}
	if becomesJSON {
		var err error
		if operands, err = convertAll(operands, jsonType); err != nil {
			return nil, err
		}
	}
	return invoke("in", operands...)
}

// inContainer looks among the elements of an array, or the keys of a map or an object.
func inContainer(wanted, container *term) (*term, error) {
	function := "json_contains"
	element := jsonType
	switch {
	case container.typ == stringType:
		return nil, errors.New("in: expected array, not string; write text contains part, or a list in square brackets")
	case container.is(record.KindMap):
		return invokeWithKey("map_contains", container, wanted)
	case isArray(container):
		function = "array_contains"
		element = container.element()
	case !isJSON(container) && !isNil(container):
		return nil, fmt.Errorf("in: expected array, not %s", container.typeName())
	}
	pair, err := comparableOperands(wanted, someValueOf(element))
	if err != nil {
		return nil, err
	}
	if pair[1].typ != element {
		if container, err = asJSON(container); err != nil {
			return nil, err
		}
	}
	return invoke(function, container, pair[0])
}
