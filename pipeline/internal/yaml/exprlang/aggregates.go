package exprlang

import (
	"fmt"
	"slices"

	"github.com/expr-lang/expr/ast"
)

// isAggregate tells the aggregates from their namesakes: min(a, b) and count(xs, # > 0).
func (c *compiler) isAggregate(name string, args []ast.Node) bool {
	hasNamesake := name == "min" || name == "max" || loops[name].build != nil
	return slices.Contains(c.env.Aggregates, name) && (!hasNamesake || len(args) < 2)
}

func (c *compiler) aggregate(name string, arguments []ast.Node, in scope) (*term, error) {
	args := make([]*Expr, len(arguments))
	for i, argument := range arguments {
		inner := newCompiler(Env{Fields: c.env.Select.Input, Aggregates: c.env.Aggregates}, c.source, c.parts)
		inner.enclosingAggregate = name
		inner.depth = c.depth
		var err error
		if args[i], err = inner.expression(argument, in); err != nil {
			return nil, err
		}
		*c.parts += len(args[i].Text) >> 10
	}
	index, t, err := c.env.Select.Call(name, args)
	if err != nil {
		return nil, err
	}
	return column(index, t), nil
}

// misplacedAggregate refuses a call outside a select, unless it can be meant for a namesake, as sum(array) is.
func (c *compiler) misplacedAggregate(name string, arguments []ast.Node, hasNamesake bool, in scope) error {
	if hasNamesake && len(arguments) > 0 {
		first, err := c.compile(arguments[0], in)
		if err != nil || len(arguments) > 1 || isJSON(first) || isArray(first) || isNil(first) {
			return err
		}
	}
	if c.enclosingAggregate != "" {
		return fmt.Errorf("the aggregate function %s cannot be nested in %s; aggregate the results again in a later step",
			name, c.enclosingAggregate)
	}
	return fmt.Errorf("%s is an aggregate function, which only a select can call; "+
		"give it a name there, and use that name in a later step", name)
}
