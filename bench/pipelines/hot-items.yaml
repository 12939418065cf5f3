# The auction with the most bids in each sliding window (Nexmark q5).
name: ${NAME:-hot-items}
kafka:
  brokers: ["${KAFKA_BROKERS:-localhost:9092}"]
source:
  topics: ["${BIDS:-bids}"]
  fields: {auction: int, ts: timestamp}
  partitioned_by: [auction]
  time: {field: ts, out_of_order: 1s}
steps:
  - window:
      group_by: [auction]
      sliding: {size: 10s, slide: 2s}
      select: {bids: count()}
  - top:
      group_by: [window_start, window_end]
      order_by: [bids desc, auction]
      limit: 1
sinks:
  - topic: ${NAME:-hot-items}-out
    changelog: append
