package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mullion/mullion/bench"
)

const flinkVersion = "2.2.1"

func flinkArtifacts() []string {
	artifacts := []string{"org.apache.flink:flink-sql-connector-kafka:5.0.0-2.2"}
	for name := range strings.FieldsSeq("clients connector-base json statebackend-rocksdb table-api-java-bridge table-planner-loader table-runtime") {
		artifacts = append(artifacts, "org.apache.flink:flink-"+name+":"+flinkVersion)
	}
	return artifacts
}

func (t *trial) flinkCommand(ctx context.Context) (*exec.Cmd, error) {
	query, err := peers.ReadFile("peers/flink/" + t.Workload + ".sql")
	if err != nil {
		return nil, err
	}
	file := filepath.Join(t.dir, "job.sql")
	script := fmt.Sprintf("%s;\n%s;\nINSERT INTO results\n%s", t.flinkSource(), t.flinkSink(), query)
	if err := os.WriteFile(file, []byte(script), 0o644); err != nil {
		return nil, err
	}
	return t.javaCommand(ctx, flinkArtifacts(), append([]string{"Flink", file}, t.flinkSettings()...))
}

func (t *trial) flinkSettings() []string {
	interval := fmt.Sprintf("%dms", t.Tuning.Commit.Milliseconds())
	settings := []string{
		fmt.Sprintf("parallelism.default=%d", t.Tuning.Threads),
		fmt.Sprintf("taskmanager.memory.managed.size=%dm", t.Tuning.RocksMiB),
		"taskmanager.memory.network.min=16m", "taskmanager.memory.network.max=16m",
		"rest.bind-address=127.0.0.1", "rest.address=127.0.0.1",
		"jobmanager.bind-host=127.0.0.1", "taskmanager.bind-host=127.0.0.1",
		"restart-strategy.type=none", // A failure must not pass for slowness.
		"pipeline.object-reuse=true",

		"execution.checkpointing.mode=EXACTLY_ONCE",
		"execution.checkpointing.interval=" + interval,
		"execution.checkpointing.incremental=true",
		"execution.checkpointing.dir=file://" + filepath.Join(t.dir, "checkpoints"),
		"state.backend.type=rocksdb",
		"state.backend.rocksdb.use-bloom-filter=true",
		"state.backend.rocksdb.timer-service.factory=HEAP",

		"table.local-time-zone=UTC",
		"table.exec.sink.upsert-materialize=NONE",
	}
	// A local phase only adds work where nearly every key is new, and there is
	// none for sessions or LAST_VALUE.
	phases := "TWO_PHASE"
	if slices.Contains([]string{"many-keys", "sessions", "retractions"}, t.Workload) {
		phases = "ONE_PHASE"
	}
	settings = append(settings, "table.optimizer.agg-phase-strategy="+phases)
	// Whole filters of so much state would push each other out of the block cache.
	if t.Workload == "many-keys" {
		settings = append(settings, "state.backend.rocksdb.memory.partitioned-index-filters=true")
	}
	// Windows buffer by themselves, in managed memory.
	if !t.workload().Windowed() && t.Workload != "many-keys" {
		settings = append(settings,
			"table.exec.mini-batch.enabled=true", "table.exec.mini-batch.allow-latency="+interval, "table.exec.mini-batch.size=100000")
	}
	return settings
}

// flinkSource declares only the fields that the query reads, so that the parser skips the rest.
func (t *trial) flinkSource() string {
	w := t.workload()
	columns := sqlColumns(w.Fields)
	if w.Windowed() {
		columns += ", event_time AS TO_TIMESTAMP_LTZ(ts, 3), WATERMARK FOR event_time AS event_time - INTERVAL '1' SECOND"
	}
	format := "json"
	if w.Shape == bench.Retracting {
		format = "maxwell-json"
	}
	return t.sqlTable("bids", columns, peerClient.consumer,
		"connector=kafka", "topic="+t.input, "format="+format, "scan.startup.mode=earliest-offset",
		"properties.group.id="+t.name, "properties.isolation.level=read_committed")
}

func (t *trial) flinkSink() string {
	w := t.workload()
	columns, connector := sqlColumns(w.Columns), []string{"connector=kafka"}
	if !w.Windowed() {
		columns += ", PRIMARY KEY (`" + strings.Join(w.Key, "`, `") + "`) NOT ENFORCED"
		connector = []string{"connector=upsert-kafka", "key.format=json"}
	}
	return t.sqlTable("results", columns, peerClient.producer, append(connector,
		"topic="+t.output(), "value.format=json", "value.json.timestamp-format.standard=ISO-8601",
		"sink.delivery-guarantee=exactly-once", "sink.transactional-id-prefix="+t.name,
		"sink.transaction-naming-strategy=POOLING", "properties.transaction.timeout.ms=600000")...)
}

func sqlColumns(names []string) string {
	var columns []string
	for _, name := range names {
		kind := "BIGINT"
		switch name {
		case "window_start", "window_end":
			kind = "TIMESTAMP(3)"
		case "mean":
			kind = "DOUBLE"
		}
		columns = append(columns, "`"+name+"` "+kind)
	}
	return strings.Join(columns, ", ")
}

func (t *trial) sqlTable(name, columns string, client []string, options ...string) string {
	options = slices.Concat(options, prefixed("properties.", client), []string{"properties.bootstrap.servers=" + t.brokers()})
	for i, option := range options {
		options[i] = "'" + strings.Replace(option, "=", "' = '", 1) + "'"
	}
	return fmt.Sprintf("CREATE TABLE %s (%s) WITH (\n  %s)", name, columns, strings.Join(options, ",\n  "))
}
