package engine

import (
	"slices"

	"github.com/mullion/mullion/internal/kafka"
	"github.com/mullion/mullion/internal/operator"
	"github.com/mullion/mullion/internal/spare"
	"github.com/mullion/mullion/statestore"
)

// A Message is a record to write.
type Message struct {
	Topic string
	// Partition is ByKey unless the message is a shuffle frame.
	Partition  int32
	Key, Value []byte
	Headers    []kafka.Header
}

// ByKey leaves the choice of a partition to the producer.
const ByKey = -1

// An Epoch is all that a task did between two calls of Freeze. Its messages,
// its changelog and its part of Frames must be committed together.
type Epoch struct {
	Task     TaskID
	Messages []Message
	// Changelog ends with the checkpoint.
	Changelog []statestore.Change
	// Offset is the next to read, or -1.
	Offset    int64
	Watermark int64
	// Steps has the counts of the stage's steps.
	Steps  []operator.Counters
	Source operator.SourceCounters
	// Combined has the counts that belong to the first step of the next stage.
	Combined operator.Counters

	segments [][]segment // by partition of the next shuffle
	state    *statestore.Changeset
}

// Freeze ends the epoch, and returns nil if nothing happened in it. The one
// before it must have been committed.
func (t *Task) Freeze() (*Epoch, error) {
	if t.failure != nil {
		return nil, t.failure
	}
	if !t.moved && !t.store.Dirty() && t.output.size == 0 {
		return nil, nil
	}
	for _, n := range t.stateful {
		if n.drainer != nil {
			if err := n.blame(n.drainer.Drain()); err != nil {
				return nil, err
			}
		}
	}
	t.releaseTombstones()
	epoch := &Epoch{Task: t.options.ID, Offset: t.offset, Watermark: t.watermark, Steps: make([]operator.Counters, len(t.nodes))}
	if t.outbox != nil {
		epoch.segments = t.outbox.take()
		if c := t.outbox.combiner; c != nil {
			epoch.Combined, c.counts = c.counts, operator.Counters{}
		}
	}
	t.store.SetCheckpoint(t.appendCheckpoint(nil))
	var err error
	if epoch.state, err = t.store.Freeze(); err != nil {
		return nil, t.fail(err)
	}
	epoch.Changelog, epoch.Messages = epoch.state.Changes, t.output.take()
	for i, n := range t.nodes {
		epoch.Steps[i], n.tally = n.tally, operator.Counters{}
	}
	if t.source != nil {
		epoch.Source, t.source.tally = t.source.tally, operator.SourceCounters{}
	}
	t.moved = false
	return epoch, nil
}

// Committed says that the epoch is durable, and that the changelog ends at position.
func (t *Task) Committed(epoch *Epoch, position []byte) { t.store.Commit(epoch.state, position) }

// Recycle takes back the lists of an epoch that was Committed. Its keys and values stay valid.
func (e *Epoch) Recycle() {
	spareMessages.Give(e.Messages)
	e.state.Recycle()
	e.Messages, e.Changelog = nil, nil
}

var spareMessages spare.Lists[Message]

// output gathers the messages of an epoch.
type output struct {
	messages []Message
	// block is where keys and values are packed. It is never written twice.
	block []byte
	// size estimates the memory that the epoch takes until it is committed, with the shuffle's share.
	size int64
}

const (
	blockSize = 32 << 10
	// messageOverhead is a Message and the producer's record of it.
	messageOverhead = 280
)

// add copies the key and the value, and takes over the headers.
func (o *output) add(topic string, key, value []byte, headers ...kafka.Header) {
	o.messages = append(o.messages, Message{Topic: topic, Partition: ByKey, Key: o.keep(key), Value: o.keep(value), Headers: headers})
	o.size += int64(messageOverhead + len(key) + len(value) + headersSize(headers))
}

func (o *output) keep(b []byte) []byte {
	if b == nil {
		return nil
	}
	if o.block == nil || len(o.block)+len(b) > cap(o.block) {
		o.block = make([]byte, 0, max(len(b), blockSize))
	}
	o.block = append(o.block, b...)
	return slices.Clip(o.block[len(o.block)-len(b):])
}

func (o *output) take() []Message {
	messages := o.messages
	o.messages, o.size = spareMessages.Take(len(messages)), 0
	return messages
}
