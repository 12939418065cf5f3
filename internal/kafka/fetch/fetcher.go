// Package fetch reads committed records from many partitions, each at its
// reader's own speed.
//
// franz-go's consumer decodes a whole response before it is polled, and its
// only back pressure is to pause a partition, which a long poll for the others
// then keeps paused. So this package sends the Fetch requests itself, keeps
// what they return as it came over the wire, and lets each reader decode one
// batch at a time on its own goroutine. A partition is requested only while its
// queue has room, which bounds memory however slow its reader is.
//
// Each broker has two fetch loops, each with its own connection. The long-poll loop asks for the partitions that
// are read to their end. The catch-up loop asks for all others and hardly waits, so a backlog never queues behind
// a long poll.
package fetch

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/mullion/mullion/internal/kafka"
	"github.com/mullion/mullion/internal/syncutil"
)

const (
	catchUpWait  = 20 * time.Millisecond
	longPollWait = 500 * time.Millisecond

	// The cursors share queueBudget, each within these bounds.
	queueBudget                  = 16 << 20
	minQueueBytes, maxQueueBytes = 64 << 10, 1 << 20
	maxResponse                  = 8 << 20
)

// A Fetcher feeds cursors. It is safe for concurrent use.
type Fetcher struct {
	catchUp, longPoll *kgo.Client
	ctx               context.Context
	cancel            context.CancelFunc
	running           sync.WaitGroup
	leaderless        syncutil.Signal

	mu         sync.Mutex
	changed    sync.Cond // a cursor may have become fit for a request
	cursors    []*Cursor
	brokers    map[int32]bool // those whose loops run
	deliveries uint64
}

// New returns a Fetcher whose clients are made with opts.
func New(opts ...kgo.Opt) (*Fetcher, error) {
	catchUp, err := kgo.NewClient(opts...)
	if err != nil {
		return nil, err
	}
	longPoll, err := kgo.NewClient(opts...)
	if err != nil {
		catchUp.Close()
		return nil, err
	}
	f := &Fetcher{catchUp: catchUp, longPoll: longPoll, leaderless: syncutil.NewSignal(), brokers: map[int32]bool{}}
	f.changed.L = &f.mu
	f.ctx, f.cancel = context.WithCancel(context.Background())
	f.running.Go(f.followLeaders)
	return f, nil
}

// Close ends all requests.
func (f *Fetcher) Close() {
	f.mu.Lock()
	f.cancel()
	f.changed.Broadcast()
	f.mu.Unlock()
	f.catchUp.Close()
	f.longPoll.Close()
	f.running.Wait()
}

// A loop is one of the two fetch loops of a broker.
type loop struct {
	broker   int32
	longPoll bool
}

// A requestedPartition is one partition of a request in flight.
type requestedPartition struct {
	cursor *Cursor
	offset int64
}

