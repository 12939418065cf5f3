name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  checks:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      # The upgrade test builds the last release from the history.
      - uses: actions/checkout@v5
        with: {fetch-depth: 0}
      - uses: actions/setup-go@v6
        with: {go-version-file: go.mod}
      - uses: actions/setup-java@v5
        with: {distribution: temurin, java-version: "21"}
      # One test mounts a small disk.
      - run: sudo env "PATH=$PATH" "JAVA_HOME=$JAVA_HOME" CI=true bash .ci/run

  deploy:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-go@v6
        with: {go-version-file: go.mod}
      - uses: mamba-org/setup-micromamba@v2
      - run: make install-check
      # It makes a network namespace, and runs the binary as the pod's user.
      - run: sudo env "PATH=$PATH" make deploy-check

  redpanda:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod
          cache-dependency-path: "**/go.sum"
      # The suite skips without an engine, which here must be a failure.
      - run: docker info
      - run: make redpanda

  compose:
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    env:
      COMPOSE_FILE: deploy/compose.yaml
    steps:
      - uses: actions/checkout@v5
      - run: docker compose up --build --detach
      - run: curl --fail --retry 30 --retry-delay 2 --retry-all-errors http://127.0.0.1:9464/readyz
      - name: A window closes
        run: timeout 240 docker compose exec -T redpanda rpk topic consume order-totals --read-committed --num 1 | grep window_start
      - if: failure()
        run: docker compose logs
