package engine

import (
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/mullion/mullion/internal/plan"
	"github.com/mullion/mullion/record"
)

// An outbox is the sending end of a shuffle. Each change follows the watermark
// that stood before it, so the receiver judges it as an unshuffled step would.
type outbox struct {
	task    *Task
	shuffle *plan.Shuffle
	schema  record.Schema
	lanes   []lane
	// watermark is what the task has fired through, apart from a flush.
	watermark int64
	// newcomer marks a partition that was added after the first run. Receivers
	// did not wait for it, so any of its rows may be late.
	newcomer bool
	combiner *combiner
	key      []byte
}

// A lane is what an outbox holds for one partition.
type lane struct {
	segments []segment
	body     []byte
	base     int64
	// told is the last watermark that was put in the lane.
	told     int64
	partials partials
}

func newOutbox(t *Task, stage int) *outbox {
	o, next := t.options, &t.options.Plan.Stages[stage]
	box := &outbox{
		task: t, shuffle: next.Shuffle, schema: next.Steps[0].Input, lanes: make([]lane, o.Layout.Shuffles[stage]),
		watermark: min(t.fired, t.watermark),
		newcomer:  o.ID.Stage == 0 && o.ID.Partition >= o.Layout.Source[o.ID.Input],
	}
	for i := range box.lanes {
		box.lanes[i].told = box.watermark
	}
	if box.shuffle.Combine != nil {
		box.combiner = newCombiner(t, box.shuffle.Combine)
	}
	return box
}

func (o *outbox) send(c *record.Change) error {
	row := c.New
	if row == nil {
		row = c.Old
	} else if c.Old != nil && !c.Old.EqualAt(c.New, o.shuffle.Key) {
		deletion, insertion := c.Split()
		o.sendChange(o.route(c.Old), &deletion)
		o.sendChange(o.route(c.New), &insertion)
		return nil
	}
	l := o.route(row)
	if o.combiner != nil && (o.shuffle.Combine.Pane == nil || !o.mayBeLate(c)) {
		return o.combiner.add(l, o.key, c)
	}
	o.sendChange(l, c)
	return nil
}

// route returns a row's lane, and leaves its key in o.key.
func (o *outbox) route(row record.Row) *lane {
	o.key = record.AppendFields(o.key[:0], row, o.shuffle.Key)
	return &o.lanes[PartitionOf(o.key, len(o.lanes))]
}

// PartitionOf returns where a shuffle sends a key, given in its stored form. Stored state depends on this hash.
func PartitionOf(key []byte, partitions int) int { return int(xxhash.Sum64(key) % uint64(partitions)) }

func (o *outbox) mayBeLate(c *record.Change) bool {
	fired := o.task.fired
	return o.newcomer || c.Old != nil && c.OldTime <= fired || c.New != nil && c.NewTime <= fired
}

func (o *outbox) sendChange(l *lane, c *record.Change) {
	o.catchUp(l)
	var flags byte
	if o.shuffle.WholeWhenLate && o.mayBeLate(c) {
		flags = flagWhole
	}
	time := c.NewTime
	if c.Old != nil {
		flags, time = flags|flagOld, c.OldTime
	}
	if c.New != nil {
		flags |= flagNew
	}
	item := l.begin(flags, time)
	if c.Old != nil {
		item = o.appendRow(record.AppendInt(item, c.OldTime-l.base), c.Old, flags)
	}
	if c.New != nil {
		item = o.appendRow(record.AppendInt(item, c.NewTime-l.base), c.New, flags)
	}
	o.end(l, item)
}

func (o *outbox) appendRow(dst []byte, row record.Row, flags byte) []byte {
	dst = record.AppendFields(dst, row, o.shuffle.Needed)
	if flags&flagWhole != 0 {
		dst = record.AppendUint(dst, uint64(len(o.shuffle.Others)))
		for _, field := range o.shuffle.Others {
			dst = record.AppendValue(record.AppendValue(dst, record.String(o.schema[field].Name)), row[field])
		}
	}
	return dst
}

// catchUp sends a lane's partials, and then the watermark that they were holding back.
func (o *outbox) catchUp(l *lane) {
	if o.combiner != nil {
		o.combiner.send(l)
	}
	if o.shuffle.Timed && l.told < o.watermark {
		l.told = o.watermark
		item := l.begin(itemWatermark, o.watermark)
		o.end(l, record.AppendInt(item, o.watermark-l.base))
	}
}

func (o *outbox) advance(watermark int64) {
	flush := watermark == record.EndOfTime
	if !flush {
		o.watermark = watermark
	}
	if !o.shuffle.Timed || !flush && !o.shuffle.EveryAdvance {
		return
	}
	for i := range o.lanes {
		l := &o.lanes[i]
		if o.catchUp(l); flush {
			o.end(l, l.begin(itemFlush, 0))
		}
	}
}

// take ends the epoch.
func (o *outbox) take() [][]segment {
	segments := make([][]segment, len(o.lanes))
	for i := range o.lanes {
		l := &o.lanes[i]
		o.catchUp(l)
		o.cut(l)
		segments[i], l.segments = l.segments, nil
	}
	return segments
}

// begin returns the lane's body with the start of an item, which must be passed to end.
func (l *lane) begin(kind byte, time int64) []byte {
	if len(l.body) == 0 {
		l.base = time
		return append(record.AppendInt(l.body, time), kind)
	}
	return append(l.body, kind)
}

func (o *outbox) end(l *lane, body []byte) {
	// The bytes are held here, in a frame and in the producer.
	o.task.output.size += 3 * int64(len(body)-len(l.body))
	if l.body = body; len(body) >= maxSegment {
		o.cut(l)
	}
}

func (o *outbox) cut(l *lane) {
	if len(l.body) == 0 {
		return
	}
	for piece := range slices.Chunk(l.body, maxFrame) {
		l.segments = append(l.segments, segment{sender: o.task.options.ID.sender(), more: true, body: piece})
	}
	l.segments[len(l.segments)-1].more = false
	l.body = make([]byte, 0, min(len(l.body)*5/4, maxSegment))
}
