package format

import (
	"cmp"
	"slices"
	"time"

	"github.com/mullion/mullion/internal/kafka"
	"github.com/mullion/mullion/record"
)

// A Transcoder turns binary keys and values into JSON, to which every rule of
// a source then applies. Its errors make the record bad.
type Transcoder interface {
	// Key reports false, and appends nothing, for a key that is to be read as it is.
	Key(into *View, key []byte) (bool, error)
	Value(into *View, value []byte) error
}

// transcoding is a decoder's side of a Transcoder.
type transcoding struct {
	Transcoder
	view   View
	record kafka.Record
}

// Transcode makes the decoder read records through t.
func (d *Decoder) Transcode(t Transcoder) { d.transcoding = &transcoding{Transcoder: t} }

// ReadsKey reports whether anything depends on a record's key.
func (s *Source) ReadsKey() bool {
	return s.NeedsTable() || slices.ContainsFunc(s.spec.Fields, func(f FieldSpec) bool { return f.From.Root == FromKey })
}

// transcode returns a copy of r in JSON. A key that is one string becomes its
// text, so that it reads the same as a plain key.
func (d *Decoder) transcode(r *kafka.Record) (*kafka.Record, error) {
	const keptBytes = 1 << 20
	t := d.transcoding
	if t.view.JSON = t.view.JSON[:0]; cap(t.view.JSON) > keptBytes {
		t.view.JSON = nil
	}
	t.record = *r
	if r.Value != nil {
		if err := cmp.Or(t.Value(&t.view, r.Value), t.view.Check(0)); err != nil {
			return nil, badRecord("the value %v", err)
		}
		t.record.Value = t.view.JSON
	}
	start := len(t.view.JSON)
	binary, err := t.Key(&t.view, r.Key)
	switch key := t.view.JSON[start:]; {
	case err != nil:
		return nil, badRecord("the key %v; key_format: plain reads keys as they are", err)
	case !binary:
	case len(t.view.JSON) > MaxViewBytes:
		return nil, badRecord("the record %v", errViewTooLarge)
	case isNull(asString(key)):
		t.record.Key = nil
	case key[0] == '"':
		t.record.Key = append(key[len(key):], d.scratch.unquote(asString(key))...)
	default:
		t.record.Key = key
	}
	return &t.record, nil
}

// ConnectUnit returns what the numbers of one of Kafka Connect's named types count, or 0.
func ConnectUnit(name string) time.Duration { return timeUnits[name] }

// A Shape says what the keys or the values of a sink hold.
type Shape struct {
	Fields record.Schema
	// Positions says where each field is in a row.
	Positions []int
	// OpField, if set, names a string that precedes the fields.
	OpField string
	// Envelope puts the fields in the before and after of a Debezium event.
	Envelope bool
}

// A BinaryWriter writes one Shape, and is safe for concurrent use. The size of
// a row may depend neither on op nor on the half of an envelope that it is in.
type BinaryWriter interface {
	// AppendRow ignores op unless the shape has an OpField.
	AppendRow(dst []byte, op record.Op, row record.Row) []byte
	// AppendEnvelope takes nil for an absent half.
	AppendEnvelope(dst []byte, before, after record.Row, op byte) []byte
}

// KeyShape describes the sink's keys.
func (s *Sink) KeyShape() Shape {
	shape := Shape{Positions: s.spec.Key}
	for _, i := range s.spec.Key {
		shape.Fields = append(shape.Fields, s.spec.Schema[i])
	}
	return shape
}

// ValueShape describes the sink's values.
func (s *Sink) ValueShape() Shape {
	shape := Shape{Fields: s.spec.Schema, Envelope: s.spec.Changelog == Debezium}
	for i := range shape.Fields {
		shape.Positions = append(shape.Positions, i)
	}
	if s.spec.Changelog == Retract {
		shape.OpField = s.spec.OpField
	}
	return shape
}

// Binary returns a copy of the sink that writes keys and values with the writers that are not nil.
func (s *Sink) Binary(key, value BinaryWriter) *Sink {
	binary := *s
	binary.binaryKey, binary.binaryValue = key, value
	return &binary
}
