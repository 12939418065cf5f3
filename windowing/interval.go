package windowing

import (
	"errors"
	"time"
)

// A Span is the length of a window, or the distance between two. Exactly one of
// its fields is set: weeks start on a Monday and months on their first day.
type Span struct {
	Duration      time.Duration
	Weeks, Months int
}

// An Alignment places the bounds of windows. The zero value is the epoch, in UTC.
type Alignment struct {
	// Offset shifts the bounds. With a Zone it is a local time: 6h starts days at 06:00.
	Offset time.Duration
	// Zone makes days, weeks and months follow its calendar. Shorter spans count
	// elapsed time from local midnight, and stop at the next.
	Zone *time.Location
}

// A unit is what an interval counts.
type unit uint8

const (
	inMillis unit = iota
	// inPartsOfDays are milliseconds that start again at each local midnight.
	inPartsOfDays
	inDays
	inMonths
)

// firstMonday is the number of the day 1970-01-05.
const firstMonday = 4

// An interval is a Span with its Alignment. It cuts time into adjacent windows of so many units.
type interval struct {
	calendar
	unit unit
	// length and origin count units. A bound falls on the origin.
	length, origin int64
}

func newInterval(span Span, align Alignment) (interval, error) {
	iv := interval{calendar: calendar{zone: align.Zone, offset: align.Offset.Milliseconds()}}
	millis := span.Duration.Milliseconds()
	switch {
	case span.Duration%time.Millisecond != 0 || align.Offset%time.Millisecond != 0:
		return iv, errors.New("windows are measured in whole milliseconds")
	case int64(span.Weeks) > maxSpan/(7*day) || int64(span.Months) > maxSpan/(31*day):
		return iv, errors.New("a window cannot be longer than 9,000 years")
	case span.Months > 0:
		iv.unit = inMonths
		iv.length = int64(span.Months)
	case span.Weeks > 0 && align.Zone == nil:
		iv.length = 7 * day * int64(span.Weeks)
		iv.origin = iv.offset + firstMonday*day
	case span.Weeks > 0:
		iv.unit = inDays
		iv.length = 7 * int64(span.Weeks)
		iv.origin = firstMonday
	case millis <= 0:
		return iv, errors.New("a window's size, slide and step must be at least 1ms")
	case align.Zone == nil:
		iv.length = millis
		iv.origin = iv.offset
	case millis%day == 0:
		iv.unit = inDays
		iv.length = millis / day
	case millis < day:
		iv.unit = inPartsOfDays
		iv.length = millis
	default:
		return iv, errors.New("with a timezone, a span longer than a day must be whole days, such as 2d")
	}
	if iv.zone == nil {
		iv.zone = time.UTC
	}
	return iv, nil
}

// windowAt returns the window that holds t.
func (iv interval) windowAt(t int64) Window {
	switch iv.unit {
	case inMillis:
		return alignedWindow(t, iv.origin, iv.length)
	case inPartsOfDays:
		today := iv.dayOf(t)
		w := alignedWindow(t, iv.dayStart(today), iv.length)
		return Window{Start: w.Start, End: min(w.End, iv.dayStart(today+1))}
	case inDays:
		days := alignedWindow(iv.dayOf(t), iv.origin, iv.length)
		return Window{Start: iv.dayStart(days.Start), End: iv.dayStart(days.End)}
	default:
		months := alignedWindow(iv.monthOf(t), iv.origin, iv.length)
		return Window{Start: iv.monthStart(months.Start), End: iv.monthStart(months.End)}
	}
}

// alignedWindow returns the window of a length that holds n, if such windows are adjacent and one starts at origin.
func alignedWindow(n, origin, length int64) Window {
	start := origin + floorTo(n-origin, length)
	return Window{Start: start, End: start + length}
}

// floorTo returns the highest multiple of step that is at most n.
func floorTo(n, step int64) int64 {
	remainder := n % step
	if remainder < 0 {
		remainder += step
	}
	return n - remainder
}

// startingAt returns the interval that starts to count at t.
func (iv interval) startingAt(t int64) interval {
	switch iv.unit {
	case inMillis:
		iv.origin = t
	case inDays:
		iv.origin = iv.dayOf(t)
	case inMonths:
		iv.origin = iv.monthOf(t)
	}
	return iv
}

// addTo returns the time one interval after t: the same time of day, so many days or months on.
func (iv interval) addTo(t int64) int64 {
	if iv.unit < inDays {
		return t + iv.length
	}
	today := iv.dayOf(t)
	target := today + iv.length
	if iv.unit == inMonths {
		month := iv.monthOf(t)
		// The 31st becomes the last day of a shorter month.
		target = min(firstDayOf(month+iv.length)+today-firstDayOf(month), firstDayOf(month+iv.length+1)-1)
	}
	if t == iv.dayStart(today) {
		// Not by the time of day, which is not midnight where the clocks skipped that.
		return iv.dayStart(target)
	}
	return iv.instant(iv.wall(t) + (target-today)*day)
}

// nominal returns the usual length of an interval in milliseconds, with months at their longest.
func (iv interval) nominal() int64 {
	return iv.length * [...]int64{inMillis: 1, inPartsOfDays: 1, inDays: day, inMonths: 31 * day}[iv.unit]
}
