package windowing

import (
	"bytes"
	"unsafe"

	"github.com/mullion/mullion/aggregates"
	"github.com/mullion/mullion/record"
	"github.com/mullion/mullion/statestore"
)

// A cell is one window of one key. All that is small about it is here, so that
// a row costs one entry of the changelog.
type cell struct {
	// window is stored only for a session. Other cells have it in their key.
	window Window

	// count rows are held in one of group, value and rows, as the table's storage says.
	count int64
	group aggregates.Group
	value []byte
	rows  statestore.ScopeID

	// newest is the highest event time of its rows, and expires the end of its ttl.
	newest, expires int64
	triggers        []triggerState
	// queued are the times of its entries in the timer queues, by TimeDomain.
	queued [2]int64
	// closed is set once its close needs no more attention.
	closed bool
	// asked is what rows have asked for that is not yet done.
	asked TriggerResult

	// fired is what it has emitted and may have to retract, by start. Only a
	// session has results for other bounds than its own.
	fired []fired
	// state is a rich function's.
	state statestore.ScopeID
}

// A fired holds the results of a firing: the one row, or else count rows in a scope.
type fired struct {
	window Window
	row    record.Row
	rows   statestore.ScopeID
	count  int64
}

// A storage is the way in which a step's windows hold their rows.
type storage uint8

const (
	asGroup storage = iota
	asValue
	asRows
)

// cellCodec writes what a step uses of a cell:
//
//	closed<<2 | asked
//	end, start            sessions
//	group | count, value | count, rows
//	newest, expires       unless results have a fixed time
//	per trigger           two timers, a count and so many values
//	two queued times
//	state
//	per fired             end, start, and the row | rows, count
//
// A time is an int value, or null for never.
type cellCodec struct{ *table }

func (t cellCodec) Append(dst []byte, c *cell) []byte {
	flags := byte(c.asked)
	if c.closed {
		flags |= 1 << 2
	}
	dst = append(dst, flags)
	if t.merging {
		dst = appendWindow(dst, c.window)
	}
	switch t.storage {
	case asGroup:
		dst = t.selector.Append(dst, &c.group)
	case asValue:
		dst = record.AppendBytes(record.AppendInt(dst, c.count), c.value)
	case asRows:
		dst = appendScope(record.AppendInt(dst, c.count), c.rows)
	}
	if !t.fixedTime {
		dst = appendTimes(dst, [2]int64{c.newest, c.expires})
	}
	for _, state := range c.triggers {
		dst = record.AppendUint(appendTimes(dst, state.timers), uint64(len(state.values)))
		dst = record.AppendRow(dst, state.values)
	}
	dst = appendScope(appendTimes(dst, c.queued), c.state)
	for _, f := range c.fired {
		if dst = appendWindow(dst, f.window); t.single {
			dst = record.AppendRow(dst, f.row)
		} else {
			dst = record.AppendInt(appendScope(dst, f.rows), f.count)
		}
	}
	return dst
}

func (t cellCodec) Decode(src []byte, c *cell) error {
	r := record.NewReader(src)
	t.initialise(c)
	flags := r.Byte()
	c.asked, c.closed = TriggerResult(flags)&FireAndPurge, flags>>2 != 0
	if t.merging {
		c.window = readWindow(&r)
	}
	switch t.storage {
	case asGroup:
		if err := t.selector.Decode(&r, &c.group); err != nil {
			return err
		}
		c.count = c.group.Rows
	case asValue:
		c.count, c.value = r.Int(), bytes.Clone(r.Bytes())
	case asRows:
		c.count, c.rows = r.Int(), readScope(&r)
	}
	if !t.fixedTime {
		times := readTimes(&r)
		c.newest, c.expires = times[0], times[1]
	}
	for i := range c.triggers {
		c.triggers[i].timers = readTimes(&r)
		width := min(r.Uint(), uint64(len(src)))
		c.triggers[i].values = r.Row(nil, int(width))
	}
	c.queued, c.state = readTimes(&r), readScope(&r)
	for r.More() {
		f := fired{window: readWindow(&r)}
		if width := len(t.layout.own); t.single {
			f.row = r.Row(make(record.Row, 0, width), width)
		} else {
			f.rows, f.count = readScope(&r), r.Int()
		}
		c.fired = append(c.fired, f)
	}
	return r.Err()
}

func (t cellCodec) Size(c *cell) int {
	size := int(unsafe.Sizeof(*c)) + cap(c.value)
	if t.storage == asGroup {
		size += t.selector.Size(&c.group)
	}
	for _, state := range c.triggers {
		size += int(unsafe.Sizeof(state)) + state.values.Size()
	}
	for _, f := range c.fired {
		size += int(unsafe.Sizeof(f)) + f.row.Size()
	}
	return size
}

func appendTimes(dst []byte, times [2]int64) []byte {
	for _, t := range times {
		var v record.Value
		if t != never {
			v = record.Int(t)
		}
		dst = record.AppendValue(dst, v)
	}
	return dst
}

func readTimes(r *record.Reader) (times [2]int64) {
	for i := range times {
		times[i] = never
		if v := r.Value(); !v.IsNull() {
			times[i] = v.Int()
		}
	}
	return times
}

func appendScope(dst []byte, id statestore.ScopeID) []byte { return record.AppendUint(dst, uint64(id)) }
func readScope(r *record.Reader) statestore.ScopeID        { return statestore.ScopeID(r.Uint()) }

// numberCodec is for cells that hold one number.
type numberCodec[T ~int64 | ~uint64] struct{}

func (numberCodec[T]) Append(dst []byte, n *T) []byte { return record.AppendInt(dst, int64(*n)) }
func (numberCodec[T]) Size(*T) int                    { return 8 }

func (numberCodec[T]) Decode(src []byte, n *T) error {
	r := record.NewReader(src)
	*n = T(r.Int())
	return r.Err()
}
