# Panes, and the timers of their keys.
name: p
commit_interval: 10ms
shuffle: {partitions: 2}
source:
  topics: [in]
  fields: {g: string, h: string, n: int, x: double, d: "decimal(9,2)", ts: timestamp, i: {type: int, from: offset}}
  time: {field: ts, out_of_order: 2s}
steps:
  - window:
      group_by: [g]
      sliding: {size: 1m, slide: 3s}
      allowed_lateness: 10s
      select: {total: sum(d), last: last_value(h)}
sinks:
  - {topic: out, changelog: retract}
