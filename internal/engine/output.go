package engine

import (
	"slices"

	"github.com/mullion/mullion/internal/kafka"
	"github.com/mullion/mullion/internal/spare"
)

var spareMessages spare.Lists[Message]

// output gathers the messages of a changeset.
type output struct {
	messages []Message
	// block is where keys and values are packed. It is never written twice.
	block []byte
	// size estimates the memory that the changeset takes until it is committed, with the shuffles' share.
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
	o.messages = spareMessages.Take(len(messages))
	o.size = 0
	return messages
}
