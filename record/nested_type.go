package record

import (
	"fmt"
	"slices"
	"sync"
)

// MaxDepth is how deep arrays, maps and rows may nest. Whoever builds a type
// from a user's text refuses one whose Depth is greater.
const MaxDepth = 32

// children holds the types inside an array, a map or a row. Equal children are
// interned to one pointer, which keeps Type comparable with ==.
type children struct {
	fields Schema // an array's element, a map's key and value, or a row's fields
	depth  int
}

// interned only grows. Types are built while a pipeline is planned, never for a record.
var interned sync.Map

func nest(kind Kind, fields Schema) Type {
	c := &children{fields: slices.Clone(fields), depth: 1}
	var identity []byte
	for _, f := range fields {
		c.depth = max(c.depth, f.Type.Depth()+1)
		identity = fmt.Appendf(identity, "%#v", f) // with the address of the field's own children
	}
	canonical, _ := interned.LoadOrStore(string(identity), c)
	return Type{Kind: kind, detail: detail{children: canonical.(*children)}}
}

// ArrayOf returns array<elem>.
func ArrayOf(elem Type) Type { return nest(KindArray, Schema{{Type: elem}}) }

// MapOf returns map<key, value>.
func MapOf(key, value Type) Type { return nest(KindMap, Schema{{Type: key}, {Type: value}}) }

// RowOf returns the type of a nested row with the given fields.
func RowOf(fields Schema) Type { return nest(KindRow, fields) }

// JSONArrayOf returns the json type, with the knowledge that its values are
// arrays of elem. The values are ordinary JSON text, and only expressions use
// the knowledge: an element of [d, d] is still a decimal in a later step.
func JSONArrayOf(elem Type) Type { return nest(KindJSON, Schema{{Type: elem}}) }

// Plain returns json for a type from JSONArrayOf, and any other type as it is.
func (t Type) Plain() Type {
	if t.Kind == KindJSON {
		return Type{Kind: KindJSON}
	}
	return t
}

// Elem returns the type of an array's elements or of a map's values. For other
// types, plain json among them, it returns the zero Type.
func (t Type) Elem() Type {
	if t.children == nil || t.Kind == KindRow {
		return Type{}
	}
	return t.children.fields[len(t.children.fields)-1].Type
}

// Key returns the type of a map's keys, or else the zero Type.
func (t Type) Key() Type {
	if t.children == nil || t.Kind != KindMap {
		return Type{}
	}
	return t.children.fields[0].Type
}

// Fields returns the fields of a row type, or else nil. The caller must not change them.
func (t Type) Fields() Schema {
	if t.children == nil || t.Kind != KindRow {
		return nil
	}
	return slices.Clip(t.children.fields)
}

// Depth returns how deep the type nests: 0 for int, 2 for array<array<int>>.
func (t Type) Depth() int {
	if t.children == nil {
		return 0
	}
	return t.children.depth
}

// child returns the type of the element at position i of an array or a row, or
// the zero Type if that is not known.
func (t Type) child(i int) Type {
	if fields := t.Fields(); i < len(fields) {
		return fields[i].Type
	}
	return t.Elem()
}
