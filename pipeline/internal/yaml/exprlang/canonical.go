package exprlang

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/expr-lang/expr/ast"
)

// synonyms map an operator to its one canonical spelling.
var synonyms = map[string]string{"and": "&&", "or": "||", "not": "!", "^": "**"}

func operatorOf(spelling string) string { return cmp.Or(synonyms[spelling], spelling) }

// A printer writes the canonical text. The parser's own printer would tie
// stored fingerprints to its version, and it loses the scale of a literal.
type printer struct {
	strings.Builder
	c *compiler
}

// canonicalText returns the canonical text of a tree, after that of the lets around it.
func (c *compiler) canonicalText(tree ast.Node, in scope) string {
	p := printer{c: c}
	p.bindings(in.lets)
	p.print(tree)
	return p.String()
}

func (p *printer) bindings(b *binding) {
	if b != nil {
		p.bindings(b.scope.lets)
		p.around("let "+b.name+" = ", b.value, "; ")
	}
}

func (p *printer) print(tree ast.Node) {
	switch n := tree.(type) {
	case *ast.NilNode:
		p.WriteString("nil")
	case *ast.BoolNode:
		p.WriteString(strconv.FormatBool(n.Value))
	case *ast.IntegerNode:
		p.WriteString(strconv.Itoa(n.Value))
	case *ast.FloatNode:
		p.WriteString(p.c.digits(n))
	case *ast.StringNode:
		p.WriteString(strconv.QuoteToASCII(n.Value)) // Quote varies with the Unicode version
	case *ast.IdentifierNode:
		p.WriteString(n.Value)
	case *ast.PointerNode:
		p.WriteString("#" + n.Name)
	case *ast.UnaryNode:
		p.operand(operatorOf(n.Operator), n.Node)
	case *ast.BinaryNode:
		p.operand("", n.Left)
		p.operand(" "+operatorOf(n.Operator)+" ", n.Right)
	case *ast.ConditionalNode:
		p.operand("", n.Cond)
		p.operand(" ? ", n.Exp1)
		p.operand(" : ", n.Exp2)
	case *ast.VariableDeclaratorNode:
		p.around("let "+n.Name+" = ", n.Value, "; ")
		p.print(n.Expr)
	case *ast.ChainNode:
		p.print(n.Node)
	case *ast.PredicateNode:
		p.print(n.Node)
	case *ast.MemberNode:
		p.member(n)
	case *ast.SliceNode:
		p.receiver(n.Node)
		p.around("[", n.From, ":")
		p.around("", n.To, "]")
	case *ast.ArrayNode:
		p.list("[", n.Nodes, "]")
	case *ast.MapNode:
		p.list("({", n.Pairs, "})") // at the start of a predicate, a bare brace opens a block
	case *ast.PairNode:
		p.around("(", n.Key, "): ")
		p.print(n.Value)
	case *ast.BuiltinNode:
		p.list(n.Name+"(", n.Arguments, ")")
	case *ast.CallNode:
		name, ok := n.Callee.(*ast.IdentifierNode)
		if ok && slices.Contains(p.c.env.Aggregates, strings.ToLower(name.Value)) {
			p.WriteString(strings.ToLower(name.Value))
		} else {
			p.print(n.Callee)
		}
		p.list("(", n.Arguments, ")")
	}
}

func (p *printer) member(n *ast.MemberNode) {
	p.receiver(n.Node)
	if name, ok := n.Property.(*ast.StringNode); ok && isWord(name.Value) {
		p.WriteString("." + name.Value)
	} else {
		p.around("[", n.Property, "]")
	}
}

func isWord(s string) bool {
	const digits = "0123456789"
	const letters = "_abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
	return s != "" && strings.Trim(s, letters+digits) == "" && !strings.Contains(digits, s[:1])
}

func (p *printer) operand(before string, n ast.Node) {
	switch n.(type) {
	case *ast.UnaryNode, *ast.BinaryNode, *ast.ConditionalNode, *ast.VariableDeclaratorNode:
		p.around(before+"(", n, ")")
	default:
		p.around(before, n, "")
	}
}

// receiver is an operand before a dot or a bracket, which the parser takes after no such literal.
func (p *printer) receiver(n ast.Node) {
	switch n.(type) {
	case *ast.NilNode, *ast.BoolNode, *ast.IntegerNode, *ast.FloatNode:
		p.around("(", n, ")")
	default:
		p.operand("", n)
	}
}

func (p *printer) around(before string, n ast.Node, after string) {
	p.WriteString(before)
	p.print(n)
	p.WriteString(after)
}

func (p *printer) list(before string, nodes []ast.Node, after string) {
	p.WriteString(before)
	for i, n := range nodes {
		if i > 0 {
			p.WriteString(", ")
		}
		p.print(n)
	}
	p.WriteString(after)
}
