package exprlang

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/expr-lang/expr/ast"

	"github.com/mullion/mullion/record"
)

// An outcome is how two values compare, and an operator is the set of outcomes that it accepts.
type outcome uint8

const (
	less outcome = 1 << iota
	equal
	greater
	unordered // a NaN
	unlike    // json that holds different types, or unequal arrays or objects
)

var accepted = map[string]outcome{
	"==": equal, "!=": less | greater | unordered | unlike,
	"<": less, "<=": less | equal, ">": greater, ">=": greater | equal,
}

func outcomeOf(sign int) outcome { return 1 << (sign + 1) }

// order compares values that are not null, and that are unwrapped if they were json.
func order(x, y record.Value) outcome {
	switch kx, ky := x.Kind(), y.Kind(); {
	case kx.Numeric() && ky.Numeric() && (kx == record.KindDouble || ky == record.KindDouble):
		f, g := x.Double(), y.Double()
		if math.IsNaN(f) || math.IsNaN(g) {
			return unordered
		}
		return outcomeOf(cmp.Compare(f, g))
	case kx.Numeric() && ky.Numeric():
		return outcomeOf(x.Decimal().Compare(y.Decimal()))
	case kx != ky, kx == record.KindJSON && identity(x) != identity(y):
		return unlike
	case kx == record.KindJSON:
		return equal
	}
	return outcomeOf(x.Compare(y))
}

func cannotOrder(x, y record.Value) error {
	return fmt.Errorf("cannot order %s and %s", quote(x.String()), quote(y.String()))
}

// comparableOperands checks two operands, and returns them as order takes them.
func comparableOperands(a, b *node) (_, _ *node, err error) {
	holds := func(json, other *node) bool {
		return json.typ == jsonType && json.items == nil && other.typ != timestampType && other.typ != durationType
	}
	switch exact := allExactly([]*node{a, b}); {
	case (isDecimal(a) || isDecimal(b)) && exact != nil:
		return exact[0], exact[1], nil
	case a.typ == b.typ, isNil(a), isNil(b), a.typ.Kind.Numeric() && b.typ.Kind.Numeric(), holds(a, b), holds(b, a):
		return unwrapped(a), unwrapped(b), nil
	}
	return nil, nil, fmt.Errorf("cannot compare %s with %s%s", a.typeName(), b.typeName(), mismatchHint(a.typ, b.typ))
}

func compare(operator string, a, b *node) (*node, error) {
	accepts, isEquality := accepted[operator], operator == "==" || operator == "!="
	switch {
	case isEquality && isNil(b):
		return testNull(a, operator == "=="), nil
	case isEquality && isNil(a):
		return testNull(b, operator == "=="), nil
	case !isEquality && (a.typ == boolType || b.typ == boolType || a.items != nil):
		return nil, fmt.Errorf("%s cannot order %s and %s", operator, a.typeName(), b.typeName())
	}
	a, b, err := comparableOperands(a, b)
	if err != nil {
		return nil, err
	}
	n := binary(boolType, a, b, comparison(a.typ, b.typ, accepts, isEquality))
	if a.isSlot && b.isConstant && !b.value.IsNull() && a.typ == b.typ {
		n.holds = fieldTest(a.slot, accepts, b.value)
	}
	return n, nil
}

// fieldTest compares a field with a constant of its type. It is nil for the rarer types.
func fieldTest(field int, accepts outcome, y record.Value) func(record.Row) bool {
	switch y.Kind() {
	case record.KindInt, record.KindTimestamp:
		bound := y.Int()
		return func(row record.Row) bool {
			// Unlike cmp.Compare, this compiles to no branch that the data could mispredict.
			x, result := row[field].Int(), equal
			if x < bound {
				result = less
			}
			if x > bound {
				result = greater
			}
			return !row[field].IsNull() && accepts&result != 0
		}
	case record.KindString:
		return func(row record.Row) bool {
			return !row[field].IsNull() && accepts&outcomeOf(strings.Compare(row[field].Text(), y.Text())) != 0
		}
	default:
		return nil
	}
}

