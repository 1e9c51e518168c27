package cli

import (
	"github.com/spf13/cobra"

	"github.com/tellwatt/tellwatt/internal/cli/demo"
)

func init() { register(newDemoCommand) }

func newDemoCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "demo [FOLDER]",
		Short: "See tellwatt catch sabotage on a simulated printer and robot",
		Long: "Simulate a printer and a robot, learn each, and check a clean and a sabotaged run of each.\n" +
			"Recordings, models and reports go to FOLDER, or to ./tellwatt-demo. No file of yours is replaced.",
		Args: requireArgs("at most one folder", cobra.MaximumNArgs(1)),
		RunE: func(cmd *cobra.Command, args []string) error {
			return demo.Run(cmd.Context(), append(args, "tellwatt-demo")[0], cmd.OutOrStdout())
		},
	}
}
