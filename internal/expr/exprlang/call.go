package exprlang

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/expr-lang/expr/ast"

	"github.com/mullion/mullion/record"
)

// A builder makes the node of an operation from those of its operands.
type builder = func(args []*node) (*node, error)

// A function gives null if any argument is null.
type function struct {
	params   []record.Type
	optional int  // how many of the last parameters may be left out
	variadic bool // the last parameter may repeat
	// build gets arguments that are converted to the parameters' types, and no bare nil.
	build builder
	// typesNil lets build have a bare nil too, so that the null result gets a type.
	typesNil bool
}

func takes(params ...record.Type) function { return function{params: params} }

func (f function) maybe(params ...record.Type) function {
	f.params, f.optional = slices.Concat(f.params, params), len(params)
	return f
}

func (f function) repeated() function {
	f.variadic = true
	return f
}

func (f function) does(build builder) function {
	f.build = build
	return f
}

// gives completes a function whose result has one type.
func (f function) gives(t record.Type, compute func(arguments) (record.Value, error)) function {
	return f.does(func(args []*node) (*node, error) { return nary(t, args, compute), nil }).evenOfNil()
}

func (f function) evenOfNil() function {
	f.typesNil = true
	return f
}

func (f function) call(name string, args []*node) (*node, error) {
	if len(args) < len(f.params)-f.optional || len(args) > len(f.params) && !f.variadic {
		return nil, fmt.Errorf("%s takes %s, not %d", name, f.arity(), len(args))
	}
	converted := make([]*node, len(args))
	for i, arg := range args {
		var err error
		if converted[i], err = convert(arg, f.params[min(i, len(f.params)-1)]); err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
	}
	if !f.typesNil && slices.ContainsFunc(args, isNil) {
		return constant(nilType, null), nil
	}
	n, err := f.build(converted)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return n, nil
}

func isNil(n *node) bool { return n.typ == nilType }

func (f function) arity() string {
	most := len(f.params)
	switch {
	case f.variadic:
		return fmt.Sprintf("%d or more arguments", most)
	case f.optional > 0:
		return fmt.Sprintf("%d to %d arguments", most-f.optional, most)
	case most == 1:
		return "1 argument"
	}
	return fmt.Sprintf("%d arguments", most)
}

var functions = func() map[string]function {
	all := map[string]function{}
	for _, family := range []map[string]function{
		conversionFunctions, numberFunctions, stringFunctions, timeFunctions, arrayFunctions, objectFunctions,
	} {
		maps.Copy(all, family)
	}
	return all
}()

const (
	readsClock  = "it reads the clock, so a replay or a retraction would get another result; use a timestamp field, such as one declared with from: timestamp"
	readsChance = "it depends on chance, so a replay or a retraction would get another result; to sample, test a field, as in id % 100 == 0"
)

var refused = map[string]string{
	"now": readsClock, "today": readsClock, "current_date": readsClock, "current_timestamp": readsClock,
	"rand": readsChance, "random": readsChance, "uuid": readsChance,
}

func (c *compiler) call(name string, trees []ast.Node, in scope) (*node, error) {
	lower := strings.ToLower(name)
	f, isFunction := functions[name]
	_, isLoop := loops[name]
	if c.isAggregate(lower, trees) {
		if c.env.Select != nil {
			return c.aggregate(lower, trees, in)
		}
		if err := c.misplacedAggregate(lower, trees, isFunction || isLoop, in); err != nil {
			return nil, err
		}
	}
	switch {
	case isLoop:
		return c.loop(name, trees, in)
	case isFunction:
		return c.apply(in, func(args []*node) (*node, error) { return f.call(name, args) }, trees...)
	case refused[lower] != "":
		return nil, fmt.Errorf("%s() is refused: %s", lower, refused[lower])
	case sqlHints[lower] != "":
		return nil, fmt.Errorf("unknown function %s; %s", quote(name), sqlHints[lower])
	}
	known := slices.Concat(c.env.Aggregates, slices.Sorted(maps.Keys(functions)), slices.Sorted(maps.Keys(loops)))
	return nil, unknown("function", name, known)
}

// isAggregate tells the aggregates from their namesakes: min(a, b) and count(xs, # > 0).
func (c *compiler) isAggregate(name string, args []ast.Node) bool {
	hasNamesake := name == "min" || name == "max" || loops[name].build != nil
	return slices.Contains(c.env.Aggregates, name) && (!hasNamesake || len(args) < 2)
}

func (c *compiler) aggregate(name string, trees []ast.Node, in scope) (*node, error) {
	args := make([]*Expr, len(trees))
	for i, tree := range trees {
		inner := newCompiler(Env{Fields: c.env.Select.Input, Aggregates: c.env.Aggregates}, c.source, c.parts)
		inner.within, inner.depth = name, c.depth
		var err error
		if args[i], err = inner.expression(tree, in); err != nil {
			return nil, err
		}
		*c.parts += len(args[i].Text) >> 10
	}
	index, t, err := c.env.Select.Call(name, args)
	if err != nil {
		return nil, err
	}
	return c.read(index, t), nil
}

// misplacedAggregate refuses a call outside a select, unless it can be meant for a namesake, as sum(array) is.
func (c *compiler) misplacedAggregate(name string, trees []ast.Node, hasNamesake bool, in scope) error {
	if hasNamesake && len(trees) > 0 {
		first, err := c.compile(trees[0], in)
		if err != nil || len(trees) > 1 || first.typ == jsonType || isNil(first) {
			return err
		}
	}
	if c.within != "" {
		return fmt.Errorf("the aggregate function %s cannot be nested in %s; aggregate the results again in a later step", name, c.within)
	}
	return fmt.Errorf("%s is an aggregate function, which only a select can call; give it a name there, and use that name in a later step", name)
}
