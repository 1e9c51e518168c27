package cli

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/tellwatt/tellwatt/model"
)

func init() { register(newVersionCommand) }

// releaseVersion is set by the linker in a release.
var releaseVersion string

func formatVersion() string {
	module := ""
	if build, ok := debug.ReadBuildInfo(); ok {
		module = build.Main.Version
	}
	return fmt.Sprintf("%s (%s/%s, %s, model format %d)", cmp.Or(releaseVersion, module, "(devel)"), runtime.GOOS, runtime.GOARCH, runtime.Version(), model.Format)
}

func newVersionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  cobra.NoArgs,
		Run:   func(cmd *cobra.Command, _ []string) { fmt.Fprintln(cmd.OutOrStdout(), "tellwatt", formatVersion()) },
	}
}
