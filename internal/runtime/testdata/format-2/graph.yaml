# Two sources with their own watermarks, their union, and two branches, one of which stores nested values.
# No row is late and each result is emitted once, so the order in which the sources are read does not matter.
name: p
commit_interval: 10ms
shuffle: {partitions: 2}
sources:
  left:
    topics: [in]
    fields: {g: string, n: int, ts: timestamp, tags: "array<string>", at: "row<x double, d decimal(9,2)>"}
    time: {field: ts, out_of_order: 45s}
  right:
    topics: [more]
    fields: {g: string, n: int, ts: timestamp, tags: "array<string>", at: "row<x double, d decimal(9,2)>"}
    time: {field: ts, out_of_order: 50s}
steps:
  - id: totals
    from: [left, right]
    window: {group_by: [g], tumbling: 20s, select: {rows: count(), total: sum(n)}}
  - id: rows
    from: right
    window: {group_by: [n], tumbling: 20s, passthrough: true}
sinks:
  - {topic: out, from: totals}
  - {topic: nested, from: rows}
