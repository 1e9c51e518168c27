package cli

import (
	"fmt"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/tellwatt/tellwatt/internal/bus/fleetkeys"
)

func init() { register(newFleetCommand) }

func newFleetCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "fleet", Short: "Set up servers on many hosts"}
	cmd.AddCommand(&cobra.Command{
		Use:   "keys DIR [COLLECTOR...]",
		Short: "Make the keys of a fleet, and the NATS configuration that admits them",
		Long: "Make the keys of a fleet, and the NATS configuration that admits them.\n" +
			"Keys that are in DIR are kept. To shut a collector out, delete its key and run this again.",
		Example: "  tellwatt fleet keys keys hall-1 hall-2",
		Args:    requireArgs("a directory for the keys", cobra.MinimumNArgs(1)),
		RunE: func(cmd *cobra.Command, args []string) error {
			made, err := fleetkeys.Update(args[0], args[1:])
			if err != nil {
				return err
			}
			for _, file := range made {
				fmt.Fprintf(cmd.OutOrStdout(), "Made the secret key %s.\n", filepath.Join(args[0], file))
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "Copy %s to each nats-server, and reload that twice (the first time leaves a new collector unconnected).\n", filepath.Join(args[0], fleetkeys.Accounts))
			return err
		},
	})
	return cmd
}
