package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tellwatt/tellwatt/gcode"
	"github.com/tellwatt/tellwatt/recording/fileio"
	"github.com/tellwatt/tellwatt/sim/printsim"
)

func init() { registerSim(newSimPrinterCommand) }

type simPrinterCommand struct {
	output, set, setup, job string
	build                   uint64
	hours                   float64
	config                  printsim.Config
}

// simPrinterFlagSets names the one set to which each of these flags applies.
var simPrinterFlagSets = map[string]string{
	"hours": "week", "job": "one", "shape": "one", "material": "one", "minutes": "one", "attack": "one", "size": "one", "at": "one",
}

func newSimPrinterCommand() *cobra.Command {
	var c simPrinterCommand
	cmd := &cobra.Command{
		Use:   "printer -o DIR",
		Short: "Write a data set of simulated prints, or one print",
		Example: "  tellwatt sim printer -o suite && tellwatt eval suite\n  tellwatt sim printer --set week --setup klipper -o week\n" +
			"  tellwatt sim printer --set one --job part.gcode --attack bed-offset --size 3 --at 600 -o hot-bed",
		Args: cobra.NoArgs,
		RunE: c.run,
	}
	flags, part, attack := cmd.Flags(), &c.config.Part, &c.config.Attack
	flags.StringVarP(&c.output, "output", "o", "", "the directory to write, which must be new or empty")
	flags.StringVar(&c.set, "set", "suite", "what to write: suite (short prints and every attack), week (a farm's work) or one (a recording)")
	flags.StringVar(&c.setup, "setup", "marlin", "the kind of printer, host and meter: "+strings.Join(printsim.SetupNames(), ", "))
	flags.Uint64Var(&c.build, "build", 0, "which printer of that kind: each `NUMBER` is another one")
	flags.Uint64Var(&c.config.Seed, "seed", 1, "fixes the prints, the room and the noise")
	flags.Float64Var(&c.hours, "hours", 168, "week: the hours of clean printing")
	flags.StringVar(&c.job, "job", "", "one: the G-code `FILE` to print, instead of a generated part")
	flags.StringVar((*string)(&part.Shape), "shape", string(printsim.Box), fmt.Sprint("one: the part, from ", printsim.Shapes()))
	flags.StringVar((*string)(&part.Material), "material", string(printsim.PLA), "one: PLA, PETG or ABS")
	flags.Float64Var(&part.Minutes, "minutes", 10, "one: about how long the part takes")
	flags.StringVar((*string)(&attack.Kind), "attack", "", fmt.Sprint("one: the attack, from ", printsim.AttackKinds()))
	flags.Float64Var(&attack.Size, "size", 0, "one: the attack's size, in °C, percent, seconds or layers (default: depends on the attack)")
	flags.Float64Var(&attack.At, "at", 120, "one: when the attack starts, in `SECONDS` of printing")
	for _, name := range []string{"shape", "material", "minutes"} {
		cmd.MarkFlagsMutuallyExclusive("job", name)
	}
	cobra.CheckErr(cmd.MarkFlagRequired("output"))
	return cmd
}

func (c *simPrinterCommand) run(cmd *cobra.Command, _ []string) (err error) {
	for name, set := range simPrinterFlagSets {
		if cmd.Flags().Changed(name) && c.set != set {
			return fmt.Errorf("--%s needs --set %s", name, set)
		}
	}
	if err := checkEmptyDirectory(c.output); err != nil {
		return err
	}
	if c.config.Setup, err = printsim.NewSetup(c.setup, c.build); err != nil {
		return err
	}
	const maxHours = 10_000
	switch c.set {
	case "one":
		return c.writeOne(cmd, c.output)
	case "suite":
		return writePrints(cmd, c.output, printsim.Suite(c.config.Setup, c.config.Seed))
	case "week":
		if !(c.hours >= 0 && c.hours <= maxHours) {
			return fmt.Errorf("--hours must be from 0 to %d", maxHours)
		}
		return writePrints(cmd, c.output, printsim.Week(c.config.Setup, c.config.Seed, c.hours))
	}
	return fmt.Errorf("--set %s: it is suite, week or one", c.set)
}

func (c *simPrinterCommand) writeOne(cmd *cobra.Command, dir string) (err error) {
	if c.config.Attack.Kind == "" && (cmd.Flags().Changed("size") || cmd.Flags().Changed("at")) {
		return errors.New("--size and --at need --attack")
	}
	if c.job != "" {
		if c.config.Job, err = gcode.Open(c.job, gcode.Options{}); err != nil {
			return err
		}
	}
	recorded, err := printsim.Record(c.config)
	if err != nil {
		return err
	}
	if err := fileio.Write(dir, recorded.Run); err != nil {
		return err
	}
	fmt.Fprintf(cmd.OutOrStdout(), "Wrote %s: one simulated print.\n", dir)
	if recorded.Onset != 0 {
		fmt.Fprintf(cmd.OutOrStdout(), "The attack begins at time %.3f.\n", recorded.Onset)
	}
	return nil
}

func writePrints(cmd *cobra.Command, dir string, trials []printsim.Trial) error {
	bar := newProgress(cmd.ErrOrStderr())
	err := printsim.WriteDataSet(cmd.Context(), dir, trials, func(done int) { bar.report("simulating", done, len(trials)) })
	bar.clear()
	if err == nil {
		fmt.Fprintf(cmd.OutOrStdout(), "Wrote %s: %d simulated prints, labelled in runs.csv.\n", dir, len(trials))
	}
	return err
}
