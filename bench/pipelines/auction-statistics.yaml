# Running statistics per auction and day (Nexmark q17).
name: ${NAME:-auction-statistics}
kafka:
  brokers: ["${KAFKA_BROKERS:-localhost:9092}"]
source:
  topics: ["${BIDS:-bids}"]
  fields: {auction: int, price: int, ts: timestamp}
  partitioned_by: [auction]
  time: {field: ts, out_of_order: 1s}
steps:
  - map:
      day: date_trunc("day", ts)
  - aggregate:
      group_by: [auction, day]
      select:
        bids: count()
        low: {value: count(), where: price < 10000}
        middle: {value: count(), where: price >= 10000 && price < 1000000}
        high: {value: count(), where: price >= 1000000}
        lowest: min(price)
        highest: max(price)
        mean: avg(price)
        total: sum(price)
sinks:
  - topic: ${NAME:-auction-statistics}-out
    changelog: upsert
