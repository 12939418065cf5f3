package backpressure

import (
	"github.com/mullion/mullion/internal/syncutil"
)

// A Sender tells one task whether it may write more.
type Sender struct {
	monitor  *Monitor
	backlogs []*backlog
	wake     syncutil.Signal
}

// Sender returns the Sender of a task that writes to some shuffle topics, or to none.
func (m *Monitor) Sender(topics []string, wake syncutil.Signal) *Sender {
	s := &Sender{monitor: m, wake: wake}
	for _, topic := range topics {
		s.backlogs = append(s.backlogs, m.backlogs[topic])
	}
	return s
}

// Blocked reports whether one of the task's shuffles is full. If so, the task is woken once that one has room.
func (s *Sender) Blocked() bool {
	for _, b := range s.backlogs {
		if b.full.Load() && s.waitFor(b) {
			return true
		}
	}
	return false
}

// waitFor looks again under the lock, so that the wake-up cannot be missed.
func (s *Sender) waitFor(b *backlog) (full bool) {
	s.monitor.mu.Lock()
	defer s.monitor.mu.Unlock()
	if !b.full.Load() {
		return false
	}
	b.blocked[s.wake] = true
	return true
}

// A Receiver tells the task of one shuffle partition when to commit ahead of the commit interval.
//
// Senders see only committed offsets, so with a long interval they would wait for receivers that have nothing left to
// read. Therefore a receiver that runs out of input commits if it has read its part of half the limit. For example,
// with a limit of 64 MiB and 8 partitions, each waiting receiver has less than 4 MiB uncommitted. If all of them wait,
// the backlog is under 32 MiB, and no sender is blocked.
type Receiver struct {
	// The uncommitted bytes at which to commit, once the input has run out and while it has not.
	whenWaiting, whenBusy int64
	uncommitted           int64
}

// Receiver returns a Receiver for one partition of a shuffle topic.
func (m *Monitor) Receiver(topic string) *Receiver {
	part := max(m.options.Limit/2/int64(m.options.Shuffles[topic]), 1)
	// A busy receiver commits early too, so that the senders refill the topic before it is empty.
	return &Receiver{whenWaiting: part, whenBusy: max(part, m.options.Limit/8)}
}

// FrameRead counts a frame that the task has processed to its end.
func (r *Receiver) FrameRead(bytes int) { r.uncommitted += int64(bytes) + frameOverhead }

// Frozen says that the frames read so far are on their way to being committed.
func (r *Receiver) Frozen() { r.uncommitted = 0 }

// ShouldCommit takes whether the task has more input at hand.
func (r *Receiver) ShouldCommit(busy bool) bool {
	if busy {
		return r.uncommitted >= r.whenBusy
	}
	return r.uncommitted >= r.whenWaiting
}