// run runs a fetch loop. It holds the lock from one response to the next request. Otherwise the catch-up loop could
// pick an idle partition between two long polls, and ask for it every few milliseconds.
func (f *Fetcher) run(l loop) {
	client := f.catchUp
	if l.longPoll {
		client = f.longPoll
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	for f.ctx.Err() == nil {
		partitions := f.pick(l)
		if len(partitions) == 0 {
			f.changed.Wait()
			continue
		}
		req, sent := f.request(l, partitions), time.Now()
		f.mu.Unlock()
		resp, err := f.send(client, l.broker, req)
		f.mu.Lock()
		if err == nil {
			f.deliver(partitions, resp, sent)
		}
		for _, c := range partitions {
			if l.longPoll {
				c.cursor.longPolling = false
			}
			if err != nil {
				f.loseLeader(c.cursor)
			}
		}
		f.changed.Broadcast()
	}
}

// pick chooses the cursors for a loop's next request, the longest unserved
// first: only the first partition with data is sure to get a whole batch.
func (f *Fetcher) pick(l loop) []requestedPartition {
	var partitions []requestedPartition
	limit := f.queueLimit()
	for _, c := range f.cursors {
		if c.leader != l.broker || c.err != nil || c.queued >= limit/2 || c.longPolling || c.finished() {
			continue
		}
		if l.longPoll && !c.caughtUp() {
			continue
		}
		c.longPolling = l.longPoll
		partitions = append(partitions, requestedPartition{c, c.fetchAt})
	}
	slices.SortStableFunc(partitions, func(a, b requestedPartition) int {
		return cmp.Compare(a.cursor.lastServed, b.cursor.lastServed)
	})
	return partitions
}

// queueLimit is how many bytes each cursor may have queued.
func (f *Fetcher) queueLimit() int {
	return min(max(queueBudget/max(len(f.cursors), 1), minQueueBytes), maxQueueBytes)
}

func (f *Fetcher) request(l loop, partitions []requestedPartition) *kmsg.FetchRequest {
	req := kmsg.NewPtrFetchRequest()
	req.MaxWaitMillis = int32(catchUpWait.Milliseconds())
	if l.longPoll {
		req.MaxWaitMillis = int32(longPollWait.Milliseconds())
	}
	req.MinBytes, req.MaxBytes = 1, maxResponse
	req.IsolationLevel = 1 // read_committed
	req.SessionEpoch = -1  // no session: the partitions differ from one request to the next
	for _, c := range partitions {
		from := c.cursor.log
		at := slices.IndexFunc(req.Topics, func(t kmsg.FetchRequestTopic) bool { return t.Topic == from.Topic })
		if at < 0 {
			at = len(req.Topics)
			req.Topics = append(req.Topics, kmsg.FetchRequestTopic{Topic: from.Topic, TopicID: from.TopicID})
		}
		p := kmsg.NewFetchRequestTopicPartition()
		p.Partition, p.FetchOffset, p.CurrentLeaderEpoch = from.Partition, c.offset, c.cursor.leaderEpoch
		p.PartitionMaxBytes = int32(f.queueLimit())
		req.Topics[at].Partitions = append(req.Topics[at].Partitions, p)
	}
	return req
}

// send makes a request, and gives each partition's batches memory of their
// own, so that a slow reader does not pin the whole response.
func (f *Fetcher) send(client *kgo.Client, broker int32, req *kmsg.FetchRequest) (*kmsg.FetchResponse, error) {
	began := time.Now()
	resp, err := req.RequestWith(f.ctx, client.Broker(int(broker)))
	if err == nil {
		err = kerr.ErrorForCode(resp.ErrorCode)
	}
	if err != nil {
		client.ForceMetadataRefresh() // the broker may be back under another address
		return nil, err
	}
	empty := true
	for _, t := range resp.Topics {
		for i := range t.Partitions {
			p := &t.Partitions[i]
			empty = empty && len(p.RecordBatches) == 0
			p.RecordBatches = copyBatches(p.RecordBatches)
		}
	}
	if empty {
		// A broker that throttles answers at once, with nothing.
		kafka.Sleep(f.ctx, catchUpWait-time.Since(began))
	}
	return resp, nil
}

func (f *Fetcher) deliver(partitions []requestedPartition, resp *kmsg.FetchResponse, sent time.Time) {
	asked := make(map[Log]requestedPartition, len(partitions))
	for _, c := range partitions {
		p := c.cursor.log
		asked[responseKey(resp, p.Topic, p.TopicID, p.Partition)] = c
	}
	afterData := false // earlier partitions took room in the response
	for _, t := range resp.Topics {
		for i := range t.Partitions {
			p := &t.Partitions[i]
			c, ok := asked[responseKey(resp, t.Topic, t.TopicID, p.Partition)]
			// If the cursor has moved, the other loop brought the same data first.
			if ok && c.offset == c.cursor.fetchAt {
				f.deliverPartition(c.cursor, p, sent, afterData)
			}
			afterData = afterData || len(p.RecordBatches) > 0
		}
	}
}

// responseKey names a partition as the response does.
func responseKey(resp *kmsg.FetchResponse, topic string, id [16]byte, index int32) Log {
	if resp.Version >= 13 {
		return Log{TopicID: id, Partition: index}
	}
	return Log{Topic: topic, Partition: index}
}

func (f *Fetcher) deliverPartition(c *Cursor, p *kmsg.FetchResponseTopicPartition, sent time.Time, afterData bool) {
	switch err := kerr.ErrorForCode(p.ErrorCode); {
	case kerr.IsRetriable(err):
		f.loseLeader(c)
	case err != nil:
		c.fail(fmt.Errorf("reading %s at offset %d: %w", c.log, c.fetchAt, err))
	case c.accept(p, sent, afterData):
		f.deliveries++
		c.lastServed = f.deliveries
	}
}
