package engine

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/mullion/mullion/aggregates"
	"github.com/mullion/mullion/internal/kafka"
	"github.com/mullion/mullion/internal/operator"
	"github.com/mullion/mullion/record"
	"github.com/mullion/mullion/statestore"
)

// An inbox is the receiving end of a shuffle. Its watermark is the lowest of its senders'.
type inbox struct {
	task    *Task
	header  []byte
	needed  []int
	schema  record.Schema
	senders map[uint64]int // positions in task.senders
	// pieces holds, by sender, the start of a body that was cut. Other
	// senders' frames and commits may come before its end.
	pieces *statestore.Cells[[]byte]

	change         record.Change
	oldRow, newRow record.Row
	// partials is nil unless rows are combined before the shuffle.
	partials operator.PartialReceiver
	set      *aggregates.Set
	partial  aggregates.Group
}

const tagPieces = 'p'

var errBadFrame = errors.New("it is malformed; only this pipeline may write to its shuffle topics")

func newInbox(t *Task) *inbox {
	o := t.options
	stage := &o.Plan.Stages[o.ID.Stage]
	width := len(stage.Steps[0].Input)
	in := &inbox{
		task: t, header: frameHeader(stage), needed: stage.Shuffle.Needed, schema: stage.Steps[0].Input,
		senders: map[uint64]int{}, pieces: statestore.NewCells(t.store.Region(0), tagPieces, piecesCodec{}),
		oldRow: make(record.Row, width), newRow: make(record.Row, width),
	}
	for i, s := range t.senders {
		in.senders[s.id] = i
	}
	for _, id := range o.Layout.Tasks(o.ID.Stage - 1) {
		in.sender(id.sender())
	}
	if combine := stage.Shuffle.Combine; combine != nil {
		in.partials, _ = t.nodes[0].operator.(operator.PartialReceiver)
		in.set = aggregates.NewSet(t.store.Region(0), combine.Calls(&t.nodes[0].tally), nil)
	}
	return in
}

// sender returns a sender's position. A partition that was added later counts from its first frame.
func (in *inbox) sender(id uint64) int {
	t := in.task
	i, known := in.senders[id]
	if !known {
		i = len(t.senders)
		in.senders[id], t.senders = i, append(t.senders, sender{id: id, watermark: record.StartOfTime})
	}
	return i
}

func (in *inbox) process(r *kafka.Record) error {
	t := in.task
	t.Skip(r.Offset)
	if err := in.readFrame(r.Value); err != nil {
		return t.fail(fmt.Errorf("the frame in topic %s, partition %d, at offset %d: %w", r.Topic, r.Partition, r.Offset, err))
	}
	t.Skip(r.Offset + 1)
	return t.yield()
}

func (in *inbox) readFrame(frame []byte) error {
	segments, ours := bytes.CutPrefix(frame, in.header)
	switch {
	case len(frame) > len(in.header) && frame[0] > frameVersion && frame[0] < ' ':
		return fmt.Errorf("%w: version %d, not %d", statestore.ErrNewerFormat, frame[0], frameVersion)
	case !ours:
		return errors.New("it was not written for this pipeline file; every instance must run the same one")
	}
	t, r := in.task, record.NewReader(segments)
	for i := 0; r.More(); i++ {
		s := segment{sender: r.Uint(), more: r.Value().Bool(), body: r.Bytes()}
		if r.Err() != nil {
			return errBadFrame
		}
		if i < t.within.segment {
			continue
		}
		if err := in.readSegment(s); err != nil {
			return err
		}
		t.within = framePosition{segment: i + 1}
	}
	return nil
}

func (in *inbox) readSegment(s segment) error {
	key := record.AppendUint(nil, s.sender)
	if s.more {
		start, _ := in.pieces.Upsert(key)
		*start = append(*start, s.body...)
		return nil
	}
	if start := in.pieces.Get(key); start != nil {
		s.body = slices.Concat(*start, s.body)
	}
	t, from := in.task, in.sender(s.sender)
	r := record.NewReader(s.body)
	base := r.Int()
	if t.within.item > 0 {
		r = record.NewReader(s.body[t.within.item:])
	}
	for r.More() {
		if err := in.readItem(&r, from, base); err != nil {
			return err
		}
		t.within.item, t.moved = len(s.body)-len(r.Rest()), true
		if err := t.settle(); err != nil {
			return err
		}
	}
	in.pieces.Delete(key)
	return nil
}

func (in *inbox) readItem(r *record.Reader, from int, base int64) error {
	switch t, kind := in.task, r.Byte(); {
	case kind == itemWatermark:
		in.hear(&t.senders[from], base+r.Int())
	case kind == itemFlush:
		t.senders[from].flushed = true
		t.flushing = t.flushing || !slices.ContainsFunc(t.senders, func(s sender) bool { return !s.flushed })
	case kind == itemPartials && in.partials != nil:
		return in.readPartials(r, base)
	case kind <= flagOld|flagNew|flagWhole && kind&(flagOld|flagNew) != 0:
		return in.readChange(r, kind, base)
	default:
		return errBadFrame
	}
	if r.Err() != nil {
		return errBadFrame
	}
	return nil
}

func (in *inbox) hear(from *sender, watermark int64) {
	t := in.task
	wasLowest := from.watermark <= t.watermark
	from.watermark = max(from.watermark, watermark)
	if wasLowest {
		lowest := from.watermark
		for i := range t.senders {
			lowest = min(lowest, t.senders[i].watermark)
		}
		t.raise(lowest)
	}
}

func (in *inbox) readChange(r *record.Reader, flags byte, base int64) error {
	c := &in.change
	*c = record.Change{}
	if flags&flagOld != 0 {
		c.OldTime, c.Old = base+r.Int(), in.readRow(r, in.oldRow, flags)
	}
	if flags&flagNew != 0 {
		c.NewTime, c.New = base+r.Int(), in.readRow(r, in.newRow, flags)
	}
	if r.Err() != nil {
		return errBadFrame
	}
	return in.task.nodes[0].receive(c)
}

func (in *inbox) readRow(r *record.Reader, row record.Row, flags byte) record.Row {
	clear(row)
	for _, field := range in.needed {
		row[field] = r.Value()
	}
	if flags&flagWhole == 0 {
		return row
	}
	for others := r.Uint(); others > 0 && r.Err() == nil; others-- {
		field, value := in.schema.Index(r.Value().Text()), r.Value()
		if field >= 0 && in.schema[field].Type.Admits(value) {
			row[field] = value
		}
	}
	return row
}

func (in *inbox) readPartials(r *record.Reader, base int64) error {
	n := in.task.nodes[0]
	key, rows := r.Bytes(), r.Uint()
	shift := in.task.store.Region(0).ReserveArrivals(rows)
	n.tally.In[record.Insert] += int64(rows)
	for range r.Uint() {
		time := base + r.Int()
		if in.set.Decode(r, &in.partial) != nil {
			return errBadFrame
		}
		in.set.Shift(&in.partial, shift)
		if err := n.blame(in.partials.ReceivePartial(key, time, &in.partial)); err != nil {
			return err
		}
	}
	if r.Err() != nil {
		return errBadFrame
	}
	return nil
}

type piecesCodec struct{}

func (piecesCodec) Append(dst []byte, pieces *[]byte) []byte { return append(dst, *pieces...) }
func (piecesCodec) Size(pieces *[]byte) int                  { return cap(*pieces) }

func (piecesCodec) Decode(src []byte, pieces *[]byte) error {
	*pieces = slices.Clip(src)
	return nil
}
