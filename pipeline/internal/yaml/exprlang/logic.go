package exprlang

import (
	"fmt"

	"github.com/expr-lang/expr/ast"
)

func not(x *term) (*term, error) {
	x, err := convert(x, boolType)
	if err != nil {
		return nil, fmt.Errorf("!: %w; it binds tightly, so put a comparison in parentheses", err)
	}
	return invoke("not", x)
}

// connect builds && and ||.
func connect(operator string, a, b *term) (*term, error) {
	operands, err := convertAll([]*term{a, b}, boolType)
	switch {
	case err != nil && operator == "||" && a.typ == stringType:
		return nil, fmt.Errorf("||: %w; join strings with +, and replace null with ??", err)
	case err != nil:
		return nil, fmt.Errorf("%s: %w", operator, err)
	case operator == "||":
		return invoke("or", operands...)
	}
	return invoke("and", operands...)
}

func (c *compiler) conditional(n *ast.ConditionalNode, in scope) (*term, error) {
	result, err := c.apply(in, func(x []*term) (*term, error) {
		condition, err := convert(x[0], boolType)
		switch {
		case err != nil && n.Cond == n.Exp1:
			return nil, fmt.Errorf("?: tests a bool, not %s; write x ?? y to replace null", x[0].typeName())
		case err != nil:
			return nil, fmt.Errorf("condition: %w", err)
		}
		return unify(x[1:], func(branches []*term) (*term, error) {
			return invoke("case", condition, branches[0], branches[1])
		})
	}, n.Cond, n.Exp1, n.Exp2)
	if err != nil {
		return nil, located(err, n.Cond) // the parser places a conditional at its end
	}
	return result, nil
}

// unify converts alternatives to their common type, and has pick build the call that chooses among them.
func unify(alternatives []*term, pick builder) (*term, error) {
	t, err := commonType(alternatives)
	if err != nil {
		return nil, err
	}
	converted, err := convertAll(alternatives, t)
	if err != nil {
		return nil, err
	}
	picked, err := pick(converted)
	if err != nil {
		return nil, err
	}
	result := &term{tree: picked.tree, typ: t}
	if exact := allExactly(alternatives); t == doubleType && exact != nil {
		result.exact, _ = unify(exact, pick) // without it, the double is used
	}
	return result, nil
}
