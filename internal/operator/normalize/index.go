package normalize

import (
	"bytes"
	"slices"

	"github.com/mullion/mullion/internal/format"
	"github.com/mullion/mullion/internal/operator"
	"github.com/mullion/mullion/record"
	"github.com/mullion/mullion/statestore"
)

// An index lists the primary keys that were written under each Kafka key. It
// sits in the source partition, where all of a Kafka key's events pass, and
// gives each delete the primary key by which it is shuffled and applied.
type index struct {
	layout  format.EventLayout
	host    operator.Host
	entries *statestore.OrderedCells[entry]

	oldEntry, newEntry, from, to []byte
	row                          record.Row
	change                       record.Change
}

// NewIndex returns the operator that stands first after a source that
// NeedsIndex. It takes and emits raw events.
func NewIndex(layout format.EventLayout, env operator.Env) operator.Operator {
	return &index{layout: layout, host: env.Host, entries: statestore.NewOrderedCells(env.Region, cellsTag, entryCodec{})}
}

func (x *index) AdvanceWatermark(int64) error { return nil }

func (x *index) Receive(c *record.Change) error {
	event := c.New
	if event == nil {
		event = c.Old
	}
	if event[x.layout.KafkaKey()].IsNull() {
		return x.host.Emit(c)
	}
	x.newEntry = x.newEntry[:0]
	if c.New != nil {
		x.newEntry = x.appendEntry(x.newEntry, c.New)
	}
	if c.Old != nil {
		if err := x.delete(c.Old, c.OldTime); err != nil {
			return err
		}
	}
	if c.New == nil {
		return nil
	}
	if held := x.entries.Get(x.newEntry); held == nil || held.deleted {
		held, _ = x.entries.Upsert(x.newEntry)
		held.deleted = false
	}
	_, x.change = c.Split()
	return x.host.Emit(&x.change)
}

func (x *index) appendEntry(dst []byte, event record.Row) []byte {
	return record.AppendFields(record.AppendValue(dst, event[x.layout.KafkaKey()]), event, x.layout.PrimaryKey)
}

func (x *index) delete(old record.Row, time int64) error {
	x.oldEntry = x.appendEntry(x.oldEntry[:0], old)
	x.from = record.AppendValue(x.from[:0], old[x.layout.KafkaKey()])
	x.to = append(append(x.to[:0], x.from...), 0xFF) // above the tag of any value
	if x.namesItsRow(old) {
		x.forget(old)
		x.change = record.Change{Old: old, OldTime: time}
		return x.host.Emit(&x.change)
	}
	x.row = append(x.row[:0], old...)
	for key := range x.entries.Ascend(x.from, x.to) {
		if bytes.Equal(key, x.newEntry) {
			continue
		}
		r := record.NewReader(key[len(x.from):])
		for _, i := range x.layout.PrimaryKey {
			x.row[i] = r.Value()
		}
		if err := r.Err(); err != nil {
			return err
		}
		x.entries.Delete(key)
		x.change = record.Change{Old: x.row, OldTime: time}
		if err := x.host.Emit(&x.change); err != nil {
			return err
		}
	}
	return nil
}

// forget removes the entry of a row. A deleted one that looks like filler is
// only marked, for as long as its Kafka key has other rows: were its delete
// delivered again and taken for filler, they would all go with it.
func (x *index) forget(old record.Row) {
	if isUpdate := len(x.newEntry) > 0; !isUpdate && x.looksLikeFiller(old) {
		held, _ := x.entries.Upsert(x.oldEntry)
		held.deleted = true
	} else {
		x.entries.Delete(x.oldEntry)
	}
	for _, held := range x.entries.Ascend(x.from, x.to) {
		if !held.deleted {
			return
		}
	}
	for key := range x.entries.Ascend(x.from, x.to) {
		x.entries.Delete(key)
	}
}

func (x *index) looksLikeFiller(old record.Row) bool {
	return slices.ContainsFunc(x.layout.PrimaryKey, func(i int) bool { return isBlank(old[i]) })
}

// namesItsRow tells a real primary key from the filler in an event that gives
// only its Kafka key: null or, from Debezium for a NOT NULL column, "" or 0.
// A real 0 that the index never held passes for filler. The other columns cannot
// settle it, since they may be filled with their defaults. Nor can the number of
// rows under the Kafka key: a second snapshot leaves two under a unique one.
func (x *index) namesItsRow(old record.Row) bool {
	if !x.looksLikeFiller(old) {
		return true
	}
	given := slices.ContainsFunc(x.layout.PrimaryKey, func(i int) bool { return !old[i].IsNull() })
	return given && x.entries.Get(x.oldEntry) != nil
}

func isBlank(v record.Value) bool {
	if v.Kind() == record.KindDecimal {
		return v.Decimal().Sign() == 0
	}
	return v.Text() == "" && v.Int() == 0
}

type entry struct{ deleted bool }

type entryCodec struct{}

// Append always writes a byte, since an empty value could be taken for a tombstone.
func (entryCodec) Append(dst []byte, e *entry) []byte {
	if e.deleted {
		return append(dst, 1)
	}
	return append(dst, 0)
}

func (entryCodec) Decode(src []byte, e *entry) error {
	e.deleted = bytes.Equal(src, []byte{1})
	return nil
}

func (entryCodec) Size(*entry) int { return 0 }
