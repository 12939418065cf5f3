package aggregates_test

import (
	"fmt"
	"math"
	"strings"

	"github.com/mullion/mullion/aggregates"
	"github.com/mullion/mullion/internal/testutil/statestoretest"
	"github.com/mullion/mullion/record"
)

var (
	intType     = record.Type{Kind: record.KindInt}
	doubleType  = record.Type{Kind: record.KindDouble}
	stringType  = record.Type{Kind: record.KindString}
	jsonType    = record.Type{Kind: record.KindJSON}
	decimalType = record.DecimalType(38, 2)
	bytesType   = record.Type{Kind: record.KindBytes}
	arrayType   = record.ArrayOf(intType)
)

// samples has the awkward values of every field type.
var samples = map[record.Type][]record.Value{
	intType: convert(record.Int, 0, 1, -1, 2, 7, 255, 256, 1<<53+1, math.MaxInt64, math.MinInt64),
	doubleType: convert(record.Double, 0, math.Copysign(0, -1), 1, 0.1, -0.3, 2.5, 1e16, -1e16, 1e9+4, 1e-300, 5e-324,
		math.MaxFloat64, -math.MaxFloat64, math.Inf(1), math.Inf(-1), math.NaN()),
	decimalType: append(convert(func(n int64) record.Value { return record.NewDecimal(n, 2).Value() }, 0, 1, -5, 50, 1999, math.MaxInt64),
		largestDecimal.Value(), largestDecimal.Neg().Value()),
	stringType: convert(record.String, "", "a", "ab", "a\x00", "b", "青", "\"\n",
		strings.Repeat("long", 99), strings.Repeat("long", 99)+"er"),
	bytesType:                    convert(record.Bytes, []byte{}, []byte{0}, []byte{1, 2}, []byte("ab"), []byte(strings.Repeat("long", 99))),
	arrayType:                    {record.Array(), record.Array(record.Int(1)), record.Array(record.Int(1), record.Value{}), record.Array(record.Int(-5))},
	jsonType:                     convert(record.JSON, `{"a":1}`, `[]`, `1`, `"1"`),
	{Kind: record.KindBool}:      convert(record.Bool, false, true),
	{Kind: record.KindTimestamp}: convert(record.Timestamp, 0, -1, 1700000000000, record.MinTimestamp, record.MaxTimestamp),
}

// largestDecimal has 38 nines.
var largestDecimal = record.DecimalFromWords(0x4B3B4CA85A86C47A, 0x098A223FFFFFFFFF, 2)

func convert[T any](value func(T) record.Value, items ...T) (values []record.Value) {
	for _, item := range items {
		values = append(values, value(item))
	}
	return values
}

// A usage is a call over rows of x and order.
type usage struct {
	name     string
	x        record.Type
	ordered  bool
	constant record.Value
	updating bool
}

func (u usage) String() string {
	return fmt.Sprintf("%s(%s),ordered=%t,updating=%t", u.name, u.x, u.ordered, u.updating)
}

func (u usage) bind() (aggregates.Call, error) {
	signature := aggregates.Signature{Args: []aggregates.Argument{{Type: u.x}}, Updating: u.updating}
	call := aggregates.Call{Args: []func(record.Row) record.Value{field(0)}}
	if u.ordered {
		signature.Args = append(signature.Args, aggregates.Argument{Type: intType})
		call.Args = append(call.Args, field(1))
	}
	if !u.constant.IsNull() {
		signature.Args = append(signature.Args, constant(u.constant))
		call.Args = append(call.Args, func(record.Row) record.Value { return u.constant })
	}
	var err error
	call.Function, err = aggregates.Lookup(u.name, signature)
	return call, err
}

func (u usage) calls(tb statestoretest.TB) []aggregates.Call {
	tb.Helper()
	call, err := u.bind()
	must(tb, err)
	return []aggregates.Call{call}
}

func field(i int) func(record.Row) record.Value {
	return func(row record.Row) record.Value { return row[i] }
}

func constant(v record.Value) aggregates.Argument {
	return aggregates.Argument{Type: record.Type{Kind: v.Kind()}, Constant: true, Value: v}
}

// usages lists every form of every function, for each type that it accepts.
func usages() (all []usage) {
	types := []record.Type{
		intType, doubleType, decimalType, stringType, jsonType, {Kind: record.KindBool}, {Kind: record.KindTimestamp},
		bytesType, arrayType,
	}
	for _, name := range aggregates.Names() {
		form := usage{name: name}
		if strings.HasSuffix(name, "percentile") {
			form.constant = record.Double(0.3)
		} else if name == "listagg" {
			form.constant = record.String(" > ")
		}
		for _, form.x = range types {
			for _, form.ordered = range []bool{false, true} {
				for _, form.updating = range []bool{false, true} {
					if _, err := form.bind(); err == nil {
						all = append(all, form)
					}
				}
			}
		}
	}
	return all
}

func must(tb statestoretest.TB, err error) {
	if err != nil {
		tb.Helper()
		tb.Fatal(err)
	}
}

func resultOf(tb statestoretest.TB, set *aggregates.Set, g *aggregates.Group) record.Value {
	results, err := set.Results(nil, g)
	must(tb, err)
	return results[0]
}
