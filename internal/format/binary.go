package format

import (
	"cmp"
	"slices"

	"github.com/mullion/mullion/internal/format/document"
	"github.com/mullion/mullion/internal/kafka"
)

// A BinaryReader decodes the keys and values of a source that is not JSON. Every
// rule of a source then applies to the tree. Its errors make the record bad.
type BinaryReader interface {
	// Key reports false, and adds nothing, for a key that is to be read as it is.
	Key(into *document.Tree, key []byte) (bool, error)
	Value(into *document.Tree, value []byte) error
}

// binaryInput is a decoder's side of a BinaryReader.
type binaryInput struct {
	reader     BinaryReader
	key, value document.Tree
	record     kafka.Record
}

// ReadBinary makes the decoder read records through r. With nil, it reads JSON.
func (d *Decoder) ReadBinary(r BinaryReader) {
	if r != nil {
		d.binary = &binaryInput{reader: r}
	}
}

// ReadsKey reports whether anything depends on a record's key.
func (s *Source) ReadsKey() bool {
	return s.NeedsTable() || slices.ContainsFunc(s.spec.Fields, func(f FieldSpec) bool { return f.From.Root == FromKey })
}

// decode fills the tree of the value, and returns the record with its key as text.
//
// The key must become text, because that is what identifies a row of a table: its
// bytes change with the id of its schema. A key that is one string becomes that
// string, so that it reads the same as a plain key, and any other becomes JSON.
func (b *binaryInput) decode(r *kafka.Record, c *converter) (*kafka.Record, error) {
	b.value.Reset()
	if r.Value != nil {
		if err := cmp.Or(b.reader.Value(&b.value, r.Value), b.value.Check(0)); err != nil {
			return nil, badRecord("the value %v", err)
		}
	}
	b.key.Reset()
	isBinary, err := b.reader.Key(&b.key, r.Key)
	if err != nil {
		return nil, badRecord("the key %v; key_format: plain reads keys as they are", err)
	}
	if !isBinary {
		return r, nil
	}
	b.record = *r
	switch key := b.key.Root(); key.Kind() {
	case document.Null:
		b.record.Key = nil
	case document.String:
		b.record.Key = []byte{} // an empty key is not a null one
		if text := c.text(key); text != "" {
			b.record.Key = asBytes(text)
		}
	default:
		b.record.Key = asBytes(c.json(key))
	}
	if len(b.record.Key) > document.MaxJSONBytes {
		return nil, badRecord("the key %v", document.ErrTooLarge)
	}
	return &b.record, nil
}
