package server

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/dustin/go-humanize"

	"github.com/mullion/mullion/config"
	"github.com/mullion/mullion/internal/plan"
	"github.com/mullion/mullion/record"
)

// A Wait says in a sentence why a step's windows are still open.
type Wait struct {
	Step     string `json:"step"`
	Sentence string `json:"sentence"`
	// Topic and Partition hold them back. Topic is empty if no one partition does.
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
}

// explainWaits takes whether partitions holds all the pipeline's, as Kafka has them.
func explainWaits(steps []plan.Outline, times *config.Time, partitions []Partition, surveyed bool) []Wait {
	var waits []Wait
	for _, step := range steps {
		var wait Wait
		switch {
		case step.Closing == plan.NoWindows:
			continue
		case step.Closing == plan.Never:
			wait.Sentence = "Count and global windows never close; they emit when their count or trigger fires."
		case !surveyed:
			wait.Sentence = "No window can close on this instance, because it is not in touch with Kafka; its log has the cause."
		case step.Closing == plan.ByClock:
			wait = clockWait(step.Stage, partitions)
		default:
			wait = watermarkWait(step.Stage, times, partitions)
		}
		wait.Step = step.ID
		waits = append(waits, wait)
	}
	if waits == nil {
		return []Wait{{Sentence: "This pipeline has no window step, so no result waits for one to close."}}
	}
	return waits
}

func clockWait(stage int, partitions []Partition) Wait {
	for _, p := range partitions {
		if p.Stage == stage && (p.Owner == "" || p.Restore != nil) {
			return p.holds("These windows close by the clock, but some are overdue, because " + p.trouble())
		}
	}
	return Wait{Sentence: "These windows are in processing time, so each closes when the clock reaches its end."}
}

func watermarkWait(stage int, times *config.Time, partitions []Partition) Wait {
	ofStages := func(from, to int) []Partition {
		return slices.DeleteFunc(slices.Clone(partitions), func(p Partition) bool { return p.Stage < from || p.Stage > to })
	}
	slowest := slices.MinFunc(ofStages(0, 0), bySlowness)
	// A shuffle's watermark trails the sources' even when all is well.
	for _, p := range ofStages(1, stage) {
		if p.trouble() != "" && p.watermark() < slowest.watermark() {
			slowest = p
		}
	}
	open := "No window has closed yet"
	if lowest := slices.MinFunc(ofStages(stage, stage), byWatermark); lowest.Watermark != nil {
		open = fmt.Sprintf("Windows that end after %s are still open", record.Timestamp(lowest.watermark()+1))
	}
	if stage == 0 && len(ofStages(0, 0)) > 1 {
		open += " in the slowest partition (each closes its own)"
	}
	if slowest.follows() {
		return Wait{Sentence: open + ", because " + allIdle(times, slowest) + "."}
	}
	return slowest.holds(open + ", because " + cmp.Or(slowest.trouble(), slowest.awaited(times)))
}

func allIdle(times *config.Time, slowest Partition) string {
	switch {
	case slowest.Watermark == nil:
		return "no partition has had a valid record"
	case times.AdvanceWhenIdle:
		return "every partition is idle, and advance_when_idle moves event time on only at the clock's pace"
	}
	return "every partition is idle, and only a newer record or source.time.advance_when_idle moves event time on"
}

func byWatermark(a, b Partition) int { return cmp.Compare(a.watermark(), b.watermark()) }

// bySlowness puts first the source partition that the others wait for.
func bySlowness(a, b Partition) int {
	return cmp.Or(
		cmp.Compare(truth(a.follows()), truth(b.follows())),
		byWatermark(a, b),
		cmp.Compare(truth(a.trouble() == ""), truth(b.trouble() == "")))
}

func (p Partition) watermark() int64 {
	if p.Watermark == nil {
		return record.StartOfTime
	}
	return p.Watermark.UnixMilli()
}

// follows reports whether the partition is idle, and has a task to move it along with the others.
func (p Partition) follows() bool { return p.Idle && p.trouble() == "" }

func (p Partition) holds(sentence string) Wait {
	return Wait{Sentence: sentence + ".", Topic: p.Topic, Partition: p.Partition}
}

func (p Partition) name() string { return fmt.Sprintf("%s partition %d", p.Topic, p.Partition) }

// trouble says what keeps the partition from being read to its end, if anything.
func (p Partition) trouble() string {
	switch {
	case p.Lag == nil:
		return p.name() + " cannot be reached"
	case p.Owner == "":
		return "no instance is running " + p.name()
	case p.Restore != nil && p.Restore.Size > 0:
		return fmt.Sprintf("%s is restoring its state, and is %d%% done", p.name(), 100*p.Restore.Done/p.Restore.Size)
	case p.Restore != nil:
		return p.name() + " is about to restore its state"
	case p.BackPressured:
		return p.name() + " is back pressured: a later stage has yet to catch up with what it has sent"
	case p.Behind && p.Blocked:
		return "a producer has a transaction open in " + p.name() + ", and nothing after it can be read"
	case p.Behind:
		return fmt.Sprintf("%s, on instance %s, has a lag of %s", p.name(), p.Owner, humanize.Comma(*p.Lag))
	}
	return ""
}

// awaited says what a source partition that is read to its end has yet to deliver.
func (p Partition) awaited(times *config.Time) string {
	if p.Watermark == nil {
		return fmt.Sprintf("%s has had no valid record, and is waited for until it has been silent for idle_after (%s)",
			p.name(), config.Span{Duration: times.IdleAfter})
	}
	reached := fmt.Sprintf("event time in %s has reached only %s", p.name(), record.Timestamp(p.watermark()+1+times.OutOfOrder.Milliseconds()))
	if times.OutOfOrder == 0 {
		return reached
	}
	return fmt.Sprintf("%s, and out_of_order allows for records %s older", reached, config.Span{Duration: times.OutOfOrder})
}

// truth orders false before true.
func truth(b bool) int {
	if b {
		return 1
	}
	return 0
}
