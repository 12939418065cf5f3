package windowing

import (
	"errors"
	"time"
	_ "time/tzdata" // results must not depend on whether the host has a zone database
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

// A unit is what a ruler counts.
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

// A ruler cuts time into adjacent intervals of so many units.
type ruler struct {
	calendar
	unit unit
	// length and origin count units. A bound falls on the origin.
	length, origin int64
}

func newRuler(span Span, align Alignment) (ruler, error) {
	r := ruler{calendar: calendar{zone: align.Zone, offset: align.Offset.Milliseconds()}}
	millis := span.Duration.Milliseconds()
	switch {
	case span.Duration%time.Millisecond != 0 || align.Offset%time.Millisecond != 0:
		return r, errors.New("windows are measured in whole milliseconds")
	case int64(span.Weeks) > maxSpan/(7*day) || int64(span.Months) > maxSpan/(31*day):
		return r, errors.New("a window cannot be longer than 9,000 years")
	case span.Months > 0:
		r.unit, r.length = inMonths, int64(span.Months)
	case span.Weeks > 0 && align.Zone == nil:
		r.length, r.origin = 7*day*int64(span.Weeks), r.offset+firstMonday*day
	case span.Weeks > 0:
		r.unit, r.length, r.origin = inDays, 7*int64(span.Weeks), firstMonday
	case millis <= 0:
		return r, errors.New("a window's size, slide and step must be at least 1ms")
	case align.Zone == nil:
		r.length, r.origin = millis, r.offset
	case millis%day == 0:
		r.unit, r.length = inDays, millis/day
	case millis < day:
		r.unit, r.length = inPartsOfDays, millis
	default:
		return r, errors.New("with a timezone, a span longer than a day must be whole days, such as 2d")
	}
	if r.zone == nil {
		r.zone = time.UTC
	}
	return r, nil
}

// around returns the interval that holds t.
func (r ruler) around(t int64) Window {
	switch r.unit {
	case inMillis:
		return stretch(t, r.origin, r.length)
	case inPartsOfDays:
		today := r.dayOf(t)
		w := stretch(t, r.dayStart(today), r.length)
		return Window{Start: w.Start, End: min(w.End, r.dayStart(today+1))}
	case inDays:
		days := stretch(r.dayOf(t), r.origin, r.length)
		return Window{Start: r.dayStart(days.Start), End: r.dayStart(days.End)}
	default:
		months := stretch(r.monthOf(t), r.origin, r.length)
		return Window{Start: r.monthStart(months.Start), End: r.monthStart(months.End)}
	}
}

func stretch(n, origin, length int64) Window {
	start := origin + floorTo(n-origin, length)
	return Window{Start: start, End: start + length}
}

// from returns the ruler that starts to count at t.
func (r ruler) from(t int64) ruler {
	switch r.unit {
	case inMillis:
		r.origin = t
	case inDays:
		r.origin = r.dayOf(t)
	case inMonths:
		r.origin = r.monthOf(t)
	}
	return r
}

// after returns the time one interval after t: the same time of day, so many days or months on.
func (r ruler) after(t int64) int64 {
	if r.unit < inDays {
		return t + r.length
	}
	today := r.dayOf(t)
	target := today + r.length
	if r.unit == inMonths {
		month := r.monthOf(t)
		// The 31st becomes the last day of a shorter month.
		target = min(firstDayOf(month+r.length)+today-firstDayOf(month), firstDayOf(month+r.length+1)-1)
	}
	if t == r.dayStart(today) {
		// Not by the time of day, which is not midnight where the clocks skipped that.
		return r.dayStart(target)
	}
	return r.instant(r.wall(t) + (target-today)*day)
}

// nominal returns the usual length of an interval in milliseconds, with months at their longest.
func (r ruler) nominal() int64 {
	return r.length * [...]int64{inMillis: 1, inPartsOfDays: 1, inDays: day, inMonths: 31 * day}[r.unit]
}

// A calendar numbers a zone's days and months from the start of 1970.
type calendar struct {
	zone   *time.Location
	offset int64
}

// wall returns what the zone's clocks show at t, as if that were UTC.
func (c calendar) wall(t int64) int64 {
	_, ahead := time.UnixMilli(t).In(c.zone).Zone()
	return t + int64(ahead)*1000
}

// instant returns the first time at which the clocks show wall or later.
// time.Date leaves open which side of a skipped or repeated hour it picks.
func (c calendar) instant(wall int64) int64 {
	for t := wall - day; ; {
		candidate := max(t, wall-(c.wall(t)-t))
		_, end := time.UnixMilli(t).In(c.zone).ZoneBounds()
		if end.IsZero() {
			return candidate
		}
		next := end.UnixMilli()
		if next <= t {
			// Beyond the database's last entry, ZoneBounds ends a leap year a day early.
			next = t + day
		}
		if candidate < next {
			return candidate
		}
		t = next
	}
}

func (c calendar) dayStart(n int64) int64 { return c.instant(n*day + c.offset) }

func (c calendar) dayOf(t int64) int64 {
	n := floorTo(c.wall(t)-c.offset, day) / day
	// Clocks that are set back past midnight do not bring the day before back.
	if c.dayStart(n+1) <= t {
		n++
	}
	return n
}

func (c calendar) monthStart(n int64) int64 { return c.dayStart(firstDayOf(n)) }

func (c calendar) monthOf(t int64) int64 {
	year, month, _ := time.UnixMilli(c.dayOf(t) * day).UTC().Date()
	return int64(year-1970)*12 + int64(month-time.January)
}

func firstDayOf(month int64) int64 {
	return time.Date(1970, time.January+time.Month(month), 1, 0, 0, 0, 0, time.UTC).UnixMilli() / day
}
