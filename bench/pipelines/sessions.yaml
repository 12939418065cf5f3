# Count, sum and max in sessions, by another key.
name: ${NAME:-sessions}
kafka:
  brokers: ["${KAFKA_BROKERS:-localhost:9092}"]
source:
  topics: ["${BIDS:-bids}"]
  fields: {bidder: int, price: int, ts: timestamp}
  time: {field: ts, out_of_order: 1s}
steps:
  - window:
      group_by: [bidder]
      session: 10s
      select: {bids: count(), total: sum(price), highest: max(price)}
sinks:
  - topic: ${NAME:-sessions}-out
    changelog: append
