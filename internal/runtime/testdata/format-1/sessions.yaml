# Sessions that have fired, with each trigger in event time.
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
      session: 5s
      allowed_lateness: 20s
      trigger: {count: 4, every: 7s, delta: {value: n, threshold: 6}}
      select: {total: sum(n), text: listagg(h)}
sinks:
  - {topic: out, changelog: retract}
