package format

import "github.com/mullion/mullion/record"

// An EventLayout describes the rows of a raw event of an upsert or Debezium
// source: the declared fields, then the Kafka key, then a bitmap of the fields
// whose values the event left out.
//
// In a keyed event, New replaces the row that has its key, and Old only names a
// row to delete. An event with no key at all holds whole rows in both halves.
//
// Beside a primary key, the Kafka key is set only if it does not hold that key.
// The primary key of an Old may then be unknown, and only an index of the Kafka
// keys can tell which rows it means.
type EventLayout struct {
	Declared   record.Schema
	PrimaryKey []int
}

// KafkaKey returns the position of the hidden field with the Kafka key.
func (l EventLayout) KafkaKey() int { return len(l.Declared) }

func (l EventLayout) bitmap() int { return len(l.Declared) + 1 }

// Keyed reports whether anything identifies the row.
func (l EventLayout) Keyed(row record.Row) bool {
	return len(l.PrimaryKey) > 0 || !row[l.KafkaKey()].IsNull()
}

// Complete reports whether the event gave the values of all fields.
func (l EventLayout) Complete(row record.Row) bool { return row[l.bitmap()].IsNull() }

// Unavailable reports whether the event left out a field, which is then null in the row.
func (l EventLayout) Unavailable(row record.Row, field int) bool {
	bitmap := row[l.bitmap()].Text()
	return field/8 < len(bitmap) && bitmap[field/8]&(1<<(field%8)) != 0
}
