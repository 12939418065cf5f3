// Package watermark holds the rules that tie the source partitions' watermarks
// together: where an idle one moves, and how far one may run ahead. It does no
// I/O and reads no clock.
package watermark

import (
	"math"
	"time"

	"github.com/mullion/mullion/record"
)

const (
	// None is the watermark of a partition that has had no record.
	None = record.StartOfTime
	// Unlimited is the limit when nothing holds a partition back.
	Unlimited = math.MaxInt64
	// clockStep is how often the clock moves the watermark: each move is a commit.
	clockStep = time.Second
)

// A Partition is what is known of one source partition, whoever reads it.
type Partition struct {
	Watermark int64
	// Idle is set if it is confirmed to be read to its end, and has long been silent.
	Idle bool
	// Behind is set if records wait in it.
	Behind bool
	// FarBehind is set if it is read here, and thousands do. What is known of others is too old to keep so close to.
	FarBehind bool
}

// Limit returns the watermark beyond which a partition pauses.
//
// Only partitions with a backlog count, since waiting for any other would not
// move it. The lowest of those is never beyond the limit, so one can always run.
func Limit(partitions []Partition, maxDrift time.Duration) int64 {
	limit := int64(Unlimited)
	for _, p := range partitions {
		if p.Behind && !p.Idle {
			limit = min(limit, addSaturating(p.Watermark, maxDrift))
		}
	}
	return limit
}

// Slowest returns the lowest watermark of the partitions that are far behind.
func Slowest(partitions []Partition) int64 {
	slowest := int64(Unlimited)
	for _, p := range partitions {
		if p.FarBehind {
			slowest = min(slowest, p.Watermark)
		}
	}
	return slowest
}

// A Follower works out the watermark of idle partitions.
type Follower struct {
	// AdvanceWhenIdle makes it move on with the clock while all are idle.
	AdvanceWhenIdle bool

	// When all were first seen idle, and the highest watermark then. Counting
	// from there, and not from the highest as it rises, keeps instances that
	// follow each other from adding up their steps.
	since time.Time
	base  int64
}

// Target returns the watermark to which idle partitions rise: the lowest of
// the active ones, or the highest if all are idle.
func (f *Follower) Target(partitions []Partition, now time.Time) int64 {
	lowest, highest, active := int64(math.MaxInt64), None, false
	for _, p := range partitions {
		highest = max(highest, p.Watermark)
		if !p.Idle {
			lowest, active = min(lowest, p.Watermark), true
		}
	}
	if active {
		f.since = time.Time{}
		return lowest
	}
	if !f.AdvanceWhenIdle || highest == None {
		return highest
	}
	if f.since.IsZero() {
		f.since, f.base = now, highest
	}
	return max(highest, addSaturating(f.base, now.Sub(f.since).Truncate(clockStep)))
}

func addSaturating(watermark int64, d time.Duration) int64 {
	return min(watermark, math.MaxInt64-d.Milliseconds()) + d.Milliseconds()
}
