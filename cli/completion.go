package cli

import (
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// addCompletions tells cobra's completion scripts what each argument and flag takes.
func addCompletions(command *cobra.Command) {
	if !command.HasSubCommands() {
		command.ValidArgsFunction = completeArgument
	}
	command.LocalFlags().VisitAll(func(flag *pflag.Flag) {
		_ = command.RegisterFlagCompletionFunc(flag.Name, flagCompletion(flag)) // it fails only for a flag that is unknown or has one
	})
	for _, child := range command.Commands() {
		addCompletions(child)
	}
}

// completeArgument goes by the command's usage line.
func completeArgument(command *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
	switch wanted := strings.Fields(command.Use)[1:]; {
	case len(args) >= len(wanted):
		return nil, cobra.ShellCompDirectiveNoFileComp
	case wanted[len(args)] == "FILE":
		return []string{"yaml", "yml", "sql"}, cobra.ShellCompDirectiveFilterFileExt
	}
	return nil, cobra.ShellCompDirectiveDefault
}

func flagCompletion(flag *pflag.Flag) cobra.CompletionFunc {
	switch c, isChoice := flag.Value.(*choice); {
	case isChoice:
		return cobra.FixedCompletions(c.words, cobra.ShellCompDirectiveNoFileComp)
	case flag.Name == "log-level":
		return cobra.FixedCompletions([]string{"debug", "info", "warn", "error"}, cobra.ShellCompDirectiveNoFileComp)
	case flag.Name == "state-dir":
		return cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs)
	}
	return cobra.NoFileCompletions
}
