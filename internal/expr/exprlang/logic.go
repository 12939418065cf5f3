package exprlang

import (
	"fmt"

	"github.com/mullion/mullion/record"
)

func not(x *node) (*node, error) {
	x, err := convert(x, boolType)
	if err != nil {
		return nil, fmt.Errorf("!: %w; it binds tightly, so put a comparison in parentheses", err)
	}
	return unary(boolType, x, func(v record.Value) (record.Value, error) { return record.Bool(!v.Bool()), nil }), nil
}

// connect is SQL's AND or OR: one decisive operand settles it, even beside a null.
func connect(operator string, a, b *node) (*node, error) {
	operands, err := convertAll([]*node{a, b}, boolType)
	if err != nil {
		if operator == "||" && a.typ == stringType {
			return nil, fmt.Errorf("||: %w; join strings with +, and replace null with ??", err)
		}
		return nil, fmt.Errorf("%s: %w", operator, err)
	}
	left, right, decisive := operands[0].eval, operands[1].eval, operator == "||"
	var holds func(record.Row) bool
	if first, second := operands[0].holds, operands[1].holds; first != nil && second != nil {
		holds = func(row record.Row) bool {
			if first(row) == decisive {
				return decisive
			}
			return second(row)
		}
	}
	return &node{typ: boolType, holds: holds, eval: func(row record.Row) (record.Value, error) {
		x, err := left(row)
		if err != nil || !x.IsNull() && x.Bool() == decisive {
			return x, err
		}
		y, err := right(row)
		if x.IsNull() && y.Bool() != decisive {
			return null, err
		}
		return y, err
	}}, nil
}

// choose takes the second branch for a null condition, as SQL's CASE does.
func choose(condition, then, otherwise *node) (*node, error) {
	return unify([]*node{then, otherwise}, func(branches []*node) evaluator {
		test, first, second := condition.eval, branches[0].eval, branches[1].eval
		return func(row record.Row) (record.Value, error) {
			v, err := test(row)
			switch {
			case err != nil:
				return null, err
			case v.Bool():
				return first(row)
			}
			return second(row)
		}
	})
}

func coalesce(operands []*node) (*node, error) {
	return unify(operands, func(operands []*node) evaluator {
		first, second := operands[0].eval, operands[1].eval
		return func(row record.Row) (record.Value, error) {
			if v, err := first(row); err != nil || !v.IsNull() {
				return v, err
			}
			return second(row)
		}
	})
}

func testNull(x *node, want bool) *node {
	operand := x.eval
	return &node{typ: boolType, eval: func(row record.Row) (record.Value, error) {
		v, err := operand(row)
		return orNull(record.Bool(v.IsNull() == want), err)
	}}
}
