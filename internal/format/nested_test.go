package format

import (
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/mullion/mullion/internal/testutil/recordtest"
	"github.com/mullion/mullion/record"
)

func one(t record.Type) []FieldSpec { return []FieldSpec{{Name: "v", Type: t}} }

func TestEveryDialectReadsWhatItWrites(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		typ := recordtest.Type(t, 3)
		dialect := rapid.SampledFrom([]Dialect{Native, Flink, FlinkISO8601}).Draw(t, "dialect")
		source := newSource(t, SourceSpec{Fields: one(typ), Dialect: dialect})
		d, w := source.NewDecoder(func(string) {}), newFieldWriter(source.Schema(), []int{0}, dialect)
		for range 3 {
			row := record.Row{recordtest.Value(t, typ)}
			text := string(w.Append(nil, row))
			if changes, err := d.Decode(unkeyed(text)); err != nil || !changes[0].New.Equal(row) {
				t.Fatalf("%s as %s gave %v, %v", text, typ, changes, err)
			}
		}
	})
}

var orderLines = record.ArrayOf(record.RowOf(record.Schema{
	{Name: "qty", Type: record.IntType(8)},
	{Name: "by day", Type: record.MapOf(record.Type{Kind: record.KindDate}, record.DecimalType(4, 2))},
}))

func TestNestedFields(t *testing.T) {
	expect(t, SourceSpec{Fields: one(orderLines)}, [][3]string{
		{null, `{"v": [ {"other":[1], "q\u0074y" : "2"} , null, { } ]}`, `+[[{"qty":2,"by day":null},null,{"qty":null,"by day":null}]]`},
		{null, `{"v":[{"by day":{"2024-01-02":1,"0":2,"2024-01-02":3}}]}`, `+[[{"qty":null,"by day":{"1970-01-01":2.00,"2024-01-02":3.00}}]]`},
		{null, `{"v":[ ]}`, `+[[]]`},
		{null, `{"v":[{},{"qty":128}]}`, `bad: field v (from value.v[1].qty): "128" does not fit int8 ... 8 bits`},
		{null, `{"v":[{"by day":{"0":100}}]}`, `bad: field v (from value.v[0]["by day"]["0"]): "100" does not fit decimal(4,2)`},
		{null, `{"v":[{"by day":{"soon":1}}]}`, `bad: (from value.v[0]["by day"]): the key "soon" does not fit date`},
		{null, `{"v":{}}`, `bad: field v (from value.v): "{}" does not fit array< ... takes an array`},
		{null, `{"v":[7]}`, `bad: value.v[0] ... takes an object`},
		{null, `{"v":[{"qty":1}]}`, `+[[{"qty":1,"by day":null}]]`},
	})
}

func TestNestedFieldsAllocateNothing(t *testing.T) {
	d, r := newDecoder(t, SourceSpec{Fields: one(orderLines)}), unkeyed(`{"v":[{"qty":1,"by day":{"2024-01-02":1}},{"qty":2}]}`)
	if n := testing.AllocsPerRun(100, func() {
		if _, err := d.Decode(r); err != nil {
			t.Fatal(err)
		}
	}); n > 0 {
		t.Errorf("%v allocations", n)
	}
}

func TestDatesTimesBytesAndWidths(t *testing.T) {
	const bad = "bad: does not fit"
	for _, c := range []struct {
		field FieldSpec
		cases map[string]string
	}{
		{FieldSpec{Type: record.Type{Kind: record.KindDate}}, map[string]string{
			`19813`: `"2024-03-31"`, `"2024-03-31T00:00:00Z"`: `"2024-03-31"`, `-1`: `"1969-12-31"`,
			`"2024-03-31T00:00:01Z"`: bad, `"2023-02-29"`: bad, `1711846800000`: bad,
		}},
		{FieldSpec{Type: record.TimeType(3)}, map[string]string{
			`"09:30:00.2509"`: `"09:30:00.250"`, `1000`: `"00:00:01.000"`, `"24:00:00"`: bad, `86400000`: bad, `"09:30:00+01:00"`: bad,
		}},
		{FieldSpec{Type: record.TimeType(3), Unit: time.Microsecond}, map[string]string{`1000`: `"00:00:00.001"`}},
		{FieldSpec{Type: record.Type{Kind: record.KindBytes}}, map[string]string{`"AP8="`: `"AP8="`, `""`: `""`, `"a b"`: bad}},
		{FieldSpec{Type: record.IntType(32)}, map[string]string{`2147483647`: `2147483647`, `2147483648`: bad, `-2147483649`: bad}},
		{FieldSpec{Type: record.FloatType(32)}, map[string]string{`0.1`: `0.1`, `16777217`: `16777216.0`, `1e39`: bad}},
		{FieldSpec{Type: record.TimestampLTZ(0)}, map[string]string{`1999`: `"1970-01-01T00:00:01Z"`}},
		{FieldSpec{Type: record.TimestampLTZ(6), Unit: time.Nanosecond}, map[string]string{
			`1234567`: `"1970-01-01T00:00:00.001234Z"`, `-1`: `"1969-12-31T23:59:59.999999Z"`, `-1000.5`: `"1969-12-31T23:59:59.999998Z"`,
		}},
	} {
		c.field.Name = "v"
		for raw, want := range c.cases {
			if want != bad {
				want = "+[" + want + "]"
			}
			expect(t, SourceSpec{Fields: []FieldSpec{c.field}}, [][3]string{{null, `{"v":` + raw + `}`, want}})
		}
	}
}

func TestFlinkReadsAnObjectAsAString(t *testing.T) {
	expect(t, SourceSpec{Fields: fields("v string"), Dialect: Flink}, [][3]string{{null, `{"v":{"a": [1, " "]}}`, `+["{\"a\":[1,\" \"]}"]`}})
}

func TestDebeziumColumnsOfTheNewTypes(t *testing.T) {
	const decimals = `"type":"array","items":{"name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"1"}}`
	amounts := record.ArrayOf(record.DecimalType(8, 2))
	for _, c := range []struct {
		typ               record.Type
		schema, raw, want string
	}{
		{amounts, decimals, `["BAg=",null]`, `+[[103.20,null]]@1`},
		{amounts, decimals, `["` + placeholder + `"]`, `+[?]@1`},
		{amounts, `"type":"string"`, `"[\"1234\"]"`, `+[[1234.00]]@1`},
		{record.Type{Kind: record.KindDate}, `"name":"io.debezium.time.Date"`, `19813`, `+["2024-03-31"]@1`},
		{record.Type{Kind: record.KindDate}, `"name":"io.debezium.time.Timestamp"`, `5`, `bad: milliseconds since the epoch is not a date`},
		{record.TimeType(3), `"name":"io.debezium.time.MicroTime"`, `1000`, `+["00:00:00.001"]@1`},
	} {
		schema := `{"fields":[{"field":"after","fields":[{"field":"v",` + c.schema + `}]}]}`
		value := wrap(schema, event("c", "null", `{"v":`+c.raw+`}`))
		expect(t, SourceSpec{Changelog: Debezium, Fields: one(c.typ)}, [][3]string{{"1", value, c.want}})
	}
}
