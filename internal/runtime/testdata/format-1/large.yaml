# A row of several frames, a value in parts, and a key in pieces.
name: p
commit_interval: 10ms
shuffle: {partitions: 2}
source:
  topics: [in]
  fields: {g: string, h: string, n: int, x: double, d: "decimal(9,2)", ts: timestamp, i: {type: int, from: offset}}
  time: {field: ts, out_of_order: 2s}
  changelog: upsert
steps:
  - map: {text: 'repeat("z", i == 8 ? 600000 : 1)'}
  - aggregate:
      emit: every_change
      select:
        read: sum(len(text))
        longest: 'len(max(repeat("y", i == 1 ? 4200000 : 1)))'
sinks:
  - {topic: out, changelog: retract}
