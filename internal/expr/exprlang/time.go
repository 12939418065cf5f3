package exprlang

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"
	"time"
	_ "time/tzdata" // zones must not depend on what the machine has installed

	"github.com/lestrrat-go/strftime"

	"github.com/mullion/mullion/config"
	"github.com/mullion/mullion/record"
)

var timeFunctions = map[string]function{
	"to_millis":   takes(timestampType).gives(intType, func(a arguments) (record.Value, error) { return record.Int(a[0].Int()), nil }),
	"from_millis": takes(intType).gives(timestampType, func(a arguments) (record.Value, error) { return timestamp(a[0].Int()) }),
	"date_trunc":  takes(stringType, timestampType).maybe(stringType).does(dateTrunc),
	"format_time": takes(timestampType, stringType).maybe(stringType).does(formatTime),
	"date":        takes(stringType).maybe(stringType, stringType).does(date),
	"duration":    takes(stringType).gives(durationType, parseDuration),
	"timezone": takes(stringType).gives(stringType, func(a arguments) (record.Value, error) {
		_, err := loadZone(a[0].Text())
		return orNull(a[0], err)
	}),
}

var errTimeRange = errors.New("the timestamp is outside the years 0000 to 9999")

func timestamp(millis int64) (record.Value, error) {
	if millis < record.MinTimestamp || millis > record.MaxTimestamp {
		return null, errTimeRange
	}
	return record.Timestamp(millis), nil
}

// zones spares reading a zone's file for each row. It holds only valid names, which are few.
var zones sync.Map

func loadZone(name string) (*time.Location, error) {
	if known, ok := zones.Load(name); ok {
		return known.(*time.Location), nil
	}
	// The machine's own zone would make instances disagree.
	if name != "Local" && name != "localtime" && name == path.Clean(name) {
		name := strings.Clone(name) // the row only lends it
		if zone, err := time.LoadLocation(name); err == nil {
			zones.Store(name, zone)
			return zone, nil
		}
	}
	return nil, fmt.Errorf(`unknown time zone %s; write a name such as "Europe/Berlin" or "UTC"`, quote(name))
}

var utc = constant(stringType, record.String("UTC"))

// inZone builds a function whose last operand names a zone.
func inZone(t record.Type, operands []*node, f func(arguments, *time.Location) (record.Value, error)) (*node, error) {
	last := len(operands) - 1
	load, err := prepare(operands[last], loadZone)
	return nary(t, operands, func(a arguments) (record.Value, error) {
		zone, err := load(a[last].Text())
		if err != nil {
			return null, err
		}
		return f(a, zone)
	}), err
}

// withZone appends the zone of a timestamp, unless the arguments already number want.
func withZone(args []*node, want int, ts *node) []*node {
	if len(args) == want {
		return args
	}
	return append(slices.Clip(args), cmp.Or(ts.zone, utc))
}

func timeIn(v record.Value, zone *time.Location) time.Time { return time.UnixMilli(v.Int()).In(zone) }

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

// utcLengths are the units that need no calendar in UTC.
var utcLengths = map[string]time.Duration{"second": time.Second, "minute": time.Minute, "hour": time.Hour, "day": 24 * time.Hour}

func dateTrunc(args []*node) (*node, error) {
	truncation, err := prepare(args[0], func(unit string) (func(time.Time) time.Time, error) {
		if f, ok := truncations[strings.ToLower(unit)]; ok {
			return f, nil
		}
		return nil, unknown("unit", unit, slices.Sorted(maps.Keys(truncations)))
	})
	if err != nil {
		return nil, err
	}
	args = withZone(args, 3, args[1])
	if length := utcLengths[args[0].value.Text()].Milliseconds(); length > 0 && args[2].value.Text() == "UTC" {
		return unary(timestampType, args[1], func(t record.Value) (record.Value, error) {
			return timestamp(t.Int() - (t.Int()-record.MinTimestamp)%length)
		}), nil
	}
	return inZone(timestampType, args, func(a arguments, zone *time.Location) (record.Value, error) {
		truncate, err := truncation(a[0].Text())
		if err != nil {
			return null, err
		}
		return timestamp(truncate(timeIn(a[1], zone)).UnixMilli())
	})
}

