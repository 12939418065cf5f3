package exprlang

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/expr-lang/expr/ast"

	"github.com/mullion/mullion/record"
)

var objectFunctions = map[string]function{
	"keys":   ofMembers(stringType, func(m member) record.Value { return record.String(m.key) }),
	"values": ofMembers(jsonType, func(m member) record.Value { return m.value }),
	"toPairs": ofMembers(jsonType, func(m member) record.Value {
		return record.JSON(string(append(m.append([]byte{'['}, ','), ']')))
	}),
	"fromPairs": takes(jsonType).gives(jsonType, fromPairs),
	"merge":     takes(jsonType, jsonType).repeated().does(merge),
	"toJSON":    takes(anyType).gives(stringType, toJSON),
	"fromJSON":  takes(stringType).gives(jsonType, fromJSON),
}

type member struct {
	key   string
	value record.Value
}

func (m member) append(dst []byte, separator byte) []byte {
	return m.value.AppendJSON(append(record.String(m.key).AppendJSON(dst), separator))
}

// An object keeps its keys in the order of their first appearance, with the
// last value of each. The order of a Go map would differ in a replay.
type object struct {
	members  []member
	position map[string]int
}

func (o *object) set(key string, value record.Value) {
	if at, known := o.position[key]; known {
		o.members[at].value = value
		return
	}
	if o.position == nil {
		o.position = map[string]int{}
	}
	o.position[key] = len(o.members)
	o.members = append(o.members, member{key, value})
}

func (o *object) setAll(v record.Value) error {
	if !isObject(v) {
		return notA("object", v)
	}
	d := decoderOf(v)
	for it, _ := d.ObjIter(); it.Next(); {
		o.set(string(it.Key()), nextValue(d))
	}
	return nil
}

func (o *object) write() (record.Value, error) {
	return enclose('{', '}', o.members, func(m member, dst []byte) []byte { return m.append(dst, ':') })
}

// keyOf returns the key that stands for a value in an object.
func keyOf(v record.Value) string {
	text, _ := toText(v)
	return text.String()
}

func mapMembers(v record.Value, f func(member) record.Value) ([]record.Value, error) {
	var o object
	err := o.setAll(v)
	return mapped(o.members, f), err
}

func ofMembers(element record.Type, f func(member) record.Value) function {
	return takes(jsonType).does(func(args []*node) (*node, error) {
		return listOf(element, args, func(a arguments) ([]record.Value, error) { return mapMembers(a[0], f) }), nil
	})
}

// memberOf returns the value under a key, or null if v is not an object that has it.
func memberOf(v record.Value, key string) (found record.Value) {
	d := decoderOf(v)
	for it, err := d.ObjIter(); err == nil && it.Next(); {
		if value := nextValue(d); string(it.Key()) == key {
			found = value
		}
	}
	return found
}

func (c *compiler) objectLiteral(n *ast.MapNode, in scope) (*node, error) {
	var trees []ast.Node
	for _, pair := range n.Pairs {
		pair := pair.(*ast.PairNode)
		trees = append(trees, pair.Key, pair.Value)
	}
	parts, err := c.compileAll(trees, in)
	if err != nil {
		return nil, err
	}
	result := ofItems(jsonType, listed(jsonType, parts), nil, func(items []record.Value, _ arguments) (record.Value, error) {
		var o object
		for pair := range slices.Chunk(items, 2) {
			o.set(keyOf(pair[0]), pair[1])
		}
		return o.write()
	})
	result.entries = map[string]*node{}
	for pair := range slices.Chunk(parts, 2) {
		if !pair[0].isConstant {
			result.entries = nil
			break
		}
		result.entries[keyOf(pair[0].value)] = pair[1]
	}
	return result, nil
}

// lookUp reads an object literal as a table, whose result keeps the type that its values share.
func lookUp(entries map[string]*node, key *node) (*node, error) {
	keys := slices.Sorted(maps.Keys(entries))
	values := make([]*node, len(keys))
	for i, k := range keys {
		values[i] = entries[k]
	}
	return unify(values, func(values []*node) evaluator {
		return func(row record.Row) (record.Value, error) {
			k, err := key.eval(row)
			if k.IsNull() {
				return null, err
			}
			if at, found := slices.BinarySearch(keys, keyOf(k)); found {
				return values[at].eval(row)
			}
			return null, nil
		}
	})
}

func fromPairs(a arguments) (record.Value, error) {
	pairs, err := elements(a[0])
	if err != nil {
		return null, err
	}
	var o object
	for _, pair := range pairs {
		halves, _ := elements(pair)
		if len(halves) != 2 {
			return null, notA("a pair", pair)
		}
		o.set(keyOf(halves[0]), halves[1])
	}
	return o.write()
}

func merge(args []*node) (*node, error) {
	return ofItems(jsonType, listed(jsonType, args), nil, func(objects []record.Value, _ arguments) (record.Value, error) {
		var o object
		for _, v := range objects {
			if v.IsNull() {
				return null, nil
			}
			if err := o.setAll(v); err != nil {
				return null, err
			}
		}
		return o.write()
	}), nil
}

func toJSON(a arguments) (record.Value, error) {
	decoder := json.NewDecoder(strings.NewReader(wrap(a[0]).Text()))
	decoder.UseNumber()
	var document any
	if err := decoder.Decode(&document); err != nil {
		return null, fmt.Errorf("toJSON: %w", err)
	}
	text, err := callLibrary("toJSON", document)
	return fromGo(text), err
}

func fromJSON(a arguments) (record.Value, error) {
	var compact bytes.Buffer
	if err := json.Compact(&compact, []byte(a[0].Text())); err != nil {
		return null, fmt.Errorf("fromJSON: %s is not JSON", quote(a[0].Text()))
	}
	return nextValue(decoderOf(record.JSON(compact.String()))), nil
}
