package pipeline

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"log/slog"

	"github.com/mullion/mullion/internal/simulate"
)

// SimulateOptions are the flags of the simulate command.
type SimulateOptions struct {
	// RecordsIn and RecordsOut make a line a whole record, as kcat -J writes it, and not only a value.
	RecordsIn, RecordsOut bool
	// NoFlush leaves the windows open at the end of the input.
	NoFlush bool
	// ShufflePartitions is how many each shuffle has. By default that is one if the pipeline has a single
	// shuffle with a single stage before it, and otherwise three.
	ShufflePartitions int
	// InputName stands before line numbers in errors. It defaults to "input".
	InputName string
	// Logger defaults to slog.Default.
	Logger *slog.Logger
}

// ErrNeedsRecords is returned by Simulate for a pipeline with several sources, unless RecordsIn is set.
var ErrNeedsRecords = simulate.ErrNeedsRecords

// MaxShufflePartitions is the most that Simulate takes.
const MaxShufflePartitions = 1000

// Simulate runs the pipeline with no broker, from the lines of input to those of output.
func (p *Pipeline) Simulate(ctx context.Context, input io.Reader, output io.Writer, o SimulateOptions) error {
	if o.ShufflePartitions < 0 || o.ShufflePartitions > MaxShufflePartitions {
		return fmt.Errorf("a simulated shuffle can have 1 to %d partitions, not %d", MaxShufflePartitions, o.ShufflePartitions)
	}
	return simulate.Run(ctx, p.plan, input, output, simulate.Options{
		InputName: cmp.Or(o.InputName, "input"), RecordsIn: o.RecordsIn, RecordsOut: o.RecordsOut, NoFlush: o.NoFlush,
		ShufflePartitions: o.ShufflePartitions, Logger: cmp.Or(o.Logger, slog.Default()),
	})
}
