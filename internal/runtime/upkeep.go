package runtime

import (
	"context"
	"time"

	"github.com/mullion/mullion/internal/kafka"
	"github.com/mullion/mullion/internal/runtime/cluster"
	"github.com/mullion/mullion/statestore"
)

const (
	upkeepInterval = 5 * time.Second
	// keepRevoked is how long the copy of a task that has moved away is kept, in case it comes back.
	keepRevoked = 30 * time.Minute
)

// keepUp does the chores that no record waits for.
func (s *session) keepUp() error {
	unowned := map[statestore.TaskID]time.Time{}
	for kafka.Sleep(s.ctx, upkeepInterval) {
		if err := s.cluster.Denied(); err != nil {
			return err
		}
		if err := s.cluster.Unchanged(s.ctx, s.view); err != nil {
			return err
		}
		s.trimShuffles()
		s.rescueOrphans()
		s.measure()
		if err := s.dropUnowned(unowned, time.Now()); err != nil {
			return finalError{err}
		}
	}
	return nil
}

// trimShuffles deletes the frames that committed checkpoints have passed.
func (s *session) trimShuffles() {
	offsets := s.committer.untrimmed()
	if len(offsets) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(s.ctx, upkeepInterval)
	defer cancel()
	if err := s.cluster.Trim(ctx, offsets); err == nil {
		s.committer.trimmed(offsets)
	} else if s.ctx.Err() == nil {
		s.trimWarning.Do(func() {
			s.Logger.Warn("cannot trim the shuffle topics, which grow until it works", "error", s.cluster.Explain(ctx, err))
		})
	}
}

// rescueOrphans asks for a rebalance if a settled group leaves a task to
// nobody. A static member that restarts gets its old assignment back without
// one, even if it had just given up tasks or the source has grown.
func (s *session) rescueOrphans() {
	if len(s.heldTasks()) == len(s.inputs) {
		return
	}
	group, err := s.cluster.Group(s.ctx)
	if err != nil || group.State != "Stable" {
		return
	}
	for p := range s.inputs {
		if _, owned := group.Owners[p]; !owned {
			s.consumer.ForceRebalance()
			return
		}
	}
}

// measure refreshes the gauges that nothing else would, such as the lag of a task that is not fetching.
func (s *session) measure() {
	disk, cache := s.db.Usage()
	s.metrics.DiskBytes.Set(float64(disk))
	s.metrics.CacheBytes.Set(float64(cache))
	reads := s.db.Reads()
	s.metrics.StateRead(s.reads, reads)
	s.reads = reads

	tasks := s.heldTasks()
	partitions := make([]cluster.Partition, len(tasks))
	for i, t := range tasks {
		partitions[i] = t.input.Partition
	}
	ctx, cancel := context.WithTimeout(s.ctx, pollTimeout)
	defer cancel()
	ends, _ := s.cluster.Offsets(ctx, cluster.LogEnd, partitions)
	for _, t := range tasks {
		t.gauges.End(ends[t.input.Partition])
	}
}

// dropUnowned deletes the copies of tasks that have long been elsewhere. since holds when each was first seen so.
func (s *session) dropUnowned(since map[statestore.TaskID]time.Time, now time.Time) error {
	stored, err := s.db.Tasks()
	if err != nil {
		return err
	}
	// The lock keeps a task from starting on a copy that is being dropped.
	s.mu.Lock()
	defer s.mu.Unlock()
	held := map[statestore.TaskID]bool{}
	for _, t := range s.tasks {
		held[t.input.Task.Store()] = true
	}
	for _, id := range stored {
		switch first, seen := since[id]; {
		case held[id] || !s.joined:
			delete(since, id)
		case !seen:
			since[id] = now
		case now.Sub(first) > keepRevoked:
			delete(since, id)
			if err := s.db.Drop(id); err != nil {
				return err
			}
		}
	}
	return nil
}
