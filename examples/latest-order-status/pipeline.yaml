# A compacted topic with the current status of each order. Several services
# report on an order, so its events may come out of order: ts decides.
name: latest-order-status
kafka:
  brokers: ["${KAFKA_BROKERS:-localhost:9092}"]
source:
  topics: [order-events]
  fields:
    order_id: string
    status: string
    carrier: string
    ts: timestamp
steps:
  - aggregate:
      group_by: [order_id]
      emit: every_change
      select:
        status: last_value(status, ts)
        carrier: last_value(carrier, ts) # nulls are skipped, so it outlasts events without one
        updated: max(ts)
sinks:
  - topic: order-status
    changelog: upsert
