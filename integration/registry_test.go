package integration

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/avro"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/mullion/mullion/internal/testutil/rig"
)

// A schemaRegistry is a fake one that can be taken down.
type schemaRegistry struct {
	*srfake.Registry
	t       *testing.T
	down    atomic.Bool
	refused atomic.Int64
}

// setUpRegistry is setUp with a registry, whose address is $REGISTRY in the file.
func setUpRegistry(t *testing.T, partitions int, file string) (*rig.Pipeline, *schemaRegistry) {
	r := &schemaRegistry{Registry: srfake.New(), t: t}
	t.Cleanup(r.Close)
	r.Intercept(func(w http.ResponseWriter, _ *http.Request) bool {
		down := r.down.Load()
		if down {
			r.refused.Add(1)
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		return down
	})
	return setUp(t, partitions, r.file(file)), r
}

func (r *schemaRegistry) file(file string) string {
	if !strings.Contains(file, "schema_registry:") {
		file += "\nschema_registry: {url: $REGISTRY}"
	}
	return strings.ReplaceAll(file, "$REGISTRY", r.URL())
}

// event is in Avro, with a schema of its own for each version.
func (r *schemaRegistry) event(version int, user string, n int, seconds int) string {
	schema := fmt.Sprintf(`{"type":"record","name":"Event","fields":[{"name":"extra%d","type":"int","default":0},{"name":"user","type":"string"},
		{"name":"n","type":"long"},{"name":"ts","type":{"type":"long","logicalType":"timestamp-micros"}}]}`, version)
	id, _, err := r.RegisterSchema("events", sr.Schema{Schema: schema})
	rig.Must(r.t, err)
	value, err := avro.MustParse(schema).AppendEncode(binary.BigEndian.AppendUint32([]byte{0}, uint32(id)),
		map[string]any{"user": user, "n": n, "ts": newYear.Add(time.Duration(seconds) * time.Second)})
	rig.Must(r.t, err)
	return string(value)
}

func inAvro(file string) string {
	return strings.Replace(file, "source:", "source:\n  format: avro", 1)
}

func TestRegistryOutageWaitsAndMakesNoDeadLetters(t *testing.T) {
	p, r := setUpRegistry(t, 1, inAvro(totals))
	instance := p.Start()
	p.Send("in", 0, r.event(1, "ann", 1, 0))
	out := p.Table("out")
	out.Await(rig.RowsOf(total("ann", 1)))

	// What stands before the unknown schema in its batch is committed, and a stop is clean.
	r.down.Store(true)
	p.Send("in", 0, r.event(1, "ann", 10, 0), r.event(2, "ann", 100, 0), r.event(1, "ann", 1000, 0))
	out.Await(rig.RowsOf(total("ann", 11)))
	p.Until("retries", func() bool { return r.refused.Load() >= 3 })
	instance.AwaitStatus("/healthz", http.StatusOK)
	instance.Stop()
	instance.Wait().Expect(0, "waiting for the schema registry", "HTTP 503")
	if offset := p.Committed("in").Sum(); offset != 2 {
		t.Errorf("the offset is %d", offset)
	}

	// Partitions change hands while their task waits.
	instance.Start()
	instance.AwaitReady()
	p.Start()
	p.AwaitMembers(2)
	instance.Stop()
	r.down.Store(false)
	out.Await(rig.RowsOf(total("ann", 1111)))
	p.AwaitRecords("dead-letters", 0)
}

func TestPartitionThatWaitsForTheRegistryIsNotIdle(t *testing.T) {
	p, r := setUpRegistry(t, 2, inAvro(windowTotals("idle_after: 500ms")))
	p.Send("in", 0, r.event(1, "ann", 1, 1))
	instance := p.Start()
	p.AwaitConsumed("in")
	p.Until("both partitions to be idle", func() bool { return instance.Metric("mullion_task_idle") >= 2 })

	r.down.Store(true)
	p.Send("in", 1, r.event(2, "ann", 10, 2))
	p.Until("a retry", func() bool { return r.refused.Load() >= 2 })
	p.Send("in", 0, r.event(1, "ann", 0, 60))
	p.Outlast(2 * time.Second)
	r.down.Store(false)
	p.Table("out").Await(rig.RowsOf(windowTotal("ann", 0, 11)))
	p.AwaitRecords("late", 0)
}

func TestSinkWaitsForTheRegistryBeforeItStarts(t *testing.T) {
	p, r := setUpRegistry(t, 1, events+"sinks: [{topic: $NAME-out, format: avro}]")
	p.Send("in", 0, event("ann", 1, 0))
	r.down.Store(true)
	instance := p.Start()
	p.Until("a retry", func() bool { return r.refused.Load() >= 2 })
	instance.Stop()

	instance.Start()
	instance.AwaitStatus("/healthz", http.StatusOK)
	instance.AwaitStatus("/readyz", http.StatusServiceUnavailable)
	r.down.Store(false)
	p.AwaitRecords("out", 1)
}

func TestMalformedAvroIsADeadLetter(t *testing.T) {
	p, r := setUpRegistry(t, 1, inAvro(totals))
	good := r.event(1, "ann", 1, 0)
	bad := []struct{ value, cause string }{
		{good[:len(good)-1], "ends before all that its schema describes (schema 1)"},
		{event("ann", 1, 0), "is not avro from a schema registry"},
		{"\x00\x00\x00\x00\x63" + good[5:], "schema 99, which the registry does not have"},
	}
	p.Send("in", 0, good)
	for _, b := range bad {
		p.Produce("in", &kgo.Record{Key: []byte("\x00key"), Value: []byte(b.value)})
	}
	p.Send("in", 0, good)
	p.Instance().RunToEnd()

	p.Table("out").Expect(rig.RowsOf(total("ann", 2)))
	for i, letter := range p.AwaitRecords("dead-letters", len(bad)) {
		expectHeaders(t, letter, map[string]string{"mullion.cause": bad[i].cause})
		if string(letter.Key) != "\x00key" || string(letter.Value) != bad[i].value {
			t.Errorf("the dead letter is %q %q", letter.Key, letter.Value)
		}
	}
}

func TestWrongRegistryPasswordEndsTheRunAtOnce(t *testing.T) {
	p, r := setUpRegistry(t, 1, inAvro(totals)+"\nschema_registry: {url: $REGISTRY, username: ann, password: hunter2}")
	r.Intercept(func(w http.ResponseWriter, _ *http.Request) bool {
		http.Error(w, "not hunter2", http.StatusUnauthorized)
		return true
	})
	before := p.Footprint()
	for _, outcome := range []rig.Outcome{p.Instance().Run(), p.Command("check", "--live")} {
		if outcome.Expect(1, `schema registry at .* refuses the credentials of user \\?"ann`); strings.Contains(outcome.Stdout+outcome.Stderr, "hunter2") {
			t.Errorf("the password is shown:\n%s%s", outcome.Stdout, outcome.Stderr)
		}
	}
	if after := p.Footprint(); after != before {
		t.Errorf("the cluster changed from\n%s\nto\n%s", before, after)
	}
}

func TestOnlyRunRegistersSchemas(t *testing.T) {
	p, r := setUpRegistry(t, 1, inAvro(events)+"sinks: [{topic: $NAME-out, format: protobuf}]")
	r.down.Store(true)
	p.Command("check").Expect(0, "protobuf under the subject $NAME-out-value")
	p.Command("simulate", writeInput(t, event("ann", 1, 0))).Expect(0, event("ann", 1, 0), "asks no schema registry")
	if n := r.refused.Load(); n > 0 {
		t.Errorf("%d requests", n)
	}
	p.Command("check", "--live").Expect(1, "cannot reach the schema registry")

	r.down.Store(false)
	p.Command("check", "--live").Expect(0, "run will register", "optional int64 n = 2;")
	if r.SubjectExists(p.Topic("out-value")) {
		t.Error("check registered the schema")
	}
	p.Instance().RunToEnd()
	p.Command("check", "--live").Expect(0, "holds the sink's schema, as version 1")
}

func writeInput(t *testing.T, text string) string {
	file := filepath.Join(t.TempDir(), "input")
	rig.Must(t, os.WriteFile(file, []byte(text), 0o644))
	return file
}

// One pipeline writes each changelog in each format, and others read them back.
func TestEveryChangelogGoesThroughTheRegistry(t *testing.T) {
	formats, changelogs := []string{"avro", "protobuf"}, []string{"retract", "upsert", "debezium"}
	file := events + `
steps:
  - aggregate: {group_by: [user], emit: every_change, select: {total: sum(n)}}
  - filter: total < 100
sinks:`
	for _, format := range formats {
		for _, changelog := range changelogs {
			file += fmt.Sprintf("\n  - {topic: $NAME-%s-%s, format: %[1]s, key_format: %[1]s, changelog: %[2]s}", format, changelog)
		}
	}
	writer, r := setUpRegistry(t, 1, file)
	writer.Send("in", 0, event("ann", 1, 0), event("bob", 2, 0), event("", 0, 0), `{"n":4}`, event("ann", 2, 0), event("bob", 100, 0))
	writer.Instance().RunToEnd()

	for _, format := range formats {
		tombstones := 0
		for _, record := range writer.Records(format + "-upsert") {
			if record.Value == nil && bytes.HasSuffix(record.Key, []byte("bob")) {
				tombstones++
			}
		}
		if tombstones != 1 {
			t.Errorf("%s has %d tombstones for bob", format, tombstones)
		}
		for _, changelog := range changelogs {
			t.Run(format+" "+changelog, func(t *testing.T) {
				t.Parallel()
				p := rig.NewOn(t, writer.Brokers)
				p.Define(r.file(fmt.Sprintf(`
source:
  topics: [%s]
  format: %s
  changelog: %s
  fields: {user: {type: string, from: key.user}, total: int}`, writer.Topic(format+"-"+changelog), format, changelog) + retractSink))
				p.Instance().RunToEnd()
				p.Table("out").Expect(rig.RowsOf(total("ann", 3), total("", 0), `{"user":null,"total":4}`))
				p.AwaitRecords("dead-letters", 0)
			})
		}
	}
}
