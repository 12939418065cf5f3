# A Go function in the middle of a firing, with its state, its journal and a firing that waits.
name: p
commit_interval: 10ms
shuffle: {partitions: 2}
source:
  topics: [in]
  fields: {g: string, h: string, n: int, x: double, d: "decimal(9,2)", ts: timestamp, i: {type: int, from: offset}}
  time: {field: ts, out_of_order: 2s}
  partitioned_by: [g]
steps:
  - map: {text: 'repeat(h, 50000)'}
  - window: {group_by: [g], sliding: {size: 40s, slide: 20s}, trigger: {count: 1}, apply: {function: numbered}}
sinks:
  - {topic: out, changelog: retract}
