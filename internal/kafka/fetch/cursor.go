package fetch

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// ErrUnreadable is the cause when a broker returns a batch that cannot be decoded.
var ErrUnreadable = errors.New("unreadable batch")

// NoEnd opens a cursor that follows its partition for ever.
const NoEnd = math.MaxInt64

const (
	// dryAnswers is how often in a row a broker must answer with nothing,
	// although its log goes on, before the rest counts as compacted away.
	dryAnswers = 3
	// freshFor is how long a broker's word on the end of a partition holds.
	freshFor = 5 * patientWait
	// chunkOverhead makes many tiny chunks fill a queue too.
	chunkOverhead = 256
)

// A Partition says what a cursor reads.
type Partition struct {
	Topic     string
	TopicID   [16]byte
	Index     int32
	Compacted bool
}

func (p Partition) String() string { return fmt.Sprintf("%s[%d]", p.Topic, p.Index) }

// A Cursor reads one partition, as a read_committed consumer would. It never
// skips or rewinds: an offset that is out of range is an error. It belongs to
// one goroutine.
type Cursor struct {
	fetcher   *Fetcher
	partition Partition
	until     int64
	wake      chan struct{}

	position int64
	current  chunk

	// The fetcher's lock guards the rest.
	queue               []chunk
	queued              int
	err                 error
	fetchAt             int64
	stable, end         int64     // the last stable offset and the high watermark
	confirmed           time.Time // when the request that brought those was sent
	dry                 int
	covered             bool // by the patient lane's request in flight
	served              uint64
	leader, leaderEpoch int32
	failures            int
	lookUpAt            time.Time
}

// Open starts to fetch a partition from an offset, up to the batch that holds
// until. Whenever the cursor has news, a value is offered to wake, which must
// have a buffer. At most one cursor may be open on a partition.
func (f *Fetcher) Open(p Partition, from, until int64, wake chan struct{}) *Cursor {
	c := &Cursor{
		fetcher: f, partition: p, until: until, wake: wake,
		position: from, fetchAt: from, leader: noLeader, leaderEpoch: -1,
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.cursors = append(f.cursors, c)
	signal(f.leaderless)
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
	b.from, b.until, b.record.Topic, b.record.Partition = c.position, c.until, c.partition.Topic, c.partition.Index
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
		return false, fmt.Errorf("%w in %s at offset %d: %w", ErrUnreadable, c.partition, c.position, err)
	}
	if len(c.current.batches) == 0 {
		c.current.release()
	}
	c.position = max(c.position, min(next, c.until))
	return true, nil
}

// ReadAll reads up to the cursor's end, and waits for as long as that takes.
// It holds a place in turns while it holds a decoded batch, so the capacity of
// that channel bounds the memory of all who share it.
func (c *Cursor) ReadAll(ctx context.Context, turns chan struct{}, use func(*Batch) error) error {
	for ctx.Err() == nil {
		turns <- struct{}{}
		ok, err := c.Read(use)
		<-turns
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
	if c.queued >= f.share()/2 {
		f.changed.Broadcast()
	}
	c.current, c.queue[0] = c.queue[0], chunk{}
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

// The cleaner can remove the last batches of an idle log, and then no fetch
// moves the position to its end. The position stays where it is, so that if the
// broker was only slow, nothing is skipped.
func (c *Cursor) reached(offset int64) bool {
	return c.position >= offset ||
		c.partition.Compacted && c.dry >= dryAnswers && c.position == c.fetchAt && c.stable >= offset
}

// A Standing is how a cursor stands to the end of its partition.
type Standing struct {
	// End is the high watermark as last heard; 0 before the first answer.
	End int64
	// Behind is set if committed records are known to wait, or nothing is known.
	Behind bool
	// AtEnd is set if a broker has just confirmed that nothing waits, not even
	// in an open transaction.
	AtEnd bool
}

// Standing returns how the cursor stands now.
func (c *Cursor) Standing(now time.Time) Standing {
	c.fetcher.mu.Lock()
	defer c.fetcher.mu.Unlock()
	return Standing{
		End:    c.end,
		Behind: !c.reached(c.until) && (c.confirmed.IsZero() || !c.reached(c.stable)),
		AtEnd:  now.Sub(c.confirmed) < freshFor && c.reached(c.end),
	}
}

// finished is false past until for as long as the partition ends there, so
// that its reader can tell whether it is idle.
func (c *Cursor) finished() bool { return c.fetchAt >= c.until && c.stable > c.until }

func (c *Cursor) caughtUp() bool {
	return !c.confirmed.IsZero() && (c.fetchAt >= c.stable || c.dry >= dryAnswers)
}

// accept takes in a broker's answer, and reports whether it brought a batch.
func (c *Cursor) accept(p *kmsg.FetchResponseTopicPartition, sent time.Time, crowded bool) bool {
	first := c.confirmed.IsZero()
	if p.LastStableOffset > c.stable {
		c.dry = 0 // the earlier answers say nothing of the new records
	}
	c.stable, c.end, c.failures = max(c.stable, p.LastStableOffset), max(c.end, p.HighWatermark), 0
	if sent.After(c.confirmed) {
		c.confirmed = sent
	}
	fetched, next := newChunk(p)
	moved := next > c.fetchAt
	switch {
	case moved:
		c.queue = append(c.queue, fetched)
		c.queued += len(fetched.batches) + chunkOverhead
		c.fetchAt, c.dry = next, 0
	case len(p.RecordBatches) == 0 && !crowded && c.fetchAt < p.LastStableOffset:
		c.dry++
	}
	if moved || first || c.dry == dryAnswers {
		signal(c.wake)
	}
	return moved
}

func (c *Cursor) fail(err error) {
	c.err = err
	signal(c.wake)
}
