package commit

import (
	"fmt"
	"log/slog"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/mullion/mullion/internal/engine"
	"github.com/mullion/mullion/internal/runtime/cluster"
	"github.com/mullion/mullion/internal/testutil/kafkatest"
	"github.com/mullion/mullion/statestore"
)

const pipeline = `
name: p
source: {topics: [in], partitioned_by: [user], fields: {user: string}}
steps:
  - aggregate: {group_by: [user], select: {n: count()}}
sinks: [{topic: out, changelog: upsert}]
`

// A rig is a producer, and one task's epoch with a result and a change for each key.
// The broker is in this process, so its time and allocations count too.
type rig struct {
	*Producer
	b      *testing.B
	broker *kafkatest.Cluster
	shares []*Share
}

func newRig(b *testing.B, keys int) *rig {
	broker := kafkatest.New(b, kfake.SeedTopics(1, "in", "out"))
	p := broker.Plan(pipeline)
	kafkatest.Must(b, broker.CreateTopic(p.ChangelogTopic(0, 0), 1, nil)) // Not compacted, so that it can be trimmed.
	c, err := cluster.Connect(b.Context(), p, slog.New(slog.DiscardHandler))
	kafkatest.Must(b, err)
	b.Cleanup(c.Close)
	version, err := c.TransactionVersion(b.Context())
	kafkatest.Must(b, err)
	// Generation -1 commits offsets without joining the group.
	producer, err := NewProducer(b.Context(), Options{Plan: p, Cluster: c, Instance: "a", TransactionVersion: version, Member: &Member{generation: -1}})
	kafkatest.Must(b, err)
	b.Cleanup(producer.Close)

	epoch := new(engine.Epoch)
	for n := range keys {
		key, value := fmt.Appendf(nil, "user%d", n), fmt.Appendf(nil, `{"user":"user%d","n":%d}`, n, n*n)
		epoch.Messages = append(epoch.Messages, engine.Message{Topic: "out", Partition: engine.ByKey, Key: key, Value: value})
		epoch.Changelog = append(epoch.Changelog, statestore.Change{Key: key, Value: value})
	}
	return &rig{producer, b, broker, []*Share{{Input: cluster.Partition{Topic: "in"}, Epoch: epoch}}}
}

// trim fails unless the broker has committed the epoch and its marker, and deletes both to keep memory flat.
func (r *rig) trim() {
	ends := map[cluster.Partition]int64{}
	for _, topic := range []string{"out", r.Plan.ChangelogTopic(0, 0)} {
		log := r.broker.PartitionInfo(topic, 0)
		if got, want := log.LastStableOffset-log.LogStartOffset, int64(len(r.shares[0].Epoch.Messages)+1); got != want {
			r.b.Fatalf("%s has %d committed offsets, want %d", topic, got, want)
		}
		ends[cluster.Partition{Topic: topic}] = log.LastStableOffset
	}
	kafkatest.Must(r.b, r.Cluster.Trim(r.b.Context(), ends))
}

// BenchmarkProduce turns an epoch into records and has them acknowledged. The rest of the transaction is not timed.
func BenchmarkProduce(b *testing.B) {
	const keys = 10_000
	r := newRig(b, keys)
	b.ReportAllocs()
	for b.Loop() {
		kafkatest.Must(b, r.client.BeginTransaction())
		kafkatest.Must(b, r.produce(b.Context(), r.shares))
		b.StopTimer()
		kafkatest.Must(b, r.client.EndTransaction(b.Context(), kgo.TryCommit))
		r.trim()
		b.StartTimer()
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*2*keys), "ns/record")
}

// BenchmarkCommit is a whole transaction with next to no records: the cost that every commit has.
func BenchmarkCommit(b *testing.B) {
	r := newRig(b, 1)
	b.ReportAllocs()
	for b.Loop() {
		r.shares[0].Progress.Offset++
		kafkatest.Must(b, r.Commit(b.Context(), r.shares, func() {}))
		b.StopTimer()
		r.trim()
		b.StartTimer()
	}
	share := r.shares[0]
	got, _, err := r.Cluster.Settled(b.Context(), share.Input)
	if err != nil || got != share.Progress {
		b.Fatalf("the group has %+v, want %+v; error %v", got, share.Progress, err)
	}
}
