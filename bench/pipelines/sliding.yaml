# Count, sum and max in sliding windows, by another key.
name: ${NAME:-sliding}
kafka:
  brokers: ["${KAFKA_BROKERS:-localhost:9092}"]
source:
  topics: ["${BIDS:-bids}"]
  fields: {bidder: int, price: int, ts: timestamp}
  time: {field: ts, out_of_order: 1s}
steps:
  - window:
      group_by: [bidder]
      sliding: {size: 10s, slide: 2s}
      select: {bids: count(), total: sum(price), highest: max(price)}
sinks:
  - topic: ${NAME:-sliding}-out
    changelog: append
