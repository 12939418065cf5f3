// Package plan turns the description of a pipeline into typed stages of
// operators, and refuses what cannot work.
//
// A Plan is immutable and shared by all tasks. It also says which topics the
// pipeline needs, and whether state that another plan wrote fits this one.
package plan

import (
	"log/slog"
	"slices"

	"github.com/mullion/mullion/aggregates"
	"github.com/mullion/mullion/config"
	"github.com/mullion/mullion/internal/expr/exprlang"
	"github.com/mullion/mullion/internal/format"
	"github.com/mullion/mullion/internal/operator"
	"github.com/mullion/mullion/record"
	"github.com/mullion/mullion/windowing"
)

// A Plan is a checked pipeline, cut into stages.
type Plan struct {
	Config      *config.Pipeline
	Source      Source
	Stages      []Stage
	OnBadRecord config.BadRecordPolicy
	// DeadLetterTopic and LateTopic are empty if they are never written.
	DeadLetterTopic, LateTopic string
	// Warnings name the keys that the file gives, but that have no effect where they stand.
	Warnings config.Errors

	// nodes are the steps of all stages, with what the planner knows about them.
	nodes []*node
	// origin is the part of the fingerprint that precedes the first stateful step.
	origin settings
	// notes are advice about a pipeline that is valid.
	notes []string
}

// LogWarnings logs the Warnings, in the order of the file.
func (p *Plan) LogWarnings(logger *slog.Logger) {
	for _, warning := range p.Warnings.Sorted() {
		logger.Warn(warning.Error())
	}
}

// Timed reports whether any step reads the watermark.
func (p *Plan) Timed() bool { return slices.ContainsFunc(p.nodes, (*node).readsWatermark) }

// Source says how records become rows.
type Source struct {
	Topics []string
	Format *format.Source
	// TimeField is -1 for the Kafka timestamp.
	TimeField     int
	PartitionedBy []int
	// OutOfOrder and MaxFuture are in milliseconds.
	OutOfOrder, MaxFuture int64
	// Guard counts the first steps of stage 0, those before the first stateful
	// one. A failure in them makes the record a bad one.
	Guard int
	// DryRun holds those same steps if they stand behind the source's table. They
	// are tried on each new row first, since a bad record must change no state.
	DryRun []Step
}

// A Stage is a run of steps with no shuffle between them. Stage 0 has no steps
// if the first one needs a shuffle.
type Stage struct {
	// Shuffle is nil for stage 0. Otherwise it feeds Steps[0], which is stateful.
	Shuffle *Shuffle
	Steps   []Step
	// Keyed is set if the stage holds keyed state.
	Keyed bool
}

// A Step is stateful if it has New. Otherwise it filters, projects, or with
// neither passes its rows on.
type Step struct {
	// ID is unique in the plan.
	ID string
	// Region numbers the stateful steps from 1. No safe change moves it.
	Region        int
	Input, Output record.Schema
	Filter        *exprlang.Expr
	// Project has one expression for each output field.
	Project []*exprlang.Expr
	New     func(operator.Env) (operator.Operator, error)
	// Sinks are fed by this step's output.
	Sinks []Sink
}

// A Sink writes a step's results to a topic.
type Sink struct {
	Topic     string
	Where     *exprlang.Expr
	Format    *format.Sink
	Compacted bool
	// Subjects is nil unless keys or values are Avro or Protobuf. Format itself writes JSON.
	Subjects []format.Subject

	// summary gives the changelog and the key, for Describe.
	summary string
}

// A Shuffle regroups rows between two stages.
type Shuffle struct {
	Topic string
	// Key is empty if all rows go to one partition.
	Key []int
	// Needed are the fields that travel. The others arrive as null.
	Needed []int
	// WholeWhenLate is set if a row behind its sender's watermark must travel
	// with all its fields, because the receiver may write it to the late topic.
	WholeWhenLate bool
	// Others are the fields that then travel after Needed, each with its name.
	Others []int
	// LikeSource marks the shuffle by primary key. It has as many partitions as
	// the source had at the first run, so that one partition keeps its order.
	LikeSource bool
	// Timed is set if some step from here on reads the watermark.
	Timed bool
	// EveryAdvance is set if results could depend on how advances of the watermark are batched.
	EveryAdvance bool
	// Combine is nil if rows must travel one by one.
	Combine *Combine
}

// Combine says how rows are aggregated before a shuffle.
type Combine struct {
	Calls func(*operator.Counters) []aggregates.Call
	// Pane returns the interval around t whose rows share their windows. It is nil for a running aggregate.
	Pane func(t int64) windowing.Window
}
