package record

import (
	"bytes"
	"cmp"
	"math"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

// valuesOfOneType draws a type, and returns a generator of its values and null.
func valuesOfOneType(t *rapid.T) *rapid.Generator[Value] {
	texts := rapid.Map(rapid.SliceOfN(rapid.SampledFrom([]byte{0, 1, 'a', 0xFF}), 0, 4), func(b []byte) string { return string(b) })
	ints := rapid.OneOf(rapid.Int64(), rapid.Custom(func(t *rapid.T) int64 {
		return rapid.Int64Range(-1, 1).Draw(t, "sign")<<(8*rapid.IntRange(0, 7).Draw(t, "bytes")) + rapid.Int64Range(-1, 1).Draw(t, "nudge")
	}))
	doubles := rapid.OneOf(rapid.Float64(), rapid.SampledFrom([]float64{math.NaN(), -math.NaN(), math.Inf(1), math.Inf(-1), math.Copysign(0, -1), 0}))
	scale := scales.Draw(t, "scale")
	values := rapid.SampledFrom([]*rapid.Generator[Value]{
		rapid.Map(texts, String), rapid.Map(texts, JSON), rapid.Map(ints, Int), rapid.Map(ints, Timestamp),
		rapid.Map(doubles, Double), rapid.Map(rapid.Bool(), Bool),
		rapid.Map(decimals, func(d Decimal) Value { return DecimalFromWords(d.hi, d.lo, scale).Value() }),
	}).Draw(t, "type")
	return rapid.OneOf(values, values, values, rapid.Just(Value{}))
}

func TestEncodedRowsSortAndReadBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		first, second := valuesOfOneType(t), valuesOfOneType(t)
		rows := make([]Row, 30)
		for i := range rows {
			rows[i] = Row{first.Draw(t, "first"), second.Draw(t, "second")}
		}
		for _, a := range rows {
			encoded := AppendRow(nil, a)
			r := NewReader(encoded)
			if got := r.Row(nil, len(a)); !got.Equal(a) || r.More() || r.Err() != nil {
				t.Fatalf("%v read back as %v, with %x left and error %v", a, got, r.Rest(), r.Err())
			}
			for length := range encoded {
				r := NewReader(encoded[:length])
				if r.Row(nil, len(a)); r.Err() == nil {
					t.Fatalf("%v cut to %d bytes reads without error", a, length)
				}
			}
			for _, b := range rows {
				want := slices.CompareFunc(a, b, Value.Compare)
				if got := bytes.Compare(encoded, AppendFields(nil, b, []int{0, 1})); got != want || a.Equal(b) != (want == 0) {
					t.Fatalf("%v and %v compare as %d, their encodings as %d, and Equal is %v", a, b, want, got, a.Equal(b))
				}
			}
		}
	})
}

func TestPlainEncodings(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		i, j := rapid.Int64().Draw(t, "i"), rapid.Int64().Draw(t, "j")
		u, v := rapid.Uint64().Draw(t, "u"), rapid.Uint64().Draw(t, "v")
		b := rapid.SliceOf(rapid.Byte()).Draw(t, "bytes")
		if bytes.Compare(AppendInt(nil, i), AppendInt(nil, j)) != cmp.Compare(i, j) ||
			bytes.Compare(AppendUint(nil, u), AppendUint(nil, v)) != cmp.Compare(u, v) {
			t.Fatal("the encodings sort otherwise than the numbers")
		}
		r := NewReader(AppendUint(AppendBytes(AppendInt(nil, i), b), u))
		if r.Int() != i || !bytes.Equal(r.Bytes(), b) || r.Uint() != u || r.More() || r.Err() != nil {
			t.Fatalf("did not read back: %v", r.Err())
		}
	})
}

// Stored state and changelogs hold these bytes, so they may never change.
func TestStoredForm(t *testing.T) {
	row := Row{{}, String("a\x00"), JSON("1"), Bool(true), Double(1), NewDecimal(-5, 2).Value(), Int(-257), Int(0), Timestamp(256)}
	want := "\x01" + "\x02a\x00\xFF\x00\x01" + "\x031\x00\x01" + "\x05" + "\x06\xBF\xF0\x00\x00\x00\x00\x00\x00" +
		"\x07\x02\x18\x08\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFB" + "\x16\xFE\xFF" + "\x19" + "\x3B\x01\x00"
	if got := AppendRow(nil, row); string(got) != want {
		t.Errorf("got  %x\nwant %x", got, want)
	}
}

func FuzzReader(f *testing.F) {
	f.Add(AppendRow(nil, Row{String("a\x00b"), Int(-1), Double(0.5), NewDecimal(1, 2).Value(), Timestamp(1), {}}))
	f.Add([]byte{tagString, 0})
	f.Fuzz(func(t *testing.T, stored []byte) {
		for r := NewReader(stored); r.More(); {
			v := r.Value()
			if r.Err() != nil {
				break
			}
			again := NewReader(AppendValue(nil, v))
			if got := again.Value(); !got.Equal(v) || got.String() != v.String() {
				t.Fatalf("%v read back as %v", v, got)
			}
		}
		r := NewReader(stored)
		if got := r.Bytes(); len(got)+len(r.Rest()) >= max(1, len(stored)) {
			t.Fatalf("Bytes returned %d and left %d of %d bytes", len(got), len(r.Rest()), len(stored))
		}
	})
}
