package exprlang

import (
	"errors"
	"fmt"
	"strings"

	"github.com/expr-lang/expr/ast"

	"github.com/mullion/mullion/internal/suggest"
)

// A scope holds the names that the expression itself has introduced.
type scope struct {
	lets      *binding
	predicate *predicate
}

// A binding is a let. It is compiled anew at each use, so it needs no storage
// at run time, and a literal that it names stays a literal.
type binding struct {
	name  string
	value ast.Node
	scope scope
}

func (s scope) lookup(name string) *binding {
	b := s.lets
	for b != nil && b.name != name {
		b = b.scope.lets
	}
	return b
}

func (c *compiler) let(n *ast.VariableDeclaratorNode, in scope) (*term, error) {
	if _, err := c.compile(n.Value, in); err != nil { // even if it is never used
		return nil, err
	}
	in.lets = &binding{name: n.Name, value: n.Value, scope: in}
	return c.compile(n.Expr, in)
}

func (c *compiler) identifier(name string, in scope) (*term, error) {
	if b := in.lookup(name); b != nil {
		return c.compile(b.value, b.scope)
	}
	return c.field(name, in)
}

func (c *compiler) field(name string, in scope) (*term, error) {
	if i := c.env.Fields.Index(name); i >= 0 {
		c.fields[i] = true
		return column(i, c.env.Fields[i].Type), nil
	}
	known := c.env.Fields.Names()
	if c.env.Select != nil {
		if c.env.Select.Input.Index(name) >= 0 {
			return nil, fmt.Errorf("%s is not in group_by, so a group has many; "+
				"add it there, or aggregate it, as in last_value(%s)", quote(name), name)
		}
		known = append(known, c.env.Select.Input.Names()...)
	}
	for b := in.lets; b != nil; b = b.scope.lets {
		known = append(known, b.name)
	}
	switch lower := strings.ToLower(name); {
	case name == "$env":
		return nil, errors.New(`$env only reads a field by a constant name, as in $env["in"]`)
	case name == "acc" && c.env.Acc == nil:
		return nil, errors.New("acc is only known in reduce and in a fold's step")
	case name == "acc":
		return nil, errors.New("acc needs the name of a field: acc.NAME")
	case c.env.Acc.Index(name) >= 0:
		return nil, fmt.Errorf("unknown field %s; did you mean \"acc.%s\"?", quote(name), name)
	case lower == "null":
		return nil, fmt.Errorf("unknown field %s; %s", quote(name), sqlHints[lower])
	case lower == "true" || lower == "false" || lower == "nil":
		known = append(known, lower)
	}
	return nil, suggest.Unknown("field", name, known)
}

func (c *compiler) member(n *ast.MemberNode, in scope) (*term, error) {
	owner, named := n.Node.(*ast.IdentifierNode)
	key, constantKey := n.Property.(*ast.StringNode)
	if named && constantKey && in.lookup(owner.Value) == nil {
		switch {
		case owner.Value == "$env":
			return c.field(key.Value, in)
		case owner.Value == "acc" && c.env.Acc != nil:
			i := c.env.Acc.Index(key.Value)
			if i < 0 {
				return nil, suggest.Unknown("field of acc", key.Value, c.env.Acc.Names())
			}
			return column(len(c.env.Fields)+i, c.env.Acc[i].Type), nil
		}
	}
	return c.apply(in, index, n.Node, n.Property)
}
