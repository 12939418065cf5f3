package exprlang

import (
	"slices"

	"github.com/expr-lang/expr/ast"

	"github.com/mullion/mullion/internal/expr"
	"github.com/mullion/mullion/record"
)

var objectFunctions = map[string]function{
	"keys":      takes(anyType).does(keys),
	"values":    takes(anyType).does(values),
	"toPairs":   takes(jsonType).does(buildingArray(jsonType, "json_to_pairs")),
	"fromPairs": takes(jsonType).invokes("json_from_pairs").evenOfNil(),
	"merge":     takes(jsonType, jsonType).repeated().invokes("json_merge"),
	"toJSON":    takes(anyType).does(toJSON).evenOfNil(),
	"fromJSON":  takes(stringType).invokes("parse_json").evenOfNil(),
}

func keys(args []*term) (*term, error) {
	if m := args[0]; m.is(record.KindMap) {
		return invokeForArray(m.typ.Key(), "map_keys", m)
	}
	return listMembers(args[0], stringType, "json_keys")
}

func values(args []*term) (*term, error) {
	if m := args[0]; m.is(record.KindMap) {
		return invokeForArray(m.typ.Elem(), "map_values", m)
	}
	return listMembers(args[0], jsonType, "json_values")
}

func listMembers(x *term, element record.Type, function string) (*term, error) {
	object, err := convert(x, jsonType)
	if err != nil {
		return nil, err
	}
	return invokeForArray(element, function, object)
}

func toJSON(args []*term) (*term, error) {
	x, err := asJSON(args[0])
	if err != nil {
		return nil, err
	}
	return invoke("indent_json", x)
}

func (c *compiler) objectLiteral(n *ast.MapNode, in scope) (*term, error) {
	var syntax []ast.Node
	for _, pair := range n.Pairs {
		pair := pair.(*ast.PairNode)
		syntax = append(syntax, pair.Key, pair.Value)
	}
	pairs, err := c.compileAll(syntax, in)
	if err != nil {
		return nil, err
	}
	object, err := invoke("json_object", pairs...)
	if err != nil {
		return nil, err
	}
	object.entries = constantEntries(pairs)
	return object, nil
}

// constantEntries takes keys and values in turn. It returns nil unless every key is a constant.
func constantEntries(pairs []*term) map[string]*term {
	entries := map[string]*term{}
	for pair := range slices.Chunk(pairs, 2) {
		key, isConstant := pair[0].tree.Constant()
		if !isConstant {
			return nil
		}
		entries[expr.ObjectKey(pair[0].tree.Type, key)] = pair[1]
	}
	return entries
}
