package exprlang

import (
	"encoding/base64"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/mullion/mullion/record"
)

var stringFunctions = map[string]function{
	"lower":       textMapping(strings.ToLower),
	"upper":       textMapping(strings.ToUpper),
	"hasPrefix":   textTest(strings.HasPrefix),
	"hasSuffix":   textTest(strings.HasSuffix),
	"indexOf":     textSearch(strings.Index),
	"lastIndexOf": textSearch(strings.LastIndex),
	"split":       textSplit(strings.SplitN),
	"splitAfter":  textSplit(strings.SplitAfterN),
	"join":        takes(arrayType).maybe(stringType).does(join),
	"repeat":      takes(stringType, intType).gives(stringType, repeat),
	"fromBase64":  takes(stringType).gives(stringType, fromBase64),

	"trim":       takes(stringType).maybe(stringType).borrows("trim", stringType),
	"trimPrefix": takes(stringType).maybe(stringType).borrows("trimPrefix", stringType),
	"trimSuffix": takes(stringType).maybe(stringType).borrows("trimSuffix", stringType),
	"replace":    takes(stringType, stringType, stringType).maybe(intType).borrows("replace", stringType),
	"toBase64":   takes(stringType).borrows("toBase64", stringType),
}

func textMapping(f func(string) string) function {
	return takes(stringType).gives(stringType, func(a arguments) (record.Value, error) { return record.String(f(a[0].Text())), nil })
}

func textTest(f func(text, part string) bool) function {
	return takes(stringType, stringType).does(func(args []*node) (*node, error) {
		return binary(boolType, args[0], args[1], func(x, y record.Value) (record.Value, error) {
			return record.Bool(f(x.Text(), y.Text())), nil
		}), nil
	})
}

// textSearch counts characters, as len and slices do.
func textSearch(find func(text, part string) int) function {
	return takes(stringType, stringType).gives(intType, func(a arguments) (record.Value, error) {
		at := find(a[0].Text(), a[1].Text())
		if at > 0 {
			at = utf8.RuneCountInString(a[0].Text()[:at])
		}
		return record.Int(int64(at)), nil
	})
}

func textSplit(split func(text, separator string, n int) []string) function {
	return takes(stringType, stringType).maybe(intType).does(func(args []*node) (*node, error) {
		return listOf(stringType, args, func(a arguments) ([]record.Value, error) {
			most := min(int64(strings.Count(a[0].Text(), a[1].Text())), maxElements) + 1
			if !a[2].IsNull() && a[2].Int() >= 0 {
				most = min(most, a[2].Int())
			}
			parts := split(a[0].Text(), a[1].Text(), int(most))
			if len(parts) > maxElements {
				return nil, errTooManyItems
			}
			return mapped(parts, record.String), nil
		}), nil
	})
}

// join skips nulls, as listagg does.
func join(args []*node) (*node, error) {
	array, err := arrayOf(args[0], stringType)
	if err != nil {
		return nil, err
	}
	return ofItems(stringType, array, args[1:], func(items []record.Value, a arguments) (record.Value, error) {
		var text strings.Builder
		separator := ""
		for _, item := range items {
			if item.IsNull() {
				continue
			}
			text.WriteString(separator)
			text.WriteString(item.Text())
			if separator = a[0].Text(); text.Len() > maxText {
				return null, errTextTooLong
			}
		}
		return record.String(text.String()), nil
	}), nil
}

// repeat is not borrowed, as the library's limit is not the stated one.
func repeat(a arguments) (record.Value, error) {
	text, times := a[0].Text(), a[1].Int()
	switch {
	case times < 0:
		return null, fmt.Errorf("repeat: cannot repeat %d times", times)
	case text != "" && times > int64(maxText/len(text)):
		return null, errTextTooLong
	}
	return record.String(strings.Repeat(text, int(times))), nil
}

func fromBase64(a arguments) (record.Value, error) {
	decoded, err := base64.StdEncoding.DecodeString(a[0].Text())
	if err != nil || !utf8.Valid(decoded) {
		return null, fmt.Errorf("fromBase64: %s is not the base64 of UTF-8 text", quote(a[0].Text()))
	}
	return record.String(string(decoded)), nil
}

func matches(args []*node) (*node, error) {
	pattern, err := prepare(args[1], func(text string) (*regexp.Regexp, error) {
		compiled, err := regexp.Compile(text)
		if err != nil {
			return nil, fmt.Errorf("%.200q", err.Error())
		}
		return compiled, nil
	})
	return binary(boolType, args[0], args[1], func(text, source record.Value) (record.Value, error) {
		compiled, err := pattern(source.Text())
		if err != nil {
			return null, err
		}
		return record.Bool(compiled.MatchString(text.Text())), nil
	}), err
}

// prepare returns a parser for the values of a string argument. A constant is parsed, and refused, at load.
func prepare[T any](arg *node, parse func(string) (T, error)) (func(string) (T, error), error) {
	if !arg.isConstant || arg.value.IsNull() {
		return parse, nil
	}
	parsed, err := parse(arg.value.Text())
	return func(string) (T, error) { return parsed, nil }, err
}

// sliceText cuts by characters, so that the result is still text.
func sliceText(text string, from, to int64) string {
	length := utf8.RuneCountInString(text)
	start, end := bounds(length, from, to)
	if length == len(text) {
		return text[start:end]
	}
	return string([]rune(text)[start:end])
}
