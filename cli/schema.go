package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/mullion/mullion/config"
)

func schemaCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "schema",
		Short: "Print the JSON Schema of a pipeline file, for editors",
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			schema, err := config.JSONSchema()
			if err == nil {
				_, err = fmt.Fprintf(command.OutOrStdout(), "%s\n", schema)
			}
			return err
		},
	}
}
