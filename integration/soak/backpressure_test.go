//go:build soak

package soak_test

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/mullion/mullion/internal/testutil/rig"
)

// These are the figures of docs/operations.md, for one instance and one shuffle topic.
const (
	backlogLimit = 64 << 20
	backlogBound = 96 << 20
)

// A backlogMeter measures a shuffle topic's backlog from outside: it reads each committed frame, and counts it until
// the group's offset has passed it.
type backlogMeter struct {
	p      *rig.Pipeline
	topic  string
	client *kgo.Client
	frames []frame
	peak   int
}

type frame struct {
	partition int32
	offset    int64
	bytes     int
}

func newBacklogMeter(p *rig.Pipeline, topic string) *backlogMeter {
	// After a trim it goes on from the log's start. The frames that it then misses have been consumed.
	client := p.NewClient(kgo.ConsumeTopics(p.Topic(topic)), kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.ConsumeResetOffset(kgo.NewOffset().AtStart()), kgo.FetchMaxBytes(64<<20), kgo.FetchMaxPartitionBytes(16<<20))
	return &backlogMeter{p: p, topic: topic, client: client}
}

// sample fails the test if the backlog is over the bound.
func (m *backlogMeter) sample() {
	ctx, cancel := context.WithTimeout(m.p.T.Context(), 200*time.Millisecond)
	defer cancel()
	for ctx.Err() == nil {
		for _, r := range m.client.PollFetches(ctx).Records() {
			m.frames = append(m.frames, frame{r.Partition, r.Offset, len(r.Value)})
		}
	}
	consumed := m.p.Committed(m.topic)
	m.frames = slices.DeleteFunc(m.frames, func(f frame) bool { return f.offset < consumed[f.partition] })
	backlog := 0
	for _, f := range m.frames {
		backlog += f.bytes
	}
	m.peak = max(m.peak, backlog)
	if backlog > backlogBound {
		m.p.T.Fatalf("the backlog is %d MiB", backlog>>20)
	}
}

func TestBackPressure(t *testing.T) {
	rows := scaled(10_000_000)
	// The rows travel one by one, with their text, and only the last of each bucket comes out.
	const buckets, textLength = 1000, 200
	rows -= rows % buckets
	p := newPipeline(t, 4, fmt.Sprintf(`
steps:
  - map: {bucket: id %% %d}
  - aggregate:
      group_by: [bucket]
      emit: every_change
      select: {n: count(), text: last_value(text)}
  - filter: n >= %d
  - map: {id: bucket}
sinks: [{topic: $NAME-out, changelog: retract}]`, buckets, rows/buckets))
	p.Binary = rig.Build(t, "./cmd/processor", "faults")
	fill(p, rows, textLength)
	ends := p.Ends("in")

	in := p.Instance()
	in.Env = []string{"MULLION_FAULT=slow:frame-read:200"}
	in.Start()
	in.AwaitReady()
	meter := newBacklogMeter(p, p.Topics("shuffle")[0])
	backPressured := false
	readUpTo := func(offsets int64) {
		p.Until("the source to be read", func() bool {
			meter.sample()
			backPressured = backPressured || in.Metric("mullion_task_back_pressured") > 0
			return p.Committed("in").Sum() >= offsets
		})
	}
	readUpTo(ends.Sum() / 2)
	in.ExpectBoundedMemory(stateMemory)
	in.Kill()
	in.Start()
	in.AwaitReady()
	readUpTo(ends.Sum())

	out := newCensus(p, buckets, rows/buckets)
	out.await(buckets)
	in.ExpectBoundedMemory(stateMemory)
	in.Stop()
	out.reader.Drain(out.take)
	t.Logf("the backlog peaked at %d MiB", meter.peak>>20)
	if !backPressured || meter.peak < backlogLimit/2 {
		t.Errorf("the receivers kept up, so the test shows nothing; raise -scale")
	}
}