// directives are passed on every call, which also keeps the library from
// merging a pattern into one Go layout, where plain text could be misread.
var directives = func() strftime.Option {
	set := strftime.NewSpecificationSet()
	for letter, appender := range map[byte]strftime.Appender{'L': strftime.Milliseconds(), 'f': strftime.Microseconds(), 's': strftime.UnixSeconds()} {
		_ = set.Set(letter, appender) // only an immutable set refuses
	}
	return strftime.WithSpecificationSet(set)
}()

func strftimeText(pattern string, t time.Time) (record.Value, error) {
	text, err := strftime.Format(pattern, t, directives)
	switch {
	case err != nil:
		return null, fmt.Errorf("%s has a %% that no known directive follows; write %%%% for a percent sign", quote(pattern))
	case len(text) > maxText:
		return null, errTextTooLong
	}
	return record.String(text), nil
}

func formatTime(args []*node) (*node, error) {
	_, err := prepare(args[1], func(pattern string) (record.Value, error) {
		if !strings.Contains(pattern, "%") {
			return null, fmt.Errorf(`%s has no directive; write a strftime pattern such as "%%Y-%%m-%%d"`, quote(pattern))
		}
		return strftimeText(pattern, time.Time{})
	})
	if err != nil {
		return nil, err
	}
	return inZone(stringType, withZone(args, 3, args[0]), func(a arguments, zone *time.Location) (record.Value, error) {
		return strftimeText(a[1].Text(), timeIn(a[0], zone))
	})
}

// date always names a zone to the library, which would otherwise consult the machine's.
func date(args []*node) (*node, error) {
	given := min(len(args), 2)
	if given == 2 && args[1].isConstant && strings.Contains(args[1].value.Text(), "%") {
		return nil, errors.New(`the layout is Go's, such as "2006-01-02 15:04:05", not strftime's`)
	}
	n, err := inZone(timestampType, withZone(args, 3, utc), func(a arguments, zone *time.Location) (record.Value, error) {
		parsed, err := callLibrary("date", append([]any{zone}, toGo(a)[:given]...)...)
		if err != nil {
			return null, fmt.Errorf("cannot read %s as a date", quote(a[0].Text()))
		}
		return timestamp(parsed.(time.Time).UnixMilli())
	})
	if len(args) == 3 {
		n.zone = args[2]
	}
	return n, err
}

func parseDuration(a arguments) (record.Value, error) {
	d, err := config.ParseDuration(a[0].Text())
	return orNull(record.Int(d.Milliseconds()), err)
}

func timeArithmetic(operator string, a, b *node) (*node, error) {
	is := func(left record.Type, op string, right record.Type) bool {
		return a.typ == left && operator == op && b.typ == right
	}
	switch {
	case is(durationType, "+", timestampType):
		return timeArithmetic(operator, b, a)
	case is(timestampType, "+", durationType), is(timestampType, "-", durationType):
		compute := intOperations[operator]
		moved := binary(timestampType, a, b, func(x, y record.Value) (record.Value, error) {
			millis, err := compute(x, y)
			if err != nil {
				return null, errTimeRange
			}
			return timestamp(millis.Int())
		})
		moved.zone = a.zone
		return moved, nil
	case is(timestampType, "-", timestampType), is(durationType, "+", durationType), is(durationType, "-", durationType),
		is(durationType, "*", intType), is(intType, "*", durationType):
		return binary(durationType, a, b, intOperations[operator]), nil
	case is(durationType, "/", durationType):
		return binary(doubleType, a, b, doubleOperations[operator]), nil
	}
	return nil, fmt.Errorf(`cannot compute %s %s %s; use a duration such as duration("90s"), or make numbers with to_millis(ts) or d.Seconds()`,
		a.typeName(), operator, b.typeName())
}
