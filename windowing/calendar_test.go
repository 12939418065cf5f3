package windowing

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/mullion/mullion/record"
)

const oneDay = 24 * time.Hour

func zoned(name string, offset time.Duration) Alignment {
	return Alignment{Zone: must(time.LoadLocation(name)), Offset: offset}
}

func windowsAt(a Assigner, t int64) []Window { return must(a.AssignWindows(nil, Element{Time: t})) }

func TestCalendarWindows(t *testing.T) {
	days := func(n int64) Span { return span(n * day) }
	hours := func(n int64) Span { return span(n * hour) }
	berlin := zoned("Europe/Berlin", 0)
	for _, c := range []struct {
		name     string
		assigner Assigner
		at, want string // in UTC
	}{
		{"a day of 23 hours", must(Tumbling(days(1), berlin)), "2024-03-31 12:00", "2024-03-30 23:00/2024-03-31 22:00"},
		{"a day of 25 hours", must(Tumbling(days(1), berlin)), "2024-10-27 22:59", "2024-10-26 22:00/2024-10-27 23:00"},
		{"a midnight that is skipped", must(Tumbling(days(1), zoned("America/Sao_Paulo", 0))), "2018-11-04 03:00", "2018-11-04 03:00/2018-11-05 02:00"},
		{"the day before it", must(Tumbling(days(1), zoned("America/Sao_Paulo", 0))), "2018-11-04 02:59", "2018-11-03 03:00/2018-11-04 03:00"},
		{"a midnight that repeats", must(Tumbling(days(1), zoned("America/Havana", 0))), "2024-11-03 04:30", "2024-11-03 04:00/2024-11-04 05:00"},
		{"clocks set back past midnight", must(Tumbling(days(1), zoned("America/St_Johns", 0))), "2006-10-29 03:00", "2006-10-29 02:30/2006-10-30 03:30"},
		{"after a day that is skipped", must(Tumbling(days(1), zoned("Pacific/Apia", 0))), "2011-12-30 10:00", "2011-12-30 10:00/2011-12-31 10:00"},
		{"the end of a far leap year", must(Tumbling(days(1), berlin)), "2048-12-31 12:00", "2048-12-30 23:00/2048-12-31 23:00"},
		{"an offset is a local time", must(Tumbling(days(1), zoned("Europe/Berlin", 6*time.Hour))),
			"2024-03-31 03:59", "2024-03-30 05:00/2024-03-31 04:00"},
		{"a week starts on Monday", must(Tumbling(Span{Weeks: 1}, Alignment{})), "1969-12-31 00:00", "1969-12-29 00:00/1970-01-05 00:00"},
		{"a local week", must(Tumbling(Span{Weeks: 1}, berlin)), "2024-03-31 21:59", "2024-03-24 23:00/2024-03-31 22:00"},
		{"a quarter before the epoch", must(Tumbling(Span{Months: 3}, Alignment{})), "1969-11-11 00:00", "1969-10-01 00:00/1970-01-01 00:00"},
		{"a local month", must(Tumbling(Span{Months: 1}, berlin)), "2024-02-29 23:00", "2024-02-29 23:00/2024-03-31 22:00"},
		{"hours stop at midnight", must(Tumbling(hours(7), berlin)), "2024-03-31 21:00", "2024-03-31 20:00/2024-03-31 22:00"},
		{"sliding days", must(Sliding(days(2), days(1), berlin)), "2024-03-31 12:00",
			"2024-03-29 23:00/2024-03-31 22:00, 2024-03-30 23:00/2024-04-01 22:00"},
		{"sliding from a midnight that is skipped", must(Sliding(days(1), days(1), zoned("America/Sao_Paulo", 0))), "2018-11-05 02:30",
			"2018-11-05 02:00/2018-11-06 02:00"},
		{"a day that slides by hours", must(Sliding(days(1), hours(12), berlin)), "2024-03-31 09:00",
			"2024-03-30 11:00/2024-03-31 10:00, 2024-03-30 23:00/2024-03-31 22:00"},
		{"a month from the 31st", must(Sliding(Span{Months: 1}, Span{Weeks: 2}, Alignment{})), "2005-02-27 00:00",
			"2005-01-31 00:00/2005-02-28 00:00, 2005-02-14 00:00/2005-03-14 00:00"},
		{"cumulating hours", must(Cumulating(days(1), hours(12), berlin)), "2024-10-27 11:00",
			"2024-10-26 22:00/2024-10-27 22:00, 2024-10-26 22:00/2024-10-27 23:00"},
		{"month to date", must(Cumulating(Span{Months: 1}, days(1), berlin)), "2024-03-30 12:00",
			"2024-02-29 23:00/2024-03-30 23:00, 2024-02-29 23:00/2024-03-31 22:00"},
	} {
		const layout = "2006-01-02 15:04"
		var got []string
		for _, w := range windowsAt(c.assigner, must(time.Parse(layout, c.at)).UnixMilli()) {
			got = append(got, time.UnixMilli(w.Start).UTC().Format(layout)+"/"+time.UnixMilli(w.End).UTC().Format(layout))
		}
		if strings.Join(got, ", ") != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

// Whatever the zone does, a window holds exactly the times that are assigned to it, and a pane's times share their windows.
func TestCalendarIsConsistent(t *testing.T) {
	zones := []string{
		"UTC", "Europe/Berlin", "America/Sao_Paulo", "America/Havana", "America/St_Johns",
		"Pacific/Apia", "Australia/Lord_Howe", "Africa/Cairo",
	}
	spans := []Span{
		{Duration: 5 * time.Hour}, {Duration: 12 * time.Hour}, {Duration: oneDay}, {Duration: 3 * oneDay},
		{Weeks: 1}, {Months: 1},
	}
	rapid.Check(t, func(t *rapid.T) {
		zone := oneOf(t, "zone", zones...)
		halfHours := sometimes(t, "offset", 3, 60) - sometimes(t, "back", 6, 60)
		align := zoned(zone, time.Duration(halfHours)*30*time.Minute)
		long := between(t, "size", 0, int64(len(spans)-1))
		size, step := spans[long], spans[between(t, "step", 0, long)]
		year := int(between(t, "year", 2004, 2030))
		month := time.Month(between(t, "month", 1, 12))
		_, change := time.Date(year, month, 1, 0, 0, 0, 0, align.Zone).ZoneBounds()
		if change.IsZero() {
			change = time.UnixMilli(record.MaxTimestamp)
		}
		at := change.UnixMilli() + between(t, "minutes", -3000, 3000)*60_000
		assigners := []Assigner{
			must(Tumbling(size, align)), must(Sliding(size, step, align)), must(Cumulating(size, step, align)),
		}
		for _, a := range assigners {
			windows := windowsAt(a, at)
			pane := a.(alignedAssigner).pane(at)
			shared := slices.Equal(windowsAt(a, pane.Start), windows) && slices.Equal(windowsAt(a, pane.End-1), windows)
			if !pane.contains(at) || !shared {
				t.Fatalf("%T: the pane %v does not share the windows %v", a, pane, windows)
			}
			if _, slides := a.(*calendarSliding); len(windows) == 0 && !slides {
				t.Fatalf("%T gave no window", a)
			}
			for _, w := range slices.Concat(windows[:min(1, len(windows))], windows[max(0, len(windows)-1):]) {
				for _, edge := range []int64{w.Start - 1, w.Start, at, w.End - 1, w.End} {
					if slices.Contains(windowsAt(a, edge), w) != w.contains(edge) {
						t.Fatalf("%T: %v at %v", a, w, record.Timestamp(edge))
					}
				}
			}
		}
	})
}

func TestCalendarPanesAgreeWithCells(t *testing.T) {
	spec := func() Spec {
		s := testConfig{Function: "totals", Lateness: 2 * day}.spec()
		s.Assigner = must(Cumulating(Span{Weeks: 1}, Span{Duration: 10 * time.Hour}, zoned("Europe/Berlin", 0)))
		return s
	}
	start := time.Date(2024, time.March, 22, 0, 0, 0, 0, time.UTC).UnixMilli()
	var outputs [2][]string
	for i := range outputs {
		h := newHarness(t, spec)
		h.usePanes = i == 0
		h.start()
		for n := range int64(100) {
			now := start + n*day/5
			h.send("a", n, now-n%7*day/2)
			h.advance(now)
		}
		h.advance(record.EndOfTime)
		outputs[i] = h.lines
	}
	if len(outputs[0]) < 100 || !slices.Equal(outputs[0], outputs[1]) {
		t.Errorf("panes gave\n%q\ncells gave\n%q", outputs[0], outputs[1])
	}
}

func TestAssignersRefuse(t *testing.T) {
	refusal := func(_ Assigner, err error) string { return fmt.Sprint(err) }
	for want, got := range map[string]string{
		"at least 1ms":       refusal(Tumbling(Span{}, Alignment{})),
		"whole milliseconds": refusal(Tumbling(Span{Duration: 1500 * time.Microsecond}, Alignment{})),
		"9,000 years":        refusal(Tumbling(Span{Months: 1 << 30}, Alignment{})),
		"whole days":         refusal(Tumbling(Span{Duration: 36 * time.Hour}, zoned("Europe/Berlin", 0))),
		"100001 windows":     refusal(Sliding(span(100_001), span(1), Alignment{})),
		"longer than size":   refusal(Cumulating(span(5), span(6), Alignment{})),
		"size in months":     refusal(Cumulating(Span{Weeks: 9}, Span{Months: 1}, Alignment{})),
		"count window":       refusal(Count(0, 1)),
	} {
		if !strings.Contains(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
