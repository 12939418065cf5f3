// Package formattest holds the properties that the binary formats share.
package formattest

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/mullion/mullion/internal/format"
	"github.com/mullion/mullion/internal/format/document"
	"github.com/mullion/mullion/internal/kafka"
	"github.com/mullion/mullion/record"
)

// Row draws fields of any type but json, and values for them.
func Row(t *rapid.T) (shape format.Shape, row record.Row) {
	for i := range rapid.IntRange(1, 20).Draw(t, "fields") {
		kind, value := field(t)
		if rapid.IntRange(0, 4).Draw(t, "null") == 4 {
			value = record.Value{}
		}
		shape.Fields = append(shape.Fields, record.Field{Name: fmt.Sprint("f", i), Type: kind})
		shape.Positions, row = append(shape.Positions, i), append(row, value)
	}
	return shape, row
}

func field(t *rapid.T) (record.Type, record.Value) {
	var value record.Value
	switch rapid.IntRange(0, 5).Draw(t, "kind") {
	case 0:
		value = record.String(rapid.String().Draw(t, "string"))
	case 1:
		value = record.Int(rapid.Int64().Draw(t, "int"))
	case 2:
		value = record.Double(rapid.OneOf(rapid.Float64(), rapid.SampledFrom([]float64{math.NaN(), math.Inf(1), math.Inf(-1)})).Draw(t, "double"))
	case 3:
		value = record.Bool(rapid.Bool().Draw(t, "bool"))
	case 4:
		value = record.Timestamp(rapid.Int64Range(record.MinTimestamp, record.MaxTimestamp).Draw(t, "timestamp"))
	default:
		scale := rapid.IntRange(0, record.MaxPrecision).Draw(t, "scale")
		digits := rapid.StringMatching(`-?[0-9]{1,38}`).Draw(t, "digits")
		decimal, err := record.ParseDecimal(fmt.Sprintf("%se-%d", digits, scale), record.MaxPrecision, scale)
		if err != nil {
			t.Fatal(err)
		}
		return record.DecimalType(record.MaxPrecision, scale), decimal.Value()
	}
	return record.Type{Kind: value.Kind()}, value
}

// Text is a value's text, or "null".
func Text(v record.Value) string {
	if v.IsNull() {
		return "null"
	}
	return v.String()
}

// Read is a format.BinaryReader of values.
type Read func(into *document.Tree, data []byte) error

// Key implements format.BinaryReader.
func (Read) Key(*document.Tree, []byte) (bool, error) { return false, nil }

// Value implements format.BinaryReader.
func (read Read) Value(into *document.Tree, data []byte) error { return read(into, data) }

// RoundTrip demands that a source reads what a sink writes, with each changelog that says what it removes.
func RoundTrip(t *testing.T, open func(format.Shape) (format.BinaryWriter, Read, error)) {
	rapid.Check(t, func(t *rapid.T) {
		shape, row := Row(t)
		spec := format.SourceSpec{Changelog: rapid.SampledFrom([]format.Changelog{format.Append, format.Retract, format.Debezium}).Draw(t, "changelog"), DecimalText: true}
		for _, f := range shape.Fields {
			spec.Fields = append(spec.Fields, format.FieldSpec{Name: f.Name, Type: f.Type, From: format.Path{Root: format.FromValue, Keys: []string{f.Name}}})
		}
		if shape.Envelope = spec.Changelog == format.Debezium; spec.Changelog == format.Retract {
			shape.OpField = "op"
		}
		w, read, err := open(shape)
		if err != nil {
			t.Fatal(err)
		}
		source, err := format.NewSource(spec)
		if err != nil {
			t.Fatal(err)
		}
		decoder := source.NewDecoder(func(string) {})
		decoder.ReadBinary(read)

		insert, remove := w.AppendRow([]byte{}, record.Insert, row), w.AppendRow([]byte{}, record.Delete, row)
		if shape.Envelope {
			insert, remove = w.AppendEnvelope(nil, nil, row, 'c'), w.AppendEnvelope(nil, row, nil, 'd')
		}
		if len(insert) != len(remove) {
			t.Fatalf("a row takes %d bytes, and its retraction %d", len(insert), len(remove))
		}
		for i, value := range [][]byte{insert, remove} {
			changes, err := decoder.Decode(&kafka.Record{Value: value})
			if err != nil || len(changes) != 1 {
				t.Fatalf("%d changes: %v", len(changes), err)
			}
			got := changes[0].New
			if i == 1 && spec.Changelog != format.Append {
				got = changes[0].Old
			}
			if got == nil || !slices.EqualFunc(got[:len(row)], asRead(row), record.Value.Equal) {
				t.Fatalf("wrote %v, and read %v", row, changes[0])
			}
		}
	})
}

// asRead turns -0 into 0, as a source does so that the two group together.
func asRead(row record.Row) record.Row {
	read := slices.Clone(row)
	for i, v := range read {
		if v.Kind() == record.KindDouble && v.Double() == 0 {
			read[i] = record.Double(0)
		}
	}
	return read
}
