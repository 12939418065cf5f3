package windowing

import (
	"slices"
	"unsafe"

	"github.com/mullion/mullion/aggregates"
)

// twoStacks merge the panes of successive windows with a constant number of merges each, on average,
// and with no retraction, which max would not have. This is the Two-Stacks algorithm for sliding windows.
//
// The window's older panes are in the front, each merged with all that follow it there. The newer ones
// are merged into one back. The window's total is the first of the front merged with the back. When a pane
// of the back must leave, the stacks flip: all panes are read again and become the front.
//
//	window   front           back
//	a b c                    abc
//	b c d    bcd  cd  d              a flip
//	c d e         cd  d      e
//	d e f             d      ef
//	e f g    efg  fg  g              a flip
//
// The zero value has served no window.
type twoStacks struct {
	// front has the panes that start before middle, oldest first.
	front  []suffixTotal
	middle int64
	// frontBuffer is the front as the last flip left it, so that the next can reuse its groups.
	frontBuffer []suffixTotal
	// back merges the panes in [middle, end), of which the first starts at backStart.
	back      aggregates.Group
	backStart int64
	end       int64
	// newestRead is the start of the newest pane that was pushed, if the stacks are not empty.
	newestRead int64
	started    bool
}

// A suffixTotal merges the panes from start to the middle of the stacks.
type suffixTotal struct {
	start int64
	total aggregates.Group
}

// slideTo moves to a later window. The caller must then push its panes from the
// returned time on, and call finishFlip if the stacks flip.
func (s *twoStacks) slideTo(set *aggregates.Set, w Window) (from int64, flips bool) {
	for len(s.front) > 0 && s.front[0].start < w.Start {
		s.front = s.front[1:]
	}
	from = s.end
	switch {
	case !s.started || w.Start >= s.end:
		// Start with the back: windows that only grow, and keys that fire once, never need a front.
		from = w.Start
		s.middle = w.Start
		set.Reset(&s.back)
	case s.back.Rows > 0 && s.backStart < w.Start:
		flips = true
		from = w.Start
		s.middle = w.End
		s.front = s.frontBuffer[:0]
		set.Reset(&s.back)
	}
	s.end = w.End
	s.started = true
	return from, flips
}

func (s *twoStacks) push(set *aggregates.Set, start int64, pane *aggregates.Group, toFront bool) error {
	s.newestRead = start
	if !toFront {
		return s.addToBack(set, start, pane)
	}
	// Unlike append, this keeps the group that an earlier flip left in the new element.
	s.front = slices.Grow(s.front, 1)[:len(s.front)+1]
	s.frontBuffer = s.front
	last := &s.front[len(s.front)-1]
	last.start = start
	set.Reset(&last.total)
	return set.Merge(&last.total, pane)
}

func (s *twoStacks) addToBack(set *aggregates.Set, start int64, rows *aggregates.Group) error {
	if s.back.Rows == 0 || start < s.backStart {
		s.backStart = start
	}
	return set.Merge(&s.back, rows)
}

// finishFlip turns the single panes that were pushed to the front into suffix totals.
func (s *twoStacks) finishFlip(set *aggregates.Set) error {
	for i := len(s.front) - 2; i >= 0; i-- {
		if err := set.Merge(&s.front[i].total, &s.front[i+1].total); err != nil {
			return err
		}
	}
	return nil
}

// total overwrites dst with the merge of the window's panes.
func (s *twoStacks) total(set *aggregates.Set, dst *aggregates.Group) error {
	set.Reset(dst)
	if len(s.front) > 0 {
		if err := set.Merge(dst, &s.front[0].total); err != nil {
			return err
		}
	}
	return set.Merge(dst, &s.back)
}

// addToReadPane adds rows to a pane that the stacks may have read or passed over. Discarding the
// stacks instead would make every firing slow while rows keep coming behind the watermark.
func (s *twoStacks) addToReadPane(set *aggregates.Set, start int64, rows *aggregates.Group) error {
	switch {
	case !s.started || start >= s.end:
		return nil
	case start >= s.middle:
		return s.addToBack(set, start, rows)
	}
	i := 0
	for ; i < len(s.front) && s.front[i].start <= start; i++ {
		if err := set.Merge(&s.front[i].total, rows); err != nil {
			return err
		}
	}
	if i > 0 && s.front[i-1].start == start {
		return nil
	}
	// The pane is new, and needs a suffix total of its own.
	s.front = slices.Insert(s.front, i, suffixTotal{start: start})
	if i+1 < len(s.front) {
		if err := set.Merge(&s.front[i].total, &s.front[i+1].total); err != nil {
			return err
		}
	}
	return set.Merge(&s.front[i].total, rows)
}

// hasPaneFrom reports whether a pane is known to start at t or later, and before the end of the stacks.
func (s *twoStacks) hasPaneFrom(t int64) bool {
	return (s.back.Rows > 0 || len(s.front) > 0) && s.newestRead >= t
}

// size takes the first suffix total, which has the most rows, for the size of each.
func (s *twoStacks) size(set *aggregates.Set) int {
	size := set.Size(&s.back)
	if len(s.frontBuffer) > 0 {
		first := &s.frontBuffer[0]
		size += cap(s.frontBuffer) * (int(unsafe.Sizeof(first.start)) + set.Size(&first.total))
	}
	return size
}
