// Package duration reads durations such as "90s" and "1d12h". Settings and
// expressions share it, so that a duration is spelled alike in both.
package duration

import (
	"fmt"
	"regexp"
	"time"
)

// MaxDays is the longest duration. It keeps sums of times and durations far from overflow.
const MaxDays = 36500

const day = 24 * time.Hour

var (
	bareNumber   = regexp.MustCompile(`^[-+]?\d+(\.\d+)?$`)
	withDays     = regexp.MustCompile(`^([-+]?)([\d.]+)d(\d.*)?$`)
	calendarSpan = regexp.MustCompile(`^\d{1,9}(w|mo)$`)
)

// Parse reads a duration of Go's, with days in front, in whole milliseconds.
func Parse(text string) (time.Duration, error) {
	d, err := time.ParseDuration(text)
	if parts := withDays.FindStringSubmatch(text); parts != nil {
		d, err = addDays(parts[1], parts[2], parts[3])
	}
	switch {
	case err != nil && bareNumber.MatchString(text):
		return 0, fmt.Errorf("%.20s has no unit; write a duration such as %s", text, quote(text+"s"))
	case calendarSpan.MatchString(text):
		return 0, fmt.Errorf(`only the sizes of windows take weeks and months; write %s in days, such as "7d"`, text)
	case err != nil:
		return 0, fmt.Errorf(`%s is not a duration; write a number and one of ms, s, m, h and d, such as "90s" or "1d12h"`,
			quote(text))
	case d.Abs() > MaxDays*day:
		return 0, fmt.Errorf("%s is too long; the most is %dd", quote(text), MaxDays)
	case d%time.Millisecond != 0:
		return 0, fmt.Errorf("%s is not a whole number of milliseconds, which times are kept in", quote(text))
	}
	return d, nil
}

func addDays(sign, days, rest string) (time.Duration, error) {
	hours, err := time.ParseDuration(days + "h")
	if err != nil {
		return 0, err
	}
	d, err := time.ParseDuration("0s" + rest)
	const tooLong = MaxDays + 1
	d = min(d, tooLong*day) + 24*min(hours, tooLong*time.Hour)
	if sign == "-" {
		d = -d
	}
	return d, err
}

// quote makes a user's text safe and short enough for a message.
func quote(text string) string {
	const limit = 80
	if short := fmt.Sprintf("%.*s", limit, text); short != text {
		text = short + "…"
	}
	return fmt.Sprintf("%q", text)
}
