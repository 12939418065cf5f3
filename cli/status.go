package cli

import (
	"encoding/json"
	"fmt"

	"github.com/spf13/cobra"
)

func (a *app) statusCommand() *cobra.Command {
	var flags overrides
	var asJSON bool
	command := &cobra.Command{
		Use:   "status FILE",
		Short: "Show the graph, and each partition's lag, watermark and owner",
		Args:  cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			p, err := a.loadFor(args[0], flags)
			if err != nil {
				return err
			}
			status, err := p.Status(command.Context(), a.fullLogger)
			if err != nil {
				return err
			}
			if asJSON {
				return json.NewEncoder(command.OutOrStdout()).Encode(status)
			}
			_, err = fmt.Fprint(command.OutOrStdout(), status)
			return err
		},
	}
	flags.addBrokers(command)
	command.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return command
}
