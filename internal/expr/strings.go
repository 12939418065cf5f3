package expr

import (
	"encoding/base64"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/mullion/mullion/record"
)

// Lengths and positions count characters, from 0.
func init() {
	register("concat_text", takes(aString, aString).returns(stringType).binary(concatText))
	register("lower", textMapping(strings.ToLower))
	register("upper", textMapping(strings.ToUpper))
	register("text_length", takes(aString).returns(intType).neverFails().unary(textLength))
	// slice_text(text, from, to) counts a negative position from the end.
	register("slice_text", takes(aString, anInt, anInt).returns(stringType).neverFails().
		nary(func(a arguments) (record.Value, error) { return sliceText(a[0], a[1], a[2]), nil }))

	register("contains_text", textTest(strings.Contains))
	register("starts_with", textTest(strings.HasPrefix))
	register("ends_with", textTest(strings.HasSuffix))
	// matches(text, pattern) searches with an RE2 pattern.
	register("matches", takes(aString, aString).returns(boolType).checks(checkPattern).
		safeIf(func(call *Node) bool { return call.Args[1].Form == LiteralForm && checkPattern(call) == nil }).
		compiles(compileMatches))
	// index_of and last_index_of give -1 for a part that is not there.
	register("index_of", textSearch(strings.Index))
	register("last_index_of", textSearch(strings.LastIndex))

	register("trim_space", textMapping(strings.TrimSpace))
	register("trim_characters", textTrimming(strings.Trim))
	register("trim_prefix", textTrimming(strings.TrimPrefix))
	register("trim_suffix", textTrimming(strings.TrimSuffix))
	// replace(text, old, new[, most]), split and split_after(text, separator[, most]) take a negative limit for none.
	register("replace", takes(aString, aString, aString).maybe(anInt).returns(stringType).nary(replace))
	register("split", textSplit(strings.SplitN))
	register("split_after", textSplit(strings.SplitAfterN))
	register("repeat", takes(aString, anInt).returns(stringType).binary(repeat))
	// join(array[, separator]) skips nulls, as listagg does.
	register("join", takes(arrayOf(aString)).maybe(aString).returns(stringType).ofElements(join))

	register("to_base64", takes(ofKind(record.KindString, record.KindBytes)).returns(stringType).unary(toBase64))
	register("text_from_base64", takes(aString).returns(stringType).unary(textFromBase64))
	register("encode_utf8", takes(aString).returns(bytesType).neverFails().
		unary(func(v record.Value) (record.Value, error) { return record.Bytes(v.Bytes()), nil }))
	register("decode_utf8", takes(ofKind(record.KindBytes)).returns(stringType).unary(decodeUTF8))
	register("bytes_length", takes(ofKind(record.KindBytes)).returns(intType).neverFails().
		unary(func(v record.Value) (record.Value, error) { return record.Int(int64(len(v.Text()))), nil }))

	// to_text gives the text that a sink writes, without quotes, and without the ".0" of a whole double.
	register("to_text", takes(anything).returns(stringType).neverFails().compiles(compileToText))
	// from_text reads a date or a time, whichever CallAs chooses, in the form that to_text gives.
	register("from_text", takes(aString).returnsChosen(ofKind(record.KindDate, record.KindTime)).compiles(compileFromText))
	// kind_name gives the name of a value's kind, or of what json holds. A double is a "float", and an object a "map".
	register("kind_name", takes(anything).returns(stringType).neverFails().
		compiles(func(_ *Node, args []*code) *code { return unary(unwrapped(args[0]), kindName) }))
}

func concatText(x, y record.Value) (record.Value, error) {
	if len(x.Text())+len(y.Text()) > maxText {
		return null, errTextTooLong
	}
	return record.String(x.Text() + y.Text()), nil
}

func textMapping(f func(string) string) function {
	return takes(aString).returns(stringType).neverFails().
		unary(func(v record.Value) (record.Value, error) { return record.String(f(v.Text())), nil })
}

func textTrimming(trim func(text, part string) string) function {
	return takes(aString, aString).returns(stringType).neverFails().
		binary(func(x, y record.Value) (record.Value, error) { return record.String(trim(x.Text(), y.Text())), nil })
}

func textTest(f func(text, part string) bool) function {
	return takes(aString, aString).returns(boolType).neverFails().
		binary(func(x, y record.Value) (record.Value, error) { return record.Bool(f(x.Text(), y.Text())), nil })
}

func textLength(v record.Value) (record.Value, error) {
	return record.Int(int64(utf8.RuneCountInString(v.Text()))), nil
}

func sliceText(v, from, to record.Value) record.Value {
	text := v.Text()
	length := utf8.RuneCountInString(text)
	start, end := sliceBounds(length, from.Int(), to.Int())
	if length == len(text) {
		return record.String(text[start:end])
	}
	return record.String(string([]rune(text)[start:end]))
}

func compilePattern(pattern string) (*regexp.Regexp, error) {
	compiled, err := regexp.Compile(pattern)
	if err != nil {
		return nil, fmt.Errorf("%.200q", err.Error()) // it may hold a record's text
	}
	return compiled, nil
}

