package cli

import (
	"context"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/mullion/mullion/internal/simulate"
)

func (a *app) simulateCommand() *cobra.Command {
	in, out := newChoice("values", "records"), newChoice("values", "records")
	options := simulate.Options{InputName: "standard input"}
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
			options.RecordsIn, options.RecordsOut, options.Logger = in.chosen == "records", out.chosen == "records", a.fullLogger
			return simulate.Run(command.Context(), p, interruptible(command.Context(), input), command.OutOrStdout(), options)
		},
	}
	command.Flags().Var(&in, "in", "what a line of the input is")
	command.Flags().Var(&out, "out", "what a line of the output is")
	command.Flags().BoolVar(&options.NoFlush, "no-flush", false, "leave the windows open at the end of the input")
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
