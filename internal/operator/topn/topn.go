package topn

import (
	"bytes"

	"github.com/mullion/mullion/internal/operator"
	"github.com/mullion/mullion/internal/operator/keyed"
	"github.com/mullion/mullion/record"
	"github.com/mullion/mullion/statestore"
)

// top keeps the first rows of each group, and emits every change to them.
type top struct {
	keyed.Base
	order   []Order
	ranked  bool
	groups  *statestore.Cells[topCell]
	ranking ranking

	half                record.Change
	old, new            entry
	topBefore, topAfter []entry
	before, after       record.Row
}

// New returns the operator of a top step.
func New(spec Spec, env operator.Env) operator.Operator {
	t := &top{
		Base: keyed.NewBase(spec.Grouping, env), order: spec.OrderBy, ranked: spec.Ranked,
		groups:  statestore.NewCells[topCell](env.Region, keyed.GroupsTag, topCodec{}),
		ranking: ranking{limit: int64(spec.Limit), updating: spec.Updating},
	}
	if spec.PerWindow {
		return &windowTop{t, spec.Lateness}
	}
	return t
}

func (t *top) Receive(c *record.Change) error {
	if t.ChangesGroup(c) {
		return keyed.ReceiveHalves(t, c, &t.half)
	}
	key := t.KeyOf(keyed.EitherRow(c))
	cell := t.groups.Get(key)
	held := c.Old != nil && t.find(cell, c.Old)
	if c.Old != nil && !held {
		t.Counters.OrphanRetractions++
	}
	var sortKeyEnd int
	switch {
	case c.New == nil && !held, held && c.Old.Equal(c.New):
		return nil
	case c.New != nil:
		sortKeyEnd = t.place(c.New)
		if t.ignores(cell) && (t.TTL == 0 || c.NewTime <= cell.latest) {
			return nil
		}
	}
	cell, created := t.groups.Upsert(key)
	t.ranking.open(t.Region, cell)
	if held {
		t.ranking.remove(t.old)
	}
	if c.New != nil {
		if t.RefreshTTL(key, &cell.latest, created, c.NewTime); !t.ignores(cell) {
			t.insert(c.New, sortKeyEnd)
		}
	}
	err := t.publish()
	if cell.rows == 0 {
		t.drop(key, cell)
	}
	return err
}

// find looks for a retracted row, and leaves it in t.old.
func (t *top) find(cell *topCell, row record.Row) (held bool) {
	if cell == nil {
		return false
	}
	t.ranking.open(t.Region, cell)
	t.old.row = record.AppendRow(t.old.row[:0], row)
	t.old.place, held = t.ranking.find(appendSortKey(t.old.place[:0], row, t.order), t.old.row)
	return held
}

// place numbers a new row, and leaves its place in t.new.
func (t *top) place(row record.Row) (sortKeyEnd int) {
	sortKey := appendSortKey(t.new.place[:0], row, t.order)
	t.new.place = record.AppendUint(sortKey, t.Region.Arrival())
	return len(sortKey)
}

// ignores reports whether the row that was placed can never be within the limit.
func (t *top) ignores(cell *topCell) bool {
	return !t.ranking.updating && cell != nil && t.ranking.excludes(cell, t.new.place)
}

// insert adds the row that was placed.
func (t *top) insert(row record.Row, sortKeyEnd int) {
	t.new.row = record.AppendRow(t.new.row[:0], row)
	t.ranking.insert(t.new, sortKeyEnd)
}

// publish emits the effect of one change, in which at most one row has left and one entered.
func (t *top) publish() error {
	r := &t.ranking
	if len(r.left) == 0 && len(r.entered) == 0 {
		return nil
	}
	if t.ranked {
		t.topAfter = r.appendTop(t.topAfter[:0])
		t.topBefore = r.undo(append(t.topBefore[:0], t.topAfter...))
		return t.emitDifference(t.topBefore, t.topAfter)
	}
	if len(r.left) > 0 && len(r.entered) > 0 {
		left, entered := r.left[0], r.entered[0]
		updated := left.samePlace(t.old) && entered.samePlace(t.new)
		if updated || bytes.Equal(left.row, entered.row) {
			return t.emitDifference(r.left, r.entered)
		}
	}
	if err := t.emitDifference(r.left, nil); err != nil {
		return err
	}
	return t.emitDifference(nil, r.entered)
}

// emitDifference emits a change for each position at which two lists differ.
func (t *top) emitDifference(before, after []entry) error {
	for i := range max(len(before), len(after)) {
		if i < len(before) && i < len(after) && bytes.Equal(before[i].row, after[i].row) {
			continue
		}
		if err := t.EmitUpdating(t.output(&t.before, before, i), t.output(&t.after, after, i)); err != nil {
			return err
		}
	}
	return nil
}

// output builds the row at position i in buffer. It returns nil past the end of the list.
func (t *top) output(buffer *record.Row, list []entry, i int) record.Row {
	if i >= len(list) {
		return nil
	}
	if *buffer = keyed.AppendStored((*buffer)[:0], list[i].row); t.ranked {
		*buffer = append(*buffer, record.Int(int64(i+1)))
	}
	return *buffer
}

func (t *top) AdvanceWatermark(watermark int64) error { return t.AdvanceTTL(watermark, t) }

func (t *top) Deadline(key []byte) (int64, bool) {
	if cell := t.groups.Get(key); cell != nil {
		return cell.latest + t.TTL, true
	}
	return 0, false
}

func (t *top) Expire(key []byte) error { return t.emitDifference(t.take(key), nil) }

// take deletes a group, and returns its rows within the limit.
func (t *top) take(key []byte) []entry {
	cell := t.groups.Get(key)
	t.ranking.open(t.Region, cell)
	t.topBefore = t.ranking.appendTop(t.topBefore[:0])
	t.drop(key, cell)
	return t.topBefore
}

func (t *top) drop(key []byte, cell *topCell) {
	t.Region.DropScope(cell.scope)
	t.groups.Delete(key)
}

// windowTop is a top step over the results of windows. All rows of a group have
// their window's event time, so the watermark tells when the group is complete.
type windowTop struct {
	*top
	lateness int64
}

func (w *windowTop) Receive(c *record.Change) error {
	if c.NewTime+w.lateness <= w.Watermark {
		return w.Host.Late(c)
	}
	key, sortKeyEnd := w.KeyOf(c.New), w.place(c.New)
	if w.ignores(w.groups.Get(key)) {
		return nil
	}
	cell, created := w.groups.Upsert(key)
	if created {
		cell.latest = c.NewTime
		w.Timers.Add(c.NewTime+w.lateness, key)
	}
	w.ranking.open(w.Region, cell)
	w.insert(c.New, sortKeyEnd)
	return nil
}

func (w *windowTop) AdvanceWatermark(watermark int64) error {
	w.Watermark = watermark
	return w.FireTimers(w)
}

func (w *windowTop) Deadline(key []byte) (int64, bool) {
	if cell := w.groups.Get(key); cell != nil {
		return cell.latest + w.lateness, true
	}
	return 0, false
}

func (w *windowTop) Expire(key []byte) error {
	time := w.groups.Get(key).latest
	rows := w.take(key)
	for i := range rows {
		w.half = record.Change{New: w.output(&w.after, rows, i), NewTime: time}
		if err := w.Host.Emit(&w.half); err != nil {
			return err
		}
	}
	return nil
}
