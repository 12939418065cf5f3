# docker compose -f deploy/compose.yaml up --build
name: mullion

x-redpanda-image: &redpanda redpandadata/redpanda:v26.2.7

services:
  redpanda:
    image: *redpanda
    command:
      - redpanda
      - start
      - --mode=dev-container
      - --smp=1
      - --memory=1G
      - --kafka-addr=internal://0.0.0.0:9092,external://0.0.0.0:19092
      - --advertise-kafka-addr=internal://redpanda:9092,external://127.0.0.1:19092
    ports: ["127.0.0.1:19092:19092"]
    volumes: ["redpanda:/var/lib/redpanda/data"]
    healthcheck:
      test: [CMD-SHELL, "rpk cluster health | grep -q 'Healthy:.*true'"]
      interval: 2s
      retries: 60

  console:
    image: redpandadata/console:v3.15.0
    environment:
      KAFKA_BROKERS: redpanda:9092
    ports: ["127.0.0.1:8080:8080"]
    depends_on:
      redpanda: {condition: service_healthy}

  # A pipeline creates the topics that it writes, but not its source.
  topic:
    image: *redpanda
    entrypoint: [bash, -c, "rpk topic describe orders || rpk topic create orders --partitions 3"]
    environment:
      RPK_BROKERS: redpanda:9092
    depends_on:
      redpanda: {condition: service_healthy}

  traffic:
    image: *redpanda
    entrypoint: [bash, -c, "bash /orders.sh | rpk topic produce orders --output-format ''"]
    init: true
    restart: on-failure
    environment:
      RPK_BROKERS: redpanda:9092
    volumes: ["./orders.sh:/orders.sh:ro"]
    depends_on:
      topic: {condition: service_completed_successfully}

  pipeline:
    build: {context: .., dockerfile: deploy/Dockerfile}
    command: [run, /etc/mullion/pipeline.yaml, --state-dir=/var/lib/mullion/state, "--listen=:9464"]
    restart: on-failure
    environment:
      KAFKA_BROKERS: redpanda:9092
      INSTANCE_ID: compose
    ports: ["127.0.0.1:9464:9464"]
    volumes:
      - ./base/pipeline.yaml:/etc/mullion/pipeline.yaml:ro
      - state:/var/lib/mullion
    read_only: true
    mem_limit: 512m
    depends_on:
      topic: {condition: service_completed_successfully}

volumes:
  redpanda:
  state:
