package windowing

import (
	"time"
	_ "time/tzdata" // results must not depend on whether the host has a zone database
)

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
	// Try each period of constant UTC offset in turn, from one that is surely early enough.
	for t := wall - day; ; {
		utcOffset := c.wall(t) - t
		candidate := max(t, wall-utcOffset)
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
