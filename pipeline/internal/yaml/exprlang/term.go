package exprlang

import (
	"github.com/mullion/mullion/internal/expr"
	"github.com/mullion/mullion/record"
)

// A term is a checked part of an expression: its tree, and what this language
// knows about it beyond the tree. A term does not change once it is shared.
type term struct {
	tree *expr.Node
	// typ is the type of the tree, except that it tells durations from ints.
	typ record.Type

	// isBuiltArray marks an array straight from a literal or a function. It is
	// refused where json is read as a number or a string, which any other json may hold.
	isBuiltArray bool

	// exact is the decimal reading of a double that is made of literals and ints.
	// It is used beside a decimal, so that price * (1 + 0.19) stays exact.
	exact *term

	// entries are the values of an object literal with constant keys.
	entries map[string]*term

	// zone is the name that In gave to a timestamp.
	zone *term
}

func termOf(tree *expr.Node) *term { return &term{tree: tree, typ: tree.Type} }

func literal(v record.Value, t record.Type) *term { return termOf(expr.Literal(v, t)) }
func intLiteral(n int64) *term                    { return literal(record.Int(n), intType) }
func stringLiteral(s string) *term                { return literal(record.String(s), stringType) }

var nilLiteral = literal(record.Value{}, nilType)

func column(index int, t record.Type) *term {
	return &term{tree: expr.Column(index, treeType(t)), typ: t}
}

// someValueOf stands for any value of a type, to check the elements of an array.
func someValueOf(t record.Type) *term { return column(0, t) }

func trees(terms []*term) []*expr.Node {
	nodes := make([]*expr.Node, len(terms))
	for i, x := range terms {
		nodes[i] = x.tree
	}
	return nodes
}

// invoke calls a function of the library, which gives the type of the result.
func invoke(function string, args ...*term) (*term, error) {
	tree, err := expr.Call(function, trees(args)...)
	if err != nil {
		return nil, err
	}
	return termOf(tree), nil
}

// invokeAs calls a function of the library for a result of type t, which may be or hold durations.
func invokeAs(t record.Type, function string, args ...*term) (*term, error) {
	tree, err := expr.CallAs(function, treeType(t), trees(args)...)
	if err != nil {
		return nil, err
	}
	return &term{tree: tree, typ: t}, nil
}

// invokeForArray calls a function of the library that builds an array.
func invokeForArray(element record.Type, function string, args ...*term) (*term, error) {
	array, err := invokeAs(expr.JSONArray(element), function, args...)
	if err != nil {
		return nil, err
	}
	array.isBuiltArray = true
	return array, nil
}

// fold computes a term that reads nothing of the row, and returns any other as it is.
func fold(x *term) (*term, error) {
	tree, err := expr.Fold(x.tree)
	if err != nil || tree == x.tree {
		return x, err
	}
	folded := *x
	folded.tree = tree
	if x.exact != nil {
		if folded.exact, err = fold(x.exact); err != nil {
			folded.exact = nil // the double is used
		}
	}
	return &folded, nil
}

func (x *term) typeName() string {
	if x.isBuiltArray {
		return "array"
	}
	return typeName(x.typ)
}

// element returns the type of an array's elements.
func (x *term) element() record.Type { return expr.ElementType(x.typ) }

func (x *term) is(kind record.Kind) bool { return x.typ.Kind == kind }

func isNil(x *term) bool     { return x.typ == nilType }
func isDecimal(x *term) bool { return x.is(record.KindDecimal) }
func isJSON(x *term) bool    { return x.is(record.KindJSON) }

// isArray reports whether a term is known to be an array. Plain json may be one too.
func isArray(x *term) bool { return x.isBuiltArray || isTypedArray(x.typ) }

// isOpenJSON reports whether a term is json that is read as whatever its place needs.
func isOpenJSON(x *term) bool { return isJSON(x) && !x.isBuiltArray }
