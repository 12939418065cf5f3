name: demo
kafka:
  brokers: ["BROKER"]
source:
  topics: [orders]
  fields:
    user: string
    amount: decimal(8,2)
    ts: timestamp
  partitioned_by: [user]
  time: {field: ts, out_of_order: 1s}
steps:
  - window:
      group_by: [user]
      tumbling: 5s
      allowed_lateness: 10s
      select:
        orders: count()
        total: sum(amount)
sinks:
  - topic: totals
    changelog: retract
