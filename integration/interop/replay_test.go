// Package interop checks Avro and Protobuf against other implementations. With
// the build tag interop it runs them. Without it, it replays what they once
// wrote, and demands the very bytes that they once read.
package interop

import (
	"cmp"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/mullion/mullion/internal/testutil/rig"
)

// `make interop FLAGS=-capture` writes these again.
const (
	confluentFile = "testdata/confluent.json.gz"
	debeziumFile  = "testdata/debezium.json.gz"
	oursFile      = "testdata/ours.json.gz"
)

func TestMain(m *testing.M) { rig.Main(m, rig.Defaults{}) }

// A capture is what a registry and some topics held.
type capture struct {
	Schemas []sr.SubjectSchema
	Records []message
}

type message struct {
	Topic string `json:"topic"`
	Key   []byte `json:"key"`
	Value []byte `json:"value"`
}

func read(t *testing.T, file string) string {
	t.Helper()
	text, err := os.ReadFile(file)
	rig.Must(t, err)
	return string(text)
}

func load(t *testing.T, file string) (c capture) {
	t.Helper()
	text, err := gzip.NewReader(strings.NewReader(read(t, file)))
	rig.Must(t, err)
	rig.Must(t, json.NewDecoder(text).Decode(&c))
	return c
}

func (c capture) registry(t *testing.T) *srfake.Registry {
	registry := srfake.New()
	t.Cleanup(registry.Close)
	for _, s := range c.Schemas {
		registry.SeedSchema(s.Subject, s.Version, s.ID, s.Schema)
	}
	return registry
}

func schemasOf(t *testing.T, registry *srfake.Registry) []sr.SubjectSchema {
	client, err := sr.NewClient(sr.URLs(registry.URL()))
	rig.Must(t, err)
	schemas, err := client.AllSchemas(t.Context())
	rig.Must(t, err)
	slices.SortFunc(schemas, func(a, b sr.SubjectSchema) int { return cmp.Compare(a.ID, b.ID) })
	return schemas
}

// run feeds the captured records of one topic to a pipeline, which must take them all.
func (c capture) run(t *testing.T, topic, file string) *rig.Pipeline {
	p := rig.New(t)
	p.CreateTopic(topic, 1)
	p.Define(file + "\nerrors: {on_bad_record: fail}\nschema_registry: {url: " + c.registry(t).URL() + "}")
	var records []*kgo.Record
	for _, m := range c.Records {
		if m.Topic == topic {
			records = append(records, &kgo.Record{Key: m.Key, Value: m.Value})
		}
	}
	p.Produce(topic, records...)
	p.Instance().RunToEnd()
	return p
}

func expectOrders(t *testing.T, c capture) {
	const second = `{"id":%d,"user":"Zoë","amount":-1234.50,"currency":"EUR","placed":"2024-03-31T01:00:00.123Z","due":"1969-12-31T00:00:00.000Z",` +
		`"day":"SUNDAY","note":%s,"tags":%s,"counts":{"x":1},"weight":0.1,"receipt":"AP8="}`
	for _, format := range []string{"avro", "protobuf"} {
		p := c.run(t, format, `
source:
  topics: [$NAME-`+format+`]
  format: `+format+`
  fields:
    id: {type: int, from: key.id}
    user: string
    amount: {type: "decimal(12,2)", from: value.paid.amount}
    currency: {type: string, from: value.paid.currency}
    placed: timestamp
    due: timestamp
    day: string
    note: string
    tags: json
    counts: json
    weight: double
    receipt: string
sinks: [{topic: $NAME-out}]`)
		p.Table("out").Expect(rig.RowsOf(
			`{"id":0,"user":"ann","amount":null,"currency":null,"placed":null,"due":null,"day":null,"note":null,"tags":null,"counts":null,"weight":null,"receipt":null}`,
			fmt.Sprintf(second, 1, `""`, `["a","b"]`), fmt.Sprintf(second, 2, "null", "[]")))
	}
}

func TestCapturedRecordsOfConfluentAreRead(t *testing.T) {
	t.Parallel()
	expectOrders(t, load(t, confluentFile))
}

func expectTotalsOfPostgres(t *testing.T, c capture) {
	p := c.run(t, "shop.public.orders", strings.Replace(read(t, "../debezium/testdata/pipeline.yaml"), "source:", "source:\n  format: avro", 1))
	latest := map[string][]byte{}
	for _, record := range p.Records("out") {
		latest[string(record.Key)] = record.Value
	}
	got := rig.Rows{}
	for _, value := range latest {
		if value != nil {
			got.Add(string(value))
		}
	}
	rig.Must(t, got.Diff(rig.RowsOf(slices.Collect(strings.Lines(read(t, "../debezium/testdata/totals.jsonl")))...)))
}

func TestCapturedDebeziumInAvroGivesTheTotalsOfPostgres(t *testing.T) {
	t.Parallel()
	expectTotalsOfPostgres(t, load(t, debeziumFile))
}

// writeOurs has every type inserted, updated and deleted, in each format and changelog.
func writeOurs(t *testing.T) (c capture) {
	p, registry := rig.New(t), capture{}.registry(t)
	var topics []string
	file := `
schema_registry: {url: ` + registry.URL() + `}
source:
  topics: [$NAME-in]
  changelog: upsert
  primary_key: [id]
  fields: {id: {type: int, from: key}, text: string, x: double, amount: "decimal(38,2)", ok: bool, at: timestamp, extra: json}
sinks:`
	for _, format := range []string{"avro", "protobuf"} {
		for _, changelog := range []string{"retract", "upsert", "debezium"} {
			topics = append(topics, format+"_"+changelog)
			file += fmt.Sprintf("\n  - {topic: $NAME-%s_%s, format: %[1]s, key_format: %[1]s, key: [id], changelog: %[2]s}", format, changelog)
			p.CreateTopic(format+"_"+changelog, 1)
		}
	}
	p.CreateTopic("in", 1)
	p.Define(file)
	key := []byte("-7")
	p.Produce("in",
		&kgo.Record{Key: key, Value: []byte(`{"text":"Zoë","x":0.1,"amount":-123456789012345678901234567890123456.78,"ok":false,"at":-1,"extra":{"a":[1]}}`)},
		&kgo.Record{Key: key, Value: []byte(`{"text":"","amount":1.28}`)},
		&kgo.Record{Key: key})
	p.Instance().RunToEnd()

	for _, topic := range topics {
		for _, record := range p.Records(topic) {
			c.Records = append(c.Records, message{topic, record.Key, record.Value})
		}
	}
	unnamed := strings.NewReplacer(p.Name+"-", "", strings.ReplaceAll(p.Name, "-", "_")+"_", "")
	for _, s := range schemasOf(t, registry) {
		s.Subject, s.Schema.Schema, s.GUID = unnamed.Replace(s.Subject), unnamed.Replace(s.Schema.Schema), ""
		c.Schemas = append(c.Schemas, s)
	}
	return c
}

func TestWeStillWriteWhatConfluentRead(t *testing.T) {
	t.Parallel()
	got, err := json.Marshal(writeOurs(t))
	rig.Must(t, err)
	want, err := json.Marshal(load(t, oursFile))
	rig.Must(t, err)
	if string(got) != string(want) {
		t.Errorf("wrote\n%s\nin place of\n%s", got, want)
	}
}
