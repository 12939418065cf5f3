# The three best players of each minute, written once when the minute is over.
name: leaderboard-per-minute
kafka:
  brokers: ["${KAFKA_BROKERS:-localhost:9092}"]
source:
  topics: [scores]
  fields:
    player: string
    points: int
    ts: timestamp
  time:
    field: ts
    out_of_order: 5s
steps:
  - window:
      group_by: [player]
      tumbling: 1m
      select:
        points: sum(points)
  - top:
      group_by: [window_start, window_end]
      order_by: [points desc, player]
      limit: 3
      rank: place
sinks:
  - topic: leaderboard
