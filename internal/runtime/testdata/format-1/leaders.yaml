# A top that emits once per window, and one on insert-only rows with a ttl.
name: p
commit_interval: 10ms
shuffle: {partitions: 2}
source:
  topics: [in]
  fields: {g: string, h: string, n: int, x: double, d: "decimal(9,2)", ts: timestamp, i: {type: int, from: offset}}
  time: {field: ts, out_of_order: 2s}
  partitioned_by: [g]
steps:
  - window: {group_by: [g, h], tumbling: 10s, select: {n: sum(n)}}
  - top: {id: best, group_by: [g, window_start, window_end], order_by: [n desc], limit: 2}
  - top: {group_by: [g], order_by: [n], limit: 3, ttl: 1m}
sinks:
  - {topic: best, from: best, changelog: retract}
  - {topic: out, changelog: retract}
