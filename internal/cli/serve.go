package cli

import (
	"fmt"
	"log/slog"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/tellwatt/tellwatt/internal/server"
	"github.com/tellwatt/tellwatt/internal/server/config"
)

func init() { register(newServeCommand) }

type serveCommand struct {
	data dataFlags
	// flags holds the values of the other flags.
	flags config.Config
}

func newServeCommand() *cobra.Command {
	c := serveCommand{flags: config.Default()}
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Watch machines live, with pages, alerts and an API",
		Long:  "Watch machines live, with pages, alerts and an API.\nThe first start prints the token to sign in with. A flag outranks the configuration file.",
		Example: "  tellwatt serve --demo\n  tellwatt serve --config tellwatt.yaml\n" +
			"  tellwatt serve --nats tls://nats.example --role collector --collector hall-2",
		Args: requireArgs("no arguments", cobra.NoArgs),
		RunE: c.run,
	}
	flags := cmd.Flags()
	c.data.add(cmd)
	flags.StringVar(&c.flags.Jobs, "jobs", "", "take trusted jobs from `DIR` (default: where tellwatt job add puts them)")
	flags.StringVar(&c.flags.Listen, "listen", c.flags.Listen, "serve the pages and the API on `ADDRESS`")
	flags.BoolVar(&c.flags.Demo, "demo", false, "add simulated machines that can be sabotaged")
	flags.StringVar(&c.flags.NATS.URL, "nats", "", "join a fleet on the NATS cluster at `URL`")
	flags.StringSliceVar(&c.flags.Roles, "role", c.flags.Roles, "in a fleet, play only this `ROLE`")
	flags.StringVar(&c.flags.Collector, "collector", c.flags.Collector, "capture the machines assigned to the collector `NAME`")
	return cmd
}

func (c *serveCommand) run(cmd *cobra.Command, _ []string) error {
	settings, err := c.loadConfig(cmd.Flags())
	if err != nil {
		return err
	}
	return server.Serve(cmd.Context(), settings, slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil)), func(running *server.Server) {
		if running.URL != "" {
			fmt.Fprintf(cmd.OutOrStdout(), "tellwatt is at %s, with its data in %s\n", running.URL, settings.Data)
		}
		if running.FirstToken != "" {
			fmt.Fprintf(cmd.OutOrStdout(), "Sign in with this token, which is shown only now: %s\n", running.FirstToken)
		}
	})
}

// loadConfig returns the configuration file's settings, overridden by the flags that were given.
func (c *serveCommand) loadConfig(flags *pflag.FlagSet) (config.Config, error) {
	merged, err := c.data.loadConfig()
	for _, override := range []struct {
		flag, key string
		apply     func()
	}{
		{"jobs", "jobs", func() { merged.Jobs = c.flags.Jobs }},
		{"listen", "listen", func() { merged.Listen = c.flags.Listen }},
		{"demo", "demo", func() { merged.Demo = c.flags.Demo }},
		{"nats", "nats.url", func() { merged.NATS.URL = c.flags.NATS.URL }},
		{"role", "roles", func() { merged.Roles = c.flags.Roles }},
		{"collector", "collector", func() { merged.Collector = c.flags.Collector }},
	} {
		if flags.Changed(override.flag) {
			override.apply()
			merged.ForgetLine(override.key)
		}
	}
	return merged, err
}
