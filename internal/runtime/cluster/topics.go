package cluster

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/mullion/mullion/internal/kafka/fetch"
	"github.com/mullion/mullion/internal/plan"
)

// A Topic is a topic as the cluster describes it.
type Topic struct {
	Name       string
	ID         kadm.TopicID
	Partitions int32
	settings   map[string]string
}

// Topics are the topics that exist, by name.
type Topics map[string]*Topic

// Partition names one of the topic's partitions to the fetcher.
func (t *Topic) Partition(index int32) fetch.Partition {
	return fetch.Partition{Topic: t.Name, TopicID: t.ID, Index: index, Compacted: t.compacted()}
}

func (t *Topic) partitions() []Partition {
	all := make([]Partition, t.Partitions)
	for i := range all {
		all[i] = Partition{t.Name, int32(i)}
	}
	return all
}

// recreated reports whether the topic is not the one that had a stored id.
// Older brokers have no ids, and give their topics one when they are upgraded.
func (t *Topic) recreated(stored string) bool {
	return stored != kadm.TopicID{}.String() && stored != t.ID.String()
}

func (t *Topic) policy() string { return t.settings["cleanup.policy"] }

func (t *Topic) compacted() bool { return t.policy() != "delete" }

func (t *Topic) number(setting string, kafkaDefault int64) int64 {
	if n, err := strconv.ParseInt(t.settings[setting], 10, 64); err == nil {
		return n
	}
	return kafkaDefault
}

// MaxBatchBytes is the size of the largest batch that is sent to the topic.
func (t *Topic) MaxBatchBytes() int32 {
	return int32(min(max(t.number("max.message.bytes", 1<<20), 512), 64<<20))
}

// MaxRecordBytes is the most that a record's key, value and headers may hold,
// which leaves room for the framing of the record and its batch.
func (t *Topic) MaxRecordBytes() int {
	batch := int(t.MaxBatchBytes())
	return max(batch-512, batch/2)
}

// TombstoneLife is how long compaction keeps a tombstone.
func (t *Topic) TombstoneLife() time.Duration {
	const day, century = 86_400_000, 36_500 * 86_400_000
	millis := t.number("delete.retention.ms", day)
	if millis < 0 || millis > century { // Redpanda spells "for ever" as -1
		millis = century
	}
	return time.Duration(millis) * time.Millisecond
}

// topicNames lists all that the plan reads or writes.
func (c *Cluster) topicNames() []string {
	names := slices.Clone(c.plan.Source.Topics)
	for _, t := range c.plan.Topics() {
		names = append(names, t.Name)
	}
	return names
}

// stateTopics lists the changelogs and shuffles.
func (c *Cluster) stateTopics() []string {
	var names []string
	for _, t := range c.plan.Topics() {
		if t.Internal() && t.Role != plan.MetaTopic {
			names = append(names, t.Name)
		}
	}
	return names
}

// lookUp returns those of the topics that exist, without their settings. It never creates one.
func (c *Cluster) lookUp(ctx context.Context, names []string) (Topics, error) {
	req := kmsg.NewPtrMetadataRequest()
	req.Topics = []kmsg.MetadataRequestTopic{} // nil would mean all
	for _, name := range names {
		req.Topics = append(req.Topics, kmsg.MetadataRequestTopic{Topic: &name})
	}
	resp, err := req.RequestWith(ctx, c.client)
	if err != nil {
		return nil, fmt.Errorf("looking up topics: %w", err)
	}
	topics := Topics{}
	for _, t := range resp.Topics {
		switch err := kerr.ErrorForCode(t.ErrorCode); {
		case errors.Is(err, kerr.UnknownTopicOrPartition):
		case err != nil:
			return nil, fmt.Errorf("topic %s: %w", *t.Topic, err)
		default:
			topics[*t.Topic] = &Topic{Name: *t.Topic, ID: t.TopicID, Partitions: int32(len(t.Partitions))}
		}
	}
	return topics, nil
}

// describe returns those of the topics that exist.
func (c *Cluster) describe(ctx context.Context, names []string) (Topics, error) {
	return persist(ctx, func() (Topics, error) {
		topics, err := c.lookUp(ctx, names)
		if err != nil || len(topics) == 0 {
			return topics, err
		}
		described, err := c.admin.DescribeTopicConfigs(ctx, slices.Collect(maps.Keys(topics))...)
		if err != nil {
			return nil, fmt.Errorf("reading the topics' settings: %w", err)
		}
		for _, d := range described {
			if d.Err != nil {
				return nil, fmt.Errorf("reading the settings of topic %s: %w", d.Name, d.Err)
			}
			settings := make(map[string]string, len(d.Configs))
			for _, setting := range d.Configs {
				settings[setting.Key] = setting.MaybeValue()
			}
			topics[d.Name].settings = settings
		}
		return topics, nil
	})
}

