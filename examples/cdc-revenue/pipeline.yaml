# Revenue per country from a Debezium topic. The output topic always equals
#   SELECT country, count(*), sum(amount) FROM orders WHERE status = 'paid' GROUP BY country
name: cdc-revenue
kafka:
  brokers: ["${KAFKA_BROKERS:-localhost:9092}"]
source:
  topics: [shop.public.orders]
  changelog: debezium
  fields:
    country: string
    status: string
    # The events here have no schemas, so the scale must be the column's: "B88=" is 19.99.
    amount: decimal(12,2)
steps:
  - filter: status == "paid"
  - aggregate:
      group_by: [country]
      emit: every_change
      select:
        orders: count()
        revenue: sum(amount)
sinks:
  - topic: revenue-per-country
    changelog: upsert
