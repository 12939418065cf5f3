# Bids, distinct bidders and distinct auctions per day (Nexmark q15).
name: ${NAME:-distinct-per-day}
kafka:
  brokers: ["${KAFKA_BROKERS:-localhost:9092}"]
source:
  topics: ["${BIDS:-bids}"]
  fields: {auction: int, bidder: int, price: int, ts: timestamp}
  time: {field: ts, out_of_order: 1s}
steps:
  - map:
      day: date_trunc("day", ts)
  - aggregate:
      group_by: [day]
      select:
        bids: count()
        low_bids: {value: count(), where: price < 10000}
        middle_bids: {value: count(), where: price >= 10000 && price < 1000000}
        high_bids: {value: count(), where: price >= 1000000}
        bidders: count_distinct(bidder)
        low_bidders: {value: count_distinct(bidder), where: price < 10000}
        middle_bidders: {value: count_distinct(bidder), where: price >= 10000 && price < 1000000}
        high_bidders: {value: count_distinct(bidder), where: price >= 1000000}
        auctions: count_distinct(auction)
        low_auctions: {value: count_distinct(auction), where: price < 10000}
        middle_auctions: {value: count_distinct(auction), where: price >= 10000 && price < 1000000}
        high_auctions: {value: count_distinct(auction), where: price >= 1000000}
sinks:
  - topic: ${NAME:-distinct-per-day}-out
    changelog: upsert
