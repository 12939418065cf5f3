package expr

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/mullion/mullion/record"
)

func init() {
	// sql_cast is Flink's CAST, in UTC, to the type that CallAs chooses. It fails on text that it cannot read,
	// and on a number that an integer type cannot hold. A number that a decimal cannot hold gives null.
	register("sql_cast", takes(anything).returnsChosen(anything).checks(sqlCheckCast).safeIf(sqlIsSafeCast).
		compiles(func(call *Node, args []*code) *code {
			if keepsValues(args[0].typ, call.Type) {
				return args[0]
			}
			return unary(args[0], sqlCaster(args[0].typ, call.Type))
		}))
	// sql_try_cast gives null where sql_cast fails. A failure of its argument is still a failure.
	register("sql_try_cast", takes(anything).returnsChosen(anything).checks(sqlCheckCast).neverFails().
		compiles(func(call *Node, args []*code) *code {
			convert := sqlCaster(args[0].typ, call.Type)
			return unary(args[0], func(v record.Value) (record.Value, error) {
				converted, _ := convert(v)
				return converted, nil
			})
		}))
	// sql_require(x, message) is true, and fails with the message if x is null.
	register("sql_require", takes(anything, aString).returns(boolType).compiles(sqlCompileRequire))
}

func sqlCompileRequire(_ *Node, args []*code) *code {
	operand, message := args[0].eval, args[1].eval
	return &code{eval: func(row record.Row) (record.Value, error) {
		v, err := operand(row)
		if err != nil || !v.IsNull() {
			return orNull(record.Bool(true), err)
		}
		cause, _ := message(row)
		return null, fmt.Errorf("%s", cause.Text())
	}}
}

func sqlCheckCast(call *Node) error {
	if from := call.Args[0].Type; sqlCaster(from, call.Type) == nil {
		return fmt.Errorf("cannot cast %s to %s", from, call.Type)
	}
	return nil
}

func sqlIsSafeCast(call *Node) bool {
	from, to := call.Args[0].Type, call.Type
	switch {
	case keepsValues(from, to), to.Kind == record.KindString:
		return true
	case from.Kind == record.KindString, to.Kind.Nested(), to.Kind == record.KindInt:
		return false
	}
	return from.Kind != record.KindDouble || to.Kind != record.KindDecimal
}

// sqlCaster returns what casts a value that is not null, or nil if Flink has no such cast.
func sqlCaster(from, to record.Type) unaryOperation {
	switch {
	case keepsValues(from, to):
		return unchanged
	case to.Kind == record.KindString:
		return func(v record.Value) (record.Value, error) {
			return record.String(string(sqlAppendText(nil, from, v))), nil
		}
	case from.Kind == record.KindString:
		return sqlParser(to)
	case from.Kind.Numeric() && to.Kind.Numeric():
		return sqlNumberCaster(from, to)
	case from.Kind.Numeric() && to.Kind == record.KindBool:
		return func(v record.Value) (record.Value, error) { return record.Bool(v.Double() != 0), nil }
	case from.Kind == record.KindBool && to.Kind.Numeric():
		convert := sqlNumberCaster(intType, to)
		return func(v record.Value) (record.Value, error) { return convert(record.Int(v.Int())) }
	case from.Kind == to.Kind && to.Kind.Nested():
		return sqlNestedCaster(from, to)
	}
	return sqlTimeCaster(from, to)
}

func sqlNumberCaster(from, to record.Type) unaryOperation {
	convert := numberCaster(from, to)
	if to.Kind != record.KindDecimal {
		return convert
	}
	return func(v record.Value) (record.Value, error) {
		converted, err := convert(v)
		if f := v.Double(); err != nil && f-f != 0 { // NaN and the infinities have no digits to be too many
			return null, err
		}
		return converted, nil
	}
}

var (
	sqlInteger = regexp.MustCompile(`^([-+]?\d+)(\.\d*)?$|^[-+]?\.\d+$`)
	// sqlDouble is what Java reads, but for hexadecimals.
	sqlDouble = regexp.MustCompile(`^([-+]?(?:NaN|Infinity))$|^([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)[dDfF]?$`)
)

