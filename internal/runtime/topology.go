package runtime

import (
	"slices"

	"github.com/mullion/mullion/internal/plan"
	"github.com/mullion/mullion/internal/runtime/cluster"
	"github.com/mullion/mullion/internal/runtime/watermark"
)

// This file has what the runtime needs to know of the shape of a plan.

// inputTopics lists the topics that tasks read.
func inputTopics(p *plan.Plan) []string {
	topics := slices.Clone(p.Source.Topics)
	for _, stage := range p.Stages[1:] {
		topics = append(topics, stage.Shuffle.Topic)
	}
	return topics
}

func isSourceTopic(p *plan.Plan, topic string) bool { return slices.Contains(p.Source.Topics, topic) }

// outboundShuffles lists the shuffle topics that a task writes.
func outboundShuffles(p *plan.Plan, input cluster.Input) []string {
	if next := input.Task.Stage + 1; next < len(p.Stages) {
		return []string{p.Stages[next].Shuffle.Topic}
	}
	return nil
}

// shufflePartitions returns the partition count of each shuffle topic.
func shufflePartitions(view *cluster.View) map[string]int32 {
	counts := map[string]int32{}
	for _, input := range view.Inputs() {
		if !input.IsSource() {
			counts[input.Topic]++
		}
	}
	return counts
}

// watermarkGroups returns the sets of source partitions whose watermarks meet. It leaves out those that no step reads.
func watermarkGroups(p *plan.Plan, view *cluster.View) []watermark.Options {
	if !p.Timed() {
		return nil
	}
	var group watermark.Options
	settings := p.Config.Source.Time
	for _, input := range view.Sources() {
		group.Sources = append(group.Sources, watermark.Source{
			TopicPartition: input.TopicPartition, Start: input.Start,
			IdleAfter: settings.IdleAfter, MaxDrift: settings.MaxDrift, AdvanceWhenIdle: settings.AdvanceWhenIdle,
		})
	}
	group.Align = len(group.Sources) > 1 && slices.ContainsFunc(p.Stages[1:],
		func(s plan.Stage) bool { return s.Shuffle.Timed })
	return []watermark.Options{group}
}
