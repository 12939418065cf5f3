package record_test

import (
	"bytes"
	"encoding/json"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/mullion/mullion/internal/testutil/recordtest"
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

// parts lists a nested value's elements, or its keys and values in turn.
func parts(v record.Value) (all []record.Value) {
	if v.Kind() == record.KindMap {
		for key, value := range v.Entries() {
			all = append(all, key, value)
		}
		return all
	}
	for i := range v.Len() {
		all = append(all, v.At(i))
	}
	return all
}

func compareByElements(v, w record.Value) int {
	if !v.Kind().Nested() || !w.Kind().Nested() {
		return v.Compare(w)
	}
	return slices.CompareFunc(parts(v), parts(w), compareByElements)
}

func TestStoredFormsOfEveryTypeSortAndComeBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		typ := recordtest.Type(t, 3)
		v, w := recordtest.Value(t, typ), recordtest.Value(t, typ)
		a, b := record.AppendValue(nil, v), record.AppendValue(nil, w)
		order := compareByElements(v, w)
		if bytes.Compare(a, b) != order || v.Compare(w) != order || v.Equal(w) != (order == 0) || order != 0 && bytes.HasPrefix(a, b) {
			t.Fatalf("%s and %s, in order %d, are stored as %x and %x", v, w, order, a, b)
		}
		both := slices.Concat(a, b)
		r := record.NewReader(both)
		first, second := r.Value().Clone(), r.Value().Clone()
		clear(both)
		if !first.Equal(v) || !second.Equal(w) || r.More() || r.Err() != nil || !typ.Admits(first) {
			t.Fatalf("%s and %s came back as %s and %s: %v", v, w, first, second, r.Err())
		}
		cut := record.NewReader(a[:rapid.IntRange(0, len(a)-1).Draw(t, "cut")])
		if got := cut.Value(); cut.Err() == nil {
			t.Fatalf("a part of %x was read as %s", a, got)
		}
		if !json.Valid(typ.AppendJSON(nil, v)) || !json.Valid(v.AppendJSON(nil)) {
			t.Fatalf("not JSON: %s or %s", typ.AppendJSON(nil, v), v.AppendJSON(nil))
		}
	})
}

func TestAMapIsItsLastEntryForEachKey(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := map[int64]int64{}
		var all, distinct []record.Entry
		for i, key := range rapid.SliceOf(rapid.Int64Range(-3, 3)).Draw(t, "keys") {
			want[key] = int64(i)
			all = append(all, record.Entry{Key: record.Int(key), Value: record.Array(record.Int(int64(i)))})
		}
		m := record.Map(all...)
		for key := int64(4); key >= -4; key-- {
			got, found := m.Lookup(record.Int(key))
			if value, held := want[key]; found != held || got.At(0).Int() != value {
				t.Fatalf("%s has %s, %t for %d", m, got, found, key)
			}
			if found {
				distinct = append(distinct, record.Entry{Key: record.Int(key), Value: got})
			}
		}
		if !m.Equal(record.Map(distinct...)) || m.Len() != len(want) {
			t.Fatalf("%s is not %v", m, want)
		}
	})
}

func TestTypesRefuseOtherValues(t *testing.T) {
	small := record.IntType(8)
	for typ, v := range map[record.Type]record.Value{
		small:                      record.Int(128),
		record.FloatType(32):       record.Double(0.1),
		record.TimestampLTZ(0):     record.Timestamp(1),
		record.TimestampLTZ(6):     record.Timestamp(1),
		record.TimeType(3):         record.Time(record.MillisPerDay),
		record.ArrayOf(small):      record.Array(record.Int(1), record.Int(-129)),
		record.MapOf(small, small): record.Map(record.Entry{Key: record.String("a")}),
		record.RowOf(record.Schema{{Name: "n", Type: small}}): record.NestedRow(),
	} {
		if typ.Admits(v) {
			t.Errorf("%s admits %s", typ, v)
		}
	}
}
