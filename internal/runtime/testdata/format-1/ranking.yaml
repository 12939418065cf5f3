# The last row per key, and the rows that wait below a top.
name: p
commit_interval: 10ms
shuffle: {partitions: 2}
source:
  topics: [in]
  fields: {g: string, h: string, n: int, x: double, d: "decimal(9,2)", ts: timestamp, i: {type: int, from: offset}}
  time: {field: ts, out_of_order: 2s}
  partitioned_by: [g]
steps:
  - deduplicate: {id: latest, by: [g, h], keep: last}
  - top: {group_by: [g], order_by: [x desc], limit: 2, rank: place}
sinks:
  - {topic: latest, from: latest, changelog: retract}
  - {topic: out, changelog: retract}
