package cli

import (
	"bufio"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

func (a *app) resetCommand() *cobra.Command {
	var flags overrides
	var yes bool
	command := &cobra.Command{
		Use:   "reset FILE",
		Short: "Delete a pipeline's offsets, internal topics and local state",
		Long: "Delete a stopped pipeline's offsets, internal topics and local state, so that its next run is a first one.\n" +
			"Sinks, dead letters and late rows are kept, and the next run writes its results to them again.",
		Args: cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			p, err := a.loadFor(args[0], flags)
			if err != nil {
				return err
			}
			deleted, err := p.Reset(command.Context(), a.fullLogger, func(doomed []string) error {
				if yes {
					return nil
				}
				return confirmReset(command, doomed)
			})
			if err != nil {
				return err
			}
			report := "There was nothing to delete."
			if len(deleted) > 0 {
				report = "Deleted:\n  " + strings.Join(deleted, "\n  ")
			}
			_, err = fmt.Fprintln(command.OutOrStdout(), report)
			return err
		},
	}
	flags.addBrokers(command)
	flags.addStateDir(command)
	command.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask for confirmation")
	return command
}

func confirmReset(command *cobra.Command, doomed []string) error {
	command.PrintErrf("This deletes, for good:\n  %s\nGo on? [y/N] ", strings.Join(doomed, "\n  "))
	// The read cannot be interrupted, and Ctrl-C must still say no.
	answer := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(command.InOrStdin()).ReadString('\n')
		answer <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case word := <-answer:
		if slices.Contains([]string{"y", "yes"}, word) {
			return nil
		}
	case <-command.Context().Done():
	}
	return errors.New("not confirmed, so nothing was deleted; --yes skips the question")
}
