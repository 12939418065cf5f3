package avro

import (
	"encoding/binary"
	"fmt"
	"math"
	"strings"

	"github.com/mullion/mullion/internal/format"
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

// NewWriter derives a schema from a shape. The name is that of its rows.
func NewWriter(namespace, name string, shape format.Shape) *Writer {
	// With the default, adding or dropping a field is compatible both ways.
	const nullable, text = `{"name":%q,"type":["null",%s],"default":null}`, `{"name":%q,"type":"string"}`
	recordOf := func(name string, fields ...string) string {
		return fmt.Sprintf(`{"type":"record","name":%q,"namespace":%q,"fields":[%s]}`, name, namespace, strings.Join(fields, ","))
	}
	var fields []string
	if shape.OpField != "" {
		fields = append(fields, fmt.Sprintf(text, shape.OpField))
	}
	for _, f := range shape.Fields {
		fields = append(fields, fmt.Sprintf(nullable, f.Name, typeText(f.Type)))
	}
	schema := recordOf(name, fields...)
	if shape.Envelope {
		schema = recordOf("Envelope", fmt.Sprintf(nullable, "before", schema), fmt.Sprintf(nullable, "after", quote(name)), fmt.Sprintf(text, "op"))
	}
	return &Writer{shape: shape, schema: schema}
}

func typeText(t record.Type) string {
	switch t.Kind {
	case record.KindInt:
		return `"long"`
	case record.KindDouble:
		return `"double"`
	case record.KindBool:
		return `"boolean"`
	case record.KindTimestamp:
		return `{"type":"long","logicalType":"timestamp-millis"}`
	case record.KindDecimal:
		return fmt.Sprintf(`{"type":"bytes","logicalType":"decimal","precision":%d,"scale":%d}`, t.Precision, t.Scale)
	default:
		return `"string"`
	}
}

// Schema returns the text of the schema.
func (w *Writer) Schema() string { return w.schema }

// AppendRow implements format.BinaryWriter.
func (w *Writer) AppendRow(dst []byte, op record.Op, row record.Row) []byte {
	if w.shape.OpField != "" {
		dst = appendString(dst, op.String())
	}
	for _, i := range w.shape.Positions {
		if row[i].IsNull() {
			dst = append(dst, absent)
		} else {
			dst = appendValue(append(dst, present), row[i])
		}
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

func appendValue(dst []byte, v record.Value) []byte {
	switch v.Kind() {
	case record.KindInt, record.KindTimestamp:
		return binary.AppendVarint(dst, v.Int())
	case record.KindDouble:
		return binary.LittleEndian.AppendUint64(dst, math.Float64bits(v.Double()))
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
	integer := format.TrimSign(words[:])
	return append(binary.AppendVarint(dst, int64(len(integer))), integer...)
}
