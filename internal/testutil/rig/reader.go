package rig

import (
	"context"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// A Reader is a read_committed consumer of one topic.
type Reader struct {
	p      *Pipeline
	topic  string
	client *kgo.Client
	next   Offsets
}

// Reader reads a topic from its start, waiting for it to exist.
func (p *Pipeline) Reader(topic string) *Reader {
	p.T.Helper()
	return p.ReaderAt(topic, p.Starts(topic))
}

// ReaderAt reads a topic from the given offsets. It is closed with the test at the latest.
func (p *Pipeline) ReaderAt(topic string, from Offsets) *Reader {
	p.T.Helper()
	partitions := map[int32]kgo.Offset{}
	for partition, offset := range from {
		partitions[int32(partition)] = kgo.NewOffset().At(offset)
	}
	client := p.NewClient(
		kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{p.Topic(topic): partitions}),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.KeepControlRecords(), // Without them it could not tell that it is at the end.
		kgo.FetchMaxWait(250*time.Millisecond),
	)
	return &Reader{p: p, topic: topic, client: client, next: slices.Clone(from)}
}

// Close disconnects.
func (r *Reader) Close() { r.client.Close() }

// Poll passes on the records that arrive in a moment, if any.
func (r *Reader) Poll(each func(*kgo.Record)) {
	ctx, cancel := context.WithTimeout(context.Background(), 50*time.Millisecond)
	defer cancel()
	for fetches := r.client.PollFetches(ctx); fetches.NumRecords() > 0; fetches = r.client.PollFetches(ctx) {
		for record := range fetches.RecordsAll() {
			r.next[record.Partition] = record.Offset + 1
			if !record.Attrs.IsControl() {
				each(record)
			}
		}
	}
}

// Drain passes on all that the topic holds, waiting out open transactions.
func (r *Reader) Drain(each func(*kgo.Record)) {
	r.p.T.Helper()
	ends := r.p.Ends(r.topic)
	r.p.Eventually("the end of "+r.topic, func() error {
		if !r.next.Reached(ends) {
			r.Poll(each)
		}
		return Unless(r.next.Reached(ends), "it is read to %v of %v", r.next, ends)
	})
}

// Records are all the committed records that a topic holds.
func (p *Pipeline) Records(topic string) (records []*kgo.Record) {
	p.T.Helper()
	reader := p.Reader(topic)
	defer reader.Close()
	reader.Drain(func(record *kgo.Record) { records = append(records, record) })
	return records
}

// AwaitRecords waits until a topic holds n committed records, and demands no more.
func (p *Pipeline) AwaitRecords(topic string, n int) (records []*kgo.Record) {
	p.T.Helper()
	reader := p.Reader(topic)
	defer reader.Close()
	p.Eventually("records in "+topic, func() error {
		reader.Drain(func(record *kgo.Record) { records = append(records, record) })
		return Unless(len(records) >= n, "it holds %d of %d", len(records), n)
	})
	if len(records) > n {
		p.T.Fatalf("%s holds %d records, want %d; the last is %.200s", topic, len(records), n, records[len(records)-1].Value)
	}
	return records
}
