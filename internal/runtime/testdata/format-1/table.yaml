# An upsert table and its index, each accumulator that retracts, and an updating top.
name: p
commit_interval: 10ms
shuffle: {partitions: 2}
source:
  topics: [in]
  fields: {g: string, h: string, n: int, x: double, d: "decimal(9,2)", ts: timestamp, i: {type: int, from: offset}}
  time: {field: ts, out_of_order: 2s}
  changelog: upsert
  primary_key: [h, n]
steps:
  - aggregate:
      id: totals
      group_by: [g, h]
      emit: every_change
      select:
        rows: count()
        values: count(n)
        ints: sum(n)
        doubles: sum(x)
        decimals: sum(d)
        mean: avg(n)
        mean_double: avg(x)
        mean_decimal: avg(d)
        least: min(x)
        most: max(h)
        first: first_value(n)
        last: last_value(h)
        earliest: first_value(n, ts)
        latest: last_value(d, ts)
        var_pop: var_pop(n)
        var_samp: var_samp(x)
        stddev_pop: stddev_pop(d)
        stddev_samp: stddev_samp(n)
        large: {value: count(), where: n > 5}
        kinds: count_distinct(h)
        text: listagg(h)
        array: array_agg(n)
        median: percentile(x, 0.5)
        least_in_a_view: min(repeat(h, 9000))[:2]
        last_in_a_view: last_value(repeat(h, 9000))[:2]
  - top: {group_by: [g, h], order_by: [ints desc], limit: 1}
sinks:
  - {topic: totals, from: totals, changelog: retract}
  - {topic: out, changelog: retract}
