package integration

import (
	"context"
	"fmt"
	"math"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/mullion/mullion/internal/testutil/proxy"
	"github.com/mullion/mullion/internal/testutil/rig"
)

func TestWindowResultsAndTheirCorrections(t *testing.T) {
	p := setUp(t, 1, `
source:
  topics: [$NAME-in]
  fields:
    user: {type: string, from: key}
    amount: decimal(12,2)
    status: string
    ts: timestamp
  partitioned_by: [user]
  time: {field: ts, out_of_order: 5s}
steps:
  - filter: amount > 0
  - window:
      group_by: [user]
      tumbling: 1m
      allowed_lateness: 10m
      select: {total: sum(amount), status: last_value(status)}`+retractSink)
	order := func(amount, status string, seconds float64) *kgo.Record {
		return kgo.KeyStringRecord("ann", fmt.Sprintf(`{"amount":%s,"status":%q,"ts":%q}`, amount, status, at(seconds)))
	}
	started := time.Now().Truncate(time.Millisecond)
	p.Start()
	p.Produce("in", order("10.5", "new", 1), order("2", "paid", 30), order("0", "filtered", 66))
	p.AwaitRecords("out", 1)
	p.Produce("in", order("100", "sent", 59))

	const row = `{"op":%q,"user":"ann","window_start":"2024-01-01T00:00:00.000Z","window_end":"2024-01-01T00:01:00.000Z","total":%s,"status":%q}`
	want := []string{fmt.Sprintf(row, "+I", "12.50", "paid"), fmt.Sprintf(row, "-U", "12.50", "paid"), fmt.Sprintf(row, "+U", "112.50", "sent")}
	for i, record := range p.AwaitRecords("out", len(want)) {
		if string(record.Value) != want[i] || string(record.Key) != `{"user":"ann"}` {
			t.Errorf("record %d is %s %s, want %s", i, record.Key, record.Value, want[i])
		}
		if record.Timestamp.Before(started) || !record.Attrs.IsTransactional() {
			t.Errorf("record %d has the time %s; transactional: %t", i, record.Timestamp, record.Attrs.IsTransactional())
		}
	}
	if shuffles := p.Topics("shuffle"); len(shuffles) > 0 {
		t.Errorf("despite partitioned_by there is %v", shuffles)
	}
}

func TestTopicsAreCreatedWithTheirSettings(t *testing.T) {
	p := setUp(t, 2, strings.Replace(totals, "retract", "upsert", 1))
	p.Instance().RunToEnd()
	for topic, want := range map[string]struct {
		policy     string
		partitions int
	}{
		"out": {"compact", 1}, "dead-letters": {"delete", 1}, "meta": {"compact", 1},
		"changelog-0-0": {"compact", 2}, "changelog-1-0": {"compact", 3}, "shuffle-1": {"delete", 3},
	} {
		// Sinks get the broker's default number of partitions.
		if policy, partitions := p.Setting(topic, "cleanup.policy"), len(p.Ends(topic)); policy != want.policy ||
			partitions != want.partitions && topic != "out" && topic != "dead-letters" {
			t.Errorf("%s has the policy %s and %d partitions, want %v", topic, policy, partitions, want)
		}
	}
	if retention := p.Setting("shuffle-1", "retention.ms"); retention != "-1" {
		t.Errorf("frames expire after %s ms", retention)
	}
}

func TestUpsertInAndOut(t *testing.T) {
	p := setUp(t, 2, `
source:
  topics: [$NAME-in]
  changelog: upsert
  fields: {user: string, n: int}
steps:
  - aggregate: {group_by: [user], select: {total: sum(n)}, emit: every_change}
sinks: [{topic: $NAME-out, changelog: upsert, key_format: raw}]`+fixedID)
	p.CreateTopic("out", 1)
	in := p.Instance()
	p.Produce("in", kgo.KeyStringRecord("row-1", event("ann", 5, 0)))
	in.RunToEnd()
	in.LoseDisk()
	p.Produce("in", kgo.KeyStringRecord("row-1", event("ann", 7, 0)), &kgo.Record{Key: []byte("row-1")})
	in.RunToEnd()
	want := []string{total("ann", 5), total("ann", 7), ""}
	for i, record := range p.AwaitRecords("out", len(want)) {
		if string(record.Key) != "ann" || string(record.Value) != want[i] || (record.Value == nil) != (want[i] == "") {
			t.Errorf("record %d is %s %q, want %q", i, record.Key, record.Value, want[i])
		}
	}
}

func TestKeysArePartitionedAsTheJavaClientDoes(t *testing.T) {
	// What org.apache.kafka.common.utils.Utils.murmur2 returns.
	hashes := map[string]int32{
		"21": -973932308, "foobar": -790332482, "abc": 479470107,
		"a-little-bit-long-string": -985981536, "a-little-bit-longer-string": -1486304829,
	}
	const partitions = 11
	p := setUp(t, 1, events+"sinks: [{topic: $NAME-out, key: [user], key_format: raw}]")
	p.CreateTopic("out", partitions)
	for user := range hashes {
		p.Send("in", 0, event(user, 1, 0))
	}
	p.Instance().RunToEnd()
	for _, record := range p.AwaitRecords("out", len(hashes)) {
		if want := hashes[string(record.Key)] & math.MaxInt32 % partitions; record.Partition != want {
			t.Errorf("the key %q is in partition %d, want %d", record.Key, record.Partition, want)
		}
	}
}

