package format

import (
	"cmp"
	"slices"
	"time"

	"github.com/mullion/mullion/internal/kafka"
)

// A BinaryReader turns binary keys and values into JSON, to which every rule of
// a source then applies. Its errors make the record bad.
type BinaryReader interface {
	// Key reports false, and appends nothing, for a key that is to be read as it is.
	Key(into *View, key []byte) (bool, error)
	Value(into *View, value []byte) error
}

// transcoding is a decoder's side of a BinaryReader.
type transcoding struct {
	BinaryReader
	view   View
	record kafka.Record
}

// ReadBinary makes the decoder read records through t.
func (d *Decoder) ReadBinary(t BinaryReader) { d.transcoding = &transcoding{BinaryReader: t} }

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
