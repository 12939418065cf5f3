// Package recordtest draws types and values for property tests.
package recordtest

import (
	"fmt"
	"math"

	"pgregory.net/rapid"

	"github.com/mullion/mullion/record"
)

// Type draws any type but json, which nests to at most the given depth.
func Type(t *rapid.T, depth int) record.Type {
	last := record.KindRow
	if depth == 0 {
		last = record.KindTime
	}
	switch kind := record.Kind(rapid.IntRange(int(record.KindString), int(last)).Draw(t, "kind")); kind {
	case record.KindInt, record.KindJSON:
		return record.IntType(rapid.SampledFrom([]int{64, 32, 16, 8}).Draw(t, "bits"))
	case record.KindDouble:
		return record.FloatType(rapid.SampledFrom([]int{64, 32}).Draw(t, "bits"))
	case record.KindDecimal:
		return record.DecimalType(record.MaxPrecision, rapid.IntRange(0, record.MaxPrecision).Draw(t, "scale"))
	case record.KindTimestamp:
		digits := rapid.SampledFrom([]int{3, 0, 6, 1, 4, 9}).Draw(t, "digits")
		if rapid.Bool().Draw(t, "ntz") {
			return record.TimestampNTZ(digits)
		}
		return record.TimestampLTZ(digits)
	case record.KindArray:
		return record.ArrayOf(Type(t, depth-1))
	case record.KindMap:
		return record.MapOf(Type(t, 0), Type(t, depth-1))
	case record.KindRow:
		fields := make(record.Schema, rapid.IntRange(1, 3).Draw(t, "fields"))
		for i := range fields {
			fields[i] = record.Field{Name: fmt.Sprint("f", i), Type: Type(t, depth-1)}
		}
		return record.RowOf(fields)
	default:
		return record.Type{Kind: kind}
	}
}

// Value draws a value of a type, or null. It is one that a source could give: no map has a null key, and no number is -0.
func Value(t *rapid.T, typ record.Type) record.Value {
	if rapid.IntRange(0, 5).Draw(t, "null") == 5 {
		return record.Value{}
	}
	var values []record.Value
	switch typ.Kind {
	case record.KindArray:
		for range rapid.IntRange(0, 3).Draw(t, "length") {
			values = append(values, Value(t, typ.Elem()))
		}
		return record.Array(values...)
	case record.KindMap:
		var entries []record.Entry
		for range rapid.IntRange(0, 3).Draw(t, "length") {
			entries = append(entries, record.Entry{Key: scalar(t, typ.Key()), Value: Value(t, typ.Elem())})
		}
		return record.Map(entries...)
	case record.KindRow:
		for _, f := range typ.Fields() {
			values = append(values, Value(t, f.Type))
		}
		return record.NestedRow(values...)
	default:
		return scalar(t, typ)
	}
}

func scalar(t *rapid.T, typ record.Type) record.Value {
	millis := rapid.Int64Range(record.MinTimestamp, record.MaxTimestamp)
	switch typ.Kind {
	case record.KindString:
		return record.String(rapid.String().Draw(t, "string"))
	case record.KindBytes:
		return record.Bytes(rapid.SliceOfN(rapid.SampledFrom([]byte{0, 1, 'a', 0xFF}), 0, 5).Draw(t, "bytes"))
	case record.KindInt:
		limit := int64(math.MaxInt64) >> (64 - typ.Bits())
		return record.Int(rapid.Int64Range(-limit-1, limit).Draw(t, "int"))
	case record.KindDouble:
		f := rapid.OneOf(rapid.Float64(), rapid.SampledFrom([]float64{math.NaN(), math.Inf(1), math.Inf(-1)})).Draw(t, "double")
		if typ.Bits() == 32 {
			f = float64(float32(f))
		}
		return record.Double(f + 0) // -0 + 0 is 0
	case record.KindBool:
		return record.Bool(rapid.Bool().Draw(t, "bool"))
	case record.KindTimestamp:
		return typ.Timestamp(millis.Draw(t, "millis"), rapid.IntRange(0, 999_999).Draw(t, "nanos"))
	case record.KindDate:
		return record.Date(millis.Draw(t, "millis") / record.MillisPerDay)
	case record.KindTime:
		return record.Time(rapid.Int64Range(0, record.MillisPerDay-1).Draw(t, "time"))
	default:
		digits := rapid.StringMatching(`-?[0-9]{1,38}`).Draw(t, "digits")
		decimal, err := record.ParseDecimal(fmt.Sprintf("%se-%d", digits, typ.Scale), typ.Precision, typ.Scale)
		if err != nil {
			t.Fatal(err)
		}
		return decimal.Value()
	}
}
