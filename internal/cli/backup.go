package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/tellwatt/tellwatt/internal/store/backup"
)

func init() {
	register(newBackupCommand)
	register(newRestoreCommand)
}

func newBackupCommand() *cobra.Command {
	var data dataFlags
	cmd := &cobra.Command{
		Use:     "backup FILE.zip",
		Short:   "Copy the server's machines, jobs, models and history into one file",
		Long:    "Copy the server's machines, jobs, models and history into one file, while it runs or not.\nThe file holds the signing key and the passwords of devices and sinks, but not a configuration file.",
		Example: "  tellwatt backup tellwatt-monday.zip",
		Args:    requireArgs("the file to write", cobra.ExactArgs(1)),
		RunE: func(cmd *cobra.Command, args []string) error {
			directory, err := data.findDirectory()
			if err != nil {
				return err
			}
			isFlushed := directory.RequestFlush(cmd.Context())
			summary, err := backup.Write(cmd.Context(), directory, args[0])
			if err != nil {
				return err
			}
			if summary.HasOpenRuns && !isFlushed {
				fmt.Fprintln(cmd.ErrOrStderr(), "No server responded, so runs under way may lack their last three minutes. To include them, start the server and back up again.")
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "Backed up %s and its trusted jobs (%d) to %s.\n"+
				"It holds secrets, so keep it safe. If you serve with --config, keep that file beside it.\n", directory, summary.JobCount, args[0])
			return err
		},
	}
	data.add(cmd)
	return cmd
}

func newRestoreCommand() *cobra.Command {
	var data dataFlags
	cmd := &cobra.Command{
		Use:     "restore FILE.zip",
		Short:   "Fill an empty data directory from a backup",
		Example: "  tellwatt restore --data /var/lib/tellwatt tellwatt-monday.zip",
		Args:    requireArgs("a backup", cobra.ExactArgs(1)),
		RunE: func(cmd *cobra.Command, args []string) error {
			directory, err := data.findDirectory()
			if err != nil {
				return err
			}
			tokens, err := backup.Restore(cmd.Context(), args[0], directory)
			if err != nil {
				return err
			}
			text := fmt.Sprintf("Restored %s to %s. The server's first start there moves the trusted jobs to its jobs directory.\n"+
				"These tokens are valid again, even if they were revoked after the backup. Revoke any such in the settings:\n", args[0], directory)
			for _, token := range tokens {
				text += fmt.Sprintf("  %q (%s)\n", token.Name, token.Scope)
			}
			_, err = fmt.Fprint(cmd.OutOrStdout(), text)
			return err
		},
	}
	data.add(cmd)
	return cmd
}
