package expr

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/mullion/mullion/record"
)

// A value that is used as the key of an object stands for its to_text.
func init() {
	// json_object(key, value, ...) keeps the last value of a repeated key.
	register("json_object", takes().maybe(anything).repeated().returns(jsonType).checks(checkPairs).compiles(compileObject))
	// lookup(key, literal, result, ...) evaluates the result after the string that stands for the key.
	register("lookup", takes(anything, aString, anything).repeated().
		derives(func(args []*Node) record.Type { return args[2].Type }).
		checks(checkLookup).neverFails().compiles(compileLookup))

	// json_get(json, key) gives an object's member, or what element_at gives for an array and an int.
	register("json_get", takes(someJSON, ofKind(record.KindString, record.KindInt, record.KindJSON)).returns(jsonType).
		compiles(func(_ *Node, args []*code) *code { return binary(args[0], unwrapped(args[1]), jsonGet) }))
	// Only the data tells whether these work on a string, an array or an object.
	register("json_length", takes(someJSON).returns(intType).unary(jsonLength))
	register("json_slice", takes(someJSON, anInt, anInt).returns(jsonType).nary(jsonSlice))
	register("json_add", takes(someJSON, someJSON).returns(jsonType).
		compiles(func(_ *Node, args []*code) *code { return binary(unwrapped(args[0]), unwrapped(args[1]), jsonAdd) }))
	// json_contains(json, x) looks among the elements of an array, or the keys of an object.
	register("json_contains", takes(someJSON, anything).returns(boolType).compiles(compileJSONContains))

	// These keep the order of the text.
	register("json_keys", ofMembers(stringType, keyOfMember))
	register("json_values", ofMembers(jsonType, valueOfMember))
	register("json_to_pairs", ofMembers(jsonType, pairOfMember))
	register("json_from_pairs", takes(someJSON).returns(jsonType).unary(fromPairs))
	// json_merge gives one object, in which later values win.
	register("json_merge", takes(someJSON).repeated().returns(jsonType).compiles(compileMerge))

	register("parse_json", takes(aString).returns(jsonType).unary(parseJSON))
	// indent_json gives indented text with sorted keys.
	register("indent_json", takes(someJSON).returns(stringType).unary(indentJSON))
}

// ObjectKey returns the key that stands for a value of type t in a json object.
func ObjectKey(t record.Type, v record.Value) string {
	key := toText(t, v)
	if key.IsNull() {
		return "null"
	}
	return key.Text()
}

func checkPairs(call *Node) error {
	if len(call.Args)%2 != 0 {
		return errors.New("the function json_object takes pairs of a key and a value")
	}
	return nil
}

func compileObject(_ *Node, args []*code) *code {
	return &code{eval: func(row record.Row) (record.Value, error) {
		values, err := evaluateAll(args, row)
		if err != nil {
			return null, err
		}
		var o object
		for i := 0; i < len(values); i += 2 {
			value := values[i+1]
			if t := args[i+1].typ; needsTypeToWrite(t) {
				value = wrapAs(t, value)
			}
			o.set(ObjectKey(args[i].typ, values[i]), value)
		}
		return o.write()
	}}
}

// needsTypeToWrite reports whether Value.AppendJSON may differ from Type.AppendJSON.
func needsTypeToWrite(t record.Type) bool {
	return t.Kind != record.KindDecimal && t != record.Type{Kind: t.Kind}
}

func checkLookup(call *Node) error {
	for entry := range slices.Chunk(call.Args[1:], 2) {
		if len(entry) != 2 || entry[0].Form != LiteralForm || entry[0].Type != stringType || entry[1].Type != call.Type {
			return errors.New("the function lookup takes a key, and pairs of a literal string and a result of one type")
		}
	}
	return nil
}

func compileLookup(_ *Node, args []*code) *code {
	results := map[string]evaluator{}
	for entry := range slices.Chunk(args[1:], 2) {
		results[entry[0].value.Text()] = entry[1].eval
	}
	key := args[0]
	return &code{eval: func(row record.Row) (record.Value, error) {
		k, err := key.eval(row)
		if k.IsNull() {
			return null, err
		}
		if result, found := results[ObjectKey(key.typ, k)]; found {
			return result(row)
		}
		return null, nil
	}}
}

func jsonGet(v, key record.Value) (record.Value, error) {
	if key.Kind() != record.KindInt || !isArray(v) {
		return memberOf(v, ObjectKey(nullType, key)), nil
	}
	elements, err := jsonElements(v)
	return orNull(elementAt(elements, key.Int()), err)
}

