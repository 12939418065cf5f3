//go:build interop

package interop

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/mullion/mullion/internal/testutil/maven"
	"github.com/mullion/mullion/internal/testutil/rig"
)

var (
	python    = flag.String("python", "python3", "a Python that has testdata/requirements.txt")
	capturing = flag.Bool("capture", false, "keep the records of a test that passes in testdata")
)

func output(t *testing.T, input, program string, args ...string) string {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Stdin, cmd.Stderr, cmd.Env = strings.NewReader(input), &stderr, append(os.Environ(), "PYTHONUTF8=1")
	text, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", program, err, &stderr)
	}
	return string(text)
}

func (c capture) keep(t *testing.T, file string) {
	if !*capturing || t.Failed() {
		return
	}
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	rig.Must(t, json.NewEncoder(w).Encode(c))
	rig.Must(t, w.Close())
	rig.Must(t, os.WriteFile(file, packed.Bytes(), 0o644))
}

func TestWeReadConfluent(t *testing.T) {
	var c capture
	registry := c.registry(t)
	for line := range strings.Lines(output(t, "", *python, "testdata/client.py", "write", registry.URL())) {
		var m message
		rig.Must(t, json.Unmarshal([]byte(line), &m))
		c.Records = append(c.Records, m)
	}
	c.Schemas = schemasOf(t, registry)
	expectOrders(t, c)
	c.keep(t, confluentFile)
}

func TestConfluentReadsUs(t *testing.T) {
	c := writeOurs(t)
	var lines strings.Builder
	for _, m := range c.Records {
		rig.Must(t, json.NewEncoder(&lines).Encode(m))
	}
	if got := output(t, lines.String(), *python, "testdata/client.py", "read", c.registry(t).URL()); got != read(t, "testdata/ours.txt") {
		t.Errorf("it read\n%s", got)
	}
	c.keep(t, oursFile)
}

// The events are those of the real connector, which Apicurio's converter for Kafka Connect turns into Avro.
func TestDebeziumInAvro(t *testing.T) {
	jars, err := maven.Fetch(t.Context(), "io.apicurio:apicurio-registry-utils-converter:2.6.13.Final",
		"org.apache.kafka:connect-json:3.9.1", "org.apache.kafka:connect-api:3.9.1")
	rig.Must(t, err)
	events, err := gzip.NewReader(strings.NewReader(read(t, "../debezium/testdata/events.jsonl.gz")))
	rig.Must(t, err)
	var texts []string
	var tombstones []bool
	for decoder := json.NewDecoder(events); decoder.More(); {
		var event struct{ Key, Payload string }
		rig.Must(t, decoder.Decode(&event))
		if texts, tombstones = append(texts, event.Key), append(tombstones, event.Payload == ""); event.Payload != "" {
			texts = append(texts, event.Payload)
		}
	}
	converted := strings.Split(output(t, strings.Join(texts, "\n"), "java", "-cp", filepath.Join(jars, "*"), "testdata/ToAvro.java"), "\n")

	var c capture
	registry := c.registry(t)
	next := func(subject string) []byte {
		text, schema, _ := strings.Cut(converted[0], " ")
		converted = converted[1:]
		id, _, err := registry.RegisterSchema(subject, sr.Schema{Schema: schema})
		rig.Must(t, err)
		wire, err := base64.StdEncoding.AppendDecode(binary.BigEndian.AppendUint32([]byte{0}, uint32(id)), []byte(text))
		rig.Must(t, err)
		return wire
	}
	for _, tombstone := range tombstones {
		m := message{Topic: "shop.public.orders", Key: next("orders-key")}
		if !tombstone {
			m.Value = next("orders-value")
		}
		c.Records = append(c.Records, m)
	}
	c.Schemas = schemasOf(t, registry)
	expectTotalsOfPostgres(t, c)
	c.keep(t, debeziumFile)
}
