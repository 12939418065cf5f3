package expr

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/mullion/mullion/internal/suggest"
	"github.com/mullion/mullion/record"
)

func init() {
	// date_trunc(unit, timestamp, zone) gives the start of the unit. A week starts on Monday.
	register("date_trunc", takes(aString, aTimestamp, aString).returns(timestampType).
		checks(func(call *Node) error { return checkLiteral(call.Args[0], truncationTo) }).checks(checkZone).
		compiles(compileDateTrunc))
}

var truncations = map[string]func(time.Time) time.Time{
	"second":  byClock(time.Second),
	"minute":  byClock(time.Minute),
	"hour":    byClock(time.Hour),
	"day":     func(t time.Time) time.Time { return startOfDay(t, t.Month(), t.Day()) },
	"week":    func(t time.Time) time.Time { return startOfDay(t, t.Month(), t.Day()-int(t.Weekday()+6)%7) },
	"month":   func(t time.Time) time.Time { return startOfDay(t, t.Month(), 1) },
	"quarter": func(t time.Time) time.Time { return startOfDay(t, t.Month()-(t.Month()-1)%3, 1) },
	"year":    func(t time.Time) time.Time { return startOfDay(t, time.January, 1) },
}

// byClock keeps the offset, so that the two passes of a repeated hour stay apart.
func byClock(unit time.Duration) func(time.Time) time.Time {
	return func(t time.Time) time.Time {
		_, seconds := t.Zone()
		offset := time.Duration(seconds) * time.Second
		return t.Add(offset).Truncate(unit).Add(-offset)
	}
}

// startOfDay returns the first instant of a day in t's year and zone. Where
// clocks change at midnight, time.Date may give an hour too early or too late.
func startOfDay(t time.Time, month time.Month, day int) time.Time {
	wanted := time.Date(t.Year(), month, day, 0, 0, 0, 0, time.UTC)
	start := time.Date(t.Year(), month, day, 0, 0, 0, 0, t.Location())
	since, until := start.ZoneBounds()
	if start.Day() != wanted.Day() {
		return until
	}
	if !since.IsZero() {
		_, offset := since.Add(-time.Second).Zone()
		if earlier := wanted.Add(-time.Duration(offset) * time.Second); earlier.Before(since) {
			return earlier
		}
	}
	return start
}

func truncationTo(unit string) (func(time.Time) time.Time, error) {
	if truncate, ok := truncations[strings.ToLower(unit)]; ok {
		return truncate, nil
	}
	return nil, suggest.Unknown("unit", unit, slices.Sorted(maps.Keys(truncations)))
}

// utcLengths are the units that need no calendar in UTC.
var utcLengths = map[string]time.Duration{
	"second": time.Second, "minute": time.Minute, "hour": time.Hour, "day": 24 * time.Hour,
}

func compileDateTrunc(_ *Node, args []*code) *code {
	unit, at, zone := args[0], args[1], args[2]
	if length := utcLengths[unit.value.Text()].Milliseconds(); length > 0 && zone.value.Text() == "UTC" {
		return unary(at, func(t record.Value) (record.Value, error) {
			return timestamp(t.Int() - (t.Int()-record.MinTimestamp)%length)
		})
	}
	truncation := prepare(unit, truncationTo)
	return inZone(args, func(a arguments, zone *time.Location) (record.Value, error) {
		truncate, err := truncation(a[0].Text())
		if err != nil {
			return null, err
		}
		return timestamp(truncate(timeIn(a[1], zone)).UnixMilli())
	})
}
