//go:build upgrade

package upgrade_test

import (
	"fmt"
	"maps"
	"slices"
)

// A query is a pipeline and the same computation as a batch. Each step with an id has a sink of that name.
type query struct {
	name   string
	source source
	steps  string
	batch  func(want tables, events []event)
	// lateRows has the stream bring rows that are late by the watermark that the release stored.
	lateRows bool
}

var queries = []query{
	table("upsert table", upserts, event.basket),
	table("debezium table", changeEvents, event.item),
	expiringTotals,
	collections("collections", appended),
	collections("collections with no shuffle", appendSource(waitForStragglers+"\n  partitioned_by: [user]")),
	keepFirst, keepLast, topPerWindow,
	windowTotals("sliding", "sliding: {size: 20s, slide: 2s}", sliding(20_000, 2000)),
	windowTotals("cumulating", "cumulating: {size: 30s, step: 3s}", cumulating(30_000, 3000)),
	windowTotals("session", "session: 2s", sessions(2000)),
	lateness(), countWindow, globalWindow, reduce, fold, passthrough,
}

const selectTotals = "select: {events: count(), total: sum(amount)}"

// buildArrays makes arrays of ints, decimals, timestamps and strings. event.arrays are its results.
const buildArrays = `
  - map: {pair: "[id, amount]", prices: "[price, price]", times: "[ts]", words: 'split(user, "-")'}`

func (e event) arrays() string {
	return fmt.Sprintf(`"pair":[%d,%d],"prices":[%[3]s,%[3]s],"times":[%q],"words":["user","%d"]`,
		e.id, e.amount, e.price(), timestamp(e.time), e.user)
}

// table has aggregates that retract from their collections, and a ranked top on updating input.
func table(name string, from source, kafkaKey func(event) int64) query {
	return query{name: name, source: from, steps: `
  - aggregate:
      id: totals
      group_by: [user]
      select: {total: sum(amount), least: min(amount), slots: count_distinct(slot), latest: "last_value(item, id)"}
  - top: {id: leaders, order_by: [total desc], limit: 4, rank: place}`,
		batch: func(want tables, events []event) {
			groups := slices.Collect(maps.Values(byUser(liveRows(events, kafkaKey))))
			for i, rows := range top(len(groups), groups, total) {
				fields := fmt.Sprintf(`"user":%q,"total":%d,"least":%d,"slots":%d,"latest":%d`, userName(rows[0].user),
					total(rows), slices.MinFunc(rows, byAmount).amount, distinctSlots(rows), rows[len(rows)-1].item())
				want.addf("totals", `{%s}`, fields)
				if i < 4 {
					want.addf("leaders", `{%s,"place":%d}`, fields, i+1)
				}
			}
		}}
}

// The release sets the timers of the users who leave, and they come due at closingTime.
var expiringTotals = query{name: "aggregate with ttl", source: appended, steps: `
  - aggregate:
      id: totals
      group_by: [user]
      ttl: 200s
      select: {events: count(), total: sum(amount), most: max(amount)}
  - top: {id: leaders, order_by: [total desc], limit: 4}`,
	batch: func(want tables, events []event) {
		stayed := slices.DeleteFunc(slices.Clone(events), func(e event) bool { return e.user < leavers })
		for i, rows := range top(users, slices.Collect(maps.Values(byUser(stayed))), total) {
			row := fmt.Sprintf(`{"user":%q,"events":%d,"total":%d,"most":%d}`,
				userName(rows[0].user), len(rows), total(rows), slices.MaxFunc(rows, byAmount).amount)
			want.addf("totals", "%s", row)
			if i < 4 {
				want.addf("leaders", "%s", row)
			}
		}
	}}

func collections(name string, from source) query {
	return query{name: name, source: from, steps: buildArrays + `
  - aggregate:
      id: totals
      group_by: [user]
      select:
        slots: count_distinct(slot)
        median: percentile(slot, 0.5)
        ids: array_agg(id)
        text: listagg(id)
        first: first_value(prices)
        last: last_value(id)`,
		batch: func(want tables, events []event) {
			for user, rows := range byUser(events) {
				want.addf("totals", `{"user":%q,"slots":%d,"median":%.1f,"ids":[%s],"text":%[4]q,"first":[%[5]s,%[5]s],"last":%d}`,
					user, distinctSlots(rows), medianSlot(rows), ids(rows), rows[0].price(), rows[len(rows)-1].id)
			}
		}}
}

var keepFirst = query{name: "deduplicate first and top", source: appended, steps: buildArrays + `
  - deduplicate: {id: firsts, by: [user, slot]}
  - top: {id: largest, group_by: [user], order_by: [amount desc], limit: 5}`,
	batch: keepOne("firsts", func(rows []event) event { return rows[0] })}

var keepLast = query{name: "deduplicate last and top", source: appended, steps: buildArrays + `
  - deduplicate: {id: lasts, by: [user, slot], keep: last}
  - top: {id: largest, group_by: [user], order_by: [amount desc], limit: 5}`,
	batch: keepOne("lasts", func(rows []event) event { return rows[len(rows)-1] })}

