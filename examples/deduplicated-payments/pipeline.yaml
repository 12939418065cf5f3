# Drops the retries of a payment. An idempotency key is remembered for a day,
# per merchant, so state does not grow without end.
name: deduplicated-payments
kafka:
  brokers: ["${KAFKA_BROKERS:-localhost:9092}"]
source:
  topics: [payment-attempts]
  fields:
    merchant: string
    idempotency_key: string
    amount: decimal(12,2)
    ts: timestamp
  time:
    field: ts
    out_of_order: 1m
steps:
  - deduplicate:
      by: [merchant, idempotency_key]
      ttl: 1d
sinks:
  - topic: payments
