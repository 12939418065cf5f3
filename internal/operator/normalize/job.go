package normalize

import (
	"unsafe"

	"github.com/mullion/mullion/internal/operator/paused"
	"github.com/mullion/mullion/record"
	"github.com/mullion/mullion/statestore"
)

// A job is an event that the index has left for Resume, in part or whole.
type job struct {
	event []byte
	cursor
}

// A cursor says how far the old half of an event has got. The new half is applied after it, in one go.
type cursor struct {
	phase phase
	// next is the key of the entry at which the phase goes on, or empty at its start.
	next []byte
}

type phase byte

const (
	notStarted phase = iota
	// deletingAllRows is for an event that gives only its Kafka key.
	deletingAllRows
	// findingLiveRow follows the deletion of one row. If it finds none, droppingMarks follows.
	findingLiveRow
	droppingMarks
)

func (c *cursor) start(keys *entryKeys) []byte {
	if len(c.next) > 0 {
		return c.next
	}
	return keys.from
}

func (x *index) Resume() error {
	if x.paused.Empty() {
		return nil
	}
	return x.paused.Run(x.step, x.env.Host.Yield)
}

func (x *index) step(j *job) (done bool, err error) {
	c, err := paused.DecodeChange(j.event)
	if err != nil {
		return false, err
	}
	return x.apply(c, x.keysOf(c), &j.cursor)
}

func (x *index) CopyKeys(from statestore.Region, selected func(key []byte) bool, yield func() error) error {
	hasSelectedKafkaKey := func(entryKey []byte) bool {
		r := record.NewReader(entryKey)
		return selected(r.Value().Bytes())
	}
	if err := x.entries.CopyFrom(from, hasSelectedKafkaKey, nil, yield); err != nil {
		return err
	}
	adopt := func(j *job) (bool, error) {
		c, err := paused.DecodeChange(j.event)
		return err == nil && selected(x.kafkaKey(c).Bytes()), err
	}
	return x.paused.CopyFrom(from, adopt, yield)
}

type jobCodec struct{}

func (jobCodec) Append(dst []byte, j *job) []byte {
	return append(record.AppendBytes(append(dst, byte(j.phase)), j.next), j.event...)
}

func (jobCodec) Decode(src []byte, j *job) error {
	r := record.NewReader(src)
	j.phase = phase(r.Byte())
	j.next = r.Bytes()
	j.event = r.Rest()
	return r.Err()
}

func (jobCodec) Size(j *job) int { return int(unsafe.Sizeof(*j)) + len(j.next) + len(j.event) }
