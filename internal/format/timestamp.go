package format

import (
	"strings"
	"time"

	"github.com/mullion/mullion/record"
)

const day = 24 * time.Hour

// parseTimestamp reads a date and time, or a number of units since the epoch.
// What is finer than a millisecond is cut off.
func parseTimestamp(text string, unit time.Duration) (millis int64, ok bool) {
	if len(text) > len("2006-") && text[4] == '-' && text[3] <= '9' {
		millis, ok = parseDateTime(text)
	} else {
		millis, ok = parseEpoch(text, unit)
	}
	return millis, ok && inTimeRange(millis)
}

func inTimeRange(millis int64) bool {
	return record.MinTimestamp <= millis && millis <= record.MaxTimestamp
}

func parseEpoch(text string, unit time.Duration) (int64, bool) {
	shift := 0
	switch unit {
	case time.Millisecond:
		if millis, ok := parseDigits(text); ok {
			return millis, true
		}
	case time.Second:
		shift = 3
	case time.Microsecond:
		shift = -3
	case time.Nanosecond:
		shift = -6
	default:
		n, ok := parseInt(text)
		return n * unit.Milliseconds(), ok && max(n, -n) <= record.MaxTimestamp/unit.Milliseconds() && inTimeRange(n)
	}
	number, ok := splitNumber(text)
	millis, _, fits := number.floor(shift)
	return millis, ok && fits
}

// parseDateTime reads RFC 3339, also with a space for the T and with no zone.
// Package time would need a layout for each form, and allocates for each that fails.
func parseDateTime(text string) (int64, bool) {
	const clockEnd = len("2006-01-02T15:04:05")
	if len(text) < clockEnd || text[7] != '-' || text[13] != ':' || text[16] != ':' ||
		text[10] != 'T' && text[10] != ' ' && text[10] != 't' {
		return 0, false
	}
	century, year, month, date := twoDigits(text), twoDigits(text[2:]), twoDigits(text[5:]), twoDigits(text[8:])
	hour, minute, second := twoDigits(text[11:]), twoDigits(text[14:]), twoDigits(text[17:])
	if century > 99 || year > 99 || month < 1 || month > 12 || date < 1 || hour > 23 || minute > 59 || second > 60 {
		return 0, false
	}
	// A leap second repeats the one before it, as it does in Unix time.
	t := time.Date(century*100+year, time.Month(month), date, hour, minute, min(second, 59), 0, time.UTC)
	fraction, zone := cutFraction(text[clockEnd:])
	offset, ok := parseZone(zone)
	return t.UnixMilli() + fraction - offset, ok && (date <= 28 || t.Day() == date)
}

// notDigits is too large for any part of a date.
const notDigits = 1000

func twoDigits(text string) int {
	tens, ones := text[0]-'0', text[1]-'0'
	if tens > 9 || ones > 9 {
		return notDigits
	}
	return int(tens*10 + ones)
}

func cutFraction(text string) (millis int64, rest string) {
	after, found := strings.CutPrefix(text, ".")
	digits, rest := cutDigits(after)
	if !found || digits == "" {
		return 0, text
	}
	for i := range 3 {
		if millis *= 10; i < len(digits) {
			millis += int64(digits[i] - '0')
		}
	}
	return millis, rest
}

// parseZone also takes +0130 and +01, as strftime and PostgreSQL write offsets.
func parseZone(text string) (millis int64, ok bool) {
	minutes := 0
	switch {
	case text == "" || text == "Z" || text == "z":
		return 0, true
	case len(text) == len("+0130"), len(text) == len("+01:30") && text[3] == ':':
		minutes = twoDigits(text[len(text)-2:])
	case len(text) != len("+01"):
		return 0, false
	}
	hours := twoDigits(text[1:])
	if millis = int64(hours*60+minutes) * time.Minute.Milliseconds(); text[0] == '-' {
		millis = -millis
	}
	return millis, hours <= 23 && minutes <= 59 && (text[0] == '+' || text[0] == '-')
}
