package cli

import (
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
)

const modulePath = "github.com/mullion/mullion"

func versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version of Mullion and of the build",
		Args:  cobra.NoArgs,
		Run:   func(command *cobra.Command, _ []string) { _, _ = fmt.Fprintln(command.OutOrStdout(), version()) },
	}
}

// version names Mullion's own module, also in a program that imports it.
func version() string {
	release := "(devel)"
	if build, ok := debug.ReadBuildInfo(); ok {
		for _, module := range append(build.Deps, &build.Main) {
			if module.Path == modulePath && module.Version != "" {
				release = module.Version
			}
		}
	}
	return fmt.Sprintf("mullion %s %s %s/%s", release, runtime.Version(), runtime.GOOS, runtime.GOARCH)
}
