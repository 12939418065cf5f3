package integration

import (
	"context"
	"encoding/json"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/mullion/mullion/internal/testutil/proxy"
	"github.com/mullion/mullion/internal/testutil/rig"
)

func TestEveryMetricInUseIsInAScrape(t *testing.T) {
	p := setUp(t, 1, windowTotals("idle_after: 24h"))
	p.Send("in", 0, event("ann", 1, 1), "not JSON", event("ann", 2, 11), event("ann", 4, 2))
	in := p.Start()
	// A result, a dead letter and a late row.
	p.Until("three records to be written", func() bool { return in.Metric("mullion_written_records_total") == 3 })
	p.Until("Pebble to have been asked", func() bool {
		return in.Metric("mullion_state_cache_misses_total") > 0 && in.Metric("mullion_state_cache_hits_total") > 0
	})
	_, scrape, err := in.Get("/metrics")
	rig.Must(t, err)
	if problems, err := promlint.New(strings.NewReader(scrape)).Lint(); err != nil || len(problems) > 0 {
		t.Error(problems, err)
	}
	for _, path := range []string{"../deploy/monitoring/alerts.yaml", "../deploy/monitoring/dashboard.json"} {
		text, err := os.ReadFile(path)
		rig.Must(t, err)
		names := regexp.MustCompile(`\b(mullion|go|process)_\w+`).FindAllString(string(text), -1)
		rig.Must(t, rig.Unless(len(names) > 0, "%s uses no metric", path))
		for _, name := range names {
			if !regexp.MustCompile(`(?m)^` + name + `[{ ]`).MatchString(scrape) {
				t.Errorf("%s uses %s, which the scrape lacks", path, name)
			}
		}
	}
	manual, err := os.ReadFile("../docs/monitoring.md")
	rig.Must(t, err)
	for _, metric := range regexp.MustCompile(`# TYPE mullion_(\w+)`).FindAllStringSubmatch(scrape, -1) {
		if !strings.Contains(string(manual), "`"+metric[1]+"`") {
			t.Errorf("the manual lacks %s", metric[1])
		}
	}
}

func TestStatusSaysWhyAWindowIsOpen(t *testing.T) {
	p := setUp(t, 2, windowTotals("idle_after: 24h"))
	in := p.Instance()
	network := in.Proxy()
	says := func(phrases ...string) {
		t.Helper()
		awaitAnswer(p, in, "/status", http.StatusOK, phrases...)
	}
	p.Send("in", 0, event("ann", 1, 25))
	in.Start()
	says("No window has closed yet, because " + p.Topic("in") + " partition 1 has had no valid record")
	p.Send("in", 1, event("bob", 1, 12))
	says("Windows that end after "+at(12)+" are still open", "partition 1 has reached only "+at(12))

	producer := p.NewClient(kgo.TransactionalID("producer-"+p.Name), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	rig.Must(t, producer.BeginTransaction())
	open := &kgo.Record{Topic: p.Topic("in"), Partition: 1, Value: []byte(event("bob", 1, 30))}
	rig.Must(t, producer.ProduceSync(context.Background(), open).FirstErr())
	says("a transaction open in " + p.Topic("in") + " partition 1")
	rig.Must(t, producer.EndTransaction(context.Background(), kgo.TryCommit))
	says("Windows that end after "+at(25)+" are still open", "partition 0 has reached only "+at(25))

	network.Apply(proxy.Refuse)
	says("not in touch with Kafka")
}

func TestJSONLogsHoldNothingElse(t *testing.T) {
	p := setUp(t, 1, totals+"errors: {on_bad_record: fail}")
	p.Send("in", 0, "not JSON")
	outcome := p.Instance().Run("--log-format", "json").Expect(1, `"level":"ERROR"`, "offset 0")
	for line := range strings.Lines(outcome.Stderr) {
		if !json.Valid([]byte(line)) {
			t.Errorf("this line is not JSON: %s", line)
		}
	}
}

func TestALongRestoreIsLogged(t *testing.T) {
	p := setUp(t, 1, unshuffledTotals+fixedID)
	p.Send("in", 0, manyUsers(100, 1)...)
	p.Instance().RunToEnd()
	in := p.Instance()
	p.HoldRestores(in.Proxy())
	in.Start()
	progress := regexp.MustCompile(`msg="restoring state" done=0 offsets=1\d\d\n`)
	p.Until("a line of progress", func() bool { return progress.MatchString(in.Process().Output()) })
	if size, left := in.Metric("mullion_task_restore_offsets"), in.Metric("mullion_task_restore_remaining_offsets"); size < 100 || left != size {
		t.Errorf("%v of %v offsets are left", left, size)
	}
}

func TestARestoreNamesTheTransactionThatItWaitsFor(t *testing.T) {
	p := setUp(t, 1, unshuffledTotals+fixedID)
	p.Send("in", 0, manyUsers(100, 1)...)
	p.Instance().RunToEnd()
	stranger := p.NewClient(kgo.TransactionalID(p.Name+"-stranger"), kgo.TransactionTimeout(5*time.Minute))
	rig.Must(t, stranger.BeginTransaction())
	rig.Must(t, stranger.ProduceSync(t.Context(), &kgo.Record{Topic: p.Topic("changelog-0-0"), Key: []byte("k")}).FirstErr())

	in := p.Instance()
	in.Start()
	p.Until("a warning", func() bool { return strings.Contains(in.Process().Output(), "waits for an open transaction") })
	rig.Must(t, stranger.EndTransaction(t.Context(), kgo.TryAbort))
	in.AwaitReady()
}
