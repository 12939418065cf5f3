// Package fetch reads committed records from many partitions, each at its
// reader's own pace.
//
// franz-go's consumer decodes a whole response before it is polled, and its
// only back pressure is to pause a partition, which a long poll for the others
// then keeps paused. So this package sends the Fetch requests itself, keeps
// what they return as it came over the wire, and lets each reader decode one
// batch at a time on its own goroutine. A partition is requested only while its
// queue has room, which bounds memory however slow its reader is.
//
// Each broker is asked over two connections. The patient one long-polls the
// partitions that are read to their end. The eager one takes all others and
// hardly waits, so a backlog never queues behind a long poll.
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
)

const (
	eagerWait   = 20 * time.Millisecond
	patientWait = 500 * time.Millisecond

	// The cursors share queueBudget, each within these bounds.
	queueBudget        = 16 << 20
	minShare, maxShare = 64 << 10, 1 << 20
	maxResponse        = 8 << 20
)

// A Fetcher feeds cursors. It is safe for concurrent use.
type Fetcher struct {
	eager, patient *kgo.Client
	ctx            context.Context
	cancel         context.CancelFunc
	running        sync.WaitGroup
	leaderless     chan struct{}

	mu      sync.Mutex
	changed sync.Cond // a cursor may have become fit for a request
	cursors []*Cursor
	brokers map[int32]bool // those whose lanes run
	served  uint64
}

// New returns a Fetcher whose clients are made with opts.
func New(opts ...kgo.Opt) (*Fetcher, error) {
	eager, err := kgo.NewClient(opts...)
	if err != nil {
		return nil, err
	}
	patient, err := kgo.NewClient(opts...)
	if err != nil {
		eager.Close()
		return nil, err
	}
	f := &Fetcher{eager: eager, patient: patient, leaderless: make(chan struct{}, 1), brokers: map[int32]bool{}}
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
	f.eager.Close()
	f.patient.Close()
	f.running.Wait()
}

// A lane is one of the two connections to a broker.
type lane struct {
	broker  int32
	patient bool
}

// A claim is one partition of a request in flight.
type claim struct {
	cursor *Cursor
	offset int64
}

// serve runs a lane. It holds the lock from one response to the next request,
// so the eager lane never sees the patient one's partitions uncovered.
func (f *Fetcher) serve(l lane) {
	client := f.eager
	if l.patient {
		client = f.patient
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	for f.ctx.Err() == nil {
		claims := f.claim(l)
		if len(claims) == 0 {
			f.changed.Wait()
			continue
		}
		req, sent := f.request(l, claims), time.Now()
		f.mu.Unlock()
		resp, err := f.send(client, l.broker, req)
		f.mu.Lock()
		if err == nil {
			f.deliver(claims, resp, sent)
		}
		for _, c := range claims {
			if l.patient {
				c.cursor.covered = false
			}
			if err != nil {
				f.loseLeader(c.cursor)
			}
		}
		f.changed.Broadcast()
	}
}

// claim picks the cursors for a lane's next request, the longest unserved
// first: only the first partition with data is sure to get a whole batch.
func (f *Fetcher) claim(l lane) []claim {
	var claims []claim
	share := f.share()
	for _, c := range f.cursors {
		if c.leader != l.broker || c.err != nil || c.queued >= share/2 || c.covered || c.finished() {
			continue
		}
		if l.patient && !c.caughtUp() {
			continue
		}
		c.covered = l.patient
		claims = append(claims, claim{c, c.fetchAt})
	}
	slices.SortStableFunc(claims, func(a, b claim) int { return cmp.Compare(a.cursor.served, b.cursor.served) })
	return claims
}

func (f *Fetcher) share() int {
	return min(max(queueBudget/max(len(f.cursors), 1), minShare), maxShare)
}

func (f *Fetcher) request(l lane, claims []claim) *kmsg.FetchRequest {
	req := kmsg.NewPtrFetchRequest()
	req.MaxWaitMillis = int32(eagerWait.Milliseconds())
	if l.patient {
		req.MaxWaitMillis = int32(patientWait.Milliseconds())
	}
	req.MinBytes, req.MaxBytes = 1, maxResponse
	req.IsolationLevel = 1 // read_committed
	req.SessionEpoch = -1  // no session: the partitions differ from one request to the next
	for _, c := range claims {
		from := c.cursor.partition
		at := slices.IndexFunc(req.Topics, func(t kmsg.FetchRequestTopic) bool { return t.Topic == from.Topic })
		if at < 0 {
			at = len(req.Topics)
			req.Topics = append(req.Topics, kmsg.FetchRequestTopic{Topic: from.Topic, TopicID: from.TopicID})
		}
		p := kmsg.NewFetchRequestTopicPartition()
		p.Partition, p.FetchOffset, p.CurrentLeaderEpoch = from.Index, c.offset, c.cursor.leaderEpoch
		p.PartitionMaxBytes = int32(f.share())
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
		f.sleep(eagerWait - time.Since(began))
	}
	return resp, nil
}

func (f *Fetcher) deliver(claims []claim, resp *kmsg.FetchResponse, sent time.Time) {
	asked := make(map[Partition]claim, len(claims))
	for _, c := range claims {
		p := c.cursor.partition
		asked[answerKey(resp, p.Topic, p.TopicID, p.Index)] = c
	}
	crowded := false // earlier partitions took room in the response
	for _, t := range resp.Topics {
		for i := range t.Partitions {
			p := &t.Partitions[i]
			c, ok := asked[answerKey(resp, t.Topic, t.TopicID, p.Partition)]
			// If the cursor has moved, the other lane brought the same data first.
			if ok && c.offset == c.cursor.fetchAt {
				f.answer(c.cursor, p, sent, crowded)
			}
			crowded = crowded || len(p.RecordBatches) > 0
		}
	}
}

// answerKey names a partition as the response does.
func answerKey(resp *kmsg.FetchResponse, topic string, id [16]byte, index int32) Partition {
	if resp.Version >= 13 {
		return Partition{TopicID: id, Index: index}
	}
	return Partition{Topic: topic, Index: index}
}

func (f *Fetcher) answer(c *Cursor, p *kmsg.FetchResponseTopicPartition, sent time.Time, crowded bool) {
	switch err := kerr.ErrorForCode(p.ErrorCode); {
	case kerr.IsRetriable(err):
		f.loseLeader(c)
	case err != nil:
		c.fail(fmt.Errorf("reading %s at offset %d: %w", c.partition, c.fetchAt, err))
	case c.accept(p, sent, crowded):
		f.served++
		c.served = f.served
	}
}

func (f *Fetcher) sleep(d time.Duration) {
	select {
	case <-time.After(d):
	case <-f.ctx.Done():
	}
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
