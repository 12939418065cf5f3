// Package debezium checks that a pipeline over Debezium's events equals the
// same query in PostgreSQL. With the build tag debezium it runs the real
// servers. Without it, it replays the events that they once produced.
package debezium

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mullion/mullion/internal/testutil/rig"
)

// `go test -tags debezium ./integration/debezium -capture` writes these again.
const (
	eventsFile = "testdata/events.jsonl.gz"
	totalsFile = "testdata/totals.jsonl"
)

func TestMain(m *testing.M) { rig.Main(m, rig.Defaults{Apache: true}) }

// A line is a record as simulate reads and writes it.
type line struct {
	Topic     string  `json:"topic"`
	Partition int32   `json:"partition"`
	Time      int64   `json:"ts"`
	Key       string  `json:"key"`
	Payload   *string `json:"payload"`
}

// compacted is what compaction leaves of a topic: the last value of each key.
type compacted map[string]string

func (c compacted) apply(key string, value []byte) {
	if c[key] = string(value); value == nil {
		delete(c, key)
	}
}

func (c compacted) rows() rig.Rows {
	rows := rig.Rows{}
	for _, value := range c {
		rows.Add(value)
	}
	return rows
}

func rowsOf(lines string) rig.Rows {
	rows := rig.Rows{}
	for row := range strings.Lines(lines) {
		rows.Add(row)
	}
	return rows
}

func read(t *testing.T, file string) string {
	t.Helper()
	text, err := os.ReadFile(file)
	rig.Must(t, err)
	return string(text)
}

func TestCapturedEventsGiveTheTotalsOfPostgres(t *testing.T) {
	for name, setting := range map[string]string{"by Kafka key": "", "by primary key": "\n  primary_key: [id]"} {
		t.Run(name, func(t *testing.T) {
			pipeline := strings.NewReplacer("$NAME", "captured", "source:", "source:"+setting).Replace(read(t, "testdata/pipeline.yaml"))
			output, log := simulate(t, pipeline)
			totals := compacted{}
			for text := range bytes.Lines(output) {
				var record line
				rig.Must(t, json.Unmarshal(text, &record))
				switch {
				case record.Topic != "captured-out":
					t.Errorf("a record in %s: %.300s", record.Topic, text)
				case record.Payload == nil:
					totals.apply(record.Key, nil)
				default:
					totals.apply(record.Key, []byte(*record.Payload))
				}
			}
			rig.Must(t, totals.rows().Diff(rowsOf(read(t, totalsFile))))
			if !strings.Contains(log, "REPLICA IDENTITY FULL") {
				t.Errorf("no warning about the TOASTed values of the row that changed its key:\n%s", log)
			}
		})
	}
}

func simulate(t *testing.T, pipeline string) (output []byte, log string) {
	t.Helper()
	file := filepath.Join(t.TempDir(), "pipeline.yaml")
	rig.Must(t, os.WriteFile(file, []byte(pipeline), 0o644))
	events, err := gzip.NewReader(strings.NewReader(read(t, eventsFile)))
	rig.Must(t, err)

	var stderr strings.Builder
	cmd := exec.Command(rig.Build(t, "./cmd/processor"), "simulate", file, "--in", "records", "--out", "records")
	cmd.Stdin, cmd.Stderr = events, &stderr
	if output, err = cmd.Output(); err != nil {
		t.Fatalf("simulate: %v\n%s", err, &stderr)
	}
	return output, stderr.String()
}
