package engine

import (
	"fmt"

	"github.com/mullion/mullion/record"
	"github.com/mullion/mullion/statestore"
)

const checkpointVersion = 1

// progress is where a task stands. It is stored as the checkpoint, in the
// order of these fields, after a version byte.
type progress struct {
	// offset is the next record, or -1 before the first.
	offset int64
	// within says how much of the frame at offset is done.
	within framePosition
	// watermark is the input's. The steps have fired through fired, which lags
	// it only while they are at work.
	watermark, fired int64
	clock            int64
	flushing         bool
	// senders are the tasks that feed a shuffle's receiver.
	senders []sender
}

type framePosition struct{ segment, item int }

type sender struct {
	id        uint64
	watermark int64
	flushed   bool
}

// A Checkpoint is where a task stood at a commit.
type Checkpoint struct {
	// Offset is the next to read, or -1.
	Offset, Watermark int64
	// Flushing is set once a flush has reached the task.
	Flushing bool
}

// ReadCheckpoint returns the checkpoint of a task's store.
func ReadCheckpoint(store *statestore.Store) (Checkpoint, error) {
	var p progress
	err := p.decodeCheckpoint(store.Checkpoint())
	return Checkpoint{Offset: p.offset, Watermark: p.watermark, Flushing: p.flushing}, err
}

func (p *progress) appendCheckpoint(dst []byte) []byte {
	dst = append(dst, checkpointVersion)
	for _, n := range [...]int64{p.offset, int64(p.within.segment), int64(p.within.item), p.watermark, p.fired, p.clock} {
		dst = record.AppendInt(dst, n)
	}
	dst = record.AppendValue(dst, record.Bool(p.flushing))
	for _, s := range p.senders {
		dst = record.AppendInt(record.AppendUint(dst, s.id), s.watermark)
		dst = record.AppendValue(dst, record.Bool(s.flushed))
	}
	return dst
}

func (p *progress) decodeCheckpoint(checkpoint []byte) error {
	if len(checkpoint) == 0 {
		*p = progress{offset: -1, watermark: record.StartOfTime, fired: record.StartOfTime, clock: record.StartOfTime}
		return nil
	}
	r := record.NewReader(checkpoint)
	if version := r.Byte(); version != checkpointVersion {
		return fmt.Errorf("%w: version %d, not %d", statestore.ErrNewerFormat, version, checkpointVersion)
	}
	*p = progress{
		offset: r.Int(), within: framePosition{segment: int(r.Int()), item: int(r.Int())},
		watermark: r.Int(), fired: r.Int(), clock: r.Int(), flushing: r.Value().Bool(),
	}
	for r.More() {
		p.senders = append(p.senders, sender{id: r.Uint(), watermark: r.Int(), flushed: r.Value().Bool()})
	}
	return r.Err()
}
