# Windows in processing time, which the next run finds overdue.
name: p
commit_interval: 10ms
shuffle: {partitions: 2}
source:
  topics: [in]
  fields: {g: string, h: string, n: int, x: double, d: "decimal(9,2)", ts: timestamp, i: {type: int, from: offset}}
  time: {field: ts, out_of_order: 2s}
  partitioned_by: [g]
steps:
  - filter: i < 80
  - window: {id: sums, group_by: [g], tumbling: 1m, time: processing, select: {total: sum(n)}}
  - window: {group_by: [g], global: true, trigger: {count: 2, every_wall: 36500d}, select: {total: sum(total)}}
sinks:
  - {topic: sums, from: sums, changelog: retract}
  - {topic: out, changelog: retract}
