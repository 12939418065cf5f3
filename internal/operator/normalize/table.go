// Package normalize turns the raw events of an upsert or Debezium source into a
// well-formed changelog, by keeping the last row for each key.
//
// What is retracted is always the row that was emitted, never what an event
// says of the past. So events may be delivered twice, and need no old values.
//
// The table stores one cell for each row. In the forms of package record:
//
//	key    the fields of the primary key, or else the bytes of the Kafka key
//	value  the event time, the Kafka key if the index holds the row or else null, the fields
//
// The index stores one cell for each row whose Kafka key lacks its primary key:
//
//	key    the Kafka key as a string value, the fields of the primary key
//	value  the byte 0, or 1 for a deleted row whose primary key looks like filler
package normalize

import (
	"bytes"
	"log/slog"

	"github.com/mullion/mullion/internal/format"
	"github.com/mullion/mullion/internal/operator"
	"github.com/mullion/mullion/record"
	"github.com/mullion/mullion/statestore"
)

const cellsTag = 0

type table struct {
	layout format.EventLayout
	env    operator.Env
	rows   *statestore.Cells[stored]
	warned bool

	key, encoded []byte
	old, new     record.Row
	change       record.Change
}

// New returns the operator that takes raw events and emits the declared fields.
func New(layout format.EventLayout, env operator.Env) operator.Operator {
	return &table{layout: layout, env: env, rows: statestore.NewCells(env.Region, cellsTag, storedCodec{len(layout.Declared)})}
}

func (t *table) AdvanceWatermark(int64) error { return nil }

func (t *table) Receive(c *record.Change) error {
	if c.Old != nil && !t.layout.Keyed(c.Old) || c.New != nil && !t.layout.Keyed(c.New) {
		return t.believe(c)
	}
	if c.Old != nil && (c.New == nil || !c.Old.EqualAt(c.New, t.layout.PrimaryKey)) {
		if err := t.delete(c.Old); err != nil {
			return err
		}
	}
	if c.New == nil {
		return nil
	}
	return t.put(c.New, c.NewTime)
}

// believe takes an event with no key at its word.
func (t *table) believe(c *record.Change) error {
	t.change = *c
	if c.Old != nil {
		t.change.Old = c.Old[:len(t.layout.Declared)]
	}
	if c.New != nil {
		t.change.New = t.complete(c.New, t.change.Old)
	}
	if c.Old != nil && c.New != nil && t.change.Old.Equal(t.change.New) {
		return nil
	}
	return t.env.Host.Emit(&t.change)
}

func (t *table) delete(event record.Row) error {
	held := t.rows.Get(t.keyOf(event))
	if held == nil {
		return nil
	}
	owner := t.load(held)
	if by := t.owner(event); !by.IsNull() && !owner.IsNull() && !by.Equal(owner) {
		return nil // the row has since been written under another Kafka key
	}
	t.rows.Delete(t.key)
	return t.env.Host.Emit(&t.change)
}

func (t *table) put(event record.Row, time int64) error {
	var owner record.Value
	t.change = record.Change{}
	if held := t.rows.Get(t.keyOf(event)); held != nil {
		owner = t.load(held)
	}
	t.change.New, t.change.NewTime = t.complete(event, t.change.Old), time
	if t.change.Old == nil || !t.change.Old.Equal(t.change.New) {
		// Emit comes first because both halves may point into the cell.
		if err := t.env.Host.Emit(&t.change); err != nil {
			return err
		}
	} else if time = t.change.OldTime; owner.Equal(t.owner(event)) {
		return nil
	}
	t.encoded = record.AppendRow(record.AppendValue(record.AppendInt(t.encoded[:0], time), t.owner(event)), t.change.New)
	cell, _ := t.rows.Upsert(t.key)
	if cap(*cell) > 2*len(t.encoded) {
		*cell = nil
	}
	*cell = append((*cell)[:0], t.encoded...)
	return nil
}

func (t *table) keyOf(event record.Row) []byte {
	if len(t.layout.PrimaryKey) > 0 {
		t.key = record.AppendFields(t.key[:0], event, t.layout.PrimaryKey)
	} else {
		t.key = append(t.key[:0], event[t.layout.KafkaKey()].Text()...)
	}
	return t.key
}

// owner returns the Kafka key under which the index lists the row, or null.
func (t *table) owner(event record.Row) record.Value {
	if len(t.layout.PrimaryKey) == 0 {
		return record.Value{}
	}
	return event[t.layout.KafkaKey()]
}

// load makes t.change the deletion of a stored row.
func (t *table) load(held *stored) (owner record.Value) {
	r := record.NewReader(*held)
	time, owner := r.Int(), r.Value()
	t.old = r.Row(t.old[:0], len(t.layout.Declared))
	t.change = record.Change{Old: t.old, OldTime: time}
	return owner
}

// complete returns the declared fields, with those that the event left out taken from old.
func (t *table) complete(event, old record.Row) record.Row {
	if t.layout.Complete(event) {
		return event[:len(t.layout.Declared)]
	}
	t.new = append(t.new[:0], event[:len(t.layout.Declared)]...)
	for i := range t.new {
		switch {
		case !t.layout.Unavailable(event, i):
		case old != nil:
			t.new[i] = old[i]
		default:
			t.countUnavailable(i)
		}
	}
	return t.new
}

func (t *table) countUnavailable(field int) {
	t.env.Counters.UnavailableValues++
	if !t.warned {
		t.warned = true
		t.env.Logger.Warn("Debezium left out an unchanged TOASTed value of a row that is not held, as after a change of its primary key, "+
			"so the field is null; set REPLICA IDENTITY FULL on the table to get it", slog.String("field", t.layout.Declared[field].Name))
	}
}

// A stored row stays encoded in the cache, where that takes a fraction of the memory.
type stored []byte

type storedCodec struct{ width int }

func (storedCodec) Append(dst []byte, cell *stored) []byte { return append(dst, *cell...) }

func (c storedCodec) Decode(src []byte, cell *stored) error {
	*cell = bytes.Clone(src) // put writes over it
	r := record.NewReader(src)
	r.Int()
	for range 1 + c.width {
		r.Value()
	}
	return r.Err()
}

func (storedCodec) Size(cell *stored) int { return cap(*cell) }
