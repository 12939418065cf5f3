# A running count and sum by another key: one shuffle.
name: ${NAME:-total-by-bidder}
kafka:
  brokers: ["${KAFKA_BROKERS:-localhost:9092}"]
source:
  topics: ["${BIDS:-bids}"]
  fields: {bidder: int, price: int}
steps:
  - aggregate:
      group_by: [bidder]
      select: {bids: count(), total: sum(price)}
sinks:
  - topic: ${NAME:-total-by-bidder}-out
    changelog: upsert
