package exprlang

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"unsafe"

	"github.com/go-faster/jx"

	"github.com/mullion/mullion/record"
)

// A json value is valid by construction, so reading one checks no errors.
// A null inside one always comes out as a plain null.

func isArray(v record.Value) bool  { return opensWith(v, "[") }
func isObject(v record.Value) bool { return opensWith(v, "{") }

func opensWith(v record.Value, bracket string) bool {
	return v.Kind() == record.KindJSON && strings.HasPrefix(strings.TrimSpace(v.Text()), bracket)
}

func decoderOf(v record.Value) *jx.Decoder {
	return jx.DecodeBytes(unsafe.Slice(unsafe.StringData(v.Text()), len(v.Text())))
}

// nextValue returns the decoder's next value, which points into its input.
func nextValue(d *jx.Decoder) record.Value {
	raw, _ := d.Raw()
	text := strings.TrimSpace(unsafe.String(unsafe.SliceData(raw), len(raw)))
	if text == "null" || text == "" {
		return null
	}
	return record.JSON(text)
}

// unwrap returns the string, number or bool that json holds, and anything else as it is.
func unwrap(v record.Value) record.Value {
	if v.Kind() != record.KindJSON {
		return v
	}
	text := strings.TrimSpace(v.Text())
	switch text[0] {
	case '[', '{':
		return v
	case 'n':
		return null
	case 't', 'f':
		return record.Bool(text[0] == 't')
	case '"':
		if !strings.Contains(text, `\`) {
			return record.String(text[1 : len(text)-1])
		}
		s, _ := decoderOf(v).Str()
		return record.String(s)
	}
	if !strings.ContainsAny(text, ".eE") {
		if n, err := strconv.ParseInt(text, 10, 64); err == nil {
			return record.Int(n)
		}
	}
	f, _ := strconv.ParseFloat(text, 64) // infinite if out of range
	return double(f)
}

func unwrapped(n *node) *node {
	if n.typ != jsonType {
		return n
	}
	return unary(jsonType, n, func(v record.Value) (record.Value, error) { return unwrap(v), nil })
}

// jsonReader returns what reads json as the wanted type, or nil if nothing does without being asked.
func jsonReader(want record.Type) func(record.Value) (record.Value, error) {
	if want != stringType && want != boolType && want != intType && want != doubleType {
		return nil
	}
	return func(v record.Value) (record.Value, error) {
		switch held := unwrap(v); {
		case held.Kind() == want.Kind || held.IsNull():
			return held, nil
		case want == doubleType && held.Kind() == record.KindInt:
			return toDouble(held)
		case want == intType && held.Kind() == record.KindDouble && held.Double() == math.Trunc(held.Double()):
			return toInt(held)
		}
		return null, notA(want.String(), v)
	}
}

func notA(want string, v record.Value) error {
	return fmt.Errorf("expected %s, but the json is %s", want, quote(v.Text()))
}

// wrap is the reverse of unwrap.
func wrap(v record.Value) record.Value {
	if v.IsNull() || v.Kind() == record.KindJSON {
		return v
	}
	return record.JSON(string(v.AppendJSON(nil)))
}

func asJSON(n *node) *node {
	if n.typ == jsonType {
		return n
	}
	return unary(jsonType, n, func(v record.Value) (record.Value, error) { return wrap(v), nil })
}

// enclose writes an array or an object from its parts.
func enclose[T any](opening, closing byte, parts []T, appendPart func(T, []byte) []byte) (record.Value, error) {
	text := []byte{opening}
	for i, part := range parts {
		if i > 0 {
			text = append(text, ',')
		}
		if text = appendPart(part, text); len(text) > maxText {
			return null, errTextTooLong
		}
	}
	return record.JSON(string(append(text, closing))), nil
}

func writeArray(items []record.Value) (record.Value, error) {
	return enclose('[', ']', items, record.Value.AppendJSON)
}

// elements returns the elements of a json array, as json.
func elements(v record.Value) ([]record.Value, error) {
	if !isArray(v) {
		return nil, notA("array", v)
	}
	return collect(decoderOf(v), []record.Value{}, false)
}

// collect appends the elements of the decoder's array, and with deep those of the arrays in it.
func collect(d *jx.Decoder, items []record.Value, deep bool) ([]record.Value, error) {
	it, err := d.ArrIter()
	for err == nil && it.Next() {
		if deep && d.Next() == jx.Array {
			items, err = collect(d, items, deep)
		} else if items = append(items, nextValue(d)); len(items) > maxElements {
			err = errTooManyItems
		}
	}
	return items, err
}

// identity returns a text that equal values share, whatever their spacing, escapes and order of keys.
func identity(v record.Value) string {
	if v.Kind() != record.KindJSON {
		return string(record.AppendValue(nil, v))
	}
	return string(appendIdentity(nil, decoderOf(v)))
}

func appendIdentity(dst []byte, d *jx.Decoder) []byte {
	switch d.Next() {
	case jx.Array:
		dst = append(dst, 0xF0)
		for it, _ := d.ArrIter(); it.Next(); {
			dst = appendIdentity(dst, d)
		}
		return append(dst, 0xFF)
	case jx.Object:
		byKey := map[string][]byte{}
		for it, _ := d.ObjIter(); it.Next(); {
			byKey[string(it.Key())] = appendIdentity(nil, d)
		}
		dst = record.AppendUint(append(dst, 0xF1), uint64(len(byKey)))
		for _, key := range slices.Sorted(maps.Keys(byKey)) {
			dst = append(record.AppendValue(dst, record.String(key)), byKey[key]...)
		}
		return dst
	default:
		v := unwrap(nextValue(d))
		if f := v.Double(); v.Kind() == record.KindDouble && f == float64(int64(max(-1<<62, min(1<<62, f)))) {
			v = record.Int(int64(f))
		}
		return record.AppendValue(dst, v)
	}
}
