package fetch

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/mullion/mullion/internal/syncutil"
)

// ErrUnreadable is the cause when a broker returns a batch that cannot be decoded.
var ErrUnreadable = errors.New("unreadable batch")

// NoEnd opens a cursor that follows its partition for ever.
const NoEnd = math.MaxInt64

const (
	// maxEmptyResponses is how many fetches in a row must return no batch, although the log goes on, before the
	// remaining offsets count as removed by compaction.
	maxEmptyResponses = 3
	// endValidFor is how long a response counts as proof of where a partition ends.
	endValidFor = 5 * longPollWait
	// chunkOverhead makes many tiny chunks fill a queue too.
	chunkOverhead = 256
)

// A Log is the partition that a cursor reads.
type Log struct {
	Topic     string
	TopicID   [16]byte
	Partition int32
	Compacted bool
}

func (p Log) String() string { return fmt.Sprintf("%s[%d]", p.Topic, p.Partition) }

// A Cursor reads one partition, as a read_committed consumer would. It never
// skips or rewinds: an offset that is out of range is an error. It belongs to
// one goroutine.
type Cursor struct {
	fetcher *Fetcher
	log     Log
	until   int64
	wake    syncutil.Signal

	position int64
	current  chunk

	// The fetcher's lock guards the rest.
	queue               []chunk
	queued              int
	err                 error
	fetchAt             int64
	stable, end         int64     // the last stable offset and the high watermark
	confirmed           time.Time // when the request that brought those was sent
	emptyResponses      int       // in a row
	longPolling         bool      // the partition is in a long poll that is in flight
	lastServed          uint64    // the fetcher's count of deliveries when this cursor last got a batch
	leader, leaderEpoch int32
	failures            int
	lookUpAt            time.Time
}

