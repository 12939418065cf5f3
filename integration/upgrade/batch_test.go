//go:build upgrade

package upgrade_test

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/mullion/mullion/internal/testutil/rig"
)

// tables are the rows that each sink must end with, by topic.
type tables map[string]rig.Rows

func (t tables) addf(topic, format string, args ...any) {
	if t[topic] == nil {
		t[topic] = rig.Rows{}
	}
	t[topic].Addf(format, args...)
}

// groupBy keeps each group in the order of arrival.
func groupBy[K comparable](events []event, key func(event) K) map[K][]event {
	groups := map[K][]event{}
	for _, e := range events {
		groups[key(e)] = append(groups[key(e)], e)
	}
	return groups
}

func byUser(events []event) map[string][]event {
	return groupBy(events, func(e event) string { return userName(e.user) })
}

func byUserAndSlot(events []event) map[[2]int][]event {
	return groupBy(events, func(e event) [2]int { return [2]int{e.user, e.slot} })
}

func total(events []event) (sum int64) {
	for _, e := range events {
		sum += e.amount
	}
	return sum
}

// ids lists them with commas between.
func ids(events []event) string {
	var texts []string
	for _, e := range events {
		texts = append(texts, fmt.Sprint(e.id))
	}
	return strings.Join(texts, ",")
}

func distinctSlots(events []event) int {
	return len(groupBy(events, func(e event) int { return e.slot }))
}

func medianSlot(events []event) float64 {
	sorted := slices.SortedFunc(slices.Values(events), func(a, b event) int { return a.slot - b.slot })
	return float64(sorted[(len(sorted)-1)/2].slot+sorted[len(sorted)/2].slot) / 2
}

func byAmount(a, b event) int { return cmp.Compare(a.amount, b.amount) }

// top returns the n values with the highest scores, from the highest down.
func top[T any](n int, values []T, score func(T) int64) []T {
	sorted := slices.SortedFunc(slices.Values(values), func(a, b T) int { return cmp.Compare(score(b), score(a)) })
	return sorted[:min(n, len(sorted))]
}

func largest(n int, events []event) []event {
	return top(n, events, func(e event) int64 { return e.amount })
}

// liveRows applies the events to a table. A delete removes each row with the same Kafka key.
func liveRows(events []event, kafkaKey func(event) int64) []event {
	rows := map[int64]event{}
	for _, e := range events {
		if e.deletes() {
			maps.DeleteFunc(rows, func(_ int64, row event) bool { return kafkaKey(row) == kafkaKey(e) })
		} else {
			rows[e.item()] = e
		}
	}
	return slices.SortedFunc(maps.Values(rows), func(a, b event) int { return a.id - b.id })
}

// A span is a window's bounds, in milliseconds.
type span struct{ start, end int64 }

func (s span) fields() string {
	return fmt.Sprintf(`"window_start":%q,"window_end":%q`, timestamp(s.start), timestamp(s.end))
}

// An assigner cuts one user's events into windows.
type assigner func([]event) map[span][]event

func fixedWindows(spansOf func(time int64) []span) assigner {
	return func(events []event) map[span][]event {
		windows := map[span][]event{}
		for _, e := range events {
			for _, s := range spansOf(e.time) {
				windows[s] = append(windows[s], e)
			}
		}
		return windows
	}
}

func tumbling(size int64) assigner { return sliding(size, size) }

func sliding(size, slide int64) assigner {
	return fixedWindows(func(time int64) (spans []span) {
		for start := time - time%slide; start+size > time; start -= slide {
			spans = append(spans, span{start, start + size})
		}
		return spans
	})
}

func cumulating(size, step int64) assigner {
	return fixedWindows(func(time int64) (spans []span) {
		start := time - time%size
		for end := start + size; end > time; end -= step {
			spans = append(spans, span{start, end})
		}
		return spans
	})
}

func sessions(gap int64) assigner {
	return func(events []event) map[span][]event {
		rest := slices.SortedFunc(slices.Values(events), func(a, b event) int { return cmp.Compare(a.time, b.time) })
		windows := map[span][]event{}
		for len(rest) > 0 {
			n := 1
			for n < len(rest) && rest[n].time <= rest[n-1].time+gap {
				n++
			}
			windows[span{rest[0].time, rest[n-1].time + gap}] = rest[:n]
			rest = rest[n:]
		}
		return windows
	}
}

// A window is one user's events in one span.
type window struct {
	span
	user   string
	events []event
}

func windowsByUser(events []event, assign assigner) (windows []window) {
	for user, group := range byUser(events) {
		for s, held := range assign(group) {
			windows = append(windows, window{s, user, held})
		}
	}
	return windows
}

// totals are the fields that selectTotals gives.
func (w window) totals() string {
	return fmt.Sprintf(`"user":%q,%s,"events":%d,"total":%d`, w.user, w.fields(), len(w.events), total(w.events))
}
