package protobuf

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/mullion/mullion/internal/format"
	"github.com/mullion/mullion/record"
)

// firstMessage is the short form of the message indexes [0].
const firstMessage = 0

// A Writer is a format.BinaryWriter of message indexes and a message.
type Writer struct {
	shape   format.Shape
	op      protowire.Number
	numbers []protowire.Number
	schema  string
}

// NewWriter derives a file from a shape. The name is that of its rows.
//
// Fields keep the numbers that they had in the earlier schemas, and no number is
// used twice. By position, a field that was added or dropped would give its
// neighbours' values to old readers under the wrong names.
func NewWriter(pkg, name string, shape format.Shape, earlier []*Schema) *Writer {
	w := &Writer{shape: shape}
	numbers := newNumbering(name, earlier)
	var imports, envelope, fields string
	if shape.OpField != "" {
		w.op = numbers.of(shape.OpField)
		fields = fmt.Sprintf("  string %s = %d;\n", shape.OpField, w.op)
	}
	for i, f := range shape.Fields {
		w.numbers = append(w.numbers, numbers.of(f.Name))
		fields += fmt.Sprintf("  %s %s = %d;\n", typeText(f.Type.Kind), f.Name, w.numbers[i])
		if f.Type.Kind == record.KindTimestamp {
			imports = "import \"google/protobuf/timestamp.proto\";\n\n"
		}
	}
	if shape.Envelope {
		envelope = fmt.Sprintf("message Envelope {\n  %s before = 1;\n  %[1]s after = 2;\n  string op = 3;\n}\n\n", name)
	}
	w.schema = fmt.Sprintf("syntax = \"proto3\";\npackage %s;\n\n%s%smessage %s {\n%s}\n", pkg, imports, envelope, name, fields)
	return w
}

type numbering struct {
	owners  map[protowire.Number]string
	highest protowire.Number
}

func newNumbering(name string, earlier []*Schema) *numbering {
	n := &numbering{owners: map[protowire.Number]string{}}
	for _, s := range earlier {
		message := s.file.Messages().ByName(protoreflect.Name(name))
		for i := 0; message != nil && i < message.Fields().Len(); i++ {
			field := message.Fields().Get(i)
			n.owners[field.Number()], n.highest = string(field.Name()), max(n.highest, field.Number())
		}
	}
	return n
}

func (n *numbering) of(field string) (number protowire.Number) {
	for each, owner := range n.owners {
		if owner == field {
			number = max(number, each)
		}
	}
	if number == 0 {
		n.highest++
		return n.highest
	}
	return number
}

func typeText(kind record.Kind) string {
	switch kind {
	case record.KindInt:
		return "optional int64"
	case record.KindDouble:
		return "optional double"
	case record.KindBool:
		return "optional bool"
	case record.KindTimestamp:
		return ".google.protobuf.Timestamp"
	default:
		return "optional string"
	}
}

// Schema returns the text of the file.
func (w *Writer) Schema() string { return w.schema }

// AppendRow implements format.BinaryWriter.
func (w *Writer) AppendRow(dst []byte, op record.Op, row record.Row) []byte {
	if dst = append(dst, firstMessage); w.op != 0 {
		dst = appendField(dst, w.op, record.String(op.String()))
	}
	return w.appendFields(dst, row)
}

// AppendEnvelope implements format.BinaryWriter.
func (w *Writer) AppendEnvelope(dst []byte, before, after record.Row, op byte) []byte {
	dst = append(dst, firstMessage)
	for i, row := range [...]record.Row{before, after} {
		if row != nil {
			dst = protowire.AppendTag(dst, protowire.Number(i+1), protowire.BytesType)
			dst = delimit(w.appendFields(dst, row), len(dst))
		}
	}
	return append(protowire.AppendTag(dst, 3, protowire.BytesType), 1, op)
}

func (w *Writer) appendFields(dst []byte, row record.Row) []byte {
	for i, position := range w.shape.Positions {
		dst = appendField(dst, w.numbers[i], row[position])
	}
	return dst
}

func appendField(dst []byte, number protowire.Number, v record.Value) []byte {
	switch v.Kind() {
	case record.KindNull:
		return dst
	case record.KindInt:
		return protowire.AppendVarint(protowire.AppendTag(dst, number, protowire.VarintType), uint64(v.Int()))
	case record.KindBool:
		return protowire.AppendVarint(protowire.AppendTag(dst, number, protowire.VarintType), protowire.EncodeBool(v.Bool()))
	case record.KindDouble:
		return protowire.AppendFixed64(protowire.AppendTag(dst, number, protowire.Fixed64Type), math.Float64bits(v.Double()))
	}
	dst = protowire.AppendTag(dst, number, protowire.BytesType)
	switch v.Kind() {
	case record.KindTimestamp:
		t := time.UnixMilli(v.Int())
		return delimit(appendField(appendField(dst, 1, record.Int(t.Unix())), 2, record.Int(int64(t.Nanosecond()))), len(dst))
	case record.KindDecimal:
		return delimit(v.AppendText(dst), len(dst))
	default:
		return protowire.AppendString(dst, strings.ToValidUTF8(v.Text(), "\uFFFD"))
	}
}

// delimit puts its length before what was appended from start on.
func delimit(dst []byte, start int) []byte {
	var length [binary.MaxVarintLen64]byte
	return slices.Insert(dst, start, protowire.AppendVarint(length[:0], uint64(len(dst)-start))...)
}
