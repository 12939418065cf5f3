// Package pipeline embeds Mullion in a Go program: it loads a pipeline file
// with the program's own functions, and runs or simulates it.
//
// A program that only adds functions to the usual commands needs cli.Main.
package pipeline

import (
	"cmp"
	"context"
	"io"
	"log/slog"

	"github.com/mullion/mullion/aggregates"
	"github.com/mullion/mullion/config"
	"github.com/mullion/mullion/internal/logging"
	"github.com/mullion/mullion/internal/plan"
	"github.com/mullion/mullion/internal/runtime"
	"github.com/mullion/mullion/internal/server"
	"github.com/mullion/mullion/internal/simulate"
	"github.com/mullion/mullion/windowing"
)

// Functions are the factories of a program's own code, by the names that a pipeline file calls them.
type Functions struct {
	// The names of Aggregates ignore case, and hide built-in functions.
	Aggregates map[string]aggregates.Factory
	Windows    map[string]windowing.FunctionFactory
	Triggers   map[string]windowing.TriggerFactory
	Evictors   map[string]windowing.EvictorFactory
	Assigners  map[string]windowing.AssignerFactory
}

// A Pipeline is a pipeline file that has passed every check.
type Pipeline struct{ plan *plan.Plan }

// Parse checks the text of a pipeline file, which errors call name. The error
// is a [config.Errors] with every mistake.
func Parse(name string, text []byte, functions Functions) (*Pipeline, error) {
	p, err := plan.Load(name, text, plan.Functions(functions))
	if err != nil {
		return nil, err
	}
	return &Pipeline{plan: p}, nil
}

// Describe writes the plan, as the check command does.
func (p *Pipeline) Describe(w io.Writer) error { return p.plan.Describe(w) }

// Warnings returns the keys that the file gives, but that have no effect where they stand.
func (p *Pipeline) Warnings() config.Errors { return p.plan.Warnings.Sorted() }

// Config returns what the file says. Its Kafka, State and HTTP may be changed before Run.
func (p *Pipeline) Config() *config.Pipeline { return p.plan.Config }

// RunOptions are the flags of the run command.
type RunOptions struct {
	// StopAtEnd returns once all that the source held at the start is committed.
	StopAtEnd bool
	// Flush, with StopAtEnd, first closes all event-time windows, which finishes the pipeline.
	Flush bool
	// Logger defaults to slog.Default. It gets a warning that repeats only once in ten seconds.
	Logger *slog.Logger
}

// Run is the daemon. When ctx ends, it commits and returns nil.
func (p *Pipeline) Run(ctx context.Context, o RunOptions) error {
	logger := slog.New(logging.Limit(cmp.Or(o.Logger, slog.Default()).Handler()))
	return runtime.Run(ctx, p.plan, runtime.Options{StopAtEnd: o.StopAtEnd, Flush: o.Flush, Logger: logger, Serve: server.Serve})
}

// SimulateOptions are the flags of the simulate command.
type SimulateOptions struct {
	// RecordsIn and RecordsOut make a line a whole record, as kcat -J writes it, and not only a value.
	RecordsIn, RecordsOut bool
	// NoFlush leaves the windows open at the end of the input.
	NoFlush bool
	// Logger defaults to slog.Default.
	Logger *slog.Logger
}

// Simulate runs the pipeline with no broker, from the lines of input to those of output.
func (p *Pipeline) Simulate(ctx context.Context, input io.Reader, output io.Writer, o SimulateOptions) error {
	return simulate.Run(ctx, p.plan, input, output, simulate.Options{
		InputName: "input", RecordsIn: o.RecordsIn, RecordsOut: o.RecordsOut, NoFlush: o.NoFlush,
		Logger: cmp.Or(o.Logger, slog.Default()),
	})
}
