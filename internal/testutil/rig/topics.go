package rig

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// Topic is a topic's full name.
func (p *Pipeline) Topic(topic string) string { return p.Name + "-" + topic }

// Ask retries a request until it succeeds, since brokers learn of changes late
// and some tests kill them.
func Ask[T any](p *Pipeline, what string, request func(context.Context) (T, error)) (answer T) {
	p.T.Helper()
	p.Eventually(what, func() (err error) {
		ctx, cancel := context.WithTimeout(context.Background(), 15*time.Second)
		defer cancel()
		answer, err = request(ctx)
		return err
	})
	return answer
}

// CreateTopic creates a topic with settings given as "key=value".
func (p *Pipeline) CreateTopic(topic string, partitions int, settings ...string) {
	p.T.Helper()
	configs := map[string]*string{}
	for _, setting := range settings {
		key, value, _ := strings.Cut(setting, "=")
		configs[key] = &value
	}
	Ask(p, "topic "+topic, func(ctx context.Context) (kadm.CreateTopicResponse, error) {
		response, err := p.Admin.CreateTopic(ctx, int32(partitions), -1, configs, p.Topic(topic))
		if errors.Is(err, kerr.TopicAlreadyExists) { // The answer to an earlier try was lost.
			err = nil
		}
		return response, err
	})
	p.awaitPartitions(topic, partitions)
}

// GrowTopic raises a topic's number of partitions.
func (p *Pipeline) GrowTopic(topic string, partitions int) {
	p.T.Helper()
	responses, err := p.Admin.UpdatePartitions(context.Background(), partitions, p.Topic(topic))
	Must(p.T, errors.Join(err, responses.Error()))
	p.awaitPartitions(topic, partitions)
	p.connect()
}

// DeleteTopic deletes a topic, and returns how many partitions it had.
func (p *Pipeline) DeleteTopic(topic string) (partitions int) {
	p.T.Helper()
	partitions = len(p.Ends(topic))
	_, err := p.Admin.DeleteTopic(context.Background(), p.Topic(topic))
	Must(p.T, err)
	p.Until(topic+" to go", func() bool { return !slices.Contains(p.Topics(""), topic) })
	p.connect()
	return partitions
}

func (p *Pipeline) awaitPartitions(topic string, partitions int) {
	p.T.Helper()
	p.Until("the partitions of "+topic, func() bool { return len(p.Ends(topic)) == partitions })
}

// Configure changes a topic's settings, given as "key=value".
func (p *Pipeline) Configure(topic string, settings ...string) {
	p.T.Helper()
	for _, setting := range settings {
		key, value, _ := strings.Cut(setting, "=")
		Ask(p, "a change to "+setting, func(ctx context.Context) (kadm.AlterConfigsResponse, error) {
			responses, err := p.Admin.AlterTopicConfigs(ctx, []kadm.AlterConfig{{Name: key, Value: &value}}, p.Topic(topic))
			if err != nil {
				return kadm.AlterConfigsResponse{}, err
			}
			return responses[0], responses[0].Err
		})
		p.Until(setting, func() bool { return p.Setting(topic, key) == value })
	}
}

// Setting is the value of one of a topic's settings.
func (p *Pipeline) Setting(topic, key string) string {
	p.T.Helper()
	return Ask(p, key+" of "+topic, func(ctx context.Context) (string, error) {
		resources, err := p.Admin.DescribeTopicConfigs(ctx, p.Topic(topic))
		if err != nil {
			return "", err
		}
		for _, config := range resources[0].Configs {
			if config.Key == key {
				return config.MaybeValue(), nil
			}
		}
		return "", fmt.Errorf("no such setting (error %w)", resources[0].Err)
	})
}

func (p *Pipeline) details() kadm.TopicDetails {
	p.T.Helper()
	return Ask(p, "the list of topics", func(ctx context.Context) (kadm.TopicDetails, error) {
		details, err := p.Admin.ListTopics(ctx)
		maps.DeleteFunc(details, func(name string, _ kadm.TopicDetail) bool { return !strings.HasPrefix(name, p.Topic("")) })
		return details, err
	})
}

// Topics are those of the pipeline's topics whose names hold part, sorted.
func (p *Pipeline) Topics(part string) (topics []string) {
	p.T.Helper()
	for _, name := range p.details().Names() {
		if topic := strings.TrimPrefix(name, p.Topic("")); strings.Contains(topic, part) {
			topics = append(topics, topic)
		}
	}
	return topics
}

// TopicID is a topic's id, which is new each time it is created.
func (p *Pipeline) TopicID(topic string) kadm.TopicID {
	p.T.Helper()
	return p.details()[p.Topic(topic)].ID
}

// Offsets has one offset for each partition of a topic.
type Offsets []int64

// Sum adds the offsets up.
func (o Offsets) Sum() (sum int64) {
	for _, offset := range o {
		sum += offset
	}
	return sum
}

// Reached reports whether no offset is below its counterpart in goal.
func (o Offsets) Reached(goal Offsets) bool {
	for partition, offset := range goal {
		if offset > 0 && (partition >= len(o) || o[partition] < offset) {
			return false
		}
	}
	return true
}

