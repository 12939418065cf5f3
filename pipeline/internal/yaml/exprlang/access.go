package exprlang

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/expr-lang/expr/ast"

	"github.com/mullion/mullion/internal/expr"
	"github.com/mullion/mullion/internal/suggest"
	"github.com/mullion/mullion/record"
)

// index builds x[key], x.key and get(x, key). What is not there is null.
func index(args []*term) (*term, error) {
	x, key := args[0], args[1]
	readsMember := isOpenJSON(x) && key.typ == stringType
	switch {
	case isNil(x) || isNil(key):
		return nilLiteral, nil
	case x.typ == stringType && key.is(record.KindInt):
		return nil, errors.New("a string has no elements; take a slice, such as text[0:1]")
	case x.is(record.KindRow):
		return rowField(x, key)
	case x.is(record.KindMap):
		return invokeWithKey("map_value", x, key)
	case isArray(x) && !readsMember:
		position, err := convert(key, intType)
		if err != nil {
			return nil, fmt.Errorf("the index of an array: %w", err)
		}
		return invokeAs(x.element(), "element_at", x, position)
	case !isJSON(x):
		return nil, fmt.Errorf("%s has no members; to reach into a value, declare its field as json, "+
			"or declare the part with from", x.typeName())
	case key.typ != stringType && !key.is(record.KindInt) && !isJSON(key):
		return nil, fmt.Errorf("a key is a string or an int, not %s", key.typeName())
	}
	if len(x.entries) > 0 {
		if result, err := lookUp(x.entries, key); err == nil {
			return result, nil
		}
	}
	return invoke("json_get", x, key)
}

// lookUp reads an object literal as a table, whose result keeps the type that its values share.
func lookUp(entries map[string]*term, key *term) (*term, error) {
	keys := slices.Sorted(maps.Keys(entries))
	values := make([]*term, len(keys))
	for i, k := range keys {
		values[i] = entries[k]
	}
	return unify(values, func(values []*term) (*term, error) {
		args := []*term{key}
		for i, k := range keys {
			args = append(args, stringLiteral(k), values[i])
		}
		return invoke("lookup", args...)
	})
}

func rowField(row, key *term) (*term, error) {
	name, isConstant := key.tree.Constant()
	if !isConstant || name.Kind() != record.KindString {
		return nil, errors.New("a field of a row is read by a constant name; for any other key, write json(row)[key]")
	}
	if fields := row.typ.Fields(); fields.Index(name.Text()) < 0 {
		return nil, suggest.Unknown("field of the row", name.Text(), fields.Names())
	}
	return invoke("row_field", row, key)
}

// invokeWithKey calls a function that takes a map and a key.
func invokeWithKey(function string, m, key *term) (*term, error) {
	want := m.typ.Key()
	switch exact := exactly(key); {
	case key.is(want.Kind):
		want = key.typ
	case want.Kind == record.KindDecimal && exact != nil:
		// Rounding to the map's scale would find a key that is not equal.
		want = expr.DecimalWith(exact.tree.WholeDigits(), exact.typ.Scale)
	case want.Kind == record.KindInt:
		want = intType
	}
	key, err := convert(key, want)
	if err != nil {
		return nil, fmt.Errorf("the key of a map: %w", err)
	}
	return invoke(function, m, key)
}

func (c *compiler) slice(n *ast.SliceNode, in scope) (*term, error) {
	from, to := n.From, n.To
	if from == nil {
		from = &ast.IntegerNode{}
	}
	if to == nil {
		to = &ast.IntegerNode{Value: math.MaxInt}
	}
	return c.apply(in, func(args []*term) (*term, error) {
		return takes(anyType, intType, intType).does(slice).call("slice", args)
	}, n.Node, from, to)
}

func slice(args []*term) (*term, error) {
	switch x := args[0]; {
	case isArray(x):
		return invokeForArray(x.element(), "array_slice", args...)
	case x.typ == stringType:
		return invoke("slice_text", args...)
	case isJSON(x):
		return invoke("json_slice", args...)
	default:
		return nil, fmt.Errorf("expected string or array, not %s", x.typeName())
	}
}