// sqlParser returns what reads a string as a value of a type, or nil if no string can be one.
func sqlParser(t record.Type) unaryOperation {
	parse := map[record.Kind]func(string, record.Type) (record.Value, bool){
		record.KindBool:      sqlParseBool,
		record.KindInt:       sqlParseInt,
		record.KindDouble:    sqlParseDouble,
		record.KindDecimal:   sqlParseDecimal,
		record.KindBytes:     func(text string, _ record.Type) (record.Value, bool) { return record.Bytes([]byte(text)), true },
		record.KindDate:      sqlParseDate,
		record.KindTime:      sqlParseTime,
		record.KindTimestamp: sqlParseTimestamp,
	}[t.Kind]
	if parse == nil {
		return nil
	}
	return func(v record.Value) (record.Value, error) {
		parsed, ok := parse(v.Text(), t)
		if !ok {
			return null, fmt.Errorf("cannot read %s as %s", quote(v.Text()), t)
		}
		return parsed, nil
	}
}

func sqlParseBool(text string, _ record.Type) (record.Value, bool) {
	switch strings.ToLower(text) {
	case "true", "t", "yes", "y", "1":
		return record.Bool(true), true
	case "false", "f", "no", "n", "0":
		return record.Bool(false), true
	}
	return null, false
}

// sqlParseInt drops a fraction.
func sqlParseInt(text string, t record.Type) (record.Value, bool) {
	parts := sqlInteger.FindStringSubmatch(strings.Trim(text, " "))
	if parts == nil || parts[1] == "" {
		return record.Int(0), parts != nil
	}
	n, err := strconv.ParseInt(parts[1], 10, t.Bits())
	return record.Int(n), err == nil
}

func sqlParseDouble(text string, t record.Type) (record.Value, bool) {
	parts := sqlDouble.FindStringSubmatch(strings.TrimSpace(text))
	if parts == nil {
		return null, false
	}
	if strings.HasSuffix(parts[1], "NaN") {
		parts[1] = "NaN" // strconv takes no sign before it
	}
	f, _ := strconv.ParseFloat(parts[1]+parts[2], t.Bits()) // out of range is infinite, as in Java
	return double(f), true
}

func sqlParseDecimal(text string, t record.Type) (record.Value, bool) {
	d, err := record.ParseDecimal(strings.TrimSpace(text), t.Precision, t.Scale)
	return d.Value(), err == nil
}

// sqlChildren lists the types inside a nested one: an array's element, a map's key and value, or a row's fields.
func sqlChildren(t record.Type) []record.Type {
	switch t.Kind {
	case record.KindArray:
		return []record.Type{t.Elem()}
	case record.KindMap:
		return []record.Type{t.Key(), t.Elem()}
	default:
		children := make([]record.Type, len(t.Fields()))
		for i, f := range t.Fields() {
			children[i] = f.Type
		}
		return children
	}
}

// sqlParts takes a nested value apart. Part i has the type of child i modulo the number of sqlChildren.
func sqlParts(v record.Value) []record.Value {
	var parts []record.Value
	if v.Kind() == record.KindMap {
		for key, value := range v.Entries() {
			parts = append(parts, key, value)
		}
		return parts
	}
	for _, element := range v.Elements() {
		parts = append(parts, element)
	}
	return parts
}

// sqlAssemble is the inverse of sqlParts.
func sqlAssemble(kind record.Kind, parts []record.Value) record.Value {
	switch kind {
	case record.KindArray:
		return record.Array(parts...)
	case record.KindMap:
		var entries []record.Entry
		for pair := range slices.Chunk(parts, 2) {
			entries = append(entries, record.Entry{Key: pair[0], Value: pair[1]})
		}
		return record.Map(entries...)
	default:
		return record.NestedRow(parts...)
	}
}

// sqlNestedCaster casts the fields of a row by position.
func sqlNestedCaster(from, to record.Type) unaryOperation {
	sources, targets := sqlChildren(from), sqlChildren(to)
	if len(sources) != len(targets) {
		return nil
	}
	casters := make([]unaryOperation, len(sources))
	for i := range casters {
		casters[i] = sqlCaster(sources[i], targets[i])
		if casters[i] == nil {
			return nil
		}
	}
	return func(v record.Value) (record.Value, error) {
		parts := sqlParts(v)
		for i, part := range parts {
			if part.IsNull() {
				continue
			}
			converted, err := casters[i%len(casters)](part)
			if err != nil {
				return null, err
			}
			parts[i] = converted
		}
		return sqlAssemble(to.Kind, parts), nil
	}
}
