package cli

import (
	"cmp"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/tellwatt/tellwatt/internal/hub/auth"
	"github.com/tellwatt/tellwatt/internal/store"
	"github.com/tellwatt/tellwatt/internal/store/datadir"
)

func init() { register(newTokenCommand) }

func newTokenCommand() *cobra.Command {
	var data dataFlags
	var scope string
	cmd := &cobra.Command{
		Use:     "token NAME",
		Short:   "Make a token for the server, as when the first one is lost",
		Example: "  tellwatt token night-shift\n  tellwatt token --scope read prometheus",
		Args:    requireArgs("a name for the token", cobra.ExactArgs(1)),
		RunE: func(cmd *cobra.Command, args []string) error {
			directory, err := data.findDirectory()
			if err := cmp.Or(err, directory.CheckHasDatabase()); err != nil {
				return err
			}
			db, err := store.Open(cmd.Context(), directory.Path(datadir.Database))
			if err != nil {
				return err
			}
			defer db.Close()
			token, err := auth.New(db).CreateToken(cmd.Context(), args[0], store.Scope(scope))
			if err == nil {
				fmt.Fprintf(cmd.ErrOrStderr(), "This token is for the server whose data is in %s:\n", directory)
				_, err = fmt.Fprintln(cmd.OutOrStdout(), token.Secret)
			}
			return err
		},
	}
	data.add(cmd)
	cmd.Flags().StringVar(&scope, "scope", string(store.Admin), "what it may do: read, push, jobs or admin")
	return cmd
}
