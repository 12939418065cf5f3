# Duplicates and collections on insert-only input, with their expiries.
name: p
commit_interval: 10ms
shuffle: {partitions: 2}
source:
  topics: [in]
  fields: {g: string, h: string, n: int, x: double, d: "decimal(9,2)", ts: timestamp, i: {type: int, from: offset}}
  time: {field: ts, out_of_order: 2s}
  partitioned_by: [g]
steps:
  - deduplicate: {by: [g, h, n], ttl: 40s}
  - aggregate:
      group_by: [g]
      emit: every_change
      ttl: 9s
      select:
        kinds: count_distinct(h)
        text: listagg(h)
        array: array_agg(n)
        median: percentile(x, 0.5)
        masks: count_distinct(n * 20)
        in_a_view: len(listagg(repeat(h, 9000)))
sinks:
  - {topic: out, changelog: retract}
