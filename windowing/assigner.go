package windowing

import (
	"errors"
	"fmt"

	"github.com/mullion/mullion/record"
)

// maxWindowsPerRow is the most windows that one row may be assigned to.
const maxWindowsPerRow = 100_000

// An Assigner places rows in windows.
type Assigner interface {
	// AssignWindows appends the windows of a row, each once. A row that has
	// none is counted and discarded.
	AssignWindows(dst []Window, e Element) ([]Window, error)
}

// A MergingAssigner gives a row at most one window, which joins those of the
// same key that it overlaps or touches.
type MergingAssigner interface {
	Assigner
	// MergesWindows only marks the type, and is never called.
	MergesWindows()
}

// An alignedAssigner goes by time alone.
type alignedAssigner interface {
	Assigner
	// pane returns an interval around t whose times all have the same windows.
	// Panes do not overlap.
	pane(t int64) Window
}

// A paneAssigner is an alignedAssigner whose windows, ordered by their distinct ends,
// are also ordered by their starts. That lets them be computed from panes.
type paneAssigner interface {
	alignedAssigner
	// firstEndingAfter returns the first window that ends after t.
	firstEndingAfter(t int64) Window
	// lastEnd returns the end of the last window that holds t.
	lastEnd(t int64) int64
	// overlap returns about how many windows hold a row, at most.
	overlap() int64
	// nominalSlide returns the usual time from one window's end to the next.
	nominalSlide() int64
}

func appendWindowsOf(a paneAssigner, dst []Window, t int64) []Window {
	for w := a.firstEndingAfter(t); w.Start <= t; w = a.firstEndingAfter(w.End) {
		dst = append(dst, w)
	}
	return dst
}

// Tumbling returns the assigner of adjacent windows of one size.
func Tumbling(size Span, align Alignment) (Assigner, error) {
	length, err := newInterval(size, align)
	if err != nil {
		return nil, err
	}
	return &tumbling{size: length}, nil
}

type tumbling struct{ size interval }

func (a *tumbling) AssignWindows(dst []Window, e Element) ([]Window, error) {
	return append(dst, a.pane(e.Time)), nil
}

func (a *tumbling) pane(t int64) Window { return a.size.windowAt(t) }

// Sliding returns the assigner of windows of one size that start at each multiple of slide.
func Sliding(size, slide Span, align Alignment) (Assigner, error) {
	long, short, err := newIntervals(size, slide, "slide", align)
	switch {
	case err != nil:
		return nil, err
	case long.unit == inMillis && short.unit == inMillis:
		return &sliding{size: long.length, slide: short.length, origin: short.origin}, nil
	}
	return &calendarSliding{size: long, slide: short}, nil
}

func newIntervals(size, step Span, stepName string, align Alignment) (long, short interval, err error) {
	long, err = newInterval(size, align)
	if err != nil {
		return long, short, err
	}
	short, err = newInterval(step, align)
	if err != nil {
		return long, short, err
	}
	if n := windowsPerRow(long.nominal(), short.nominal()); n > maxWindowsPerRow {
		err = fmt.Errorf("a row would be in %d windows, and the limit is 100,000; make %s longer or size shorter", n, stepName)
	}
	return long, short, err
}

func windowsPerRow(size, step int64) int64 { return (size + step - 1) / step }

type sliding struct{ size, slide, origin int64 }

func (a *sliding) AssignWindows(dst []Window, e Element) ([]Window, error) {
	return appendWindowsOf(a, dst, e.Time), nil
}

func (a *sliding) pane(t int64) Window {
	// If the size is no multiple of the slide, the windows' starts and their ends both cut time.
	starts := alignedWindow(t, a.origin, a.slide)
	ends := alignedWindow(t, a.origin+a.size, a.slide)
	return Window{Start: max(starts.Start, ends.Start), End: min(starts.End, ends.End)}
}

func (a *sliding) firstEndingAfter(t int64) Window {
	end := alignedWindow(t, a.origin+a.size, a.slide).End
	return Window{Start: end - a.size, End: end}
}

func (a *sliding) lastEnd(t int64) int64 { return alignedWindow(t, a.origin, a.slide).Start + a.size }
func (a *sliding) nominalSlide() int64   { return a.slide }
func (a *sliding) overlap() int64        { return windowsPerRow(a.size, a.slide) }

