package record_test

import (
	"testing"

	"github.com/mullion/mullion/record"
)

func TestNestedValuesAsJSON(t *testing.T) {
	text := record.Type{Kind: record.KindString}
	build := func() record.Type {
		return record.RowOf(record.Schema{
			{Name: "tags", Type: record.ArrayOf(text)},
			{Name: "by day", Type: record.MapOf(record.Type{Kind: record.KindDate}, record.FloatType(32))},
			{Name: "at", Type: record.TimestampNTZ(6)},
		})
	}
	typ := build()
	if typ != build() || record.ArrayOf(record.ArrayOf(text)) == record.ArrayOf(record.ArrayOf(typ)) {
		t.Error("== does not tell equal types from unequal ones")
	}
	v := record.NestedRow(
		record.Array(record.String("a\x00"), record.Value{}),
		record.Map(
			record.Entry{Key: record.Date(1), Value: record.Double(2)},
			record.Entry{Key: record.Date(0), Value: record.Double(3)},
			record.Entry{Key: record.Date(1), Value: record.Double(float64(float32(0.1)))},
		),
		record.TimestampNTZ(6).Timestamp(-1, 123456),
	)
	want := `{"tags":["a\u0000",null],"by day":{"1970-01-01":3.0,"1970-01-02":0.1},"at":"1969-12-31T23:59:59.999123"}`
	if got := string(typ.AppendJSON(nil, v)); got != want || !typ.Admits(v) {
		t.Errorf("got %s, admitted: %v\nwant %s", got, typ.Admits(v), want)
	}
}
