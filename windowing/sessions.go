package windowing

import (
	"cmp"
	"math"
	"slices"

	"github.com/mullion/mullion/record"
)

// newestStart stands for the start in the id of a key's newest session. Most
// rows extend that session or follow it, and so find it without a seek. It is
// the last of its key to be dropped: where it is missing, there is no other.
const newestStart = math.MaxInt64

func (t *table) sessionID(dst []byte, start int64) []byte {
	return record.AppendInt(append(dst[:0], t.key...), start)
}

// join returns the session that a row's window becomes part of, and sets t.id.
// It returns nil if the row is late.
func (t *table) join(w Window) (*cell, error) {
	t.id = t.sessionID(t.id, newestStart)
	newest := t.cells.Edit(t.id)
	switch {
	case newest == nil:
		if t.dropped(w) {
			return nil, nil
		}
	case w.Start > newest.window.End:
		t.retire(newest)
	case w.Start >= newest.window.Start:
		newest.window.End = max(newest.window.End, w.End)
		return newest, nil
	default:
		return t.joinEarlier(w, newest)
	}
	return t.enter(t.id, w), nil
}

// retire moves the session at t.id to an id of its own, and leaves an empty one.
func (t *table) retire(newest *cell) {
	t.unqueue(t.id, newest)
	id := t.sessionID(nil, newest.window.Start)
	moved, _ := t.cells.Upsert(id)
	*moved, *newest = *newest, cell{}
	t.initialise(newest)
	for _, d := range []TimeDomain{EventTime, ProcessingTime} {
		t.schedule(id, moved, d, record.StartOfTime)
	}
}

// A member is a session that is about to merge.
type member struct {
	id []byte
	*cell
}

// joinEarlier is join for a window that starts before the newest session.
func (t *table) joinEarlier(w Window, newest *cell) (*cell, error) {
	var members []member
	for id, c := range t.cells.Descend(t.key, t.sessionID(nil, w.End+1)) {
		if c.window.End < w.Start {
			break
		}
		members = append(members, member{id, t.cells.Edit(id)})
	}
	slices.Reverse(members)
	reachesNewest := newest.window.Start <= w.End
	if reachesNewest {
		members = append(members, member{t.id, newest})
	}
	if len(members) == 0 && t.dropped(w) {
		return nil, nil
	}
	for _, m := range members {
		w = Window{Start: min(w.Start, m.window.Start), End: max(w.End, m.window.End)}
	}
	if !reachesNewest {
		t.id = t.sessionID(t.id, w.Start)
	}
	t.window = w
	into := t.enter(t.id, w)
	if err := t.merge(into, members); err != nil {
		return nil, err
	}
	return into, nil
}

// merge joins sessions, in order of time, to one that may be among them.
func (t *table) merge(into *cell, members []member) error {
	if i := slices.IndexFunc(members, func(m member) bool { return m.state != 0 }); i >= 0 {
		into.state, members[i].state = members[i].state, into.state
	}
	for _, from := range members {
		if from.cell == into {
			continue
		}
		if err := t.absorb(into, from.cell); err != nil {
			return err
		}
		if err := t.mergeTriggers(into, from.cell); err != nil {
			return err
		}
		into.newest = max(into.newest, from.newest)
		into.fired, from.fired = append(into.fired, from.fired...), nil
		t.drop(from.id, from.cell)
	}
	slices.SortFunc(into.fired, func(a, b fired) int { return cmp.Compare(a.window.Start, b.window.Start) })
	return nil
}

func (t *table) mergeTriggers(into, from *cell) error {
	for i, trigger := range t.triggers {
		for d, at := range from.triggers[i].timers {
			into.triggers[i].timers[d] = min(into.triggers[i].timers[d], at)
		}
		if err := trigger.(MergingTrigger).OnMerge(t.contextOf(into, i), from.triggers[i].values); err != nil {
			return err
		}
	}
	return nil
}
