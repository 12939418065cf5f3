package cluster

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/mullion/mullion/internal/engine"
	"github.com/mullion/mullion/internal/kafka"
	"github.com/mullion/mullion/internal/kafka/meta"
	"github.com/mullion/mullion/internal/plan"
)

// A View is how the pipeline stood in the cluster at one moment.
type View struct {
	metaRecords
	Topics meta.Topics
	Layout engine.Layout
	plan   *plan.Plan
}

// An Input is the partition that one task reads.
type Input struct {
	kafka.TopicPartition
	Task engine.TaskID
	// Start is where the task begins if it has no checkpoint.
	Start int64
	// Changelog is the topic whose partition of the same number holds the task's state.
	Changelog string
}

// IsSource reports whether the partition is of a source topic, and not of a shuffle.
func (in Input) IsSource() bool { return in.Task.Stage == 0 }

// Inputs lists the inputs of all tasks, stage by stage.
func (v *View) Inputs() []Input {
	var inputs []Input
	for i, name := range v.plan.Source.Topics {
		for _, p := range v.Topics[name].TopicPartitions() {
			input := Input{TopicPartition: p, Task: engine.TaskID{Input: i, Partition: p.Partition},
				Changelog: v.plan.ChangelogTopic(0, i)}
			if v.Identity != nil && int(p.Partition) < len(v.Identity.Sources[i].Start) {
				input.Start = v.Identity.Sources[i].Start[p.Partition]
			}
			inputs = append(inputs, input)
		}
	}
	for stage := 1; stage < len(v.plan.Stages); stage++ {
		for index := range v.Layout.Shuffles[stage] {
			p := kafka.TopicPartition{Topic: v.plan.Stages[stage].Shuffle.Topic, Partition: index}
			inputs = append(inputs, Input{
				TopicPartition: p, Task: engine.TaskID{Stage: stage,
					Partition: index}, Changelog: v.plan.ChangelogTopic(stage, 0),
			})
		}
	}
	return inputs
}

// Stage lists the inputs of one stage's tasks.
func (v *View) Stage(stage int) []Input {
	return slices.DeleteFunc(v.Inputs(), func(in Input) bool { return in.Task.Stage != stage })
}

// Sources lists the inputs that are partitions of source topics.
func (v *View) Sources() []Input {
	return slices.DeleteFunc(v.Inputs(), func(in Input) bool { return !in.IsSource() })
}

// Partitions returns the inputs' partitions.
func Partitions(inputs []Input) []kafka.TopicPartition {
	partitions := make([]kafka.TopicPartition, len(inputs))
	for i, in := range inputs {
		partitions[i] = in.TopicPartition
	}
	return partitions
}

// LogID tells a changelog from one of the same name before a reset. Where
// topics have no ids, the identity's stands in.
func (v *View) LogID(changelog *meta.Topic) [16]byte {
	if changelog.ID != (kadm.TopicID{}) {
		return changelog.ID
	}
	sum := sha256.Sum256([]byte(v.Identity.ID))
	return [16]byte(sum[:])
}

// Inspect looks at the cluster, changes nothing, and returns a RefusalError if the
// plan cannot run on what is there. A flush is the caller's to judge.
func (c *Cluster) Inspect(ctx context.Context) (*View, error) {
	ctx, cancel := context.WithTimeout(ctx, meta.RequestTimeout)
	defer cancel()
	// The answers come from several brokers at several moments, while other
	// instances may be setting the pipeline up. So a refusal counts only if it is repeated.
	const (
		attempts = 3
		pause    = 250 * time.Millisecond
	)
	for attempt := 1; ; attempt++ {
		v, err := c.inspectOnce(ctx)
		if _, refused := errors.AsType[*RefusalError](err); !refused || attempt == attempts || !kafka.Sleep(ctx, pause) {
			return v, err
		}
	}
}

func (c *Cluster) inspectOnce(ctx context.Context) (*View, error) {
	v, err := c.view(ctx)
	if err == nil {
		err = v.check()
	}
	if err != nil {
		return nil, err
	}
	if v.Identity == nil {
		return v, c.checkUnused(ctx, v)
	}
	return v, nil
}

func (c *Cluster) view(ctx context.Context) (*View, error) {
	topics, err := c.Admin.DescribeTopics(ctx, c.topicNames())
	if err != nil {
		return nil, err
	}
	m, err := c.readMeta(ctx, topics[c.plan.MetaTopic()])
	return &View{metaRecords: m, Topics: topics, plan: c.plan}, err
}

// Establish creates the topics that a View lacks and, at the first run, the
// identity. Of several instances that do so at once, all adopt the same one.
func (c *Cluster) Establish(ctx context.Context, v *View) (*View, error) {
	if v.Identity != nil && len(v.MissingTopics()) == 0 {
		return v, nil
	}
	ctx, cancel := context.WithTimeout(ctx, 4*meta.RequestTimeout)
	defer cancel()
	if err := c.createTopics(ctx, v); err != nil {
		return nil, err
	}
	if v.Identity == nil {
		if err := c.propose(ctx, v); err != nil {
			return nil, err
		}
	}
	return meta.Retry(ctx, func() (*View, error) {
		v, err := c.Inspect(ctx)
		if err == nil && (v.Identity == nil || len(v.MissingTopics()) > 0) {
			err = fmt.Errorf("the pipeline's topics are %w", meta.ErrNotReady)
		}
		return v, err
	})
}

// Unchanged returns an error if a topic has gone, was recreated, has another
// cleanup policy, or is a source that has grown. Inspect tells what that means.
// If the cluster does not answer, nothing is known to have changed.
func (c *Cluster) Unchanged(ctx context.Context, v *View) error {
	ctx, cancel := context.WithTimeout(ctx, meta.RequestTimeout)
	defer cancel()
	topics, err := c.Admin.DescribeTopics(ctx, c.topicNames())
	if kafka.IsUnauthorized(err) {
		return err
	}
	if err != nil {
		c.logger.Debug("cannot check the topics", "error", err)
		return nil
	}
	return v.Differs(topics)
}

// Differs is Unchanged, for topics that are already described.
func (v *View) Differs(topics meta.Topics) error {
	for name, was := range v.Topics {
		now := topics[name]
		if now == nil || now.ID != was.ID || now.CleanupPolicy() != was.CleanupPolicy() ||
			now.Partitions > was.Partitions && slices.Contains(v.plan.Source.Topics, name) {
			return fmt.Errorf("topic %s has changed", name)
		}
	}
	return nil
}
