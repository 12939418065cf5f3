package groupagg

import (
	"bytes"
	"unsafe"

	"github.com/mullion/mullion/aggregates"
	"github.com/mullion/mullion/internal/operator"
	"github.com/mullion/mullion/internal/operator/keyed"
	"github.com/mullion/mullion/record"
	"github.com/mullion/mullion/statestore"
)

// aggregate keeps a running result per group.
type aggregate struct {
	keyed.Base
	set         *aggregates.Set
	selected    []func(record.Row) record.Value
	everyChange bool
	groups      *statestore.Cells[aggregateCell]

	// changed lists the groups that wait for Drain, and changedKeys holds their keys.
	changed     []changedGroup
	changedKeys []byte

	half                   record.Change
	results, before, after record.Row
	stored                 []byte
}

type aggregateCell struct {
	group  aggregates.Group
	latest int64
	// emitted is the stored form of the entries that downstream holds, if live.
	// Recomputing them could give another row, were a user's function impure.
	emitted []byte
	live    bool
	// changed is never stored, as Drain comes before every commit.
	changed bool
}

// changedGroup may hold its cell because an edited cell stays put until the commit.
type changedGroup struct {
	cell   *aggregateCell
	keyEnd int
}

// New returns the operator of an aggregate step. It is also a Drainer
// and a PartialReceiver.
func New(spec Spec, env operator.Env) operator.Operator { return newAggregate(spec, env) }

func newAggregate(spec Spec, env operator.Env) *aggregate {
	set := aggregates.NewSet(env.Region, spec.Calls(env.Counters), func() { env.Counters.Overflows++ })
	return &aggregate{
		Base: keyed.NewBase(spec.Grouping, env), set: set, selected: spec.Select(env.Counters), everyChange: spec.EveryChange,
		groups: statestore.NewCells[aggregateCell](env.Region, keyed.GroupsTag, aggregateCodec{set}),
		before: record.Row{}, after: record.Row{},
	}
}

func (a *aggregate) Receive(c *record.Change) error {
	if a.ChangesGroup(c) {
		return keyed.ReceiveHalves(a, c, &a.half)
	}
	key := a.KeyOf(keyed.EitherRow(c))
	var cell *aggregateCell
	if c.New != nil {
		cell, _ = a.groups.Upsert(key)
	} else {
		cell = a.groups.Edit(key)
	}
	created := cell == nil || cell.group.Rows == 0
	if c.Old != nil && created {
		a.Counters.OrphanRetractions++
		if c.New == nil {
			return nil
		}
	} else if c.Old != nil {
		if err := a.set.Retract(&cell.group, c.Old); err != nil {
			return a.WrapError(key, err)
		}
	}
	if c.New != nil {
		a.RefreshTTL(key, &cell.latest, created, c.NewTime)
		if err := a.set.Accumulate(&cell.group, c.New, a.Region.Arrival()); err != nil {
			return a.WrapError(key, err)
		}
	}
	if cell.group.Rows == 0 {
		// A group that is filled again starts afresh, whatever was retracted from it.
		a.set.Reset(&cell.group)
	}
	return a.noteChange(key, cell)
}

func (a *aggregate) ReceivePartial(key []byte, time int64, partial *aggregates.Group) error {
	cell, _ := a.groups.Upsert(key)
	a.RefreshTTL(key, &cell.latest, cell.group.Rows == 0, time)
	if err := a.set.MergePartial(&cell.group, partial); err != nil {
		return a.WrapError(key, err)
	}
	return a.noteChange(key, cell)
}

func (a *aggregate) AdvanceWatermark(watermark int64) error { return a.AdvanceTTL(watermark, a) }

func (a *aggregate) Deadline(key []byte) (int64, bool) {
	if cell := a.groups.Get(key); cell != nil {
		return cell.latest + a.TTL, true
	}
	return 0, false
}

func (a *aggregate) Expire(key []byte) error {
	cell := a.groups.Edit(key)
	a.set.Reset(&cell.group)
	return a.noteChange(key, cell)
}

func (a *aggregate) noteChange(key []byte, cell *aggregateCell) error {
	if a.everyChange {
		return a.publish(key, cell)
	}
	if !cell.changed {
		cell.changed = true
		a.changedKeys = append(a.changedKeys, key...)
		a.changed = append(a.changed, changedGroup{cell, len(a.changedKeys)})
	}
	return nil
}

// Drain emits the groups that changed since the last commit, in the order in which they first did.
func (a *aggregate) Drain() error {
	keyStart := 0
	for _, g := range a.changed {
		g.cell.changed = false
		if err := a.publish(a.changedKeys[keyStart:g.keyEnd], g.cell); err != nil {
			return err
		}
		keyStart = g.keyEnd
	}
	clear(a.changed)
	a.changed, a.changedKeys = a.changed[:0], a.changedKeys[:0]
	return nil
}

// publish emits the difference between a group's result and what it last
// emitted, and deletes the group if it is empty.
func (a *aggregate) publish(key []byte, cell *aggregateCell) error {
	if cell.group.Rows == 0 {
		defer a.groups.Delete(key)
		if !cell.live {
			return nil
		}
		a.before = keyed.AppendStored(keyed.AppendStored(a.before[:0], key), cell.emitted)
		return a.EmitUpdating(a.before, nil)
	}
	if err := a.compute(key, cell); err != nil {
		return a.WrapError(key, err)
	}
	a.stored = record.AppendRow(a.stored[:0], a.after[len(a.Key):])
	var before record.Row
	if cell.live {
		if bytes.Equal(a.stored, cell.emitted) {
			return nil
		}
		a.before = keyed.AppendStored(append(a.before[:0], a.after[:len(a.Key)]...), cell.emitted)
		before = a.before
	}
	err := a.EmitUpdating(before, a.after)
	cell.emitted, cell.live = append(cell.emitted[:0], a.stored...), true
	return err
}

// compute leaves the group's output row in a.after.
func (a *aggregate) compute(key []byte, cell *aggregateCell) (err error) {
	if a.results, err = a.set.Results(keyed.AppendStored(a.results[:0], key), &cell.group); err != nil {
		return err
	}
	a.after = append(a.after[:0], a.results[:len(a.Key)]...)
	for _, entry := range a.selected {
		a.after = append(a.after, entry(a.results))
	}
	return nil
}

// aggregateCodec stores the highest event time, the group, and the emitted entries.
type aggregateCodec struct{ set *aggregates.Set }

func (c aggregateCodec) Append(dst []byte, cell *aggregateCell) []byte {
	return append(c.set.Append(record.AppendInt(dst, cell.latest), &cell.group), cell.emitted...)
}

func (c aggregateCodec) Decode(src []byte, cell *aggregateCell) error {
	r := record.NewReader(src)
	cell.latest = r.Int()
	err := c.set.Decode(&r, &cell.group)
	cell.emitted, cell.live = bytes.Clone(r.Rest()), true
	return err
}

func (c aggregateCodec) Size(cell *aggregateCell) int {
	return int(unsafe.Sizeof(*cell)-unsafe.Sizeof(cell.group)) + c.set.Size(&cell.group) + cap(cell.emitted)
}
