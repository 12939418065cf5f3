package avro

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/mullion/mullion/internal/format"
	"github.com/mullion/mullion/internal/format/document"
	"github.com/mullion/mullion/record"
)

// The branches of ["null", T], in zigzag.
const (
	absent  = 0
	present = 2
)

// A Writer is a format.BinaryWriter of bare Avro.
type Writer struct {
	shape  format.Shape
	schema string
}

// With the default, adding or dropping a field is compatible both ways.
const (
	nullableField = `{"name":%q,"type":["null",%s],"default":null}`
	stringField   = `{"name":%q,"type":"string"}`
)

// NewWriter derives a schema from a shape. The name is that of its rows.
func NewWriter(namespace, name string, shape format.Shape) *Writer {
	b := schemaBuilder{namespace: namespace, names: format.RowNames{}}
	fields := b.fields(name, shape.Fields)
	if shape.OpField != "" {
		fields = slices.Insert(fields, 0, fmt.Sprintf(stringField, shape.OpField))
	}
	schema := b.record(name, fields...)
	if shape.Envelope {
		schema = b.record("Envelope", fmt.Sprintf(nullableField, "before", schema),
			fmt.Sprintf(nullableField, "after", strconv.Quote(name)), fmt.Sprintf(stringField, "op"))
	}
	return &Writer{shape: shape, schema: schema}
}

type schemaBuilder struct {
	namespace string
	names     format.RowNames
}

func (b *schemaBuilder) record(name string, fields ...string) string {
	return fmt.Sprintf(`{"type":"record","name":%q,"namespace":%q,"fields":[%s]}`, name, b.namespace, strings.Join(fields, ","))
}

func (b *schemaBuilder) fields(parent string, schema record.Schema) (fields []string) {
	for _, f := range schema {
		fields = append(fields, fmt.Sprintf(nullableField, f.Name, b.typeText(parent, f.Name, f.Type)))
	}
	return fields
}

// typeText takes the names of the record and the field that hold the type.
func (b *schemaBuilder) typeText(parent, field string, t record.Type) string {
	switch t.Kind {
	case record.KindArray:
		return fmt.Sprintf(`{"type":"array","items":["null",%s]}`, b.typeText(parent, field, t.Elem()))
	case record.KindMap:
		return fmt.Sprintf(`{"type":"map","values":["null",%s]}`, b.typeText(parent, field, t.Elem()))
	case record.KindRow:
		name := b.names.Next(parent, field)
		return b.record(name, b.fields(name, t.Fields())...)
	default:
		return scalarText(t)
	}
}

func scalarText(t record.Type) string {
	switch t.Kind {
	case record.KindInt:
		if t.Bits() < 64 {
			return `"int"`
		}
		return `"long"`
	case record.KindDouble:
		if t.Bits() < 64 {
			return `"float"`
		}
		return `"double"`
	case record.KindBool:
		return `"boolean"`
	case record.KindBytes:
		return `"bytes"`
	case record.KindDate:
		return `{"type":"int","logicalType":"date"}`
	case record.KindTime:
		return `{"type":"int","logicalType":"time-millis"}`
	case record.KindTimestamp:
		logical := "timestamp-millis"
		if inMicros(t) {
			logical = "timestamp-micros"
		}
		if t.NTZ() {
			logical = "local-" + logical
		}
		return fmt.Sprintf(`{"type":"long","logicalType":%q}`, logical)
	case record.KindDecimal:
		return fmt.Sprintf(`{"type":"bytes","logicalType":"decimal","precision":%d,"scale":%d}`, t.Precision, t.Scale)
	default:
		return `"string"`
	}
}

// inMicros reports whether a timestamp is finer than milliseconds. Subject.Check refuses one that is finer still.
func inMicros(t record.Type) bool { return t.FractionDigits() > 3 }

// Schema returns the text of the schema.
func (w *Writer) Schema() string { return w.schema }

// AppendRow implements format.BinaryWriter.
func (w *Writer) AppendRow(dst []byte, op record.Op, row record.Row) []byte {
	if w.shape.OpField != "" {
		dst = appendString(dst, op.String())
	}
	for i, position := range w.shape.Positions {
		dst = appendNullable(dst, w.shape.Fields[i].Type, row[position])
	}
	return dst
}

// AppendEnvelope implements format.BinaryWriter.
func (w *Writer) AppendEnvelope(dst []byte, before, after record.Row, op byte) []byte {
	for _, row := range [...]record.Row{before, after} {
		if row == nil {
			dst = append(dst, absent)
		} else {
			dst = w.AppendRow(append(dst, present), record.Insert, row)
		}
	}
	return append(binary.AppendVarint(dst, 1), op)
}

// appendNullable writes a value of ["null", T].
func appendNullable(dst []byte, t record.Type, v record.Value) []byte {
	if v.IsNull() {
		return append(dst, absent)
	}
	dst = append(dst, present)
	switch v.Kind() {
	case record.KindInt, record.KindDate, record.KindTime:
		return binary.AppendVarint(dst, v.Int())
	case record.KindTimestamp:
		if inMicros(t) {
			return binary.AppendVarint(dst, v.Time().UnixMicro())
		}
		return binary.AppendVarint(dst, v.Int())
	case record.KindDouble:
		if t.Bits() < 64 {
			return binary.LittleEndian.AppendUint32(dst, math.Float32bits(float32(v.Double())))
		}
		return binary.LittleEndian.AppendUint64(dst, math.Float64bits(v.Double()))
	case record.KindBytes:
		return append(binary.AppendVarint(dst, int64(len(v.Bytes()))), v.Bytes()...)
	case record.KindRow:
		for i, field := range v.Elements() {
			dst = appendNullable(dst, t.Fields()[i].Type, field)
		}
		return dst
	case record.KindArray, record.KindMap:
		return appendCollection(dst, t, v)
	case record.KindDecimal:
		return appendDecimal(dst, v.Decimal())
	case record.KindBool:
		if v.Bool() {
			return append(dst, 1)
		}
		return append(dst, 0)
	default:
		return appendString(dst, v.Text())
	}
}

// appendCollection writes one block of all the elements, and the empty block that ends them.
func appendCollection(dst []byte, t record.Type, v record.Value) []byte {
	if v.Len() > 0 {
		dst = binary.AppendVarint(dst, int64(v.Len()))
	}
	if v.Kind() == record.KindMap {
		for key, value := range v.Entries() {
			dst = appendNullable(appendString(dst, t.KeyText(key)), t.Elem(), value)
		}
	} else {
		for _, elem := range v.Elements() {
			dst = appendNullable(dst, t.Elem(), elem)
		}
	}
	return append(dst, 0)
}

func appendString(dst []byte, text string) []byte {
	text = strings.ToValidUTF8(text, "\uFFFD")
	return append(binary.AppendVarint(dst, int64(len(text))), text...)
}

// appendDecimal writes the fewest bytes that keep the sign, as Java does, so that equal keys are equal bytes.
func appendDecimal(dst []byte, d record.Decimal) []byte {
	var words [16]byte
	hi, lo := d.Words()
	binary.BigEndian.PutUint64(words[:], uint64(hi))
	binary.BigEndian.PutUint64(words[8:], lo)
	integer := document.TrimSign(words[:])
	return append(binary.AppendVarint(dst, int64(len(integer))), integer...)
}
