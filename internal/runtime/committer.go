package runtime

import (
	"maps"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mullion/mullion/internal/engine"
	"github.com/mullion/mullion/internal/faults"
	"github.com/mullion/mullion/internal/runtime/cluster"
	"github.com/mullion/mullion/internal/runtime/commit"
)

const (
	// tick is how often tasks that have no input look at the clock.
	tick = 250 * time.Millisecond
	// grace is how long a round waits for a task. A slower one joins a later round.
	grace = 50 * time.Millisecond
)

// epochSize caps transactions. It halves after a timeout, so that a replay
// does not run into the same one, and recovers while commits are quick.
type epochSize struct{ halvings atomic.Int32 }

func (e *epochSize) halve() { e.halvings.Store(min(e.halvings.Load()+1, 14)) }

func (e *epochSize) double() { e.halvings.Store(max(e.halvings.Load()-1, 0)) }

// bytes is where a transaction stops taking more epochs.
func (e *epochSize) bytes() int { return 32 << 20 >> e.halvings.Load() }

// work is how many records or firings an epoch may hold, if memory allows.
func (e *epochSize) work() int {
	if n := e.halvings.Load(); n > 0 {
		return 1 << 18 >> n
	}
	return math.MaxInt
}

// The committer gathers the tasks' offers in rounds, and commits each round as one transaction.
type committer struct {
	s        *session
	producer *commit.Producer
	// activity asks for a round when the commit interval allows, and urgent for one now.
	activity, urgent chan struct{}
	allReplied       chan struct{}

	mu sync.Mutex
	// tasks holds the running tasks, and for each the round that it owes a reply to, or 0.
	tasks   map[*task]int
	round   int
	awaited int // the replies that this round lacks
	offers  []*offer
	// consumed holds the shuffle offsets that are committed and not yet trimmed.
	consumed map[cluster.Partition]int64
}

func newCommitter(s *session, producer *commit.Producer) *committer {
	return &committer{
		s: s, producer: producer, tasks: map[*task]int{}, consumed: map[cluster.Partition]int64{},
		activity: make(chan struct{}, 1), urgent: make(chan struct{}, 1), allReplied: make(chan struct{}, 1),
	}
}

func (c *committer) enrol(t *task) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.tasks[t] = 0
}

func (c *committer) withdraw(t *task) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.replied(t)
	delete(c.tasks, t)
}

// submit takes a task's offer, which is nil if it has nothing to commit.
func (c *committer) submit(t *task, o *offer, urgent bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.replied(t)
	if o == nil {
		return
	}
	c.offers = append(c.offers, o)
	signal(c.activity)
	if urgent {
		signal(c.urgent)
	}
}

func (c *committer) replied(t *task) {
	if round := c.tasks[t]; round != 0 && round == c.round {
		if c.awaited--; c.awaited == 0 {
			signal(c.allReplied)
		}
	}
	c.tasks[t] = 0
}

// hurry starts a round now if an offer is waiting for one.
func (c *committer) hurry(o *offer) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if slices.Contains(c.offers, o) {
		signal(c.urgent)
	}
}

func (c *committer) run() error {
	interval := c.s.plan.Config.CommitInterval
	due, active := time.Now().Add(interval), false
	timer := time.NewTimer(tick)
	defer timer.Stop()
	for {
		wait, activity, urgent := tick, c.activity, false
		if active {
			wait, activity = min(time.Until(due), tick), nil
		}
		timer.Reset(wait)
		select {
		case <-c.s.ctx.Done():
			return nil
		case <-activity:
			active = true
			continue
		case <-c.urgent:
			urgent = true
		case <-timer.C:
		}
		began := time.Now()
		if !urgent && began.Before(due) {
			c.wakeTasks()
			continue
		}
		offers := c.gather()
		// An empty round leaves the next one due at once, so that after a pause the first record does not wait.
		if active = len(offers) > 0; active {
			due = began.Add(interval)
			if err := c.commit(offers); err != nil {
				return err
			}
		}
	}
}

