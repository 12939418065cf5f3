package plan

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/mullion/mullion/config"
)

// A Role says what a topic is for.
type Role string

// The roles of the topics that a pipeline writes.
const (
	SinkTopic       Role = "sink"
	DeadLetterTopic Role = "dead letters"
	LateTopic       Role = "late rows"
	MetaTopic       Role = "meta"
	ChangelogTopic  Role = "changelog"
	ShuffleTopic    Role = "shuffle"
)

// A Topic is one that the pipeline writes.
type Topic struct {
	Name string
	Role Role
	// Stage is the one that a shuffle feeds or a changelog belongs to. Input is
	// the source topic whose partitions a changelog of stage 0 follows.
	Stage, Input int
	// Settings are the topic configs to create it with.
	Settings map[string]string
}

// Internal reports whether the topic is the pipeline's own, which no one else should touch.
func (t Topic) Internal() bool {
	return t.Role == MetaTopic || t.Role == ChangelogTopic || t.Role == ShuffleTopic
}

// MetaTopic returns the topic that holds the pipeline's identity.
func (p *Plan) MetaTopic() string { return p.Config.Name + "-meta" }

// ChangelogTopic returns the topic for the state and checkpoints of a stage.
// Input is the index of a source topic, and 0 after a shuffle.
func (p *Plan) ChangelogTopic(stage, input int) string {
	return fmt.Sprintf("%s-changelog-%d-%d", p.Config.Name, stage, input)
}

// Topics lists every topic that the pipeline writes, each once.
func (p *Plan) Topics() []Topic {
	const maxMessageBytes = "8388608"
	var topics []Topic
	add := func(t Topic) {
		if t.Role == ShuffleTopic {
			// Frames are deleted once they are consumed, and never by age.
			t.Settings = map[string]string{"cleanup.policy": "delete", "retention.ms": "-1", "retention.bytes": "-1", "max.message.bytes": maxMessageBytes}
		} else if t.Internal() {
			t.Settings = map[string]string{"cleanup.policy": "compact", "max.message.bytes": maxMessageBytes}
		}
		if t.Role == ChangelogTopic {
			t.Settings["delete.retention.ms"] = "86400000" // Kafka's default; Redpanda would keep tombstones for ever
		}
		if t.Name != "" && !slices.ContainsFunc(topics, func(other Topic) bool { return other.Name == t.Name }) {
			topics = append(topics, t)
		}
	}
	for _, n := range p.nodes {
		for _, sink := range n.Sinks {
			topic := Topic{Name: sink.Topic, Role: SinkTopic}
			if sink.Compacted {
				topic.Settings = map[string]string{"cleanup.policy": "compact"}
			}
			add(topic)
		}
	}
	add(Topic{Name: p.DeadLetterTopic, Role: DeadLetterTopic})
	add(Topic{Name: p.LateTopic, Role: LateTopic})
	add(Topic{Name: p.MetaTopic(), Role: MetaTopic})
	for input := range p.Source.Topics {
		add(Topic{Name: p.ChangelogTopic(0, input), Role: ChangelogTopic, Input: input})
	}
	for stage := 1; stage < len(p.Stages); stage++ {
		add(Topic{Name: p.Stages[stage].Shuffle.Topic, Role: ShuffleTopic, Stage: stage})
		add(Topic{Name: p.ChangelogTopic(stage, 0), Role: ChangelogTopic, Stage: stage})
	}
	return topics
}

func (b *builder) chooseErrorTopics() {
	p, c := b.plan, b.plan.Config.Errors
	if c.OnBadRecord == config.DeadLetter {
		p.DeadLetterTopic = c.DeadLetterTopic
	}
	if c.DeadLetterTopic == config.NoTopic {
		b.refuse(c.At("dead_letter_topic"), "errors.dead_letter_topic", "to write no dead letters, set on_bad_record to skip or fail instead")
	}
	if c.LateTopic != config.NoTopic && slices.ContainsFunc(p.nodes, func(n *node) bool { return n.rejectsLate }) {
		p.LateTopic = c.LateTopic
	}
}

// A topicUse is one place where the file names a topic, or leaves it to a default.
type topicUse struct {
	name, path string
	pos        config.Position
	// role describes the use. Uses with the same role may share a topic, unless it is exclusive.
	role      string
	exclusive bool
}

func (b *builder) topicUses() []topicUse {
	c := b.plan.Config
	var uses []topicUse
	for _, topic := range c.Source.Topics {
		uses = append(uses, topicUse{name: topic.Text, path: "source.topics", pos: topic.Pos, role: "a source topic"})
	}
	for _, use := range []struct{ key, name string }{{"dead_letter_topic", b.plan.DeadLetterTopic}, {"late_topic", b.plan.LateTopic}} {
		pos := c.At("name")
		if c.Errors.Has(use.key) {
			pos = c.Errors.At(use.key)
		}
		uses = append(uses, topicUse{name: use.name, path: "errors." + use.key, pos: pos, role: "a topic for dead letters or late rows"})
	}
	for _, sink := range c.Sinks {
		// The tombstones of one upsert sink would delete the rows of another.
		uses = append(uses, topicUse{
			name: sink.Topic, path: "sinks.topic", pos: sink.At("topic"),
			role: fmt.Sprintf("the topic of a sink with changelog: %s", sink.Changelog), exclusive: sink.Changelog == config.Upsert,
		})
	}
	return slices.DeleteFunc(uses, func(use topicUse) bool { return use.name == "" })
}

var internalSuffix = regexp.MustCompile(`^-(meta|shuffle-\d+|changelog-\d+-\d+)$`)

// checkTopics refuses topics that the pipeline would use for two things.
func (b *builder) checkTopics() {
	uses := b.topicUses()
	for i, use := range uses {
		suffix, prefixed := strings.CutPrefix(collisionName(use.name), collisionName(b.plan.Config.Name))
		if prefixed && internalSuffix.MatchString(suffix) {
			b.refuse(use.pos, use.path, "%q is kept for one of the pipeline's internal topics; choose another topic, or another name for the pipeline", use.name)
		} else if use.path != "source.topics" && strings.HasPrefix(use.name, "__") {
			b.refuse(use.pos, use.path, `topics that start with "__" are Kafka's own; choose another than %q`, use.name)
		}
		for _, earlier := range uses[:i] {
			if earlier.name == use.name && (earlier.role != use.role || use.exclusive) {
				b.refuse(use.pos, use.path, "%q is already %s (line %d); choose another topic", use.name, earlier.role, earlier.pos.Line)
				break
			}
			if earlier.name != use.name && collisionName(earlier.name) == collisionName(use.name) {
				b.refuse(use.pos, use.path, `Kafka cannot have both %q and %q (line %d), which differ only in "." and "_"; choose another topic`,
					use.name, earlier.name, earlier.pos.Line)
				break
			}
		}
	}
}

func collisionName(topic string) string { return strings.ReplaceAll(topic, ".", "_") }
