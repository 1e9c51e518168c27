package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/tellwatt/tellwatt/internal/capture/jobs"
	"github.com/tellwatt/tellwatt/internal/report"
)

func init() { register(newJobCommand) }

// jobsFlag locates the directory of trusted jobs as serve does.
type jobsFlag struct {
	dir    string
	server dataFlags
}

func (f *jobsFlag) add(cmd *cobra.Command) {
	cmd.PersistentFlags().StringVar(&f.dir, "jobs", "", "the `DIRECTORY` of trusted jobs (default: jobs in the YAML file, $TELLWATT_JOBS or tellwatt/jobs in your configuration directory)")
	f.server.addConfigFlag(cmd)
	cmd.PersistentPreRunE = func(*cobra.Command, []string) error {
		if f.dir != "" {
			return nil
		}
		loaded, err := f.server.loadConfig()
		f.dir = loaded.Jobs
		return err
	}
}

func (f *jobsFlag) open() (store *jobs.Store, err error) {
	if f.dir == "" {
		if f.dir, err = jobs.DefaultDir(); err != nil {
			return nil, fmt.Errorf("name the directory of trusted jobs with --jobs: %w", err)
		}
	}
	return jobs.Open(f.dir), jobs.ValidateDir(f.dir)
}

type jobCommand struct {
	jobs   jobsFlag
	name   string
	server string
	slicer jobs.Slicer
	json   bool
}

func newJobCommand() *cobra.Command {
	var c jobCommand
	cmd := &cobra.Command{
		Use: "job", Short: "Keep the trusted jobs that prints are held to", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	c.jobs.add(cmd)
	add := &cobra.Command{
		Use:   "add FILE... [-- SLICER-ARGUMENT...]",
		Short: "Trust a G-code file, or slice an STL and trust the result",
		Long: "Trust a G-code file, or slice an STL and trust the result. It prints where the trusted copy is.\n" +
			"A slicer can run it as its last post-processing step.",
		Example: "  tellwatt job add bracket.gcode\n  tellwatt job add --profile ender.ini bracket.stl\n" +
			"  tellwatt job add --slicer CuraEngine bracket.stl -- slice -j ender.def.json -l {model} -o {output}",
		Args: requireArgs("at least one file", cobra.MinimumNArgs(1)),
		RunE: c.add,
	}
	add.Flags().StringVar(&c.name, "name", "", "the `NAME` that the printer will show (default: the file's)")
	add.Flags().StringVar(&c.server, "server", "", "upload to the server at this `URL`, with the token in $TELLWATT_TOKEN")
	add.Flags().StringVar(&c.slicer.Program, "slicer", "prusa-slicer", "the `PROGRAM` that slices an STL")
	add.Flags().StringVar(&c.slicer.Profile, "profile", "", "the `FILE` of print settings for an STL")
	list := &cobra.Command{Use: "list", Short: "List the trusted jobs, newest first", Args: cobra.NoArgs, RunE: c.list}
	list.Flags().BoolVar(&c.json, "json", false, "print the list as JSON")
	cmd.AddCommand(add, list, &cobra.Command{
		Use: "remove NAME-OR-ID", Short: "Stop trusting one file, or every version of a name",
		Args: requireArgs("one name or ID", cobra.ExactArgs(1)), RunE: c.remove,
	})
	return cmd
}

func (c *jobCommand) add(cmd *cobra.Command, paths []string) error {
	if dash := cmd.ArgsLenAtDash(); dash > 0 {
		paths, c.slicer.Args = paths[:dash], paths[dash:]
	}
	// PrusaSlicer and its kin deliver a temporary file, and give its real name here.
	c.name = cmp.Or(c.name, os.Getenv("SLIC3R_PP_OUTPUT_NAME"))
	if c.name != "" && len(paths) > 1 {
		return errors.New("one name cannot serve several files")
	}
	if c.server != "" {
		return c.addRemote(cmd, paths)
	}
	store, err := c.jobs.open()
	if err != nil {
		return err
	}
	for _, path := range paths {
		entry, addErr := c.addOne(cmd, store, path)
		if err = errors.Join(err, addErr); addErr == nil {
			fmt.Fprintln(cmd.OutOrStdout(), store.Path(entry.ID))
		}
	}
	return err
}

func (c *jobCommand) addOne(cmd *cobra.Command, store *jobs.Store, path string) (jobs.Entry, error) {
	file, err := os.Open(path)
	if err != nil {
		return jobs.Entry{}, err
	}
	defer file.Close()
	if jobs.IsModel(path) {
		return store.Slice(cmd.Context(), c.slicer, path, cmp.Or(c.name, strings.TrimSuffix(path, filepath.Ext(path))))
	}
	return store.Add(cmp.Or(c.name, path), file)
}

func (c *jobCommand) list(cmd *cobra.Command, _ []string) error {
	store, err := c.jobs.open()
	if err != nil {
		return err
	}
	entries, err := store.List()
	switch {
	case err != nil:
		return err
	case c.json:
		return newJSONEncoder(cmd).Encode(entries)
	case len(entries) == 0:
		fmt.Fprintf(cmd.ErrOrStderr(), "There are no trusted jobs in %s.\n", store.Dir())
		return nil
	}
	table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "ADDED\tBYTES\tID")
	for _, entry := range entries {
		fmt.Fprintf(table, "%s\t%d\t%s\n", entry.Added.Format(time.DateTime), entry.Bytes, report.Printable(entry.ID))
	}
	return table.Flush()
}

func (c *jobCommand) remove(cmd *cobra.Command, args []string) error {
	store, err := c.jobs.open()
	if err != nil {
		return err
	}
	removed, err := store.Remove(args[0])
	for _, entry := range removed {
		fmt.Fprintln(cmd.OutOrStdout(), "Removed", report.Printable(entry.ID))
	}
	return err
}
