package commit

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/mullion/mullion/internal/engine"
	"github.com/mullion/mullion/internal/faults"
	"github.com/mullion/mullion/internal/plan"
)

// recordsAtOnce bounds the memory of franz-go's records, which are larger than
// most results. It also bounds the batches that a restore must decode.
const recordsAtOnce = 16 << 10

// produce writes all records of the shares, and returns once each is acknowledged.
func (p *Producer) produce(ctx context.Context, shares []*Share) error {
	var epochs []*engine.Epoch
	for _, s := range shares {
		if s.Epoch != nil {
			epochs = append(epochs, s.Epoch)
		}
	}
	w := &writer{client: p.client, ctx: ctx, now: time.Now(), records: p.records}
	w.promise = w.acknowledge
	for _, e := range epochs {
		w.writeMessages(e.Messages)
	}
	w.writeMessages(engine.Frames(p.Plan, epochs))
	faults.Pass(faults.Producing)
	for _, s := range shares {
		if s.Epoch != nil {
			w.writeChangelog(p.Plan, s)
		}
	}
	w.flush()
	return w.err
}

// A writer produces the records of one transaction. After an error it does nothing more.
type writer struct {
	client  *kgo.Client
	ctx     context.Context
	now     time.Time
	promise func(*kgo.Record, error)
	records []kgo.Record // those in flight
	err     error

	mu           sync.Mutex
	acknowledged int
	failure      error
}

func (w *writer) writeMessages(messages []engine.Message) {
	for i := range messages {
		m := &messages[i]
		r := kgo.Record{Topic: m.Topic, Partition: m.Partition, Key: m.Key, Value: m.Value}
		for _, h := range m.Headers {
			r.Headers = append(r.Headers, kgo.RecordHeader(h))
		}
		w.write(&r, w.promise)
	}
}

// writeChangelog notes in the share where its last record, the checkpoint, lands.
func (w *writer) writeChangelog(p *plan.Plan, s *Share) {
	task, promise := s.Epoch.Task, w.promise
	topic := p.ChangelogTopic(task.Stage, task.Input)
	for i, change := range s.Epoch.Changelog {
		if i == len(s.Epoch.Changelog)-1 {
			promise = func(r *kgo.Record, err error) {
				s.Progress.Changelog = r.Offset + 1
				w.acknowledge(r, err)
			}
		}
		w.write(&kgo.Record{Topic: topic, Partition: task.Partition, Key: change.Key, Value: change.Value}, promise)
	}
}

func (w *writer) write(r *kgo.Record, promise func(*kgo.Record, error)) {
	if len(w.records) == cap(w.records) {
		w.flush()
	}
	if w.err != nil {
		return
	}
	r.Timestamp = w.now
	w.records = append(w.records, *r)
	w.client.Produce(w.ctx, &w.records[len(w.records)-1], promise)
}

// acknowledge checks every record: franz-go would commit those that succeeded.
func (w *writer) acknowledge(r *kgo.Record, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if err == nil {
		w.acknowledged++
	} else if w.failure == nil {
		w.failure = fmt.Errorf("writing to topic %s: %w", r.Topic, err)
	}
}

func (w *writer) flush() {
	if w.err != nil {
		return
	}
	err := w.client.Flush(w.ctx)
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case w.ctx.Err() != nil:
		w.err = context.Cause(w.ctx)
	case w.failure != nil:
		w.err = w.failure
	case err != nil:
		w.err = err
	case w.acknowledged != len(w.records):
		w.err = fmt.Errorf("only %d of %d records were acknowledged", w.acknowledged, len(w.records))
	default:
		clear(w.records)
		w.records, w.acknowledged = w.records[:0], 0
	}
}

// partitioner keeps the partition that a record of an internal topic names,
// and places all others by their key, as the Java client does.
type partitioner struct{ internal []string }

func newPartitioner(p *plan.Plan) partitioner {
	var internal []string
	for _, t := range p.Topics() {
		if t.Internal() {
			internal = append(internal, t.Name)
		}
	}
	return partitioner{internal}
}

func (p partitioner) ForTopic(topic string) kgo.TopicPartitioner {
	if slices.Contains(p.internal, topic) {
		return kgo.ManualPartitioner().ForTopic(topic)
	}
	return kgo.StickyKeyPartitioner(nil).ForTopic(topic)
}
