# Nearly a key per bid, so that state far outgrows its memory.
name: ${NAME:-many-keys}
kafka:
  brokers: ["${KAFKA_BROKERS:-localhost:9092}"]
source:
  topics: ["${BIDS:-bids}"]
  fields: {auction: int, price: int}
  partitioned_by: [auction]
steps:
  - aggregate:
      group_by: [auction, price]
      select: {bids: count()}
sinks:
  - topic: ${NAME:-many-keys}-out
    changelog: upsert
state:
  memory: 32MiB
