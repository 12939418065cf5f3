package format

import (
	"strings"

	"github.com/mullion/mullion/record"
)

// A RowWriter writes rows as JSON objects on one line. It is safe for concurrent use.
type RowWriter struct {
	members []member
}

type member struct {
	field int
	label string // the quoted name and a colon
}

// NewRowWriter returns a writer of all the fields of a schema.
func NewRowWriter(schema record.Schema) *RowWriter {
	fields := make([]int, len(schema))
	for i := range fields {
		fields[i] = i
	}
	return newFieldWriter(schema, fields)
}

func newFieldWriter(schema record.Schema, fields []int) *RowWriter {
	w := &RowWriter{}
	for _, i := range fields {
		w.members = append(w.members, member{field: i, label: string(appendString(nil, schema[i].Name)) + ":"})
	}
	return w
}

// Append appends the row to dst.
func (w *RowWriter) Append(dst []byte, row record.Row) []byte {
	if len(w.members) == 0 {
		return append(dst, "{}"...)
	}
	return w.appendMembers(dst, row, '{')
}

// appendMembers writes separator before the first member, and closes the object.
func (w *RowWriter) appendMembers(dst []byte, row record.Row, separator byte) []byte {
	for _, m := range w.members {
		dst = appendJSON(append(append(dst, separator), m.label...), row[m.field])
		separator = ','
	}
	return append(dst, '}')
}

func appendJSON(dst []byte, v record.Value) []byte {
	if v.Kind() == record.KindJSON && strings.ContainsAny(v.Text(), "\r\n") {
		return appendCompact(dst, v.Text())
	}
	return v.AppendJSON(dst)
}

func appendString(dst []byte, s string) []byte { return record.String(s).AppendJSON(dst) }

// appendCompact appends valid JSON without the spaces between its tokens.
func appendCompact(dst []byte, text string) []byte {
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '"':
			end := stringEnd(text, i)
			dst, i = append(dst, text[i:end]...), end-1
		case c > ' ':
			dst = append(dst, c)
		}
	}
	return dst
}

// stringEnd returns the position after the JSON string that opens at start.
func stringEnd(text string, start int) int {
	for i := start + 1; i < len(text); i++ {
		switch text[i] {
		case '\\':
			i++
		case '"':
			return i + 1
		}
	}
	return len(text)
}
