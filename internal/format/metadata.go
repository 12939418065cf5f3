package format

import (
	"slices"
	"strconv"

	"github.com/mullion/mullion/internal/kafka"
	"github.com/mullion/mullion/record"
)

// readKeyFields fills the fields that are at a path in the key.
func (d *Decoder) readKeyFields(key []byte) error {
	if d.ofKey == nil {
		return nil
	}
	if len(key) == 0 {
		d.key.forget()
	} else if err := d.checkKey(d.key.parse(asString(key), MaxDepth)); err != nil {
		return err
	}
	return d.fill(d.row, d.ofKey)
}

// checkKey judges a parsed key from which fields are read.
func (d *Decoder) checkKey(parseErr error) error {
	const hint = "from: key reads the whole key as text"
	if parseErr != nil {
		return badField(d.ofKey[0].spec, "the key %v; %s", parseErr, hint)
	}
	if root := &d.key.root; !root.isObject() && !root.isNull() {
		return badField(d.ofKey[0].spec, "the key is %s, not an object; %s", describe(root.raw), hint)
	}
	return nil
}

// readRecordFields fills the fields that are the whole key, a header or metadata.
func (d *Decoder) readRecordFields(r *kafka.Record) (err error) {
	for _, b := range d.ofRecord {
		if d.row[b.index], err = d.recordField(r, b.spec); err != nil {
			return err
		}
	}
	return nil
}

func (d *Decoder) recordField(r *kafka.Record, f *FieldSpec) (record.Value, error) {
	switch f.From.Root {
	case FromKey:
		return d.fromBytes(d.keyText, f)
	case FromHeader:
		value, _ := headerOf(r, f.From.Keys[0])
		return d.fromBytes(value, f)
	case FromTopic:
		return record.String(r.Topic), nil
	case FromPartition:
		return d.fromInt(int64(r.Partition), f)
	case FromOffset:
		return d.fromInt(r.Offset, f)
	default:
		return d.fromKafkaTime(r.Timestamp, f)
	}
}

// headerOf returns the last header of a name, as the Java client does.
func headerOf(r *kafka.Record, name string) (value []byte, found bool) {
	for _, h := range slices.Backward(r.Headers) {
		if h.Key == name {
			return h.Value, true
		}
	}
	return nil, false
}

func (d *Decoder) fromBytes(b []byte, f *FieldSpec) (record.Value, error) {
	text := asString(b)
	if b == nil || text == "" && f.Type.Kind != record.KindString {
		return record.Value{}, nil
	}
	if f.Type.Kind == record.KindJSON {
		if err := d.loose.parse(text, MaxDepth); err != nil {
			return record.Value{}, badField(f, "it %v", err)
		}
		return d.scratch.fromJSON(d.loose.root.raw, f)
	}
	if err := checkUTF8(text); err != nil {
		return record.Value{}, badField(f, "it %v", err)
	}
	return fromText(text, f)
}

func (d *Decoder) fromInt(n int64, f *FieldSpec) (record.Value, error) {
	if f.Type.Kind == record.KindInt {
		return record.Int(n), nil
	}
	return fromText(d.scratch.keep(strconv.AppendInt(d.scratch.buffer, n, 10)), f)
}

func (d *Decoder) fromKafkaTime(millis int64, f *FieldSpec) (record.Value, error) {
	const noTimestamp = -1
	switch {
	case millis == noTimestamp:
		return record.Value{}, nil
	case f.Type.Kind != record.KindTimestamp:
		return d.fromInt(millis, f)
	case !inTimeRange(millis):
		return record.Value{}, badField(f, "%d milliseconds since the epoch is not in the years 0000 to 9999", millis)
	}
	return record.Timestamp(millis), nil
}