func comparison(a, b record.Type, accepts outcome, isEquality bool) func(x, y record.Value) (record.Value, error) {
	switch {
	case a == b && (a == intType || a == timestampType):
		return func(x, y record.Value) (record.Value, error) {
			return record.Bool(accepts&outcomeOf(cmp.Compare(x.Int(), y.Int())) != 0), nil
		}
	case a == b && a == stringType:
		return func(x, y record.Value) (record.Value, error) {
			return record.Bool(accepts&outcomeOf(strings.Compare(x.Text(), y.Text())) != 0), nil
		}
	}
	return func(x, y record.Value) (record.Value, error) {
		result := order(x, y)
		if result == unlike && !isEquality {
			return null, cannotOrder(x, y)
		}
		return record.Bool(accepts&result != 0), nil
	}
}

// membership compiles "in". It builds no array for a list or a range that is written out.
func (c *compiler) membership(n *ast.BinaryNode, in scope) (*node, error) {
	switch right := n.Right.(type) {
	case *ast.ArrayNode:
		return c.apply(in, func(x []*node) (*node, error) { return inList(x[0], x[1:]) }, append([]ast.Node{n.Left}, right.Nodes...)...)
	case *ast.BinaryNode:
		if right.Operator == ".." {
			return c.apply(in, func(x []*node) (*node, error) { return inRange.call("in", x) }, n.Left, right.Left, right.Right)
		}
	}
	return c.apply(in, func(x []*node) (*node, error) { return inContainer(x[0], x[1]) }, n.Left, n.Right)
}

var inRange = takes(intType, intType, intType).gives(boolType, func(a arguments) (record.Value, error) {
	return record.Bool(a[1].Int() <= a[0].Int() && a[0].Int() <= a[2].Int()), nil
})

// inList is SQL's IN: x == a || x == b, where a nil in the list is unknown.
func inList(x *node, list []*node) (*node, error) {
	if !slices.ContainsFunc(list, func(n *node) bool { return !n.isConstant || n.value.IsNull() || n.typ != x.typ }) {
		switch x.typ {
		case stringType:
			return inSet(x, list, record.Value.Text), nil
		case intType:
			return inSet(x, list, record.Value.Int), nil
		}
	}
	if x.exact != nil && slices.ContainsFunc(list, isDecimal) {
		x = x.exact
	}
	candidates := make([]*node, len(list))
	for i := range list {
		var err error
		if _, candidates[i], err = comparableOperands(x, list[i]); err != nil {
			return nil, err
		}
	}
	x = unwrapped(x)
	return &node{typ: boolType, eval: func(row record.Row) (record.Value, error) {
		wanted, err := x.eval(row)
		if wanted.IsNull() {
			return null, err
		}
		result := record.Bool(false)
		for _, candidate := range candidates {
			switch v, err := candidate.eval(row); {
			case err != nil:
				return null, err
			case v.IsNull():
				result = null
			case order(wanted, v) == equal:
				return record.Bool(true), nil
			}
		}
		return result, nil
	}}, nil
}

func inSet[K comparable](x *node, list []*node, key func(record.Value) K) *node {
	set := make(map[K]bool, len(list))
	for _, n := range list {
		set[key(n.value)] = true
	}
	return unary(boolType, x, func(v record.Value) (record.Value, error) { return record.Bool(set[key(v)]), nil })
}

// inContainer looks among the elements of an array, or the keys of an object.
func inContainer(x, container *node) (*node, error) {
	switch {
	case container.typ == stringType:
		return nil, errors.New("in: expected array, not string; write text contains part, or a list in square brackets")
	case container.typ != jsonType && !isNil(container):
		return nil, fmt.Errorf("in: expected array, not %s", container.typeName())
	}
	candidates := asArray(container)
	if container.items == nil {
		candidates = listOf(jsonType, []*node{container}, func(a arguments) ([]record.Value, error) {
			if isObject(a[0]) {
				return mapMembers(a[0], func(m member) record.Value { return wrap(record.String(m.key)) })
			}
			return elements(a[0])
		})
	}
	x, _, err := comparableOperands(x, &node{typ: candidates.element})
	if err != nil {
		return nil, err
	}
	return ofItems(boolType, candidates, []*node{x}, func(items []record.Value, a arguments) (record.Value, error) {
		result := record.Bool(false)
		for _, item := range items {
			if item.IsNull() {
				result = null
			} else if order(a[0], unwrap(item)) == equal {
				return record.Bool(true), nil
			}
		}
		return result, nil
	}), nil
}
