//go:build upgrade

package upgrade_test

import (
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	partitions = 2
	streamSize = 2400
	firstTime  = 1_704_067_200_000 // 2024-01-01
	timeStep   = 100               // ms of event time between events
	straggling = 1500              // ms; less than out_of_order
	// closingTime is that of the last record in each partition, which the pipelines filter out.
	closingTime = firstTime + 300_000

	users = 12
	// The first few users have no event after lastOfLeavers, so that a ttl expires their groups.
	leavers       = 3
	lastOfLeavers = 600
	// userPrefix starts each user's name. A shuffle frame that lacks it has only watermarks.
	userPrefix = "user-"
)

// An event is one record of the stream. All of a user's are in one partition, so they arrive in the
// order of their ids. Amounts are random 32-bit numbers, so a sum shows which events it holds.
type event struct {
	id, user, slot int
	amount, time   int64
}

func seededEvents() []event {
	random := rand.New(rand.NewPCG(1, 0))
	events := make([]event, streamSize)
	for i := range events {
		e := event{id: i + 1, user: random.IntN(users), slot: random.IntN(100), amount: 1 + random.Int64N(1<<32)}
		e.time = firstTime + int64(e.id)*timeStep - random.Int64N(straggling)
		if e.id > lastOfLeavers {
			e.user = leavers + random.IntN(users-leavers)
		}
		events[i] = e
	}
	return events
}

func userName(user int) string { return fmt.Sprint(userPrefix, user) }

func timestamp(ms int64) string { return time.UnixMilli(ms).UTC().Format("2006-01-02T15:04:05.000Z") }

// price ends in a zero, which a decimal keeps and a double does not.
func (e event) price() string { return fmt.Sprintf("%d.50", e.slot) }

// fields are those of the event's row, as the inside of a JSON object.
func (e event) fields() string {
	return fmt.Sprintf(`"id":%d,"user":%q,"slot":%d,"amount":%d,"price":%s,"ts":%q`,
		e.id, userName(e.user), e.slot, e.amount, e.price(), timestamp(e.time))
}

// A source says how events become records.
type source struct {
	yaml   string
	record func(event) *kgo.Record
	// timed is set if records at closingTime must follow the stream.
	timed bool
}

func appendSource(keys string) source {
	return source{
		yaml: `
source:
  topics: [$NAME-in]
  fields: {id: int, user: string, slot: int, amount: int, price: "decimal(8,2)", ts: timestamp}
  ` + keys + `
steps:
  - filter: amount > 0`,
		record: func(e event) *kgo.Record {
			return &kgo.Record{Partition: int32(e.user % partitions), Value: []byte("{" + e.fields() + "}")}
		},
		timed: true,
	}
}

const waitForStragglers = "time: {field: ts, out_of_order: 2s, idle_after: 24h}"

var appended = appendSource(waitForStragglers)

// In a table, an event writes or deletes the row of its item. Some rows outlive the upgrade untouched.
func (e event) item() int64   { return 1 + e.amount%900 }
func (e event) deletes() bool { return e.slot < 10 }

// basket is the Kafka key that three items share in the upsert source.
func (e event) basket() int64 { return e.item() / 3 }

func (e event) itemRow() string { return fmt.Sprintf(`{"item":%d,%s}`, e.item(), e.fields()) }

// The Kafka key does not spell the primary key, so these sources keep an index beside their table.
func tableSource(changelog string, record func(event) *kgo.Record) source {
	return source{record: record, yaml: `
source:
  topics: [$NAME-in]
  changelog: ` + changelog + `
  primary_key: [item]
  fields: {item: int, id: int, user: string, slot: int, amount: int}
steps:`}
}

var upserts = tableSource("upsert", func(e event) *kgo.Record {
	record := &kgo.Record{Partition: int32(e.basket() % partitions), Key: fmt.Append(nil, e.basket())}
	if !e.deletes() {
		record.Value = []byte(e.itemRow())
	}
	return record
})

var changeEvents = tableSource("debezium", func(e event) *kgo.Record {
	value := `{"op":"u","before":null,"after":` + e.itemRow() + `}`
	if e.deletes() {
		value = fmt.Sprintf(`{"op":"d","before":{"row":%d,"item":null},"after":null}`, e.item())
	}
	key := fmt.Appendf(nil, `{"row":%d}`, e.item())
	return &kgo.Record{Partition: int32(e.item() % partitions), Key: key, Value: []byte(value)}
})
