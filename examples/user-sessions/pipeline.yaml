# One row per visit. A visit ends after 30 minutes without a page view.
name: user-sessions
kafka:
  brokers: ["${KAFKA_BROKERS:-localhost:9092}"]
source:
  topics: [page-views]
  fields:
    user: string
    page: string
    ts: timestamp
  time:
    field: ts
    out_of_order: 1m
steps:
  - window:
      group_by: [user]
      session: 30m
      select:
        views: count()
        pages: count_distinct(page)
        entry: first_value(page, ts)
        exit: last_value(page, ts)
        seconds: (to_millis(max(ts)) - to_millis(min(ts))) / 1000
sinks:
  - topic: visits
