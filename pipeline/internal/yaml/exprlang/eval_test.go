package exprlang

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/datadriven"

	"github.com/mullion/mullion/internal/expr"
	"github.com/mullion/mullion/record"
)

var aggregateNames = []string{"count", "sum", "min", "max", "avg", "last_value", "percentile", "window_closed"}

// sample is the row that the files in testdata are evaluated on.
func sample() (env Env, row record.Row) {
	add := func(name string, t record.Type, v record.Value) {
		env.Fields = append(env.Fields, record.Field{Name: name, Type: t})
		row = append(row, v)
	}
	add("n", intType, record.Int(7))
	add("zero", intType, record.Int(0))
	add("big", intType, record.Int(1<<63-1))
	add("x", doubleType, record.Double(2.5))
	add("price", record.DecimalType(10, 2), record.NewDecimal(1999, 2).Value())
	add("fee", record.DecimalType(10, 4), record.NewDecimal(5, 4).Value())
	add("s", stringType, record.String("a,b,c"))
	add("name", stringType, record.String("Zoë@ü.de"))
	add("tz", stringType, record.String("Asia/Kolkata"))
	add("yes", boolType, record.Bool(true))
	add("ts", timestampType, record.Timestamp(time.Date(2024, 3, 31, 22, 30, 15, 250e6, time.UTC).UnixMilli()))
	add("doc", jsonType, record.JSON(`{ "id": 9007199254740993, "user": {"name": "a\"b", "vip": true}, "none": null, "tags": ["x", "y"],`+
		` "items": [{"price": 1.5, "qty": 2}, {"price": 4, "qty": 1}, {"qty": 3}]}`))
	add("count", intType, record.Int(3))
	add("date", stringType, record.String("2024-01-02"))
	add("matches", intType, record.Int(4))
	for _, t := range []record.Type{intType, doubleType, stringType, boolType, timestampType, jsonType} {
		add("no_"+t.String(), t, record.Value{})
	}
	addDeclared(add)
	env.Aggregates = aggregateNames
	return env, row
}

// addDeclared adds fields of the nested, narrow and temporal types, and arrays as an earlier step leaves them.
func addDeclared(add func(string, record.Type, record.Value)) {
	money := record.DecimalType(10, 2)
	cents := func(n int64) record.Value { return record.NewDecimal(n, 2).Value() }
	text, none := record.String, record.Value{}
	line := record.RowOf(record.Schema{
		{Name: "sku", Type: stringType}, {Name: "qty", Type: record.IntType(32)}, {Name: "price", Type: money},
	})
	first := record.NestedRow(text("a"), record.Int(2), cents(150))
	second := record.NestedRow(text("b"), record.Int(1), cents(1000))

	add("line", line, first)
	add("no_line", line, none)
	add("lines", record.ArrayOf(line), record.Array(first, second))
	add("labels", record.ArrayOf(stringType), record.Array(text("y"), none, text("x")))
	add("no_labels", record.ArrayOf(stringType), none)
	add("grid", record.ArrayOf(record.ArrayOf(intType)),
		record.Array(record.Array(record.Int(1), record.Int(2)), none, record.Array(record.Int(3))))
	add("rates", record.MapOf(stringType, money),
		record.Map(record.Entry{Key: text("DE"), Value: cents(119)}, record.Entry{Key: text("CH"), Value: cents(108)}))
	add("tiers", record.MapOf(money, stringType), record.Map(record.Entry{Key: cents(101), Value: text("low")}))
	add("tiny", record.IntType(8), record.Int(127))
	add("ratio", record.FloatType(32), record.Double(float64(float32(0.1))))
	add("blob", bytesType, record.Bytes([]byte("hé")))
	add("day", dateType, record.Date(19783))
	add("clock", timeType, record.Time(45_296_789))
	add("precise", record.TimestampLTZ(9), record.TimestampLTZ(9).Timestamp(1711924215250, 1))
	add("prices", record.JSONArrayOf(money), record.JSON(`[19.99,null,0.10]`))
}

func describe(source string, env Env, row record.Row) string {
	e, err := Compile(source, env)
	if refusal := new(Error); errors.As(err, &refusal) {
		return fmt.Sprintf("refused at %d: %s", refusal.Offset, refusal.Message)
	}
	v, err := expr.Compile(e.Tree).Eval(row)
	switch {
	case err != nil && v.IsNull():
		return "fails: " + err.Error()
	case err != nil || !e.Type.Admits(v):
		return fmt.Sprintf("BROKEN: %s, of type %s, with error %v", v, e.Type, err)
	case v.Kind() == record.KindString:
		return fmt.Sprintf("string %q", v)
	}
	return fmt.Sprintf("%s %s", e.Type, v)
}

// TestEval runs testdata, in which each line of input is an expression. Regenerate with -rewrite, and read the difference.
func TestEval(t *testing.T) {
	env, row := sample()
	datadriven.Walk(t, "testdata/eval", func(t *testing.T, path string) {
		datadriven.RunTest(t, path, func(t *testing.T, d *datadriven.TestData) string {
			var out strings.Builder
			for source := range strings.SplitSeq(d.Input, "\n") {
				fmt.Fprintf(&out, "%s  →  %s\n", source, describe(source, env, row))
			}
			return out.String()
		})
	})
}
