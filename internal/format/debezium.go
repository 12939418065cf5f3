package format

import (
	"slices"
	"strings"

	"github.com/mullion/mullion/internal/kafka"
	"github.com/mullion/mullion/record"
)

// An envelope holds what a decoder needs for Debezium's events alone.
type envelope struct {
	op, before, after *node
	// oldColumns and newColumns are the fields from the value, in before and in after.
	oldColumns, newColumns []column
	// identity is the part of the primary key that is from the value.
	identity []identityColumn
	old      record.Row

	variable        document
	scale, unscaled *node
	canonical       canonicalizer
}

type column struct {
	binding
	// top is the column that holds the field, which is what can be unavailable.
	top *node
}

// An identityColumn is bound to before, and is most often in the Kafka key too.
type identityColumn struct {
	binding
	inKey *node
}

func newEnvelope(d *Decoder) *envelope {
	root, fields := &d.value.root, d.source.spec.Fields
	e := &envelope{op: root.want("op"), before: root.descend("before"), after: root.descend("after"), old: make(record.Row, len(d.row))}
	e.scale, e.unscaled = e.variable.root.want("scale"), e.variable.root.want("value")
	var inValue, inKey [][]string
	for i := range fields {
		f := &fields[i]
		inValue, inKey = append(inValue, append([]string{"after"}, f.From.Keys...)), append(inKey, f.From.Keys)
		if f.From.Root != FromValue {
			continue
		}
		keys, top := f.From.Keys, f.From.Keys[:min(1, len(f.From.Keys))]
		old := binding{i, f, e.before.want(keys...)}
		e.oldColumns = append(e.oldColumns, column{old, e.before.want(top...)})
		e.newColumns = append(e.newColumns, column{binding{i, f, e.after.want(keys...)}, e.after.want(top...)})
		if slices.Contains(d.layout.PrimaryKey, i) {
			e.identity = append(e.identity, identityColumn{old, d.key.root.want(keys...)})
		}
	}
	d.value.expectWrapper(inValue)
	d.key.expectWrapper(inKey)
	return e
}

func (d *Decoder) decodeEvent(r *kafka.Record) error {
	e := d.envelope
	if err := d.value.unwrap(asString(r.Value)); err != nil {
		return badRecord("the value %v", err)
	}
	if d.value.root.isNull() {
		return ErrTombstone // as some converters write it
	}
	if e.op.isNull() {
		return badRecord(`the value has no "op", so it is not a Debezium event; for rows that were taken out of their events, set changelog: upsert`)
	}
	switch op := d.scratch.text(e.op.raw); op {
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
	d.openDocuments(e.before)
	d.openDocuments(e.after)
	var change record.Change
	var err error
	if op == "u" || op == "d" {
		if change.Old, err = d.readBefore(op); err != nil {
			return err
		}
	}
	if op != "d" {
		if !e.after.isObject() {
			return badRecord(`op is %q, but "after" is %s, not a row`, op, describe(e.after.raw))
		}
		if change.New, err = d.row, d.readImage(d.row, e.newColumns); err != nil {
			return err
		}
		if change.Old != nil && d.layout.Keyed(d.row) && change.Old.EqualAt(d.row, d.layout.PrimaryKey) {
			change.Old = nil
		}
	}
	d.changes = append(d.changes, change)
	return nil
}

// openDocuments lets paths lead into the columns of a row that hold a JSON
// object in a string, which is how the connectors send json and jsonb.
func (d *Decoder) openDocuments(image *node) {
	for _, column := range image.children {
		if raw := column.raw; column.children != nil && strings.HasPrefix(raw, `"`) {
			if scan(d.scratch.unquote(raw), column, MaxDepth) != nil {
				column.forget() // it is only text, and a path through it gives null
			}
			column.raw = raw
		}
	}
}

// readEventKey fills the fields from the key, and the hidden one that holds it.
func (d *Decoder) readEventKey(key []byte) (err error) {
	d.key.forget()
	if len(key) == 0 {
		d.keyText = nil
		return nil
	}
	parseErr := d.key.unwrap(asString(key))
	if d.ofKey != nil {
		if err := d.checkKey(parseErr); err != nil {
			return err
		}
	}
	switch {
	case parseErr != nil: // another converter wrote it, and its bytes will do
		d.key.forget()
		d.row[d.layout.KafkaKey()] = record.String(asString(key))
	case d.key.root.isNull():
		d.keyText = nil
	default:
		compact := d.scratch.keep(appendCompact(d.scratch.buffer, d.key.text))
		if d.keyText = asBytes(compact); !d.keyHoldsPrimaryKey() {
			d.row[d.layout.KafkaKey()] = record.String(d.envelope.canonical.text(compact, &d.scratch))
		}
	}
	for _, b := range d.ofKey {
		if d.row[b.index], err = d.fromConnect(b.node.raw, b.spec, d.key.logicalType(b.index)); err != nil {
			return err
		}
	}
	return nil
}

func (d *Decoder) keyHoldsPrimaryKey() bool {
	return len(d.layout.PrimaryKey) > 0 &&
		!slices.ContainsFunc(d.envelope.identity, func(c identityColumn) bool { return c.inKey.raw == "" })
}

// readBefore returns the Old half of an update or a delete, or nil if it adds
// nothing. Of a keyed event it reads only the key: in place of the other
// columns, PostgreSQL's connector writes nulls, zeros and defaults.
func (d *Decoder) readBefore(op string) (record.Row, error) {
	e := d.envelope
	if !d.layout.Keyed(d.row) {
		if !e.before.isObject() {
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
	found, err := d.readIdentity(op)
	switch {
	case err != nil || found || !e.old[d.layout.KafkaKey()].IsNull():
		return e.old, err
	case op == "d":
		return nil, badRecord(`op is "d", but neither the key nor "before" holds the primary key (%s); `+
			"set REPLICA IDENTITY FULL on the table", e.identity[0].spec.From)
	}
	return nil, nil
}

// readIdentity reports whether the event says what the primary key was.
func (d *Decoder) readIdentity(op string) (found bool, err error) {
	e := d.envelope
	for _, c := range e.identity {
		raw, from := c.node.raw, &d.value
		if c.inKey.raw != "" && (op == "d" || isNull(raw)) {
			raw, from, found = c.inKey.raw, &d.key, true
		}
		if e.old[c.index], err = d.fromConnect(raw, c.spec, from.logicalType(c.index)); err != nil {
			return false, err
		}
		found = found || !isNull(raw)
	}
	return found || e.identity == nil, nil
}

func (d *Decoder) readImage(row record.Row, columns []column) (err error) {
	var unavailable []byte
	for _, c := range columns {
		if !d.scratch.isPlaceholder(c.top.raw) {
			logical := d.value.logicalType(c.index)
			if c.node != c.top && strings.HasPrefix(c.top.raw, `"`) {
				logical.form = plainText // Connect has spelled nothing inside a document
			}
			if row[c.index], err = d.fromConnect(c.node.raw, c.spec, logical); err != nil {
				return err
			}
			continue
		}
		if unavailable == nil {
			unavailable = asBytes(d.scratch.keep(append(d.scratch.buffer, make([]byte, len(d.layout.Declared)/8+1)...)))
			row[d.layout.bitmap()] = record.String(asString(unavailable))
		}
		unavailable[c.index/8] |= 1 << (c.index % 8)
	}
	return nil
}
