package engine

import (
	"slices"

	"github.com/mullion/mullion/aggregates"
	"github.com/mullion/mullion/internal/operator"
	"github.com/mullion/mullion/internal/plan"
	"github.com/mullion/mullion/record"
	"github.com/mullion/mullion/windowing"
)

// A combiner aggregates rows before a shuffle, so that a hot key costs little.
//
// The result is that of sending each row. A row ahead of its sender's
// watermark is in no closed window, and the lane's watermark waits behind the
// partials, so the receiver merges them before any of their windows close.
type combiner struct {
	task *Task
	set  *aggregates.Set
	// grows is set if a group's size depends on its rows.
	grows  bool
	paneAt func(t int64) windowing.Window
	pane   windowing.Window // of the last row, which most rows share
	// spare groups keep their memory for the next epoch.
	spare []*combined
	// counts go to the step that the rows are meant for.
	counts operator.Counters
}

// partials are the groups of one lane.
type partials struct {
	byKey map[string]*combined
	order []*combined
}

// combined holds the rows of one group. They are numbered from 1 across its
// panes, which travel in one item, so the receiver can keep their order.
type combined struct {
	key   string
	rows  uint64
	panes []pane
}

type pane struct {
	start int64
	time  int64 // of one of its rows
	group aggregates.Group
	// charged is the size for which the epoch's output has been charged.
	charged int
}

const (
	// maxPanes keeps the search for a row's pane short.
	maxPanes = 64
	maxSpare = 1 << 14
	// combinedOverhead is a group's share of the map and the lists.
	combinedOverhead = 128
)

func newCombiner(t *Task, spec *plan.Combine) *combiner {
	c := &combiner{task: t, paneAt: spec.Pane}
	calls := spec.Calls(&c.counts)
	c.set, c.grows = aggregates.NewSet(t.store.Region(0), calls, nil), !aggregates.Small(calls)
	if spec.Pane == nil {
		c.pane = windowing.Window{Start: record.StartOfTime, End: record.EndOfTime}
	}
	return c
}

func (c *combiner) add(l *lane, key []byte, change *record.Change) error {
	time := change.NewTime
	if time < c.pane.Start || time >= c.pane.End {
		c.pane = c.paneAt(time)
	}
	g := l.partials.byKey[string(key)]
	if g == nil {
		g = c.newGroup(&l.partials, key)
	}
	i := len(g.panes) - 1
	for i >= 0 && g.panes[i].start != c.pane.Start {
		i--
	}
	if i < 0 {
		if len(g.panes) == maxPanes {
			c.sendGroup(l, g)
		}
		// Reslicing finds the emptied group of an earlier use.
		i, g.panes = len(g.panes), slices.Grow(g.panes, 1)[:len(g.panes)+1]
		g.panes[i].start, g.panes[i].time, g.panes[i].charged = c.pane.Start, time, 0
	}
	g.rows++
	err := c.set.Accumulate(&g.panes[i].group, change.New, g.rows)
	c.charge(&g.panes[i])
	if c.set.NearlyFull() {
		c.sendGroup(l, g)
	}
	return err
}

// charge counts a pane's memory as output. Measuring costs as much as a row, so it is done only now and then.
func (c *combiner) charge(p *pane) {
	if rows := p.group.Rows; rows == 1 || c.grows && (rows&(rows-1) == 0 || rows%16 == 0) {
		size := c.set.Size(&p.group)
		c.task.output.size += int64(size - p.charged)
		p.charged = size
	}
}

func (c *combiner) newGroup(p *partials, key []byte) *combined {
	var g *combined
	if last := len(c.spare) - 1; last >= 0 {
		g, c.spare = c.spare[last], c.spare[:last]
	} else {
		g = new(combined)
	}
	if p.byKey == nil {
		p.byKey = map[string]*combined{}
	}
	g.key = string(key)
	p.byKey[g.key], p.order = g, append(p.order, g)
	c.task.output.size += int64(combinedOverhead + len(key))
	return g
}

// send moves all of a lane's partials into its body.
func (c *combiner) send(l *lane) {
	p := &l.partials
	for _, g := range p.order {
		if len(g.panes) > 0 {
			c.sendGroup(l, g)
		}
		// Clearing the map would cost its whole capacity, for each row behind the watermark.
		delete(p.byKey, g.key)
		if len(c.spare) < maxSpare {
			c.spare = append(c.spare, g)
		}
	}
	clear(p.order)
	p.order = p.order[:0]
}

func (c *combiner) sendGroup(l *lane, g *combined) {
	item := record.AppendBytes(l.begin(itemPartials, g.panes[0].time), []byte(g.key))
	item = record.AppendUint(record.AppendUint(item, g.rows), uint64(len(g.panes)))
	for i := range g.panes {
		p := &g.panes[i]
		item = c.set.Append(record.AppendInt(item, p.time-l.base), &p.group)
		c.set.Reset(&p.group)
	}
	g.rows, g.panes = 0, g.panes[:0]
	c.task.outbox.end(l, item)
}
