name: revenue
kafka:
  brokers: ["${KAFKA_BROKERS}"]
  instance_id: ${INSTANCE_ID}
  # Long enough for a pod to be replaced without its tasks moving.
  session_timeout: 45s
  tls:
    ca: /etc/kafka/ca.crt
  sasl:
    mechanism: scram-sha-512
    username: ${KAFKA_USERNAME}
    password_file: /etc/kafka/password
state:
  memory: 1GiB # the container needs 200MiB more
source:
  topics: [orders]
  fields:
    user: string
    amount: decimal(12,2)
steps:
  - aggregate:
      group_by: [user]
      select:
        total: sum(amount)
sinks:
  - topic: revenue
    changelog: upsert
