package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/mullion/mullion/pipeline"
)

func (a *app) simulateCommand() *cobra.Command {
	in, out := newChoice("values", "records"), newChoice("values", "records")
	options := pipeline.SimulateOptions{InputName: "standard input"}
	command := &cobra.Command{
		Use:   "simulate FILE [INPUT]",
		Short: "Run a pipeline with no broker, from a file or standard input to standard output",
		Long: `Runs a pipeline with no broker. It reads one record value a line, and prints the
first sink's values. At the end of the input it closes all event-time windows.

With --in records and --out records a line is a whole record as kcat -J writes it.
Its ts then drives the clock, and the output holds every sink, the late topic and
the dead letters.`,
		Args: cobra.RangeArgs(1, 2),
		RunE: func(command *cobra.Command, args []string) error {
			if n := options.ShufflePartitions; command.Flags().Changed("shuffle-partitions") && (n < 1 || n > pipeline.MaxShufflePartitions) {
				return usageError{fmt.Errorf("--shuffle-partitions is %d; write 1 to %d", n, pipeline.MaxShufflePartitions)}
			}
			p, err := a.load(args[0])
			if err != nil {
				return err
			}
			input := command.InOrStdin()
			if len(args) == 2 && args[1] != "-" {
				file, err := os.Open(args[1])
				if err != nil {
					return usageError{err}
				}
				defer func() { _ = file.Close() }()
				input, options.InputName = file, args[1]
			}
			options.RecordsIn = in.chosen == "records"
			options.RecordsOut = out.chosen == "records"
			options.Logger = a.fullLogger
			err = p.Simulate(command.Context(), interruptible(command.Context(), input), command.OutOrStdout(), options)
			if errors.Is(err, pipeline.ErrNeedsRecords) {
				return usageError{err}
			}
			return err
		},
	}
	command.Flags().Var(&in, "in", "what a line of the input is")
	command.Flags().Var(&out, "out", "what a line of the output is")
	command.Flags().BoolVar(&options.NoFlush, "no-flush", false, "leave the windows open at the end of the input")
	command.Flags().IntVar(&options.ShufflePartitions, "shuffle-partitions", 0,
		"the partitions of each shuffle (default 3, or 1 if more could only reorder the output between keys)")
	return command
}

// interruptible returns a reader that fails when ctx ends, even while it waits for a terminal.
func interruptible(ctx context.Context, input io.Reader) io.Reader {
	reader, writer := io.Pipe()
	context.AfterFunc(ctx, func() { writer.CloseWithError(context.Cause(ctx)) })
	go func() {
		_, err := io.Copy(writer, input)
		writer.CloseWithError(err)
	}()
	return reader
}
