package exprlang

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/expr-lang/expr/ast"

	"github.com/mullion/mullion/record"
)

// A compiler turns one syntax tree into nodes. The arguments of an aggregate
// call read another row, and get a compiler of their own.
type compiler struct {
	env    Env
	source []rune
	// within is the aggregate function whose argument this is, if any.
	within string

	parts *int // of the whole source
	depth int  // of the tree
	loops int  // predicates around the current node

	fields map[int]bool
	// reads counts uses of the row. A subtree that adds none is a constant.
	reads int
}

func newCompiler(env Env, source []rune, parts *int) *compiler {
	return &compiler{env: env, source: source, parts: parts, fields: map[int]bool{}}
}

func (c *compiler) expression(tree ast.Node, in scope) (*Expr, error) {
	root, err := c.compile(tree, in)
	if err != nil {
		return nil, err
	}
	return newExpr(root, slices.Sorted(maps.Keys(c.fields)), c.text(tree, in)), nil
}

// compile places any error at the tree, unless a subtree has claimed it.
func (c *compiler) compile(tree ast.Node, in scope) (*node, error) {
	reads := c.reads
	c.depth++
	n, err := c.build(tree, in)
	c.depth--
	if err == nil && c.reads == reads {
		n, err = fold(n)
	}
	if err != nil {
		return nil, placed(err, tree)
	}
	*c.parts += len(n.value.Text()) >> 10
	if c.loops > 0 {
		return metered(n), nil
	}
	return n, nil
}

func placed(err error, at ast.Node) error {
	if known := new(Error); errors.As(err, &known) {
		return known
	}
	return &Error{Offset: at.Location().From, Message: err.Error()}
}

func (c *compiler) compileAll(trees []ast.Node, in scope) ([]*node, error) {
	nodes := make([]*node, len(trees))
	for i, tree := range trees {
		var err error
		if nodes[i], err = c.compile(tree, in); err != nil {
			return nil, err
		}
	}
	return nodes, nil
}

// apply compiles operands and hands them to the builder of an operator.
func (c *compiler) apply(in scope, build builder, operands ...ast.Node) (*node, error) {
	nodes, err := c.compileAll(operands, in)
	if err != nil {
		return nil, err
	}
	return build(nodes)
}

func (c *compiler) build(tree ast.Node, in scope) (*node, error) {
	if *c.parts++; *c.parts > maxParts {
		return nil, errTooManyParts
	}
	if c.depth > maxDepth {
		return nil, errTooDeep
	}
	switch n := tree.(type) {
	case *ast.NilNode:
		return constant(nilType, null), nil
	case *ast.BoolNode:
		return constant(boolType, record.Bool(n.Value)), nil
	case *ast.IntegerNode:
		return constant(intType, record.Int(int64(n.Value))), nil
	case *ast.FloatNode:
		return fractionLiteral(n.Value, c.digits(n)), nil
	case *ast.StringNode:
		return constant(stringType, record.String(n.Value)), nil
	case *ast.IdentifierNode:
		return c.identifier(n.Value, in)
	case *ast.PointerNode:
		return c.pointer(n.Name, in)
	case *ast.VariableDeclaratorNode:
		return c.let(n, in)
	case *ast.UnaryNode:
		return c.apply(in, func(x []*node) (*node, error) { return prefix(operatorOf(n.Operator), x[0]) }, n.Node)
	case *ast.BinaryNode:
		return c.infix(n, in)
	case *ast.ConditionalNode:
		return c.conditional(n, in)
	case *ast.ChainNode:
		return c.compile(n.Node, in) // every access passes null on, so ?. adds nothing
	case *ast.MemberNode:
		return c.member(n, in)
	case *ast.SliceNode:
		return c.slice(n, in)
	case *ast.ArrayNode:
		return c.apply(in, arrayLiteral, n.Nodes...)
	case *ast.MapNode:
		return c.objectLiteral(n, in)
	case *ast.BuiltinNode:
		return c.call(n.Name, n.Arguments, in)
	case *ast.CallNode:
		if callee, ok := n.Callee.(*ast.MemberNode); ok {
			return c.method(callee, n.Arguments, in)
		}
		return c.call(n.Callee.String(), n.Arguments, in)
	case *ast.BytesNode:
		return nil, errors.New("there is no bytes type; leave out the b before the quote")
	}
	return nil, errors.New("an expression is one value; a semicolon may only follow a let")
}

// digits returns a literal as it was written: the parser keeps only the nearest double.
func (c *compiler) digits(n *ast.FloatNode) string {
	return strings.ToLower(strings.ReplaceAll(string(c.source[n.Location().From:n.Location().To]), "_", ""))
}

func prefix(operator string, x *node) (*node, error) {
	if operator == "!" {
		return not(x)
	}
	if x.typ != durationType {
		var err error
		if x, err = convert(x, numberType); err != nil {
			return nil, fmt.Errorf("%s: %w", operator, err)
		}
	}
	if operator == "+" {
		return x, nil
	}
	return negate(x), nil
}

func (c *compiler) infix(n *ast.BinaryNode, in scope) (*node, error) {
	operator := operatorOf(n.Operator)
	if operator == "in" {
		return c.membership(n, in)
	}
	return c.apply(in, func(x []*node) (*node, error) {
		switch operator {
		case "&&", "||":
			return connect(operator, x[0], x[1])
		case "==", "!=", "<", "<=", ">", ">=":
			return compare(operator, x[0], x[1])
		case "+", "-", "*", "/":
			return arithmetic(operator, x[0], x[1])
		case "??":
			return coalesce(x)
		}
		return operators[operator].call(operator, x)
	}, n.Left, n.Right)
}

// operators are those that are functions in all but syntax.
var operators = map[string]function{
	"%":          takes(intType, intType).does(modulo),
	"**":         takes(doubleType, doubleType).does(power),
	"..":         takes(intType, intType).does(intRange),
	"contains":   textTest(strings.Contains),
	"startsWith": textTest(strings.HasPrefix),
	"endsWith":   textTest(strings.HasSuffix),
	"matches":    takes(stringType, stringType).does(matches),
}

func (c *compiler) conditional(n *ast.ConditionalNode, in scope) (*node, error) {
	result, err := c.apply(in, func(x []*node) (*node, error) {
		condition, err := convert(x[0], boolType)
		switch {
		case err != nil && n.Cond == n.Exp1:
			return nil, fmt.Errorf("?: tests a bool, not %s; write x ?? y to replace null", x[0].typeName())
		case err != nil:
			return nil, fmt.Errorf("condition: %w", err)
		}
		return choose(condition, x[1], x[2])
	}, n.Cond, n.Exp1, n.Exp2)
	if err != nil {
		return nil, placed(err, n.Cond) // the parser places a conditional at its end
	}
	return result, nil
}
