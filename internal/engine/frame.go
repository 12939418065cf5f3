package engine

import (
	"encoding/binary"

	"github.com/cespare/xxhash/v2"

	"github.com/mullion/mullion/internal/plan"
	"github.com/mullion/mullion/record"
)

// A frame is one record of a shuffle topic. Its numbers and values are in the
// encoding of package record.
//
//	frame    = version, 8 bytes of hash, segment…
//	segment  = sender, more, length, body
//	body     = base time, item…
//	item     = 'w' time                        the sender has fired through this watermark
//	         | 'f'                             the sender has flushed
//	         | 'p' key, rows, n, n × (time, group)   combined rows of one group, by pane
//	         | flags, (time, values)…          a change: its old half, its new half, or both
//
// Times are relative to the base. A body that is too long for one frame is cut
// into segments, all but the last with more set. The values of a half are the
// shuffle's needed fields. If the change travels whole, n and n × (name, value)
// follow for the others, which a safe change of the file may add and remove.
const (
	frameVersion = 1

	itemWatermark = 'w'
	itemFlush     = 'f'
	itemPartials  = 'p'

	flagOld   = 1
	flagNew   = 2
	flagWhole = 4

	// maxSegment is the length at which a body is ended, and cut if it is twice that.
	maxSegment = 256 << 10
	maxFrame   = 2 * maxSegment
)

// MaxFrame is the most that a frame holds, apart from a few bytes of headers.
const MaxFrame = maxFrame

type segment struct {
	sender uint64
	more   bool
	body   []byte
}

// frameHeader ties frames to the meaning of their values, so that a receiver never misreads another plan's.
func frameHeader(stage *plan.Stage) []byte {
	var description []byte
	for _, field := range stage.Shuffle.Needed {
		description = record.AppendBytes(description, []byte(stage.Steps[0].Input[field].Type.String()))
	}
	description = record.AppendUint(description, uint64(stage.Steps[0].Region))
	return binary.BigEndian.AppendUint64([]byte{frameVersion}, xxhash.Sum64(description))
}

// Frames returns the shuffle records of a commit. The tasks of a process share
// frames, so that progress costs each partition one record and not one per sender.
func Frames(p *plan.Plan, epochs []*Epoch) []Message {
	var frames []Message
	for stage := 1; stage < len(p.Stages); stage++ {
		var byPartition [][]segment
		for _, epoch := range epochs {
			if epoch.Task.Stage != stage-1 {
				continue
			}
			if byPartition == nil {
				byPartition = make([][]segment, len(epoch.segments))
			}
			for partition, segments := range epoch.segments {
				byPartition[partition] = append(byPartition[partition], segments...)
			}
		}
		if byPartition == nil {
			continue
		}
		header := frameHeader(&p.Stages[stage])
		for partition, segments := range byPartition {
			for len(segments) > 0 {
				frame := Message{Topic: p.Stages[stage].Shuffle.Topic, Partition: int32(partition)}
				frame.Value, segments = packFrame(header, segments)
				frames = append(frames, frame)
			}
		}
	}
	return frames
}

func packFrame(header []byte, segments []segment) (frame []byte, rest []segment) {
	const segmentOverhead = 16
	count, size := 0, len(header)
	for ; count < len(segments) && (count == 0 || size+len(segments[count].body) <= maxFrame); count++ {
		size += len(segments[count].body) + segmentOverhead
	}
	frame = append(make([]byte, 0, size), header...)
	for _, s := range segments[:count] {
		frame = record.AppendValue(record.AppendUint(frame, s.sender), record.Bool(s.more))
		frame = record.AppendBytes(frame, s.body)
	}
	return frame, segments[count:]
}