func (c *committer) wakeTasks() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for t := range c.tasks {
		signal(t.news)
	}
}

// gather asks the tasks to freeze, and takes the offers that one transaction can hold.
func (c *committer) gather() []*offer {
	if c.ask() {
		select {
		case <-c.allReplied:
		case <-time.After(grace):
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	drain(c.urgent)
	taken := 0
	for room := c.s.size.bytes(); taken < len(c.offers) && room > 0; taken++ {
		room -= sizeOf(c.offers[taken].Epoch)
	}
	offers := slices.Clone(c.offers[:taken])
	if c.offers = slices.Delete(c.offers, 0, taken); len(c.offers) > 0 {
		signal(c.urgent)
	}
	return offers
}

// ask starts a round, and reports whether it has any task to wait for.
func (c *committer) ask() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	drain(c.allReplied)
	c.round, c.awaited = c.round+1, 0
	offered := make(map[*task]bool, len(c.offers))
	for _, o := range c.offers {
		offered[o.task] = true
	}
	for t, owed := range c.tasks {
		if owed == 0 && !offered[t] {
			c.tasks[t] = c.round
			c.awaited++
			t.call(callFreeze)
		}
	}
	return c.awaited > 0
}

func drain(c <-chan struct{}) {
	select {
	case <-c:
	default:
	}
}

func sizeOf(e *engine.Epoch) int {
	if e == nil {
		return 0
	}
	const perRecord = 32
	size := 0
	for i := range e.Messages {
		size += len(e.Messages[i].Key) + len(e.Messages[i].Value) + perRecord
	}
	for _, change := range e.Changelog {
		size += len(change.Key) + len(change.Value) + perRecord
	}
	return size
}

func (c *committer) commit(offers []*offer) error {
	if c.s.ctx.Err() != nil {
		return nil
	}
	shares := make([]*commit.Share, len(offers))
	for i, o := range offers {
		shares[i] = &o.Share
	}
	if !slices.ContainsFunc(offers, func(o *offer) bool { return o.Epoch != nil }) {
		err := c.producer.Report(c.s.ctx, shares)
		if isFinal(err) {
			return err
		}
		c.answer(offers, err != nil)
		return nil
	}

	began := time.Now()
	err := c.producer.Commit(c.s.ctx, shares, func() {
		if faults.Has(faults.EarlyPebble) {
			c.answer(offers, false)
			offers = nil
			time.Sleep(grace) // for the tasks to write
		}
	})
	took, timeout := time.Since(began), commit.Timeout(c.s.plan.Config.Kafka.SessionTimeout)
	if err != nil {
		// The time can run out at any step, and the broker then only says that the producer is fenced.
		if took > timeout/2 {
			c.s.size.halve()
		}
		c.s.metrics.CommitFailures.Inc()
		return err
	}
	if took < timeout/4 {
		c.s.size.double()
	}
	c.s.metrics.Committed(took)
	c.answer(offers, false)
	return nil
}

// answer hands the offers back to their tasks.
func (c *committer) answer(offers []*offer, failed bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, o := range offers {
		if o.failed = failed; !failed {
			o.task.gauges.Progress(o.Progress.Offset, o.Progress.Watermark, o.Progress.IdleAt != cluster.NotIdle)
		}
		if e := o.Epoch; e != nil {
			c.s.metrics.Publish(e)
			if e.Task.Stage > 0 && e.Offset > 0 {
				c.consumed[o.Input] = e.Offset
			}
		}
		o.task.call(callAnswered)
	}
}

// untrimmed returns the shuffle offsets before which nothing will be read again.
func (c *committer) untrimmed() map[cluster.Partition]int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return maps.Clone(c.consumed)
}

func (c *committer) trimmed(offsets map[cluster.Partition]int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.DeleteFunc(c.consumed, func(p cluster.Partition, offset int64) bool { return offsets[p] == offset })
}
