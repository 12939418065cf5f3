package runtime

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/mullion/mullion/internal/faults"
	"github.com/mullion/mullion/internal/kafka"
	"github.com/mullion/mullion/internal/kafka/fetch"
	"github.com/mullion/mullion/internal/runtime/cluster"
)

// fixEnds settles, once per run, where --stop-at-end stops reading. A flush
// that was interrupted stops where it did: some partitions are already closed.
func (s *session) fixEnds(ctx context.Context) error {
	if !s.StopAtEnd || s.ends != nil {
		return nil
	}
	if s.view.Flush != nil {
		s.ends = s.view.Flush.Ends
		return nil
	}
	sources := cluster.Partitions(s.view.Stage(0))
	offsets, err := s.cluster.Offsets(ctx, cluster.LogEnd, sources)
	if err != nil {
		return err
	}
	s.ends = map[string][]int64{}
	for _, p := range sources {
		s.ends[p.Topic] = append(s.ends[p.Topic], offsets[p])
	}
	return nil
}

// endOf returns the offset at which a task stops reading.
func (s *session) endOf(input cluster.Input) int64 {
	if !s.StopAtEnd || input.Task.Stage > 0 {
		return fetch.NoEnd
	}
	if ends := s.ends[input.Topic]; int(input.Index) < len(ends) {
		return ends[input.Index]
	}
	return 0 // the partition was added since
}

// A goal asks a task to read to an offset, flush if so told, and commit.
type goal struct {
	offset int64
	flush  bool
	met    chan struct{}
}

func (t *task) pursueGoal() error {
	g := t.goal.Load()
	if g == nil || !t.cursor.Reached(g.offset) {
		return nil
	}
	if g.flush && !t.engine.Flushed() {
		if err := t.engine.Flush(); err != nil {
			return err
		}
	}
	t.engine.EndOfInput()
	// What a step emits at a commit can leave the next step a firing to finish.
	for range len(t.s.plan.Stages[t.input.Task.Stage].Steps) + 1 {
		if err := t.engine.Tick(time.Now().UnixMilli()); err != nil {
			return err
		}
		if err := t.settle(); err != nil {
			return err
		}
	}
	t.goal.CompareAndSwap(g, nil)
	close(g.met)
	return nil
}

// finish closes finished once the input has passed every stage and is committed.
func (s *session) finish(finished chan<- struct{}) error {
	for {
		tasks, err := s.awaitAllTasks()
		if err == nil {
			err = s.drain(tasks)
		}
		if err == nil {
			s.Logger.Info("reached the end of the input", "flushed", s.Flush)
			close(finished)
		}
		// A task that was revoked may come back, and every step can be repeated.
		if !errors.Is(err, errStopped) || s.ctx.Err() != nil {
			return err
		}
		kafka.Sleep(s.ctx, tick)
	}
}

// awaitAllTasks waits until this is the only instance. One that has died
// leaves the group within the session timeout.
func (s *session) awaitAllTasks() (map[cluster.Partition]*task, error) {
	var shared <-chan time.Time
	for {
		s.mu.Lock()
		tasks, joined := maps.Clone(s.tasks), s.joined
		s.mu.Unlock()
		if len(tasks) == len(s.inputs) {
			return tasks, nil
		}
		if joined && shared == nil {
			shared = time.After(s.plan.Config.Kafka.SessionTimeout + 5*time.Second)
		}
		select {
		case <-s.reassigned:
		case <-s.ctx.Done():
			return nil, errStopped
		case <-shared:
			return nil, &cluster.RefusalError{
				Cause:  fmt.Sprintf("--stop-at-end needs all tasks, but another instance holds %d of %d", len(s.inputs)-len(tasks), len(s.inputs)),
				WayOut: "Stop the other instances; `processor status` names them",
			}
		}
	}
}

// drain takes the stages to their ends in order: once one has committed all, the next one's input is complete.
func (s *session) drain(tasks map[cluster.Partition]*task) error {
	if err := s.reach(tasks, 0, s.endOf, false); err != nil {
		return err
	}
	if s.Flush {
		// From here on a plain run would find some partitions closed for good.
		if err := s.cluster.RecordFlush(s.ctx, s.ends, false); err != nil {
			return err
		}
		faults.Pass(faults.FlushBegun)
		if err := s.reach(tasks, 0, s.endOf, true); err != nil {
			return err
		}
		faults.Pass(faults.FlushCommitted)
	}
	for stage := 1; stage < len(s.plan.Stages); stage++ {
		ends, err := s.cluster.Offsets(s.ctx, cluster.LogEnd, cluster.Partitions(s.view.Stage(stage)))
		if err == nil {
			err = s.reach(tasks, stage, func(input cluster.Input) int64 { return ends[input.Partition] }, false)
		}
		if err != nil {
			return err
		}
		if s.Flush {
			faults.Pass(faults.FlushCommitted)
		}
	}
	if s.Flush {
		return s.cluster.RecordFlush(s.ctx, s.ends, true)
	}
	return nil
}

// reach gives each task of a stage a goal, and waits until all are met.
func (s *session) reach(tasks map[cluster.Partition]*task, stage int, end func(cluster.Input) int64, flush bool) error {
	goals := map[*task]*goal{}
	for _, input := range s.view.Stage(stage) {
		t := tasks[input.Partition]
		goals[t] = &goal{offset: end(input), flush: flush, met: make(chan struct{})}
		t.goal.Store(goals[t])
		signal(t.news)
	}
	for t, g := range goals {
		select {
		case <-g.met:
		case <-t.done:
			return errStopped
		}
	}
	return nil
}
