# Distinct values that are combined before a shuffle.
name: p
commit_interval: 10ms
shuffle: {partitions: 2}
source:
  topics: [in]
  fields: {g: string, h: string, n: int, x: double, d: "decimal(9,2)", ts: timestamp, i: {type: int, from: offset}}
  time: {field: ts, out_of_order: 2s}
steps:
  - aggregate: {select: {rows: count(), texts: count_distinct(string(x)), masks: count_distinct(i * 20)}}
  - filter: rows == 113 # The results before the last depend on when commits fall.
sinks:
  - {topic: out, changelog: retract}
