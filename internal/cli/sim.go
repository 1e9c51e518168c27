package cli

import "github.com/spf13/cobra"

func init() { register(newSimCommand) }

var simCommands []func() *cobra.Command

// registerSim adds a subcommand to sim. Each subcommand's file calls it from init.
func registerSim(newCommand func() *cobra.Command) { simCommands = append(simCommands, newCommand) }

func newSimCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "sim",
		Short: "Simulate machines, clean and sabotaged",
		// Cobra checks arguments only for a command that runs, so a mistyped subcommand would exit 0.
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	for _, newCommand := range simCommands {
		cmd.AddCommand(newCommand())
	}
	return cmd
}
