package format

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/mullion/mullion/internal/kafka"
)

func nested(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }

func TestDocuments(t *testing.T) {
	expect(t, SourceSpec{Fields: fields("n int", "city string value.address.city", `route string value["http.route"]`)}, [][3]string{
		{null, `{"n":1,"address":{"city":"Oslo"},"http.route":"/"}`, `+[1,"Oslo","/"]`},
		{null, `{}`, `+[null,null,null]`},
		{null, "\xEF\xBB\xBF {\r\n\t\"\\u006e\" : 1 } \n", `+[1,null,null]`},
		{null, `{"other":[{"n":"x"}],"http":{"route":"/"},"city":"Rome","N":2}`, `+[null,null,null]`},
		{null, `{"n":"bad","n":2,"address":{"city":"Oslo"},"address":{}}`, `+[2,null,null]`},
		{null, `{"address":{"city":"Oslo"},"address":null}`, `+[null,null,null]`},
		{null, `{"address":[]}`, `+[null,null,null]`},
		{null, `{"x":` + nested(255) + `}`, `+[null,null,null]`},
		{null, `{"x":"` + strings.Repeat(`[\"`, 300) + `"}`, `+[null,null,null]`},
		{null, `{"x":` + nested(256) + `}`, `bad: nests deeper than 256`},
		{null, strings.Repeat("[", 1<<20), `bad: nests deeper than 256`},
		{null, `{"n":1,"address":{"city":"Oslo"},"x":tru}`, `bad: the value is not JSON`},
		{null, `{"n":1,"address":{"city":"Os`, `bad: ends too soon`},
		{null, `{}`, `+[null,null,null]`},
		{null, `{"n":1}{"n":2}`, `bad: more after the end`},
		{null, `{"n":1}]`, `bad: more after the end`},
		{null, `{"n":1,}`, `bad: not JSON`},
		{null, "{\"x\":\"caf\xE9\"}", `bad: not UTF-8: see byte 9`},
		{null, "\x00\x00\x00\x00\x07\x02", `bad: Avro`},
		{null, ``, `bad: the value is empty`},
		{null, `[{"n":1}]`, `bad: explode: value`},
		{null, `null`, `bad: the value is null, not an object`},
		{null, `"{\"n\":1}"`, `bad: the value is the string ... not an object`},
		{null, `{"x":"` + strings.Repeat("x", MaxRecordBytes) + `"}`, `bad: the limit is 16 MiB`},
		{"k", null, `tombstone`},
	})
}

func TestOverlappingPaths(t *testing.T) {
	expect(t, SourceSpec{Fields: fields("all json value", "a json", "b int value.a.b", "again string value.a.b")}, [][3]string{
		{null, ` {"a": {"b": 1}} `, `+[{"a": {"b": 1}},{"b": 1},1,"1"]`},
		{null, `{"a":2}`, `+[{"a":2},2,null,null]`},
	})
	expect(t, SourceSpec{Fields: fields("n int value")}, [][3]string{{null, `42`, `+[42]`}})
}

func TestFieldsFromTheKey(t *testing.T) {
	expect(t, SourceSpec{Fields: fields("whole string key", "shop int key.shop")}, [][3]string{
		{`{"shop":"7"}`, `{}`, `+["{\"shop\":\"7\"}",7]`},
		{null, `{}`, `+[null,null]`},
		{``, `{}`, `+["",null]`},
		{`a`, `{}`, `bad: field shop ... the key is not JSON ... from: key`},
		{`7`, `{}`, `bad: field shop ... not an object`},
	})
	expect(t, SourceSpec{Fields: fields("id int key", "doc json key")}, [][3]string{
		{`12`, `{}`, `+[12,12]`},
		{`012`, `{}`, `bad: field doc ... not JSON`},
		{`x`, `{}`, `bad: field id (from key): "x"`},
		{"\xFF", `{}`, `bad: field id ... not UTF-8`},
	})
}

func TestFieldsFromMetadata(t *testing.T) {
	d := newDecoder(t, SourceSpec{Fields: fields(
		"trace string header.x.trace-id", "tries int header.tries", "at timestamp timestamp", "millis int timestamp",
		"topic string topic", "part int partition", "offset string offset")})
	r := &kafka.Record{Topic: "in", Partition: 3, Offset: 40, Timestamp: 1000, Value: []byte("{}"), Headers: []kafka.Header{
		{Key: "tries", Value: []byte("1")}, {Key: "x.trace-id", Value: []byte("t")}, {Key: "tries", Value: []byte("2")},
	}}
	if got, want := decode(d, r), `+["t",2,"1970-01-01T00:00:01.000Z",1000,"in",3,"40"]`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	r.Headers, r.Timestamp = nil, -1
	if got, want := decode(d, r), `+[null,null,null,null,"in",3,"40"]`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if r.Timestamp = 1 << 60; !matches(decode(d, r), "bad: field at ... years 0000 to 9999") {
		t.Error(decode(d, r))
	}
}