// Open starts to fetch a partition from an offset, up to the batch that holds
// until. It notifies wake whenever a batch or an error arrives. At most one cursor may be open on a partition.
func (f *Fetcher) Open(p Log, from, until int64, wake syncutil.Signal) *Cursor {
	c := &Cursor{
		fetcher: f, log: p, until: until, wake: wake,
		position: from, fetchAt: from, leader: noLeader, leaderEpoch: -1,
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.cursors = append(f.cursors, c)
	f.leaderless.Notify()
	return c
}

// Close stops the fetching.
func (c *Cursor) Close() {
	f := c.fetcher
	f.mu.Lock()
	defer f.mu.Unlock()
	f.cursors = slices.DeleteFunc(f.cursors, func(other *Cursor) bool { return other == c })
}

// Position is the offset after all that Read has passed.
func (c *Cursor) Position() int64 { return c.position }

// Peek returns the size of the next batch as it was fetched, or 0 if none is at hand.
func (c *Cursor) Peek() (size int, err error) {
	if len(c.current.batches) == 0 {
		if ok, err := c.dequeue(); !ok {
			return 0, err
		}
	}
	size, _ = measure(c.current.batches)
	return size, nil
}

// Read hands the next batch to use, which must read it to its end and keep
// nothing of it. A batch that is not committed data is empty. Read reports
// false if none is at hand. After an error the cursor is only fit for Close.
func (c *Cursor) Read(use func(*Batch) error) (bool, error) {
	if size, err := c.Peek(); size == 0 {
		return false, err
	}
	b := batches.Get().(*Batch)
	defer b.recycle()
	b.from, b.until = c.position, c.until
	b.record.Topic, b.record.Partition = c.log.Topic, c.log.Partition
	next, err := c.current.take(b)
	if err == nil {
		if err := use(b); err != nil {
			return true, err
		}
		if b.malformed {
			err = errMalformed
		}
	}
	if err != nil {
		return false, fmt.Errorf("%w in %s at offset %d: %w", ErrUnreadable, c.log, c.position, err)
	}
	if len(c.current.batches) == 0 {
		c.current.release()
	}
	c.position = max(c.position, min(next, c.until))
	return true, nil
}

// ReadAll reads up to the cursor's end, and waits for as long as that takes.
// It holds a permit while it holds a decoded batch, so the semaphore bounds the memory of all who share it.
func (c *Cursor) ReadAll(ctx context.Context, permits syncutil.Semaphore, use func(*Batch) error) error {
	for ctx.Err() == nil {
		permits.Acquire()
		ok, err := c.Read(use)
		permits.Release()
		if err != nil || !ok && c.Reached(c.until) {
			return err
		}
		if !ok {
			select {
			case <-c.wake:
			case <-ctx.Done():
			}
		}
	}
	return context.Cause(ctx)
}

func (c *Cursor) dequeue() (bool, error) {
	f := c.fetcher
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(c.queue) == 0 {
		c.current = chunk{}
		return false, c.err
	}
	if c.queued >= f.queueLimit()/2 {
		f.changed.Broadcast()
	}
	c.current = c.queue[0]
	c.queue[0] = chunk{}
	c.queue = c.queue[1:]
	c.queued -= len(c.current.batches) + chunkOverhead
	return true, nil
}

// Reached reports whether all records before an offset have been read.
func (c *Cursor) Reached(offset int64) bool {
	c.fetcher.mu.Lock()
	defer c.fetcher.mu.Unlock()
	return c.reached(offset)
}

// reached allows for compaction. The log cleaner can remove the last batches of an idle log, and then no fetch
// moves the position to its end. The position stays where it is, so that if the
// broker was only slow, nothing is skipped.
func (c *Cursor) reached(offset int64) bool {
	return c.position >= offset ||
		c.log.Compacted && c.emptyResponses >= maxEmptyResponses && c.position == c.fetchAt && c.stable >= offset
}

// A Lag says how far a cursor is from the end of its partition.
type Lag struct {
	// End is the high watermark of the last response; 0 before the first.
	End int64
	// Behind is set if committed records are known to wait, or nothing is known.
	Behind bool
	// AtEnd is set if a broker has just confirmed that nothing waits, not even
	// in an open transaction.
	AtEnd bool
}

// Lag returns how far the cursor is from the end now.
func (c *Cursor) Lag(now time.Time) Lag {
	c.fetcher.mu.Lock()
	defer c.fetcher.mu.Unlock()
	return Lag{
		End:    c.end,
		Behind: !c.reached(c.until) && (c.confirmed.IsZero() || !c.reached(c.stable)),
		AtEnd:  now.Sub(c.confirmed) < endValidFor && c.reached(c.end),
	}
}

// finished reports whether fetching can stop. A cursor that has reached until goes on polling for as long as the
// partition ends there, so that its reader can tell whether the partition is idle.
func (c *Cursor) finished() bool { return c.fetchAt >= c.until && c.stable > c.until }

func (c *Cursor) caughtUp() bool {
	return !c.confirmed.IsZero() && (c.fetchAt >= c.stable || c.emptyResponses >= maxEmptyResponses)
}

// accept takes in a partition's part of a response, and reports whether it brought a batch. afterData is set if
// earlier partitions of the response had batches: they may have used up its room, so an empty part proves nothing.
func (c *Cursor) accept(p *kmsg.FetchResponseTopicPartition, sent time.Time, afterData bool) bool {
	first := c.confirmed.IsZero()
	if p.LastStableOffset > c.stable {
		c.emptyResponses = 0 // the earlier responses say nothing of the new records
	}
	c.stable = max(c.stable, p.LastStableOffset)
	c.end = max(c.end, p.HighWatermark)
	c.failures = 0
	if sent.After(c.confirmed) {
		c.confirmed = sent
	}
	fetched, next := newChunk(p)
	moved := next > c.fetchAt
	switch {
	case moved:
		c.queue = append(c.queue, fetched)
		c.queued += len(fetched.batches) + chunkOverhead
		c.fetchAt = next
		c.emptyResponses = 0
	case len(p.RecordBatches) == 0 && !afterData && c.fetchAt < p.LastStableOffset:
		c.emptyResponses++
	}
	if moved || first || c.emptyResponses == maxEmptyResponses {
		c.wake.Notify()
	}
	return moved
}

func (c *Cursor) fail(err error) {
	c.err = err
	c.wake.Notify()
}
