package config

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // a static binary may run where there is no zone database

	"github.com/dustin/go-humanize"

	"github.com/mullion/mullion/internal/duration"
	"github.com/mullion/mullion/internal/suggest"
)

const (
	day     = 24 * time.Hour
	maxDays = duration.MaxDays
)

var (
	bareNumber   = regexp.MustCompile(`^[-+]?\d+(\.\d+)?$`)
	calendarSpan = regexp.MustCompile(`^(\d{1,9})(w|mo)$`)
)

// ParseDuration reads a duration as a pipeline file spells it: Go's, with days
// in front, in whole milliseconds.
func ParseDuration(text string) (time.Duration, error) { return duration.Parse(text) }

func parseSpan(text string) (Span, error) {
	var span Span
	var err error
	if parts := calendarSpan.FindStringSubmatch(text); parts == nil {
		span.Duration, err = ParseDuration(text)
	} else if count, _ := strconv.Atoi(parts[1]); parts[2] == "w" {
		span.Weeks = count
	} else {
		span.Months = count
	}
	switch {
	case err != nil:
		return Span{}, err
	case span.Duration < 0 || span == Span{}:
		return Span{}, fmt.Errorf("%s is too small; the least is 1ms", quote(text))
	case span.Weeks > maxDays/7 || span.Months > maxDays/365*12:
		return Span{}, fmt.Errorf("%s is too long; the most is 100 years", quote(text))
	}
	return span, nil
}

// String returns the span as a file would spell it, in the largest unit that fits.
func (s Span) String() string {
	switch {
	case s.Months != 0:
		return fmt.Sprintf("%dmo", s.Months)
	case s.Weeks != 0:
		return fmt.Sprintf("%dw", s.Weeks)
	case s.Duration%time.Second != 0:
		return fmt.Sprintf("%dms", s.Duration/time.Millisecond)
	case s.Duration%time.Minute != 0 || s.Duration == 0:
		return fmt.Sprintf("%ds", s.Duration/time.Second)
	case s.Duration%time.Hour != 0:
		return fmt.Sprintf("%dm", s.Duration/time.Minute)
	case s.Duration%day != 0:
		return fmt.Sprintf("%dh", s.Duration/time.Hour)
	}
	return fmt.Sprintf("%dd", s.Duration/day)
}

func parseByteSize(text string) (ByteSize, error) {
	size, err := humanize.ParseBytes(text)
	if err != nil || size > math.MaxInt64 || strings.Contains(text, ",") {
		return 0, fmt.Errorf(`%s is not a size; write one such as "256MiB" or "1.5GB"`, quote(text))
	}
	return ByteSize(size), nil
}

func parseZone(text string) (Zone, error) {
	// "Local" would let instances disagree about where a day ends.
	location, err := time.LoadLocation(text)
	if err != nil || text == "" || strings.EqualFold(text, "local") || text == "localtime" {
		return Zone{}, fmt.Errorf(`unknown time zone %s; write a name of the IANA database, such as "Europe/Berlin" or "UTC"`, quote(text))
	}
	return Zone{location}, nil
}

func parseStart(text string) (Start, error) {
	if text == "earliest" || text == "latest" {
		return Start{Latest: text == "latest"}, nil
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", time.DateOnly} {
		if at, err := time.Parse(layout, strings.Replace(text, " ", "T", 1)); err == nil {
			return startAt(at), nil
		}
	}
	// Fewer digits are more likely seconds, or a date without its dashes.
	if millis, err := strconv.ParseInt(text, 10, 64); err == nil && len(text) == 13 {
		return startAt(time.UnixMilli(millis).UTC()), nil
	}
	if nearest, found := suggest.Nearest(text, []string{"earliest", "latest"}); found {
		return Start{}, fmt.Errorf("unknown value %s; did you mean %q?", quote(text), nearest)
	}
	return Start{}, fmt.Errorf("unknown value %s; write earliest, latest, or a time such as 2024-03-31T01:00:00Z", quote(text))
}

// startAt keeps clear of negative timestamps, which Kafka reads as commands.
func startAt(at time.Time) Start {
	if at.UnixMilli() < 0 {
		return Start{}
	}
	return Start{Time: at}
}

func parseOrdering(text string, pos Position) (Ordering, error) {
	words := strings.Fields(text)
	if len(words) == 1 {
		words = append(words, "asc")
	}
	if len(words) != 2 || !strings.EqualFold(words[1], "asc") && !strings.EqualFold(words[1], "desc") {
		return Ordering{}, fmt.Errorf(`%s is not a field with an optional asc or desc, such as "total desc"; compute anything else in a map first`, quote(text))
	}
	return Ordering{Field: Name{Text: words[0], Pos: pos}, Descending: strings.EqualFold(words[1], "desc")}, nil
}