func TestExplode(t *testing.T) {
	expect(t, SourceSpec{Explode: mustPath("value.order.lines"), Fields: fields("user string value.user", "sku string")}, [][3]string{
		{null, `{"order":{"lines":[{"sku":"\u0061"}, {}, null, {"sku":"\u0062"}]},"user":"u"}`, `+["u","a"] +["u",null] +["u",null] +["u","b"]`},
		{null, `{"order":{"lines":[]}}`, ``},
		{null, `{"order":null}`, ``},
		{null, `{"order":{"lines":[{"sku":"a"},{"sku":[]}]}}`, `bad: element 2 of value.order.lines: field sku (from item.sku)`},
		{null, `{"order":{"lines":["a"]}}`, `bad: element 1 ... from: item`},
		{null, `{"order":{"lines":{"sku":"a"}}}`, `bad: value.order.lines is an object, not an array`},
	})
	spec := SourceSpec{Explode: mustPath("value"), Fields: fields("n int item")}
	expect(t, spec, [][3]string{
		{null, `[1, "2"]`, `+[1] +[2]`},
		{null, "[" + strings.Repeat("1,", MaxExplodedRows) + "1]", `bad: more than 250000 elements`},
	})
	if changes, err := newDecoder(t, spec).Decode(unkeyed("[" + strings.Repeat("1,", MaxExplodedRows-1) + "1]")); len(changes) != MaxExplodedRows {
		t.Errorf("%d rows at the limit: %v", len(changes), err)
	}
}

func TestTooManyElementsAreRefusedBeforeAnyRowIsBuilt(t *testing.T) {
	d := newDecoder(t, SourceSpec{Explode: mustPath("value"), Fields: fields(everyType...)})
	if got := decode(d, unkeyed("["+strings.Repeat("{},", MaxExplodedRows)+"{}]")); !matches(got, "bad: more than") || cap(d.items) > 0 {
		t.Errorf("got %.100s, after making room for %d values", got, cap(d.items))
	}
}

func TestRetract(t *testing.T) {
	expect(t, SourceSpec{Changelog: Retract, OpField: "kind", Fields: fields("op string")}, [][3]string{
		{null, `{"kind":"+I","op":"a"}`, `+["a"]`},
		{null, `{"op":"a","kind":"-U"}`, `-["a"]`},
		{null, `{"kind":"\u002bU"}`, `+[null]`},
		{null, `{"kind":"-D"}`, `-[null]`},
		{null, `{"op":"+I"}`, `bad: no "kind" ... op_field`},
		{null, `{"kind":"c"}`, `bad: "kind" is "c", but must be +I`},
		{"k", null, `tombstone`},
	})
	expect(t, SourceSpec{Changelog: Retract, Explode: mustPath("value.rows"), Fields: fields("n int")}, [][3]string{
		{null, `{"op":"-D","rows":[{"n":1},{"n":2,"op":"+I"}]}`, `-[1] -[2]`},
		{null, `{"rows":[{"n":1,"op":"-U"},{"n":2,"op":"+U"}]}`, `-[1] +[2]`},
	})
}

func TestUpsert(t *testing.T) {
	spec := SourceSpec{Changelog: Upsert, Fields: fields("id int key.id", "n int")}
	expect(t, spec, [][3]string{
		{`{"id":1}`, `{"n":2}`, `+[1,2]@{"id":1}`},
		{`{"id":1}`, null, `-[null,null]@{"id":1}`},
		{null, `{"n":2}`, `bad: no key ... primary_key`},
		{null, null, `tombstone`},
	})
	spec.PrimaryKey = []int{0}
	expect(t, spec, [][3]string{
		{`{"id":1}`, `{"n":2}`, `+[1,2]`},
		{`{ "id": 1 }`, null, `-[1,null]`},
		{`{"id":"x"}`, null, `bad: field id`},
	})
	spec.PrimaryKey = []int{1}
	expect(t, spec, [][3]string{
		{`{"id":1}`, `{"n":2}`, `+[1,2]@{"id":1}`},
		{null, `{"n":2}`, `+[null,2]`},
		{`{"id":1}`, null, `-[null,null]@{"id":1}`},
	})
}

func specErrors(err error) (keys []string) {
	var joined interface{ Unwrap() []error }
	if !errors.As(err, &joined) {
		return nil
	}
	for _, err := range joined.Unwrap() {
		if mistake := (*SpecError)(nil); errors.As(err, &mistake) {
			keys = append(keys, strings.TrimSpace(mistake.Key+" "+mistake.Field))
		}
	}
	return keys
}

func TestRefusedSources(t *testing.T) {
	for _, c := range []struct {
		spec SourceSpec
		want []string
	}{
		{SourceSpec{Explode: mustPath("key.list")}, []string{"explode"}},
		{SourceSpec{Explode: mustPath("value"), Changelog: Debezium}, []string{"explode"}},
		{SourceSpec{PrimaryKey: []int{0}, Fields: fields("a int item.a", "b int topic", "c bool offset")}, []string{"primary_key", "fields a", "fields b", "fields c"}},
	} {
		if _, err := NewSource(c.spec); !slices.Equal(specErrors(err), c.want) {
			t.Errorf("got %v, want mistakes in %v", err, c.want)
		}
	}
}