func checkPattern(call *Node) error { return checkLiteral(call.Args[1], compilePattern) }

func compileMatches(_ *Node, args []*code) *code {
	compilePattern := prepare(args[1], compilePattern)
	return binary(args[0], args[1], func(text, pattern record.Value) (record.Value, error) {
		compiled, err := compilePattern(pattern.Text())
		if err != nil {
			return null, err
		}
		return record.Bool(compiled.MatchString(text.Text())), nil
	})
}

func textSearch(find func(text, part string) int) function {
	return takes(aString, aString).returns(intType).neverFails().binary(func(text, part record.Value) (record.Value, error) {
		at := find(text.Text(), part.Text())
		if at > 0 {
			at = utf8.RuneCountInString(text.Text()[:at])
		}
		return record.Int(int64(at)), nil
	})
}

// atMost applies a limit to a count, unless the limit is negative or was left out.
func atMost(count int, limit record.Value) int {
	if limit.IsNull() || limit.Int() < 0 {
		return count
	}
	return int(min(int64(count), limit.Int()))
}

func replace(a arguments) (record.Value, error) {
	text, old, replacement := a[0].Text(), a[1].Text(), a[2].Text()
	count := atMost(strings.Count(text, old), a[3])
	if len(text)+count*(len(replacement)-len(old)) > maxText {
		return null, fmt.Errorf("replace: %w", errTextTooLong)
	}
	return record.String(strings.Replace(text, old, replacement, count)), nil
}

func textSplit(split func(text, separator string, n int) []string) function {
	return takes(aString, aString).maybe(anInt).returnsArrayOf(always(stringType)).
		compiles(func(call *Node, args []*code) *code {
			return arrayFrom(call.Type, args, func(a arguments) ([]record.Value, error) {
				text, separator := a[0].Text(), a[1].Text()
				most := min(strings.Count(text, separator), maxElements) + 1
				parts := split(text, separator, atMost(most, a[2]))
				if len(parts) > maxElements {
					return nil, errTooManyElements
				}
				return mapped(parts, record.String), nil
			})
		})
}

func repeat(text, times record.Value) (record.Value, error) {
	switch length := len(text.Text()); {
	case times.Int() < 0:
		return null, fmt.Errorf("repeat: cannot repeat %d times", times.Int())
	case length > 0 && times.Int() > int64(maxText/length):
		return null, errTextTooLong
	}
	return record.String(strings.Repeat(text.Text(), int(times.Int()))), nil
}

func join(elements []record.Value, a arguments) (record.Value, error) {
	var text strings.Builder
	separator := ""
	for _, element := range elements {
		if element.IsNull() {
			continue
		}
		text.WriteString(separator)
		text.WriteString(element.Text())
		if text.Len() > maxText {
			return null, errTextTooLong
		}
		separator = a[0].Text()
	}
	return record.String(text.String()), nil
}

func toBase64(v record.Value) (record.Value, error) {
	if base64.StdEncoding.EncodedLen(len(v.Text())) > maxText {
		return null, fmt.Errorf("toBase64: %w", errTextTooLong)
	}
	return record.String(base64.StdEncoding.EncodeToString(v.Bytes())), nil
}

func textFromBase64(v record.Value) (record.Value, error) {
	decoded, err := base64.StdEncoding.DecodeString(v.Text())
	if err != nil || !utf8.Valid(decoded) {
		return null, fmt.Errorf("fromBase64: %s is not the base64 of UTF-8 text", quote(v.Text()))
	}
	return record.String(string(decoded)), nil
}

func decodeUTF8(v record.Value) (record.Value, error) {
	if !utf8.ValidString(v.Text()) {
		return null, fmt.Errorf("the bytes %s are not UTF-8 text", quote(v.Text()))
	}
	return record.String(v.Text()), nil
}

func compileToText(_ *Node, args []*code) *code {
	t := args[0].typ
	return unary(args[0], func(v record.Value) (record.Value, error) { return toText(t, v), nil })
}

// toText gives null for json that holds null.
func toText(t record.Type, v record.Value) record.Value {
	switch v.Kind() {
	case record.KindString:
		return v
	case record.KindDouble:
		return record.String(strings.TrimSuffix(string(t.AppendText(nil, v)), ".0"))
	case record.KindJSON:
		if held := unwrap(v); held.IsNull() || held.Kind() == record.KindString {
			return held
		}
	default:
	}
	return record.String(string(t.AppendText(nil, v)))
}

func compileFromText(call *Node, args []*code) *code {
	return unary(args[0], func(v record.Value) (record.Value, error) {
		parsed, ok := parseScalar(call.Type, v.Text())
		if !ok {
			return null, fmt.Errorf("cannot read %s as a %s", quote(v.Text()), call.Type.Kind)
		}
		return parsed, nil
	})
}

func kindName(v record.Value) (record.Value, error) {
	switch {
	case v.Kind() == record.KindDouble:
		return record.String("float"), nil
	case isArray(v):
		return record.String("array"), nil
	case isObject(v):
		return record.String("map"), nil
	}
	return record.String(v.Kind().String()), nil
}
