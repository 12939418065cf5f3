package expr

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/mullion/mullion/internal/duration"
	"github.com/mullion/mullion/record"
)

// These compute in milliseconds. A duration is an int of milliseconds, and a
// time zone is a string such as "Europe/Berlin", which is always the last argument.
func init() {
	register("to_millis", takes(aTimestamp).returns(intType).neverFails().
		unary(func(v record.Value) (record.Value, error) { return record.Int(v.Int()), nil }))
	register("from_millis", takes(anInt).returns(timestampType).
		unary(func(v record.Value) (record.Value, error) { return timestamp(v.Int()) }))
	register("add_millis", moving(addInts))
	register("subtract_millis", moving(subtractInts))
	register("subtract_timestamps", takes(aTimestamp, aTimestamp).returns(intType).neverFails().binary(subtractInts))
	// add_date(timestamp, years, months, days, zone) normalizes: a month after 31 October is 1 December.
	register("add_date", takes(aTimestamp, anInt, anInt, anInt, aString).returns(timestampType).zoned(addDate))
	// These take a timestamp and a duration, whose multiples count from the year 1.
	register("truncate_to_multiple", toMultiple(time.Time.Truncate))
	register("round_to_multiple", toMultiple(time.Time.Round))

	// These take a timestamp and a zone. Sunday is weekday 0.
	register("year_of", calendarField(time.Time.Year))
	register("month_of", calendarField(time.Time.Month))
	register("day_of", calendarField(time.Time.Day))
	register("hour_of", calendarField(time.Time.Hour))
	register("minute_of", calendarField(time.Time.Minute))
	register("second_of", calendarField(time.Time.Second))
	register("weekday_of", calendarField(time.Time.Weekday))
	register("year_day_of", calendarField(time.Time.YearDay))
	register("to_seconds", takes(aTimestamp).returns(intType).neverFails().
		unary(func(v record.Value) (record.Value, error) { return record.Int(time.UnixMilli(v.Int()).Unix()), nil }))
	register("date_of", takes(aTimestamp, aString).returns(record.Type{Kind: record.KindDate}).zoned(dateOf))
	register("time_of", takes(aTimestamp, aString).returns(record.Type{Kind: record.KindTime}).zoned(timeOf))

	// check_zone(zone) and check_zone_of(timestamp, zone) give their first argument, and fail if the zone is unknown.
	register("check_zone", takes(aString).returns(stringType).compiles(compileCheckZone))
	register("check_zone_of", takes(aTimestamp, aString).derives(typeOfFirst).checks(checkZone).compiles(compileCheckZone))

	// parse_duration reads "90s" or "1d12h", and duration_text writes "36h0m0s".
	register("parse_duration", takes(aString).returns(intType).unary(parseDuration))
	register("duration_text", takes(anInt).returns(stringType).unary(durationText))
}

var errTimeRange = errors.New("the timestamp is outside the years 0000 to 9999")

func timestamp(millis int64) (record.Value, error) {
	if millis < record.MinTimestamp || millis > record.MaxTimestamp {
		return null, errTimeRange
	}
	return record.Timestamp(millis), nil
}

func moving(compute binaryOperation) function {
	return takes(aTimestamp, anInt).returns(timestampType).binary(func(x, y record.Value) (record.Value, error) {
		millis, err := compute(x, y)
		if err != nil {
			return null, errTimeRange
		}
		return timestamp(millis.Int())
	})
}

func addDate(a arguments, zone *time.Location) (record.Value, error) {
	const mostDays = 4_000_000 // more than any timestamp can move, and far from wrapping around
	if slices.ContainsFunc(a[1:4], func(v record.Value) bool { return v.Int() < -mostDays || v.Int() > mostDays }) {
		return null, errTimeRange
	}
	return timestamp(timeIn(a[0], zone).AddDate(int(a[1].Int()), int(a[2].Int()), int(a[3].Int())).UnixMilli())
}

func toMultiple(f func(time.Time, time.Duration) time.Time) function {
	return takes(aTimestamp, anInt).returns(timestampType).binary(func(at, millis record.Value) (record.Value, error) {
		d, err := goDuration(millis)
		if err != nil {
			return null, err
		}
		return timestamp(f(time.UnixMilli(at.Int()), d).UnixMilli())
	})
}

func calendarField[T ~int](field func(time.Time) T) function {
	return takes(aTimestamp, aString).returns(intType).zoned(func(a arguments, zone *time.Location) (record.Value, error) {
		return record.Int(int64(field(timeIn(a[0], zone)))), nil
	})
}

// wallClock returns the milliseconds from the first midnight of the year 0000 to what the clocks of a zone show.
func wallClock(v record.Value, zone *time.Location) (int64, error) {
	_, offset := timeIn(v, zone).Zone()
	local, err := timestamp(v.Int() + int64(offset)*1000)
	return local.Int() - record.MinTimestamp, err
}

func dateOf(a arguments, zone *time.Location) (record.Value, error) {
	millis, err := wallClock(a[0], zone)
	return orNull(record.Date(millis/record.MillisPerDay+record.MinTimestamp/record.MillisPerDay), err)
}

func timeOf(a arguments, zone *time.Location) (record.Value, error) {
	millis, err := wallClock(a[0], zone)
	return orNull(record.Time(millis%record.MillisPerDay), err)
}

func compileCheckZone(_ *Node, args []*code) *code {
	return inZone(args, func(a arguments, _ *time.Location) (record.Value, error) { return a[0], nil })
}

func parseDuration(text record.Value) (record.Value, error) {
	d, err := duration.Parse(text.Text())
	return orNull(record.Int(d.Milliseconds()), err)
}

func goDuration(millis record.Value) (time.Duration, error) {
	const longest = math.MaxInt64 / int64(time.Millisecond)
	if millis.Int() < -longest || millis.Int() > longest {
		return 0, fmt.Errorf("a duration of %d ms is too long", millis.Int())
	}
	return time.Duration(millis.Int()) * time.Millisecond, nil
}

func durationText(millis record.Value) (record.Value, error) {
	d, err := goDuration(millis)
	return orNull(record.String(d.String()), err)
}