func keepOne(topic string, pick func([]event) event) func(tables, []event) {
	return func(want tables, events []event) {
		var kept []event
		for _, rows := range byUserAndSlot(events) {
			e := pick(rows)
			kept = append(kept, e)
			want.addf(topic, `{%s,%s}`, e.fields(), e.arrays())
		}
		for _, rows := range byUser(kept) {
			for _, e := range largest(5, rows) {
				want.addf("largest", `{%s,%s}`, e.fields(), e.arrays())
			}
		}
	}
}

// topPerWindow combines rows before its first shuffle.
var topPerWindow = query{name: "tumbling and top per window", source: appended, steps: `
  - window: {id: windows, group_by: [user], tumbling: 3s, ` + selectTotals + `}
  - top: {id: leaders, group_by: [window_start, window_end], order_by: [total desc], limit: 3, rank: place}`,
	batch: func(want tables, events []event) {
		bySpan := map[span][]window{}
		for _, w := range windowsByUser(events, tumbling(3000)) {
			want.addf("windows", `{%s}`, w.totals())
			bySpan[w.span] = append(bySpan[w.span], w)
		}
		for _, windows := range bySpan {
			for i, w := range top(3, windows, func(w window) int64 { return total(w.events) }) {
				want.addf("leaders", `{%s,"place":%d}`, w.totals(), i+1)
			}
		}
	}}

func windowTotals(name, keys string, assign assigner) query {
	return query{name: name, source: appended, steps: `
  - window: {id: windows, group_by: [user], ` + keys + `, ` + selectTotals + `}`,
		batch: func(want tables, events []event) {
			for _, w := range windowsByUser(events, assign) {
				want.addf("windows", `{%s}`, w.totals())
			}
		}}
}

// lateness does not wait for stragglers, so they correct results that the release has written.
func lateness() query {
	q := windowTotals("lateness", "tumbling: 1s, allowed_lateness: 5s", tumbling(1000))
	q.source = appendSource("time: {field: ts, out_of_order: 0s, idle_after: 24h}")
	q.lateRows = true
	return q
}

var countWindow = query{name: "count", source: appended, steps: `
  - window: {id: windows, group_by: [user], count: {size: 5, slide: 3}, select: {ids: array_agg(id)}}`,
	batch: func(want tables, events []event) {
		for user, rows := range byUser(events) {
			for end := 3; end <= len(rows); end += 3 {
				want.addf("windows", `{"user":%q,"ids":[%s]}`, user, ids(rows[max(0, end-5):end]))
			}
		}
	}}

// The evictor leaves enough rows that the last firing reads some that the release stored.
var globalWindow = query{name: "global with trigger and evictor", source: appended, steps: `
  - window:
      id: windows
      group_by: [user]
      global: true
      trigger: {count: 7}
      evictor: {count: 200}
      select: {ids: array_agg(id)}`,
	batch: func(want tables, events []event) {
		for user, rows := range byUser(events) {
			end := len(rows) - len(rows)%7
			want.addf("windows", `{"user":%q,"ids":[%s]}`, user, ids(rows[max(0, end-200):end]))
		}
	}}

var reduce = query{name: "reduce", source: appended, steps: buildArrays + `
  - window: {id: windows, group_by: [user], tumbling: 30s, reduce: {amount: acc.amount + amount}}`,
	batch: func(want tables, events []event) {
		for _, w := range windowsByUser(events, tumbling(30_000)) {
			reduced := w.events[0]
			reduced.amount = total(w.events)
			want.addf("windows", `{%s,%s,%s}`, reduced.fields(), w.events[0].arrays(), w.fields())
		}
	}}

var fold = query{name: "fold", source: appended, steps: `
  - window:
      id: windows
      group_by: [user]
      tumbling: 30s
      fold:
        ids: {initial: '"start"', step: 'acc.ids + "," + string(id)'}`,
	batch: func(want tables, events []event) {
		for _, w := range windowsByUser(events, tumbling(30_000)) {
			want.addf("windows", `{"user":%q,%s,"ids":"start,%s"}`, w.user, w.fields(), ids(w.events))
		}
	}}

var passthrough = query{name: "passthrough and ranked top", source: appended, steps: buildArrays + `
  - window: {id: windows, group_by: [user], tumbling: 30s, passthrough: true}
  - top: {id: largest, group_by: [user], order_by: [amount desc], limit: 5, rank: place}`,
	batch: func(want tables, events []event) {
		rows := map[event]string{}
		for _, w := range windowsByUser(events, tumbling(30_000)) {
			for _, e := range w.events {
				rows[e] = e.fields() + "," + e.arrays() + "," + w.fields()
				want.addf("windows", `{%s}`, rows[e])
			}
		}
		for _, group := range byUser(events) {
			for i, e := range largest(5, group) {
				want.addf("largest", `{%s,"place":%d}`, rows[e], i+1)
			}
		}
	}}