func TestStartIsResolvedOnce(t *testing.T) {
	for start, want := range map[string]int{"earliest": 111, "latest": 100, at(60): 110} {
		t.Run(start, func(t *testing.T) {
			p := setUp(t, 2, events+fmt.Sprintf("  start: %q", start)+sumByUser+fixedID)
			for n, written := range map[int]time.Time{1: newYear, 10: newYear.Add(time.Minute)} {
				p.Produce("in", &kgo.Record{Partition: int32(n % 2), Value: []byte(event("ann", n, 0)), Timestamp: written})
			}
			in := p.Instance()
			in.RunToEnd()
			in.LoseDisk()
			p.Send("in", 1, event("ann", 100, 0))
			in.RunToEnd()
			p.Table("out").Expect(rig.RowsOf(total("ann", want)))
		})
	}
}

func TestSeveralTopicsWithDifferentPartitionCounts(t *testing.T) {
	p := setUp(t, 1, strings.Replace(windowTotals("idle_after: 24h"), "$NAME-in", "$NAME-in, $NAME-more", 1))
	p.CreateTopic("more", 3)
	p.Send("in", 0, event("ann", 1, 1), event("ann", 0, 500))
	in := p.Start()
	p.AwaitConsumed("in")
	for partition := range 3 {
		p.Send("more", partition, event("ann", 10, 2), event("ann", 0, 15))
	}
	out := p.Table("out")
	out.Await(rig.RowsOf(windowTotal("ann", 0, 31)))
	in.Stop()
	out.Expect(rig.RowsOf(windowTotal("ann", 0, 31)))
}

func TestOnlyCommittedInputCounts(t *testing.T) {
	p := setUp(t, 1, totals)
	producer := p.NewClient(kgo.TransactionalID("producer-"+p.Name), kgo.DefaultProduceTopic(p.Topic("in")))
	for n, end := range []kgo.TransactionEndTry{kgo.TryAbort, kgo.TryCommit, kgo.TryAbort} {
		rig.Must(t, producer.BeginTransaction())
		rig.Must(t, producer.ProduceSync(context.Background(), kgo.StringRecord(event("ann", 1<<n, 0))).FirstErr())
		rig.Must(t, producer.EndTransaction(context.Background(), end))
	}
	p.AwaitRecords("in", 1)
	p.Instance().RunToEnd() // The log ends in an aborted record and its marker.
	p.Table("out").Expect(rig.RowsOf(total("ann", 2)))
}

func TestStopAtEndLeavesWindowsOpenAndFlushFinishes(t *testing.T) {
	p := setUp(t, 2, windowTotals("idle_after: 24h"))
	p.Send("in", 0, event("ann", 1, 1), event("ann", 2, 11))
	p.Send("in", 1, event("bob", 4, 2), event("bob", 8, 12))
	in := p.Instance()
	in.RunToEnd()
	out := p.Table("out")
	want := rig.RowsOf(windowTotal("ann", 0, 1), windowTotal("bob", 0, 4))
	out.Expect(want)

	p.Send("in", 0, event("ann", 16, 13))
	in.RunToEnd("--flush")
	want.Add(windowTotal("ann", 10, 18))
	want.Add(windowTotal("bob", 10, 8))
	out.Expect(want)

	in.Run().Expect(1, "flush", "reset")
	p.Instance().Run("--stop-at-end").Expect(1, "flush", "reset")
	out.Expect(want)
}

func TestInterruptedFlushIsCompleted(t *testing.T) {
	for _, step := range []string{"flush-begun", "flush-committed"} {
		t.Run(step, func(t *testing.T) {
			p := setUp(t, 2, windowTotals("idle_after: 24h"))
			p.Binary = rig.Build(t, "./cmd/processor", "faults")
			p.Send("in", 0, event("ann", 1, 1))
			in := p.Instance()
			in.Env = []string{"MULLION_FAULT=kill:" + step + ":1"}
			in.Run("--stop-at-end", "--flush").Expect(-1, "injected fault")
			in.Env = nil
			in.Run().Expect(1, "flush")
			in.RunToEnd("--flush")
			p.Table("out").Expect(rig.RowsOf(windowTotal("ann", 0, 1)))
		})
	}
}

func TestHTTPEndpoints(t *testing.T) {
	p := setUp(t, 1, totals)
	p.Send("in", 0, event("ann", 1, 0), event("bob", 1, 0), "not JSON")
	in := p.Instance()
	network := in.Proxy()
	joins := network.Apply(proxy.Hold, kmsg.JoinGroup)
	in.Start()
	p.Until("an attempt to join", func() bool { return joins.Load() > 0 })
	in.AwaitStatus("/healthz", http.StatusOK)
	in.AwaitStatus("/readyz", http.StatusServiceUnavailable)

	network.SetRule(nil)
	in.AwaitReady()
	in.AwaitStatus("/nothing", http.StatusNotFound)
	p.Eventually("the metrics", func() error {
		read, bad := in.Metric("mullion_source_records_total"), in.Metric("mullion_source_bad_records_total")
		return rig.Unless(read == 3 && bad == 1, "%v records were read and %v were bad", read, bad)
	})
	in.Stop()
}

func TestIdlePipelineWritesNothing(t *testing.T) {
	p := setUp(t, 2, totals)
	p.Send("in", 0, event("ann", 1, 0))
	in := p.Instance()
	in.RunToEnd()
	in.Start()
	in.AwaitReady()
	// Commits come every 50 ms if they come at all, and each moves an end.
	p.Eventually("a second with no write", func() error {
		before := p.Footprint()
		p.Outlast(time.Second)
		after := p.Footprint()
		return rig.Unless(before == after, "it went from\n%sto\n%s", before, after)
	})
}
