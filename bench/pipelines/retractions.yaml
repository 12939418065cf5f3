# last_value, min and sum over a stream that is one third retractions.
name: ${NAME:-retractions}
kafka:
  brokers: ["${KAFKA_BROKERS:-localhost:9092}"]
source:
  topics: ["${BIDS:-bids}"]
  changelog: retract
  fields:
    auction: {type: int, from: value.data.auction}
    price: {type: int, from: value.data.price}
  partitioned_by: [auction]
steps:
  - aggregate:
      group_by: [auction]
      select: {bids: count(), latest: last_value(price), lowest: min(price), total: sum(price)}
sinks:
  - topic: ${NAME:-retractions}-out
    changelog: upsert
