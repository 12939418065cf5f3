# A poll that is open each day from 9 to 17. A voter's later vote replaces the
# earlier, and a vote with `peek` asks for the standings so far.
#
#   go run ./examples/custom-functions simulate examples/custom-functions/{pipeline.yaml,input.jsonl}
name: daily-poll
kafka:
  brokers: ["${KAFKA_BROKERS:-localhost:9092}"]
source:
  topics: [votes]
  fields:
    poll: string
    voter: string
    choice: string
    peek: bool
    ts: timestamp
  time:
    field: ts
    out_of_order: 1m
steps:
  - window:
      group_by: [poll]
      assigner: {function: opening_hours, params: {from: 9, to: 17}}
      trigger:
        custom: {function: flagged, params: {field: peek}}
      evictor:
        custom: {function: latest_by, params: {field: voter}}
      select:
        voters: count()
        winner: mode(choice)
      apply: {function: streak, params: {field: winner}}
sinks:
  - topic: poll-results
    changelog: retract