// needed returns how many partitions a topic must have; 0 if any number will do.
func (v *View) needed(t plan.Topic) int32 {
	switch {
	case t.Role == plan.MetaTopic:
		return 1
	case !t.Internal():
		return 0
	case t.Stage > 0:
		return v.Layout.Shuffles[t.Stage]
	}
	return v.Topics[v.plan.Source.Topics[t.Input]].Partitions
}

// Lacking lists the topics that are yet to be created or given more partitions.
func (v *View) Lacking() []plan.Topic {
	return slices.DeleteFunc(slices.Clone(v.plan.Topics()), func(t plan.Topic) bool {
		found := v.Topics[t.Name]
		return found != nil && found.Partitions >= v.needed(t)
	})
}

// provide creates and grows what is lacking, and waits until the cluster shows
// it. Other instances may be doing the same.
func (c *Cluster) provide(ctx context.Context, v *View) error {
	lacking := v.Lacking()
	if len(lacking) == 0 {
		return nil
	}
	create := kmsg.NewPtrCreateTopicsRequest()
	for _, t := range lacking {
		if v.Topics[t.Name] == nil {
			create.Topics = append(create.Topics, c.creation(t, v.needed(t)))
		} else if err := c.grow(ctx, t.Name, v.needed(t)); err != nil {
			return err
		}
	}
	if err := c.create(ctx, create); err != nil {
		return err
	}
	_, err := persist(ctx, func() (Topics, error) {
		topics, err := c.describe(ctx, c.topicNames())
		maps.Copy(v.Topics, topics)
		if err == nil && len(v.Lacking()) > 0 {
			err = fmt.Errorf("topic %s is %w", v.Lacking()[0].Name, errPending)
		}
		return topics, err
	})
	return err
}

func (c *Cluster) creation(t plan.Topic, partitions int32) kmsg.CreateTopicsRequestTopic {
	const brokerDefault = -1
	topic := kmsg.CreateTopicsRequestTopic{Topic: t.Name, NumPartitions: brokerDefault, ReplicationFactor: brokerDefault}
	if partitions > 0 {
		topic.NumPartitions = partitions
	}
	if factor := c.plan.Config.Kafka.ReplicationFactor; factor > 0 {
		topic.ReplicationFactor = int16(factor)
	}
	for name, value := range t.Settings {
		topic.Configs = append(topic.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: name, Value: &value})
	}
	return topic
}

func (c *Cluster) create(ctx context.Context, req *kmsg.CreateTopicsRequest) error {
	if len(req.Topics) == 0 {
		return nil
	}
	resp, err := req.RequestWith(ctx, c.client)
	if err != nil {
		return fmt.Errorf("creating topics: %w", err)
	}
	for _, t := range resp.Topics {
		switch err := explain(kerr.ErrorForCode(t.ErrorCode), t.ErrorMessage); {
		case err == nil:
			c.logger.Info("created topic", "topic", t.Topic)
		case kerr.IsRetriable(err):
			return fmt.Errorf("creating topic %s: %w", t.Topic, err)
		case unauthorized(err):
			return needing(err, "Create", plan.TopicResource, t.Topic)
		case !errors.Is(err, kerr.TopicAlreadyExists):
			return refuse("Check kafka.replication_factor, or create it with the settings that `processor check` prints",
				"cannot create topic %s: %v", t.Topic, err)
		}
	}
	return nil
}

func (c *Cluster) grow(ctx context.Context, topic string, partitions int32) error {
	resp, err := c.admin.UpdatePartitions(ctx, int(partitions), topic)
	if err == nil {
		err = resp.Error()
	}
	if err != nil && !errors.Is(err, kerr.InvalidPartitions) { // which means that it has them by now
		return fmt.Errorf("giving topic %s %d partitions: %w", topic, partitions, err)
	}
	c.logger.Info("added partitions", "topic", topic, "partitions", partitions)
	return nil
}

// explain adds the broker's own words to an error.
func explain(err error, message *string) error {
	if err == nil || message == nil {
		return err
	}
	return fmt.Errorf("%w (%s)", err, *message)
}
