package expr

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/language"

	"github.com/mullion/mullion/record"
)

func init() {
	textOrBytes := ofKind(record.KindString, record.KindBytes)
	// sql_concat joins two strings, or two bytes.
	register("sql_concat", takes(textOrBytes, textOrBytes).derives(typeOfFirst).checks(checkAlternatives).binary(sqlConcat))
	// sql_truncate(x, length) keeps so many characters of a string, or so many bytes. sql_pad also fills a
	// shorter value up, with spaces or with zeros.
	register("sql_truncate", takes(textOrBytes, anInt).derives(typeOfFirst).neverFails().binary(sqlTruncate))
	register("sql_pad", takes(textOrBytes, anInt).derives(typeOfFirst).binary(sqlPad))

	// These follow Unicode's full case mapping, as Java does: the capital of ß is SS.
	register("sql_upper", sqlCaseMapping(strings.ToUpper, cases.Upper))
	register("sql_lower", sqlCaseMapping(strings.ToLower, cases.Lower))

	// sql_like(text, pattern, escape) is SQL's LIKE. The escape is a literal: one character, or empty for none.
	register("sql_like", takes(aString, aString, aString).returns(boolType).
		checks(func(call *Node) error { return checkLiteral(call.Args[1], sqlLikeParser(call)) }).
		compiles(sqlCompileLike))
}

// sqlOfSameKind returns text as a value of the kind of another, which is a string or bytes.
func sqlOfSameKind(other record.Value, text string) record.Value {
	if other.Kind() == record.KindBytes {
		return record.Bytes([]byte(text))
	}
	return record.String(text)
}

func sqlConcat(x, y record.Value) (record.Value, error) {
	if len(x.Text())+len(y.Text()) > maxText {
		return null, errTextTooLong
	}
	return sqlOfSameKind(x, x.Text()+y.Text()), nil
}

func sqlTruncate(v, length record.Value) (record.Value, error) {
	text, left := v.Text(), max(length.Int(), 0)
	if v.Kind() == record.KindBytes {
		return record.Bytes(v.Bytes()[:min(left, int64(len(text)))]), nil
	}
	for offset := range text {
		if left == 0 {
			return record.String(text[:offset]), nil
		}
		left--
	}
	return v, nil
}

func sqlPad(v, length record.Value) (record.Value, error) {
	if length.Int() > maxText {
		return null, errTextTooLong
	}
	v, _ = sqlTruncate(v, length)
	have, filler := utf8.RuneCountInString(v.Text()), " "
	if v.Kind() == record.KindBytes {
		have, filler = len(v.Text()), "\x00"
	}
	return sqlOfSameKind(v, v.Text()+strings.Repeat(filler, max(int(length.Int())-have, 0))), nil
}

func sqlCaseMapping(ascii func(string) string, full func(language.Tag, ...cases.Option) cases.Caser) function {
	return takes(aString).returns(stringType).neverFails().unary(func(v record.Value) (record.Value, error) {
		if utf8.RuneCountInString(v.Text()) == len(v.Text()) {
			return record.String(ascii(v.Text())), nil
		}
		return record.String(full(language.Und).String(v.Text())), nil // a Caser cannot be shared between tasks
	})
}

func sqlCompileLike(call *Node, args []*code) *code {
	parse := prepare(args[1], sqlLikeParser(call))
	return binary(args[0], args[1], func(text, pattern record.Value) (record.Value, error) {
		matcher, err := parse(pattern.Text())
		if err != nil {
			return null, err
		}
		return record.Bool(matcher.MatchString(text.Text())), nil
	})
}

func sqlLikeParser(call *Node) func(pattern string) (*regexp.Regexp, error) {
	escape := call.Args[2].Value.Text()
	return func(pattern string) (*regexp.Regexp, error) {
		var translated strings.Builder
		escaped := false
		for _, r := range pattern {
			switch char := string(r); {
			case escaped && char != "%" && char != "_" && char != escape:
				return nil, fmt.Errorf("in the pattern %s, only %%, _ and %s may follow %[2]s", quote(pattern), escape)
			case escaped:
				translated.WriteString(regexp.QuoteMeta(char))
				escaped = false
			case char == escape:
				escaped = true
			case char == "%":
				translated.WriteString(".*")
			case char == "_":
				translated.WriteString(".")
			default:
				translated.WriteString(regexp.QuoteMeta(char))
			}
		}
		if escaped {
			return nil, errors.New("the pattern ends in its escape character")
		}
		return regexp.Compile(`(?s)^` + translated.String() + `$`)
	}
}

// sqlAppendText spells a value as Flink's CAST to STRING does.
func sqlAppendText(dst []byte, t record.Type, v record.Value) []byte {
	switch v.Kind() {
	case record.KindNull:
		return append(dst, "NULL"...)
	case record.KindBool:
		return append(dst, strings.ToUpper(v.String())...)
	case record.KindDouble:
		return append(dst, sqlJavaDouble(v.Double(), t.Bits())...)
	case record.KindBytes:
		return append(dst, strings.ToValidUTF8(v.Text(), string(utf8.RuneError))...)
	case record.KindTime:
		return time.UnixMilli(v.Int()).UTC().AppendFormat(dst, time.TimeOnly)
	case record.KindTimestamp:
		return v.Time().AppendFormat(dst, strings.TrimSuffix(time.DateTime+"."+strings.Repeat("0", t.FractionDigits()), "."))
	case record.KindArray, record.KindMap, record.KindRow:
		return sqlAppendNested(dst, t, v)
	default:
		return v.AppendText(dst)
	}
}

// sqlAppendNested writes [a, b] for an array, (a, b) for a row and {k=a, l=b} for a map.
func sqlAppendNested(dst []byte, t record.Type, v record.Value) []byte {
	brackets := map[record.Kind]string{record.KindArray: "[]", record.KindRow: "()", record.KindMap: "{}"}[t.Kind]
	children := sqlChildren(t)
	dst = append(dst, brackets[0])
	for i, part := range sqlParts(v) {
		if t.Kind == record.KindMap && i%2 == 1 {
			dst = append(dst, '=')
		} else if i > 0 {
			dst = append(dst, ", "...)
		}
		dst = sqlAppendText(dst, children[i%len(children)], part)
	}
	return append(dst, brackets[1])
}

// sqlJavaDouble is Java's Double.toString: 100.0 and 0.001, but 1.0E7 and 9.0E-4.
func sqlJavaDouble(f float64, bits int) string {
	if math.IsNaN(f) || math.IsInf(f, 0) {
		return record.Double(f).String()
	}
	withPoint := func(digits string) string {
		if strings.Contains(digits, ".") {
			return digits
		}
		return digits + ".0"
	}
	if size := math.Abs(f); size == 0 || 1e-3 <= size && size < 1e7 {
		return withPoint(strconv.FormatFloat(f, 'f', -1, bits))
	}
	digits, padded, _ := strings.Cut(strconv.FormatFloat(f, 'e', -1, bits), "e")
	exponent, _ := strconv.Atoi(padded)
	return withPoint(digits) + "E" + strconv.Itoa(exponent)
}
