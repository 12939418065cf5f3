package format

import (
	"slices"
	"time"

	"github.com/mullion/mullion/internal/kafka"
	"github.com/mullion/mullion/record"
)

// A Decoder reads the records of one task.
type Decoder struct {
	source *Source
	layout EventLayout
	warn   func(message string)
	// early is true until the survey has seen enough records.
	early bool
	// transcoding is nil for JSON.
	transcoding *transcoding

	value, key, item wrapped
	// loose parses a key or a header that is wanted as json.
	loose document
	// Each field is in one of these, by where it comes from.
	ofValue, ofItem, ofKey, ofRecord []binding
	op, array                        *node
	envelope                         *envelope
	// keyText is the key without any wrapper, and nil if it is null.
	keyText []byte

	scratch scratch
	// row holds the fields that all the rows of a record share, which is most often its one row.
	row     record.Row
	items   []record.Value
	changes []record.Change
}

// A binding ties a field to its position in a row and its node in a document.
type binding struct {
	index int
	spec  *FieldSpec
	node  *node
}

// NewDecoder returns a decoder that reports likely mistakes in the pipeline to
// warn. Of all the decoders of a source, only one reports each.
func (s *Source) NewDecoder(warn func(message string)) *Decoder {
	d := &Decoder{source: s, layout: s.Layout(), warn: warn, early: true, row: make(record.Row, len(s.schema))}
	row := &d.value.root
	switch s.spec.Changelog {
	case Debezium:
		d.envelope = newEnvelope(d)
		row = d.envelope.after
	case Retract:
		d.op = row.want(s.spec.OpField)
		if s.explodes() {
			d.item.root.want(s.spec.OpField)
		}
	case Append, Upsert:
	}
	if s.explodes() {
		d.array = row.want(s.spec.Explode.Keys...)
	}
	for i := range s.spec.Fields {
		switch f := &s.spec.Fields[i]; {
		case f.From.Root == FromValue:
			d.ofValue = append(d.ofValue, binding{i, f, row.want(f.From.Keys...)})
		case f.From.Root == FromItem:
			d.ofItem = append(d.ofItem, binding{i, f, d.item.root.want(f.From.Keys...)})
		case f.From.Root == FromKey && len(f.From.Keys) > 0:
			d.ofKey = append(d.ofKey, binding{i, f, d.key.root.want(f.From.Keys...)})
		default:
			d.ofRecord = append(d.ofRecord, binding{i, f, nil})
		}
	}
	return d
}

// Decode returns the changes in a record, which may be none, with their times
// unset. They point into r and are valid until the next call. The error is a
// *BadRecordError or ErrTombstone.
func (d *Decoder) Decode(r *kafka.Record) ([]record.Change, error) {
	if size := len(r.Key) + len(r.Value); size > MaxRecordBytes {
		return nil, badRecord("the record has %d bytes; the limit is %d MiB", size, MaxRecordBytes>>20)
	}
	d.scratch.reset()
	var err error
	if d.transcoding != nil && (r.Value != nil || d.source.spec.Changelog == Upsert) {
		if r, err = d.transcode(r); err != nil {
			return nil, err
		}
	}
	d.changes, d.keyText = d.changes[:0], r.Key
	switch changelog := d.source.spec.Changelog; {
	case r.Value == nil && (changelog != Upsert || r.Key == nil):
		return nil, ErrTombstone
	case changelog == Debezium:
		err = d.decodeEvent(r)
	case changelog == Upsert:
		err = d.decodeUpsert(r)
	default:
		err = d.decodeRows(r)
	}
	if d.early {
		d.early = d.source.survey.observe(d, r, err == nil)
	}
	if err != nil {
		return nil, err
	}
	return d.changes, nil
}

// EndOfInput gives the warnings that were waiting for more records.
func (d *Decoder) EndOfInput() { d.source.survey.conclude(d.warn) }

func (d *Decoder) decodeRows(r *kafka.Record) error {
	if err := d.readRow(r); err != nil {
		return err
	}
	if d.array != nil {
		return d.explode()
	}
	return d.add(d.row)
}

// readRow fills d.row with all but the fields of an exploded element.
func (d *Decoder) readRow(r *kafka.Record) error {
	if err := d.value.parse(asString(r.Value), MaxDepth); err != nil {
		return badRecord("the value %v", err)
	}
	if root := &d.value.root; !root.isObject() && root.children != nil && root != d.array {
		if root.raw[0] == '[' && d.array == nil {
			return badRecord("the value is an array, not an object; to make a row of each element, set explode: value")
		}
		return badRecord("the value is %s, not an object", describe(root.raw))
	}
	if err := d.fill(d.row, d.ofValue); err != nil {
		return err
	}
	if err := d.readKeyFields(r.Key); err != nil {
		return err
	}
	return d.readRecordFields(r)
}

func (d *Decoder) fill(row record.Row, fields []binding) (err error) {
	for _, b := range fields {
		// Most fields are plain digits, and a call for each would cost as much as reading them.
		if kind := b.spec.Type.Kind; kind == record.KindInt {
			if n, ok := parseDigits(b.node.raw); ok {
				row[b.index] = record.Int(n)
				continue
			}
		} else if kind == record.KindTimestamp && b.spec.Unit == time.Millisecond {
			if n, ok := parseDigits(b.node.raw); ok && inTimeRange(n) {
				row[b.index] = record.Timestamp(n)
				continue
			}
		}
		if row[b.index], err = d.scratch.fromJSON(b.node.raw, b.spec); err != nil {
			return err
		}
	}
	return nil
}

// add makes a change of a row of an append or retract source.
func (d *Decoder) add(row record.Row) error {
	if d.op == nil {
		d.changes = append(d.changes, record.Change{New: row})
		return nil
	}
	name, raw := d.source.spec.OpField, d.op.raw
	if raw == "" && d.array != nil {
		raw = d.item.root.find(name).raw
	}
	if isNull(raw) {
		return badRecord("the value has no %q, which must be +I, -U, +U or -D; op_field names another key", name)
	}
	switch op := d.scratch.text(raw); op {
	case "+I", "+U":
		d.changes = append(d.changes, record.Change{New: row})
	case "-D", "-U":
		d.changes = append(d.changes, record.Change{Old: row})
	default:
		return badRecord("%q is %s, but must be +I, -U, +U or -D; op_field names another key", name, Quote(op))
	}
	return nil
}

func (d *Decoder) decodeUpsert(r *kafka.Record) error {
	keyed := len(d.layout.PrimaryKey) > 0
	change := record.Change{New: d.row}
	var err error
	switch {
	case r.Key == nil && !keyed:
		return badRecord("the record has no key, which changelog: upsert needs unless primary_key is set")
	case r.Value != nil:
		err = d.readRow(r)
	default:
		clear(d.row)
		change = record.Change{Old: d.row}
		if keyed && !d.source.NeedsIndex() {
			err = d.readPrimaryKey(r)
		}
	}
	d.row[d.layout.KafkaKey()] = record.Value{}
	if r.Key != nil && (!keyed || d.source.NeedsIndex()) {
		d.row[d.layout.KafkaKey()] = record.String(asString(r.Key))
	}
	d.changes = append(d.changes, change)
	return err
}

// readPrimaryKey reads a tombstone's primary key, all of which is in its Kafka key.
func (d *Decoder) readPrimaryKey(r *kafka.Record) error {
	if err := d.readKeyFields(r.Key); err != nil {
		return err
	}
	err := d.readRecordFields(r)
	for i := range d.layout.Declared {
		if !slices.Contains(d.layout.PrimaryKey, i) {
			d.row[i] = record.Value{}
		}
	}
	return err
}
