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

// A compiler turns one syntax tree into terms. The arguments of an aggregate
// call read another row, and get a compiler of their own.
type compiler struct {
	env    Env
	source []rune
	// enclosingAggregate is the aggregate function whose argument this is, if any.
	enclosingAggregate string

	parts      *int // of the whole source
	depth      int  // of the syntax tree
	predicates int  // around the current node

	fields map[int]bool
}

func newCompiler(env Env, source []rune, parts *int) *compiler {
	return &compiler{env: env, source: source, parts: parts, fields: map[int]bool{}}
}

func (c *compiler) expression(syntax ast.Node, in scope) (*Expr, error) {
	root, err := c.compile(syntax, in)
	if err != nil {
		return nil, err
	}
	if root, err = asResult(root); err != nil {
		return nil, located(err, syntax)
	}
	return newExpr(root, slices.Sorted(maps.Keys(c.fields)), c.canonicalText(syntax, in)), nil
}

// asResult gives a term a type that a field can have. A duration becomes an int.
// An array such as [] becomes plain json, or its elements would have no type in a later step.
func asResult(x *term) (*term, error) {
	if isTypedArray(x.typ) && innermost(x.typ) == nilType {
		return cast(x, jsonType)
	}
	result := *x
	result.typ = x.tree.Type
	return &result, nil
}

// compile locates any error at the given syntax, unless a part of that has claimed it.
func (c *compiler) compile(syntax ast.Node, in scope) (*term, error) {
	c.depth++
	x, err := c.build(syntax, in)
	c.depth--
	if err == nil && x.tree.Size() > maxNodes {
		err = errTooManyParts
	}
	if err == nil {
		x, err = fold(x)
	}
	if err != nil {
		return nil, located(err, syntax)
	}
	*c.parts += len(x.tree.Value.Text()) >> 10
	return x, nil
}

func located(err error, at ast.Node) error {
	if known, ok := errors.AsType[*Error](err); ok {
		return known
	}
	return &Error{Offset: at.Location().From, Message: err.Error()}
}

func (c *compiler) compileAll(syntax []ast.Node, in scope) ([]*term, error) {
	terms := make([]*term, len(syntax))
	for i, n := range syntax {
		var err error
		if terms[i], err = c.compile(n, in); err != nil {
			return nil, err
		}
	}
	return terms, nil
}

// apply compiles operands and hands them to the builder of an operator.
func (c *compiler) apply(in scope, build builder, operands ...ast.Node) (*term, error) {
	terms, err := c.compileAll(operands, in)
	if err != nil {
		return nil, err
	}
	return build(terms)
}

func (c *compiler) build(syntax ast.Node, in scope) (*term, error) {
	*c.parts++
	if *c.parts > maxParts {
		return nil, errTooManyParts
	}
	if c.depth > maxDepth {
		return nil, errTooDeep
	}
	switch n := syntax.(type) {
	case *ast.NilNode:
		return nilLiteral, nil
	case *ast.BoolNode:
		return literal(record.Bool(n.Value), boolType), nil
	case *ast.IntegerNode:
		return intLiteral(int64(n.Value)), nil
	case *ast.FloatNode:
		return fractionLiteral(n.Value, c.digits(n)), nil
	case *ast.StringNode:
		return stringLiteral(n.Value), nil
	case *ast.IdentifierNode:
		return c.identifier(n.Value, in)
	case *ast.PointerNode:
		return c.pointer(n.Name, in)
	case *ast.VariableDeclaratorNode:
		return c.let(n, in)
	case *ast.UnaryNode:
		return c.apply(in, func(x []*term) (*term, error) { return prefix(operatorOf(n.Operator), x[0]) }, n.Node)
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
		return nil, errors.New(`there are no byte literals; leave out the b before the quote, or write to_bytes("text")`)
	}
	return nil, errors.New("an expression is one value; a semicolon may only follow a let")
}

// digits returns a literal as it was written: the parser keeps only the nearest double.
func (c *compiler) digits(n *ast.FloatNode) string {
	written := string(c.source[n.Location().From:n.Location().To])
	return strings.ToLower(strings.ReplaceAll(written, "_", ""))
}

func prefix(operator string, x *term) (*term, error) {
	if operator == "!" {
		return not(x)
	}
	x, err := signed(x)
	switch {
	case err != nil:
		return nil, fmt.Errorf("%s: %w", operator, err)
	case operator == "+":
		return x, nil
	}
	return negate(x)
}

func (c *compiler) infix(n *ast.BinaryNode, in scope) (*term, error) {
	operator := operatorOf(n.Operator)
	if operator == "in" {
		return c.membership(n, in)
	}
	return c.apply(in, func(x []*term) (*term, error) {
		switch operator {
		case "&&", "||":
			return connect(operator, x[0], x[1])
		case "==", "!=", "<", "<=", ">", ">=":
			return compare(operator, x[0], x[1])
		case "+", "-", "*", "/":
			return arithmetic(operator, x[0], x[1])
		case "??":
			return unify(x, invoking("coalesce"))
		}
		return operators[operator].call(operator, x)
	}, n.Left, n.Right)
}

// operators are those that are functions in all but syntax.
var operators = map[string]function{
	"%":          takes(intType, intType).invokes("modulo_int_or_null"),
	"**":         takes(doubleType, doubleType).invokes("power"),
	"..":         takes(intType, intType).does(buildingArray(intType, "int_range")),
	"contains":   takes(stringType, stringType).invokes("contains_text"),
	"startsWith": takes(stringType, stringType).invokes("starts_with"),
	"endsWith":   takes(stringType, stringType).invokes("ends_with"),
	"matches":    takes(stringType, stringType).invokes("matches"),
}