// calendarSliding is no paneAssigner: a month after both January 30 and 31 is the end of February.
type calendarSliding struct{ size, slide interval }

func (a *calendarSliding) AssignWindows(dst []Window, e Element) ([]Window, error) {
	a.visitNearby(e.Time, func(w Window) {
		if w.contains(e.Time) {
			dst = append(dst, w)
		}
	})
	return dst, nil
}

func (a *calendarSliding) pane(t int64) Window {
	pane := a.slide.windowAt(t)
	a.visitNearby(t, func(w Window) {
		if w.End <= t {
			pane.Start = max(pane.Start, w.End)
		} else {
			pane.End = min(pane.End, w.End)
		}
	})
	return pane
}

// visitNearby visits every window that starts by t and reaches into t's slide, and a few before those.
func (a *calendarSliding) visitNearby(t int64, visit func(Window)) {
	last := a.slide.windowAt(t).Start
	reach := a.size.nominal()
	if a.size.unit >= inDays {
		reach += day // the most that clocks were ever set back
	}
	for step := a.slide.windowAt(last - reach); step.Start <= last; step = a.slide.windowAt(step.End) {
		visit(Window{Start: step.Start, End: a.size.addTo(step.Start)})
	}
}

// Cumulating returns the assigner of windows that share a start, and grow by step up to size.
func Cumulating(size, step Span, align Alignment) (Assigner, error) {
	long, short, err := newIntervals(size, step, "step", align)
	switch {
	case err != nil:
		return nil, err
	case short.nominal() > long.nominal():
		return nil, errors.New("step is longer than size, but the windows grow by step up to size")
	case short.unit == inMonths && long.unit != inMonths:
		return nil, errors.New("a step in months needs a size in months")
	case long.unit == inPartsOfDays:
		short.unit = inMillis
	}
	return &cumulating{size: long, step: short}, nil
}

type cumulating struct{ size, step interval }

func (a *cumulating) AssignWindows(dst []Window, e Element) ([]Window, error) {
	return appendWindowsOf(a, dst, e.Time), nil
}

// locate returns the longest window that holds t, and the step of it that does.
func (a *cumulating) locate(t int64) (longest, pane Window) {
	longest = a.size.windowAt(t)
	pane = a.step.startingAt(longest.Start).windowAt(t)
	return longest, Window{Start: pane.Start, End: min(pane.End, longest.End)}
}

func (a *cumulating) pane(t int64) Window {
	_, pane := a.locate(t)
	return pane
}

func (a *cumulating) firstEndingAfter(t int64) Window {
	longest, pane := a.locate(t)
	return Window{Start: longest.Start, End: pane.End}
}

func (a *cumulating) lastEnd(t int64) int64 { return a.size.windowAt(t).End }
func (a *cumulating) nominalSlide() int64   { return a.step.nominal() }
func (a *cumulating) overlap() int64        { return windowsPerRow(a.size.nominal(), a.step.nominal()) }

// Session returns the assigner of windows that end after a gap with no row.
// A gap is in milliseconds, and null or less than 1 counts as 1. The row is lent.
func Session(gap func(record.Row) record.Value) MergingAssigner { return session{gap} }

type session struct{ gap func(record.Row) record.Value }

func (session) MergesWindows() {}

func (a session) AssignWindows(dst []Window, e Element) ([]Window, error) {
	// A session ends by the last time that a timestamp can spell.
	gap := max(1, min(a.gap(e.Row).Int(), record.MaxTimestamp-e.Time))
	return append(dst, Window{Start: e.Time, End: e.Time + gap}), nil
}

// Global returns the assigner of one endless window, which needs a trigger.
func Global() Assigner { return global{} }

type global struct{}

func (global) AssignWindows(dst []Window, _ Element) ([]Window, error) {
	return append(dst, globalWindow), nil
}

// Count returns the assigner that fires at each slide-th row of a group, with
// its last size rows. It brings its own trigger and evictor.
func Count(size, slide int64) (Assigner, error) {
	if size < 1 || slide < 1 {
		return nil, errors.New("a count window's size and slide must be at least 1")
	}
	return counting{size: size, slide: slide}, nil
}

type counting struct {
	global
	size, slide int64
}
