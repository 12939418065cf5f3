# Count, sum and max in tumbling windows, by the partitioning key: no shuffle.
name: ${NAME:-tumbling}
kafka:
  brokers: ["${KAFKA_BROKERS:-localhost:9092}"]
source:
  topics: ["${BIDS:-bids}"]
  fields: {auction: int, price: int, ts: timestamp}
  partitioned_by: [auction]
  time: {field: ts, out_of_order: 1s}
steps:
  - window:
      group_by: [auction]
      tumbling: 10s
      select: {bids: count(), total: sum(price), highest: max(price)}
sinks:
  - topic: ${NAME:-tumbling}-out
    changelog: append
