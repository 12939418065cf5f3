# Windows that hold rows, a reduced row and a folded value.
name: p
commit_interval: 10ms
shuffle: {partitions: 2}
source:
  topics: [in]
  fields: {g: string, h: string, n: int, x: double, d: "decimal(9,2)", ts: timestamp, i: {type: int, from: offset}}
  time: {field: ts, out_of_order: 2s}
  partitioned_by: [g]
steps:
  - window: {id: recent, group_by: [g], count: {size: 5, slide: 2}, passthrough: true}
  - window: {id: reduced, group_by: [g], count: 7, reduce: {n: acc.n + n}}
  - window: {group_by: [g], global: true, ttl: 1m, trigger: {count: 2}, fold: {text: {initial: '""', step: acc.text + h}}}
sinks:
  - {topic: recent, from: recent, changelog: retract}
  - {topic: reduced, from: reduced, changelog: retract}
  - {topic: out, changelog: retract}