func (p *Pipeline) list(topic string, list func(context.Context, ...string) (kadm.ListedOffsets, error)) Offsets {
	p.T.Helper()
	return Ask(p, "the offsets of "+topic, func(ctx context.Context) (Offsets, error) {
		listed, err := list(ctx, p.Topic(topic))
		if err := errors.Join(err, listed.Error()); err != nil {
			return nil, err
		}
		offsets := make(Offsets, len(listed[p.Topic(topic)]))
		listed.Each(func(o kadm.ListedOffset) { offsets[o.Partition] = o.Offset })
		return offsets, Unless(len(offsets) > 0, "the topic is unknown")
	})
}

// Starts are a topic's first offsets. Like Ends, it waits for the topic to exist.
func (p *Pipeline) Starts(topic string) Offsets {
	p.T.Helper()
	return p.list(topic, p.Admin.ListStartOffsets)
}

// Ends are a topic's high watermarks.
func (p *Pipeline) Ends(topic string) Offsets {
	p.T.Helper()
	return p.list(topic, p.Admin.ListEndOffsets)
}

func (p *Pipeline) stableEnds(topic string) Offsets {
	p.T.Helper()
	return p.list(topic, p.Admin.ListCommittedOffsets)
}

// settledEnds are a topic's ends, once the transactions now open there are over.
func (p *Pipeline) settledEnds(topic string) Offsets {
	p.T.Helper()
	ends := p.Ends(topic)
	p.Until("the transactions on "+topic+" to end", func() bool { return p.stableEnds(topic).Reached(ends) })
	return p.stableEnds(topic)
}

// Committed are the group's offsets in a topic; 0 where it has none.
func (p *Pipeline) Committed(topic string) Offsets {
	p.T.Helper()
	return Ask(p, "the group's offsets", func(ctx context.Context) (offsets Offsets, err error) {
		fetched, err := p.Admin.FetchOffsets(ctx, p.Name)
		if errors.Is(err, kerr.GroupIDNotFound) {
			return nil, nil
		}
		for partition, o := range fetched[p.Topic(topic)] {
			offsets = append(offsets, make(Offsets, max(0, int(partition)+1-len(offsets)))...)
			offsets[partition] = o.At
		}
		return offsets, errors.Join(err, fetched.Error())
	})
}

// AwaitConsumed waits until all that the topics hold now has been committed.
func (p *Pipeline) AwaitConsumed(topics ...string) {
	p.T.Helper()
	for _, topic := range topics {
		ends := p.Ends(topic)
		p.Eventually(topic+" to be consumed", func() error {
			committed := p.Committed(topic)
			return Unless(committed.Reached(ends), "the group is at %v of %v", committed, ends)
		})
	}
}

// Group describes the pipeline's consumer group.
func (p *Pipeline) Group() kadm.DescribedGroup {
	p.T.Helper()
	return Ask(p, "the group", func(ctx context.Context) (kadm.DescribedGroup, error) {
		groups, err := p.Admin.DescribeGroups(ctx, p.Name)
		return groups[p.Name], err
	})
}

// AwaitMembers waits until the group is stable with n members, all with work.
func (p *Pipeline) AwaitMembers(n int) {
	p.T.Helper()
	p.Eventually(fmt.Sprintf("a group of %d", n), func() error {
		group, working := p.Group(), 0
		for _, member := range group.Members {
			if assigned, ok := member.Assigned.AsConsumer(); ok && len(assigned.Topics) > 0 {
				working++
			}
		}
		return Unless(len(group.Members) == n && working == n && (n == 0 || group.State == "Stable"),
			"it is %s with %d members, %d at work", group.State, len(group.Members), working)
	})
}

// Transactions are those of the pipeline's transactional ids, in one of the states if any are given.
func (p *Pipeline) Transactions(states ...string) kadm.ListedTransactions {
	p.T.Helper()
	return Ask(p, "the transactions", func(ctx context.Context) (kadm.ListedTransactions, error) {
		listed, err := p.Admin.ListTransactions(ctx, nil, states)
		maps.DeleteFunc(listed, func(id string, _ kadm.ListedTransaction) bool { return !strings.Contains(id, p.Name) })
		return listed, err
	})
}

// Footprint describes all that the pipeline has in the cluster, so that a
// test can show that something touched nothing.
func (p *Pipeline) Footprint() string {
	p.T.Helper()
	var text strings.Builder
	for _, topic := range p.Topics("") {
		fmt.Fprintf(&text, "%s %s: %v to %v, group at %v\n",
			topic, p.TopicID(topic), p.Starts(topic), p.settledEnds(topic), p.Committed(topic))
	}
	return text.String()
}

// Send writes values with no key to one partition.
func (p *Pipeline) Send(topic string, partition int, values ...string) {
	p.T.Helper()
	records := make([]*kgo.Record, len(values))
	for i, value := range values {
		records[i] = &kgo.Record{Partition: int32(partition), Value: []byte(value)}
	}
	p.Produce(topic, records...)
}

// Produce writes records, each to the partition that it names.
func (p *Pipeline) Produce(topic string, records ...*kgo.Record) {
	p.T.Helper()
	Must(p.T, p.TryProduce(topic, records...))
}

// TryProduce is Produce for other goroutines than the test's.
func (p *Pipeline) TryProduce(topic string, records ...*kgo.Record) error {
	name := p.Topic(topic)
	for _, record := range records {
		record.Topic = name
	}
	ctx, cancel := context.WithTimeout(context.Background(), p.Patience)
	defer cancel()
	return p.client.ProduceSync(ctx, records...).FirstErr()
}
