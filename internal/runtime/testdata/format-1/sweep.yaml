# The rows of a dropped window, which are yet to be deleted.
name: p
commit_interval: 10ms
shuffle: {partitions: 2}
source:
  topics: [in]
  fields: {g: string, h: string, n: int, x: double, d: "decimal(9,2)", ts: timestamp, i: {type: int, from: offset}}
  time: {field: ts, out_of_order: 2s}
steps:
  - window: {tumbling: 5m, select: {kinds: "count_distinct(repeat(string(i), 30))"}}
sinks:
  - {topic: out, changelog: retract}
