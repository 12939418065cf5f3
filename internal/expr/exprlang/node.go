package exprlang

import (
	"fmt"

	"github.com/mullion/mullion/record"
)

const (
	// kindDuration exists only inside an expression. Its values are ints of milliseconds.
	kindDuration record.Kind = 255 - iota
	// The others only describe what a parameter takes.
	kindNumber
	kindArray
	kindAny
)

var (
	nilType       = record.Type{}
	stringType    = record.Type{Kind: record.KindString}
	intType       = record.Type{Kind: record.KindInt}
	doubleType    = record.Type{Kind: record.KindDouble}
	boolType      = record.Type{Kind: record.KindBool}
	timestampType = record.Type{Kind: record.KindTimestamp}
	jsonType      = record.Type{Kind: record.KindJSON}
	durationType  = record.Type{Kind: kindDuration}
	numberType    = record.Type{Kind: kindNumber}
	arrayType     = record.Type{Kind: kindArray}
	anyType       = record.Type{Kind: kindAny}

	null record.Value
)

func typeName(t record.Type) string {
	switch t {
	case durationType:
		return "duration"
	case numberType:
		return "number"
	case arrayType:
		return "array"
	}
	return t.String()
}

type (
	evaluator = func(record.Row) (record.Value, error)
	// A lister yields the elements of an array, which nobody may modify, or nil for null.
	lister = func(record.Row) ([]record.Value, error)
)

// A node is a compiled part of an expression. Only typ and eval are always
// set; the rest is knowledge that the node's parent may use.
type node struct {
	typ  record.Type
	eval evaluator

	isConstant bool
	value      record.Value

	// holds reports whether a condition that cannot fail is true, in less time than eval.
	holds func(record.Row) bool

	isSlot bool
	slot   int

	// exact is the decimal reading of a double that is made of literals and ints.
	// It is used beside a decimal, so that price * (1 + 0.19) stays exact.
	exact *node

	// An array is json, but one that the expression builds also has its elements
	// and their type, which spares writing and parsing the text.
	items   lister
	element record.Type

	// entries are the values of an object literal with constant keys.
	entries map[string]*node

	// zone is the name that In gave to a timestamp.
	zone *node
}

func (n *node) typeName() string {
	if n.items != nil {
		return "array"
	}
	return typeName(n.typ)
}

func slot(index int, t record.Type) *node {
	return &node{typ: t, isSlot: true, slot: index, eval: func(row record.Row) (record.Value, error) { return row[index], nil }}
}

func constant(t record.Type, v record.Value) *node {
	return &node{typ: t, isConstant: true, value: v, eval: func(record.Row) (record.Value, error) { return v, nil }}
}

func retyped(n *node, t record.Type) *node {
	other := *n
	other.typ = t
	return &other
}

// fold computes, once, a node that reads nothing of the row.
func fold(n *node) (*node, error) {
	if n.isConstant {
		return n, nil
	}
	v, err := n.eval(nil)
	if err != nil {
		return nil, err
	}
	folded := constant(n.typ, v)
	folded.entries, folded.zone = n.entries, n.zone
	if n.exact != nil {
		folded.exact, _ = fold(n.exact) // without it, the double is used
	}
	if n.items != nil {
		items, err := n.items(nil)
		folded.items, folded.element = func(record.Row) ([]record.Value, error) { return items, err }, n.element
	}
	return folded, nil
}

// unary, binary and nary apply a function to operands that are not null, and give null otherwise.
func unary(t record.Type, a *node, f func(record.Value) (record.Value, error)) *node {
	operand := a.eval
	return &node{typ: t, eval: func(row record.Row) (record.Value, error) {
		x, err := operand(row)
		if x.IsNull() {
			return null, err
		}
		return f(x)
	}}
}

func binary(t record.Type, a, b *node, f func(x, y record.Value) (record.Value, error)) *node {
	left, right := a.eval, b.eval
	if b.isConstant && !b.value.IsNull() && a.isSlot {
		index, y := a.slot, b.value
		return &node{typ: t, eval: func(row record.Row) (record.Value, error) {
			if row[index].IsNull() {
				return null, nil
			}
			return f(row[index], y)
		}}
	}
	return &node{typ: t, eval: func(row record.Row) (record.Value, error) {
		x, err := left(row)
		if x.IsNull() {
			return null, err
		}
		y, err := right(row)
		if y.IsNull() {
			return null, err
		}
		return f(x, y)
	}}
}

// arguments are passed by value to stay off the heap. Those left out are null.
type arguments [5]record.Value

func nary(t record.Type, operands []*node, f func(arguments) (record.Value, error)) *node {
	return &node{typ: t, eval: func(row record.Row) (record.Value, error) {
		args, ok, err := evaluate(operands, row)
		if !ok {
			return null, err
		}
		return f(args)
	}}
}

// evaluate reports false if an operand fails or is null.
func evaluate(operands []*node, row record.Row) (args arguments, ok bool, err error) {
	for i, operand := range operands {
		if args[i], err = operand.eval(row); args[i].IsNull() {
			return args, false, err
		}
	}
	return args, true, nil
}

func orNull(v record.Value, err error) (record.Value, error) {
	if err != nil {
		return null, err
	}
	return v, nil
}

// quote makes a user's text safe and short enough for a message.
func quote(text string) string { return fmt.Sprintf("%.60q", text) }
