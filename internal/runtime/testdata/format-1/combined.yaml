# Each accumulator that is combined before a shuffle, in frames and in windows; late rows.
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
      tumbling: 30s
      allowed_lateness: 4s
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
        about_kinds: approx_count_distinct(i)
        about_median: approx_percentile(x, 0.5)
sinks:
  - {topic: out, changelog: retract}
