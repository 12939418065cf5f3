package format

import (
	"slices"

	"github.com/mullion/mullion/internal/format/debezium"
	"github.com/mullion/mullion/internal/format/document"
	"github.com/mullion/mullion/internal/format/json"
	"github.com/mullion/mullion/internal/kafka"
	"github.com/mullion/mullion/record"
)

// An envelope holds what a decoder needs for Debezium's events alone.
type envelope struct {
	key, value        *debezium.Wrapper
	op, before, after *document.Node
	// oldColumns and newColumns are the fields from the value, in before and in after.
	oldColumns, newColumns []column
	// primaryKey is the part of the primary key that is from the value.
	primaryKey []keyColumn
	old        record.Row
	canonical  json.Canonicalizer
}

type column struct {
	binding
	// top is the column that holds the field, which is what can be unavailable.
	top *document.Node
}

// A keyColumn is bound to before, and is most often in the Kafka key too.
type keyColumn struct {
	binding
	inKey *document.Node
}

func newEnvelope(d *Decoder) *envelope {
	e := &envelope{
		op: d.value.Want("op"), before: d.value.Descend("before"), after: d.value.Descend("after"),
		old: make(record.Row, len(d.row)),
	}
	var inValue, inKey [][]string
	for i := range d.source.spec.Fields {
		f := &d.source.spec.Fields[i]
		keys := f.From.Keys
		inValue = append(inValue, append([]string{"after"}, keys...))
		inKey = append(inKey, keys)
		if f.From.Root != FromValue {
			continue
		}
		top := keys[:min(1, len(keys))]
		old := newBinding(i, f, e.before.Want(keys...))
		e.oldColumns = append(e.oldColumns, column{old, e.before.Want(top...)})
		e.newColumns = append(e.newColumns, column{newBinding(i, f, e.after.Want(keys...)), e.after.Want(top...)})
		if slices.Contains(d.layout.PrimaryKey, i) {
			e.primaryKey = append(e.primaryKey, keyColumn{old, d.key.Want(keys...)})
		}
	}
	e.value = debezium.NewWrapper(&d.value, inValue)
	e.key = debezium.NewWrapper(&d.key, inKey)
	return e
}

func (d *Decoder) decodeEvent(r *kafka.Record) error {
	e := d.envelope
	if d.binary != nil {
		e.value.Bind(d.binary.value.Root())
	} else if err := e.value.Parse(&d.converter.parser, asString(r.Value)); err != nil {
		return badRecord("the value %v", err)
	}
	if d.value.IsNull() {
		return ErrTombstone // as some converters write it
	}
	if e.op.IsNull() {
		return badRecord(`the value has no "op", so it is not a Debezium event; ` +
			"for rows that were taken out of their events, set changelog: upsert")
	}
	switch op := d.converter.text(e.op.Datum); op {
	case "c", "r", "u", "d":
		return d.decodeChange(r, op)
	case "m":
		return nil // a message in the database's log, about no row
	case "t":
		return badRecord("the table was truncated, and the event does not name the rows: they still count in the results. " +
			"Use DELETE on captured tables, or reset the pipeline and take a new snapshot")
	default:
		return badRecord(`"op" is %s, but a Debezium event has c, r, u or d`, Quote(op))
	}
}

func (d *Decoder) decodeChange(r *kafka.Record, op string) error {
	e := d.envelope
	clear(d.row)
	if err := d.readEventKey(r.Key); err != nil {
		return err
	}
	if err := d.readRecordFields(r); err != nil {
		return err
	}
	d.parseJSONColumns(e.before)
	d.parseJSONColumns(e.after)
	var change record.Change
	var err error
	if op == "u" || op == "d" {
		if change.Old, err = d.readBefore(op); err != nil {
			return err
		}
	}
	if op != "d" {
		if e.after.Kind() != document.Object {
			return badRecord(`op is %q, but "after" is %s, not a row`, op, d.converter.describe(e.after.Datum))
		}
		if err := d.readImage(d.row, e.newColumns); err != nil {
			return err
		}
		change.New = d.row
		if change.Old != nil && d.layout.Keyed(d.row) && change.Old.EqualAt(d.row, d.layout.PrimaryKey) {
			change.Old = nil
		}
	}
	d.changes = append(d.changes, change)
	return nil
}

// parseJSONColumns lets paths lead into the columns of a row that hold a JSON
// object in a string, which is how the connectors send json and jsonb.
func (d *Decoder) parseJSONColumns(image *document.Node) {
	for _, column := range image.Children {
		if column.Children == nil || column.Kind() != document.String {
			continue
		}
		text := column.Datum
		if d.converter.parser.Parse(d.converter.text(text), column, MaxDepth) != nil {
			column.Clear() // it is only text, and a path through it gives null
		}
		column.Datum = text
	}
}

