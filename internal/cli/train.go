package cli

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/internal/report"
	"github.com/tellwatt/tellwatt/model"
	"github.com/tellwatt/tellwatt/recording/fileio"
)

func init() { register(newTrainCommand) }

type trainCommand struct {
	methodFlags
	read         readFlags
	output, from string
}

func newTrainCommand() *cobra.Command {
	var c trainCommand
	cmd := &cobra.Command{
		Use:     "train -o MODEL RECORDING...",
		Short:   "Learn a machine's normal work from clean recordings",
		Long:    "Learn a machine's normal work from clean recordings: folders for a printer, CSV files for a robot.",
		Example: "  tellwatt train -o ender.model prints/cube prints/bracket\n  tellwatt train -o cell.model --robot ur5e monday.csv",
		Args:    requireArgs("at least one recording", cobra.MinimumNArgs(1)),
		RunE:    c.run,
	}
	flags := cmd.Flags()
	flags.StringVarP(&c.output, "output", "o", "", "the `MODEL` file to write")
	flags.StringVar(&c.chosen.Method, "method", "", "the method's `NAME`: "+listMethods())
	flags.StringVar(&c.from, "from", "", "a `MODEL` to adapt to another printer, or to add a robot program to")
	flags.StringVar(&c.chosen.Machine, "machine", "", "with --from: keep that model, and store the adaptation beside it for the machine `NAME`")
	flags.StringVar(&c.chosen.Program, "program", "", "cycle: a `NAME` for the robot program that is learned")
	c.add(cmd)
	c.read.add(cmd)
	cobra.CheckErr(cmd.MarkFlagRequired("output"))
	return cmd
}

func (c *trainCommand) run(cmd *cobra.Command, paths []string) error {
	if err := checkOutput(c.output, paths...); err != nil {
		return err
	}
	settings, err := c.settings(cmd)
	if err != nil {
		return err
	}
	var options fileio.Options
	if c.from != "" {
		if settings.From, err = model.Load(c.from); err != nil {
			return err
		}
		options = settings.From.ReadOptions()
	}
	if options, err = c.read.overrideOptions(options); err != nil {
		return err
	}
	bar := newProgress(cmd.ErrOrStderr())
	defer bar.clear()
	runs, notices, err := fileio.LoadAll(cmd.Context(), paths, settings.LimitSamples(options), func(done int) { bar.report("reading", done, len(paths)) })
	if err != nil {
		return err
	}
	settings.Columns, settings.Progress = options.Columns, bar.report
	trained, err := model.Train(cmd.Context(), runs, settings)
	if err != nil {
		return blameTraining(err, paths)
	}
	if err := trained.Save(c.output); err != nil {
		return err
	}
	bar.clear()
	for i, path := range paths {
		for _, notice := range notices[i] {
			fmt.Fprintf(cmd.ErrOrStderr(), "%s: %s\n", path, notice.Message)
		}
	}
	fmt.Fprintf(cmd.OutOrStdout(), "Wrote %s: a %s model for a %s.\n", c.output, trained.Method, trained.Kind)
	describe(cmd.OutOrStdout(), trained.For(settings.Machine).Describe(), paths)
	return nil
}

// blameTraining names the recording at fault. If there is only one, it is that one.
func blameTraining(err error, paths []string) error {
	if len(paths) == 1 {
		return fileio.WithPath(paths[0], err)
	}
	return detect.NameRun(err, paths)
}

func describe(out io.Writer, description detect.Description, paths []string) {
	for _, fact := range description.Learned {
		fmt.Fprintln(out, " ", report.Printable(fact))
	}
	for _, odd := range description.LeftOut {
		fmt.Fprintf(out, "Left out %s: %s\n", paths[odd.Run], odd.Reason)
	}
	if len(description.Sensitivities) > 0 {
		fmt.Fprintln(out, "The smallest changes that this set-up would catch:")
	}
	for _, sensitivity := range description.Sensitivities {
		fmt.Fprintln(out, " ", report.Printable(report.SensitivityText(sensitivity)))
	}
}
