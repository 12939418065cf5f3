package runtime

import (
	"context"
	"fmt"
	"iter"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/mullion/mullion/internal/runtime/cluster"
)

// join starts the group consumer. It only holds the membership: tasks fetch for themselves.
func (s *session) join() (*kgo.Client, error) {
	topics := slices.Clone(s.plan.Source.Topics)
	for _, stage := range s.plan.Stages[1:] {
		topics = append(topics, stage.Shuffle.Topic)
	}
	timeout := s.plan.Config.Kafka.SessionTimeout
	return kgo.NewClient(s.cluster.ClientOptions(
		kgo.WithContext(s.ctx),
		kgo.ConsumerGroup(s.plan.Config.Name),
		kgo.ConsumeTopics(topics...),
		kgo.InstanceID(s.id()),
		kgo.Balancers(kgo.CooperativeStickyBalancer()),
		kgo.SessionTimeout(timeout),
		kgo.HeartbeatInterval(min(timeout/5, time.Second)),
		kgo.DisableAutoCommit(),
		kgo.AdjustFetchOffsetsFn(func(context.Context, map[string]map[int32]kgo.Offset) (map[string]map[int32]kgo.Offset, error) {
			return map[string]map[int32]kgo.Offset{}, nil
		}),
		kgo.OnPartitionsAssigned(s.assigned),
		kgo.OnPartitionsRevoked(s.revoked),
		// Without this, franz-go would report a loss as a revocation, which commits.
		kgo.OnPartitionsLost(func(context.Context, *kgo.Client, map[string][]int32) {}),
		kgo.WithHooks(groupFailure(s.fail)),
	)...)
}

// groupFailure ends the session when the membership is lost. franz-go calls it before it rejoins.
type groupFailure context.CancelCauseFunc

func (fail groupFailure) OnGroupManageError(err error) {
	fail(fmt.Errorf("the membership of the group was lost: %w", err))
}

// advance moves the fence to the rebalance that has just completed. The caller holds s.mu.
func (s *session) advance(consumer *kgo.Client) bool {
	id, generation := consumer.GroupMetadata()
	if err := s.member.Advance(id, generation, len(s.tasks) > 0); err != nil {
		s.fail(err)
	}
	return s.ctx.Err() == nil
}

// assigned is called after every rebalance, with the partitions that are new.
func (s *session) assigned(_ context.Context, consumer *kgo.Client, added map[string][]int32) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.advance(consumer) || s.stopping {
		return
	}
	s.joined = true
	verify := sync.OnceValue(s.verifyAssignment)
	before := len(s.tasks)
	for p := range partitionsOf(added) {
		input, known := s.inputs[p]
		switch {
		case known && s.tasks[p] == nil:
			t := newTask(s, input)
			s.tasks[p] = t
			s.spawn(func() error { return t.run(verify) })
		case !known && slices.Contains(s.plan.Source.Topics, p.Topic):
			s.fail(fmt.Errorf("topic %s has grown", p.Topic))
		}
		// Partitions that someone added to a shuffle topic are never written.
	}
	if len(s.tasks) > before {
		s.Logger.Info("tasks assigned", "added", len(s.tasks)-before, "held", len(s.tasks), "of", len(s.inputs))
	}
	signal(s.reassigned)
}

// verifyAssignment looks at the cluster again before new tasks restore, so
// that a changelog which has vanished since the start is not taken for an empty one.
func (s *session) verifyAssignment() error {
	view, err := s.verify(s.ctx)
	if err != nil {
		return err
	}
	return s.view.Differs(view.Topics)
}

// revoked commits the tasks that must go. The group hands them on only after it returns.
func (s *session) revoked(_ context.Context, consumer *kgo.Client, lost map[string][]int32) {
	var leaving []*task
	s.mu.Lock()
	for p := range partitionsOf(lost) {
		if t := s.tasks[p]; t != nil {
			leaving = append(leaving, t)
		}
	}
	proceed := len(leaving) > 0 && s.advance(consumer)
	s.mu.Unlock()
	if !proceed {
		return
	}
	stopTasks(leaving)
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, t := range leaving {
		delete(s.tasks, t.input.Partition)
	}
	s.Logger.Info("tasks revoked", "removed", len(leaving), "held", len(s.tasks))
}

func stopTasks(tasks []*task) {
	for _, t := range tasks {
		t.cancel()
	}
	for _, t := range tasks {
		<-t.done
	}
}

func (s *session) heldTasks() []*task {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Values(s.tasks))
}

func partitionsOf(topics map[string][]int32) iter.Seq[cluster.Partition] {
	return func(yield func(cluster.Partition) bool) {
		for topic, indexes := range topics {
			for _, index := range indexes {
				if !yield(cluster.Partition{Topic: topic, Index: index}) {
					return
				}
			}
		}
	}
}