// readEventKey fills the fields from the key, and the hidden one that holds it.
func (d *Decoder) readEventKey(key []byte) (err error) {
	e := d.envelope
	// In Flink the rows of a table with no primary key may share a Kafka key, so its events are taken at their word.
	atItsWord := d.converter.dialect != Native && len(d.layout.PrimaryKey) == 0 && d.ofKey == nil
	if len(key) == 0 || atItsWord {
		e.key.Clear()
		d.keyText = nil
		return nil
	}
	parseErr := e.key.Parse(&d.converter.parser, asString(key))
	if d.ofKey != nil {
		if err := d.checkKey(parseErr); err != nil {
			return err
		}
	}
	switch {
	case parseErr != nil: // another converter wrote it, and its bytes will do
		e.key.Clear()
		d.row[d.layout.KafkaKey()] = record.String(asString(key))
	case d.key.IsNull():
		d.keyText = nil
	default:
		compact := d.converter.compactJSON(d.key.Datum)
		d.keyText = asBytes(compact)
		if !d.keyHoldsPrimaryKey() {
			d.row[d.layout.KafkaKey()] = record.String(e.canonical.Text(compact))
		}
	}
	for i := range d.ofKey {
		b := &d.ofKey[i]
		if d.row[b.index], err = d.converter.fromConnect(b.node.Datum, &b.target, e.key.Type(b.index)); err != nil {
			return badField(b.spec, err)
		}
	}
	return nil
}

func (d *Decoder) keyHoldsPrimaryKey() bool {
	return len(d.layout.PrimaryKey) > 0 &&
		!slices.ContainsFunc(d.envelope.primaryKey, func(c keyColumn) bool { return !c.inKey.Present() })
}

// readBefore returns the Old half of an update or a delete, or nil if it adds
// nothing. Of a keyed event it reads only the key: in place of the other
// columns, PostgreSQL's connector writes nulls, zeros and defaults.
func (d *Decoder) readBefore(op string) (record.Row, error) {
	e := d.envelope
	if !d.layout.Keyed(d.row) {
		if e.before.Kind() != document.Object {
			return nil, badRecord(`op is %q, but the event has no key and no "before", so its row is unknown; `+
				"set primary_key, or REPLICA IDENTITY FULL on the table", op)
		}
		copy(e.old, d.row)
		return e.old, d.readImage(e.old, e.oldColumns)
	}
	clear(e.old)
	e.old[d.layout.KafkaKey()] = d.row[d.layout.KafkaKey()]
	for _, i := range d.layout.PrimaryKey {
		e.old[i] = d.row[i]
	}
	found, err := d.readOldPrimaryKey(op)
	switch {
	case err != nil || found || !e.old[d.layout.KafkaKey()].IsNull():
		return e.old, err
	case op == "d":
		return nil, badRecord(`op is "d", but neither the key nor "before" holds the primary key (%s); `+
			"set REPLICA IDENTITY FULL on the table", e.primaryKey[0].spec.From)
	}
	return nil, nil
}

// readOldPrimaryKey reports whether the event says what the primary key was.
func (d *Decoder) readOldPrimaryKey(op string) (found bool, err error) {
	e := d.envelope
	for i := range e.primaryKey {
		c := &e.primaryKey[i]
		datum, connect := c.node.Datum, e.value.Type(c.index)
		if c.inKey.Present() && (op == "d" || datum.IsNull()) {
			datum, connect = c.inKey.Datum, e.key.Type(c.index)
			found = true
		}
		if e.old[c.index], err = d.converter.fromConnect(datum, &c.target, connect); err != nil {
			return false, badField(c.spec, err)
		}
		found = found || !datum.IsNull()
	}
	return found || e.primaryKey == nil, nil
}

// inJSONColumn is the type of what is inside a json column, where Connect has spelled nothing.
var inJSONColumn = &debezium.Type{Form: debezium.Text}

// readImage fills a row from before or after.
func (d *Decoder) readImage(row record.Row, columns []column) (err error) {
	converter := &d.converter
	var unavailable []byte
	for i := range columns {
		c := &columns[i]
		if converter.isPlaceholder(c.top.Datum) {
			if unavailable == nil {
				unavailable = asBytes(converter.keep(append(converter.buffer, make([]byte, len(d.layout.Declared)/8+1)...)))
				row[d.layout.bitmap()] = record.String(asString(unavailable))
			}
			unavailable[c.index/8] |= 1 << (c.index % 8)
			continue
		}
		connect := d.envelope.value.Type(c.index)
		if c.node != c.top && c.top.Kind() == document.String {
			connect = inJSONColumn
		}
		if row[c.index], err = converter.fromConnect(c.node.Datum, &c.target, connect); err != nil {
			return badField(c.spec, err)
		}
	}
	return nil
}