func jsonLength(v record.Value) (record.Value, error) {
	if held := unwrap(v); held.Kind() == record.KindString {
		return textLength(held)
	}
	parts, err := keysOrElements(v)
	return orNull(record.Int(int64(len(parts))), err)
}

func keysOrElements(v record.Value) ([]record.Value, error) {
	if isObject(v) {
		return mapMembers(v, keyOfMember)
	}
	return jsonElements(v)
}

func compileJSONContains(_ *Node, args []*code) *code {
	candidates := arrayFrom(jsonType, args[:1], func(a arguments) ([]record.Value, error) { return keysOrElements(a[0]) })
	return &code{eval: withElements(candidates, []*code{unwrapped(args[1])}, containsElement)}
}

func jsonSlice(a arguments) (record.Value, error) {
	if held := unwrap(a[0]); held.Kind() == record.KindString {
		return wrap(sliceText(held, a[1], a[2])), nil
	}
	elements, err := jsonElements(a[0])
	if err != nil {
		return null, err
	}
	start, end := sliceBounds(len(elements), a[1].Int(), a[2].Int())
	return writeArray(jsonType, elements[start:end])
}

func jsonAdd(x, y record.Value) (sum record.Value, err error) {
	switch {
	case x.Kind() == record.KindString && y.Kind() == record.KindString:
		sum, err = concatText(x, y)
	case x.Kind() == record.KindInt && y.Kind() == record.KindInt:
		sum, err = addInts(x, y)
	case x.Kind().Numeric() && y.Kind().Numeric():
		sum, err = addDoubles(x, y)
	default:
		err = fmt.Errorf("cannot add %s and %s", quote(x.String()), quote(y.String()))
	}
	return wrap(sum), err
}

func ofMembers(element record.Type, f func(member) record.Value) function {
	return takes(someJSON).returnsArrayOf(always(element)).compiles(func(call *Node, args []*code) *code {
		return arrayFrom(call.Type, args, func(a arguments) ([]record.Value, error) { return mapMembers(a[0], f) })
	})
}

func pairOfMember(m member) record.Value {
	return record.JSON(string(append(m.append([]byte{'['}, ','), ']')))
}

func fromPairs(v record.Value) (record.Value, error) {
	pairs, err := jsonElements(v)
	if err != nil {
		return null, err
	}
	var o object
	for _, pair := range pairs {
		halves, _ := jsonElements(pair)
		if len(halves) != 2 {
			return null, notA("a pair", pair)
		}
		o.set(ObjectKey(jsonType, halves[0]), halves[1])
	}
	return o.write()
}

func compileMerge(_ *Node, args []*code) *code {
	return &code{eval: func(row record.Row) (record.Value, error) {
		objects, err := evaluateAll(args, row)
		if err != nil {
			return null, err
		}
		var merged object
		for _, v := range objects {
			if v.IsNull() {
				return null, nil
			}
			if err := merged.setAll(v); err != nil {
				return null, err
			}
		}
		return merged.write()
	}}
}

func parseJSON(v record.Value) (record.Value, error) {
	var compact bytes.Buffer
	if err := json.Compact(&compact, v.Bytes()); err != nil {
		return null, fmt.Errorf("fromJSON: %s is not JSON", quote(v.Text()))
	}
	return nextValue(decoderOf(record.JSON(compact.String()))), nil
}

const indent = "  "

func indentJSON(v record.Value) (record.Value, error) {
	decoder := json.NewDecoder(strings.NewReader(v.Text()))
	decoder.UseNumber()
	var document any
	if err := decoder.Decode(&document); err != nil {
		return null, fmt.Errorf("toJSON: %w", err)
	}
	// Indentation grows with the square of the depth, so it is measured before it is written.
	if indentation(document, 0) > maxText {
		return null, fmt.Errorf("toJSON: %w", errTextTooLong)
	}
	text, err := json.MarshalIndent(document, "", indent)
	if err == nil && len(text) > maxText {
		err = errTextTooLong
	}
	if err != nil {
		return null, fmt.Errorf("toJSON: %w", err)
	}
	return record.String(string(text)), nil
}

// indentation returns the bytes that indent the first lines of a decoded value and of those in it.
func indentation(value any, depth int) int {
	size := depth * len(indent)
	switch parts := value.(type) {
	case []any:
		for _, part := range parts {
			size += indentation(part, depth+1)
		}
	case map[string]any:
		for _, part := range parts {
			size += indentation(part, depth+1)
		}
	}
	return size
}
