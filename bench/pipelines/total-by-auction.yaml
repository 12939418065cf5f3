# A running count and sum by the partitioning key: no shuffle.
name: ${NAME:-total-by-auction}
kafka:
  brokers: ["${KAFKA_BROKERS:-localhost:9092}"]
source:
  topics: ["${BIDS:-bids}"]
  fields: {auction: int, price: int}
  partitioned_by: [auction]
steps:
  - aggregate:
      group_by: [auction]
      select: {bids: count(), total: sum(price)}
sinks:
  - topic: ${NAME:-total-by-auction}-out
    changelog: upsert
